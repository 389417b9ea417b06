//! TLS as a function of bytes: the shims carry the records over whatever stream they have.

mod options;

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::Ipv4Addr;
use std::sync::Arc;

use deno_core::{JsBuffer, OpState, ToJsBuffer, op2};
use run_code_certificates::{Purpose, Rejection, Verdict, verify_chain};
use rustls::pki_types::ServerName;
use rustls::server::{Accepted, AcceptedAlert, Acceptor};
use rustls::{ClientConnection, Connection, Error, ProtocolVersion};
use serde::Serialize;

use options::TlsOptions;

/// The most that TLS 1.3 can derive with SHA-256.
const MAX_EXPORTED_BYTES: u32 = 255 * 32;

enum Session {
    AwaitingHello(Box<Acceptor>),
    /// With the bytes that came after the hello.
    AwaitingSettings(Box<Accepted>, Vec<u8>),
    Open(Box<Connection>),
}

#[derive(Default)]
struct Sessions(HashMap<u32, Session>);

#[derive(Serialize)]
struct Failure {
    /// rustls's name for it.
    kind: String,
    message: String,
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { kind: format!("{error:?}"), message: error.to_string() }
    }
}

#[derive(Serialize)]
struct Outcome<T>(Result<T, Failure>);

#[derive(Serialize)]
struct Hello {
    servername: Option<String>,
    protocols: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    plaintext: Option<ToJsBuffer>,
    to_send: Option<ToJsBuffer>,
    hello: Option<Hello>,
    is_secure: bool,
    has_ended: bool,
    failure: Option<Failure>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Agreement {
    is_tls13: bool,
    cipher_suite: Option<u16>,
    group: Option<u16>,
    protocol: Option<String>,
    chain: Vec<ToJsBuffer>,
}

fn unless_empty(bytes: Vec<u8>) -> Option<ToJsBuffer> {
    (!bytes.is_empty()).then(|| bytes.into())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Progress {
    fn failed(failure: impl Into<Failure>) -> Self {
        Self { failure: Some(failure.into()), ..Self::default() }
    }

    fn refused((error, mut alert): (Error, AcceptedAlert)) -> Self {
        let mut records = Vec::new();
        // Writing to memory does not fail.
        let _ = alert.write_all(&mut records);
        Self { to_send: unless_empty(records), ..Self::failed(error) }
    }

    fn of(connection: &mut Connection, mut received: &[u8]) -> Self {
        let (mut plaintext, mut records, mut has_ended) = (Vec::with_capacity(received.len()), Vec::new(), false);
        let mut decrypt = || {
            loop {
                let count = if received.is_empty() { 0 } else { connection.read_tls(&mut received)? };
                let state = connection.process_new_packets()?;
                connection.reader().take(state.plaintext_bytes_to_read() as u64).read_to_end(&mut plaintext)?;
                has_ended = state.peer_has_closed();
                if count == 0 || received.is_empty() {
                    return Ok(());
                }
            }
        };
        let failure = decrypt().err();
        while connection.wants_write() && connection.write_tls(&mut records).is_ok() {}
        let (plaintext, to_send) = (unless_empty(plaintext), unless_empty(records));
        Self { plaintext, to_send, hello: None, is_secure: !connection.is_handshaking(), has_ended, failure }
    }
}

impl Sessions {
    fn open(&mut self, id: u32, mut connection: Connection, received: &[u8]) -> Progress {
        // The shims hand over a bounded piece at a time.
        connection.set_buffer_limit(None);
        let progress = Progress::of(&mut connection, received);
        self.0.insert(id, Session::Open(Box::new(connection)));
        progress
    }

    fn connection(&mut self, id: u32) -> io::Result<&mut Connection> {
        match self.0.get_mut(&id) {
            Some(Session::Open(connection)) => Ok(connection),
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }

    fn receive(&mut self, id: u32, mut received: &[u8]) -> io::Result<Progress> {
        let session = self.0.entry(id).or_insert_with(|| Session::AwaitingHello(Box::default()));
        let acceptor = match session {
            Session::AwaitingHello(acceptor) => acceptor,
            Session::AwaitingSettings(..) => return Err(io::Error::other("data came before the hello was answered")),
            Session::Open(connection) => return Ok(Progress::of(connection, received)),
        };
        while acceptor.read_tls(&mut received)? > 0 {
            let accepted = match acceptor.accept() {
                Ok(None) => continue,
                Ok(Some(accepted)) => accepted,
                Err(refusal) => return Ok(Progress::refused(refusal)),
            };
            let hello = accepted.client_hello();
            let protocols = hello.alpn().into_iter().flatten().map(text).collect();
            let hello = Hello { servername: hello.server_name().map(str::to_owned), protocols };
            *session = Session::AwaitingSettings(Box::new(accepted), received.to_vec());
            return Ok(Progress { hello: Some(hello), ..Progress::default() });
        }
        Ok(Progress::default())
    }
}

/// An empty name sends none.
#[op2]
#[serde]
fn op_tls_connect(state: &mut OpState, id: u32, #[serde] options: TlsOptions, #[string] name: String) -> Progress {
    let name = ServerName::try_from(name).unwrap_or_else(|_| Ipv4Addr::UNSPECIFIED.into());
    match options.client().and_then(|config| ClientConnection::new(Arc::new(config), name)) {
        Ok(connection) => state.borrow_mut::<Sessions>().open(id, connection.into(), &[]),
        Err(error) => Progress::failed(error),
    }
}

/// The first bytes for an unknown `id` begin a server's session.
#[op2]
#[serde]
fn op_tls_receive(state: &mut OpState, id: u32, #[buffer] received: &[u8]) -> Progress {
    state.borrow_mut::<Sessions>().receive(id, received).unwrap_or_else(Progress::failed)
}

#[op2]
#[serde]
fn op_tls_answer_hello(state: &mut OpState, id: u32, #[serde] options: TlsOptions) -> Progress {
    let sessions = state.borrow_mut::<Sessions>();
    let Some(Session::AwaitingSettings(accepted, received)) = sessions.0.remove(&id) else {
        return Progress::failed(io::Error::other("no hello awaits an answer"));
    };
    match options.server().map(|config| accepted.into_connection(Arc::new(config))) {
        Ok(Ok(connection)) => sessions.open(id, connection.into(), &received),
        Ok(Err(refusal)) => Progress::refused(refusal),
        Err(error) => Progress::failed(error),
    }
}

#[op2]
#[serde]
fn op_tls_send(state: &mut OpState, id: u32, #[buffer] plaintext: &[u8], is_last: bool) -> Progress {
    let send = |connection: &mut Connection| {
        connection.writer().write_all(plaintext)?;
        if is_last {
            connection.send_close_notify();
        }
        Ok(Progress::of(connection, &[]))
    };
    state.borrow_mut::<Sessions>().connection(id).and_then(send).unwrap_or_else(Progress::failed)
}

#[op2]
#[serde]
fn op_tls_agreement(state: &mut OpState, id: u32) -> Option<Agreement> {
    let connection = state.borrow_mut::<Sessions>().connection(id).ok()?;
    Some(Agreement {
        is_tls13: connection.protocol_version() == Some(ProtocolVersion::TLSv1_3),
        cipher_suite: connection.negotiated_cipher_suite().map(|suite| suite.suite().into()),
        group: connection.negotiated_key_exchange_group().map(|group| group.name().into()),
        protocol: connection.alpn_protocol().map(text),
        chain: connection.peer_certificates().unwrap_or_default().iter().map(|one| one.to_vec().into()).collect(),
    })
}

#[op2]
#[serde]
fn op_tls_export_keys(
    state: &mut OpState,
    id: u32,
    length: u32,
    #[string] label: &str,
    #[serde] context: Option<JsBuffer>,
) -> Outcome<ToJsBuffer> {
    let mut export = || {
        let connection = state.borrow_mut::<Sessions>().connection(id)?;
        if length > MAX_EXPORTED_BYTES || label.len() > 249 || context.as_ref().is_some_and(|it| it.len() > 0xffff) {
            return Err(io::Error::other("the length, label or context is too large for TLS").into());
        }
        Ok(connection.export_keying_material(vec![0; length as usize], label.as_bytes(), context.as_deref())?.into())
    };
    Outcome(export())
}

#[op2(fast)]
fn op_tls_close(state: &mut OpState, id: u32) {
    state.borrow_mut::<Sessions>().0.remove(&id);
}

#[op2]
#[serde]
fn op_tls_check_identity(#[serde] options: TlsOptions) -> Option<Failure> {
    options.identity().err().map(Failure::from)
}

/// As in Node, the handshake has proved only that the peer holds its key. The shims ask this before any data passes.
#[op2]
#[serde]
fn op_tls_judge(
    #[serde] presented: Vec<JsBuffer>,
    #[serde] roots: Vec<JsBuffer>,
    is_client: bool,
    allows_partial_chain: bool,
) -> (Vec<ToJsBuffer>, Option<Rejection>) {
    let [presented, roots] = [&presented, &roots].map(|list| Vec::from_iter(list.iter().map(|der| &der[..])));
    let Verdict { chain, rejection } = verify_chain(&presented, &roots, Purpose { is_client, allows_partial_chain });
    (chain.iter().filter_map(|certificate| Some(certificate.to_der().ok()?.into())).collect(), rejection)
}

deno_core::extension!(
    tls,
    ops = [
        op_tls_connect,
        op_tls_receive,
        op_tls_answer_hello,
        op_tls_send,
        op_tls_agreement,
        op_tls_export_keys,
        op_tls_close,
        op_tls_check_identity,
        op_tls_judge
    ],
    state = |state| state.put(Sessions::default()),
);
