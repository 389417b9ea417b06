//! Stands between a run and the user's SSH agent. It passes on two requests, and refuses all others.
//!
//! One is to sign a login to a server that has proved who it is, which OpenSSH shows an agent from version 8.9 on. The
//! other is to sign for git. See `PROTOCOL.agent` and `PROTOCOL.sshsig` in OpenSSH.

use std::io;

use run_code_policy::Note;
use run_code_policy::credentials::LoginRight;
use ssh_agent_lib::proto::extension::{MessageExtension, SessionBind};
use ssh_agent_lib::proto::{Extension, Identity, Response, SignRequest};
use ssh_agent_lib::ssh_encoding::{Decode, Encode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::Credentials;
use super::ssh::Server;

/// OpenSSH's own bound.
const MAX_MESSAGE_BYTES: u32 = 256 * 1024;
const LIST: u8 = 11;
const SIGN: u8 = 13;
const EXTENSION: u8 = 27;
const FAILURE: [u8; 1] = [5];
const SUCCESS: [u8; 1] = [6];
const NO_KEYS: [u8; 5] = [12, 0, 0, 0, 0];
const USER_AUTHENTICATION: u8 = 50;
/// The start of what `ssh-keygen -Y sign -n git` has signed.
const FOR_GIT: &[u8] = b"SSHSIG\0\0\0\x03git";

/// The SSH connection that a client has tied its requests to.
struct Session {
    id: Vec<u8>,
    server: Server,
    /// The message that did so, which the user's agent needs for a key that is constrained to some hosts.
    proof: Vec<u8>,
}

struct Filter<'f> {
    credentials: &'f Credentials,
    session: Option<Session>,
    /// Whether the client has come to the socket for signing. It only decides whether listing keys is worth a question.
    is_signer: bool,
}

async fn receive(stream: &mut UnixStream) -> io::Result<Vec<u8>> {
    let length = Some(stream.read_u32().await?)
        .filter(|length| *length <= MAX_MESSAGE_BYTES)
        .ok_or(io::ErrorKind::InvalidData)?;
    let mut message = vec![0; length as usize];
    stream.read_exact(&mut message).await.map(|_| message)
}

async fn send(stream: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(message.len() as u32).to_be_bytes(), message].concat()).await
}

/// Says whether this is a request to log in, within one session.
fn is_login(mut data: &[u8], session: &[u8]) -> bool {
    Vec::<u8>::decode(&mut data).is_ok_and(|id| id == session) && data.first() == Some(&USER_AUTHENTICATION)
}

impl Credentials {
    /// Serves one client until it goes.
    pub async fn serve_agent(&self, mut client: UnixStream, is_signer: bool) -> io::Result<()> {
        let mut filter = Filter { credentials: self, session: None, is_signer };
        loop {
            let message = receive(&mut client).await?;
            send(&mut client, &filter.answer(&message).await.unwrap_or_else(|| FAILURE.into())).await?;
        }
    }
}

impl Filter<'_> {
    async fn answer(&mut self, message: &[u8]) -> Option<Vec<u8>> {
        match message.split_first()? {
            (&LIST, _) => Some(self.list().await.unwrap_or_else(|| NO_KEYS.into())),
            (&SIGN, mut rest) => self.sign(&SignRequest::decode(&mut rest).ok()?.data, message).await,
            (&EXTENSION, mut rest) => self.bind(&Extension::decode(&mut rest).ok()?, message),
            _ => self.refuse("adding, removing or locking keys"),
        }
    }

    fn refuse(&self, what: &str) -> Option<Vec<u8>> {
        let fact =
            format!("The SSH agent refused {what}. It signs only for OpenSSH 8.9 or later as it logs in, and for git.");
        self.credentials.receipt.warn(Note::login(fact));
        None
    }

    fn bind(&mut self, extension: &Extension, message: &[u8]) -> Option<Vec<u8>> {
        (extension.name == SessionBind::NAME).then_some(())?;
        // A session's id is a hash. The server's key must not be shown to have signed a text of the run's choosing.
        let is_sound =
            |bind: &SessionBind| (20..=64).contains(&bind.session_id.len()) && bind.verify_signature().is_ok();
        match extension.details.parse::<SessionBind>().ok().filter(is_sound) {
            None => self.refuse("a server whose key it could not check, such as one that shows a certificate"),
            Some(bind) if bind.is_forwarding || self.session.is_some() => self.refuse("to be forwarded"),
            Some(SessionBind { host_key, session_id: id, .. }) => {
                self.session =
                    Some(Session { id, server: self.credentials.server_with(&host_key), proof: message.to_vec() });
                Some(SUCCESS.into())
            }
        }
    }

    /// Lists the public keys, without their comments, to a client that may use them.
    async fn list(&self) -> Option<Vec<u8>> {
        let server = self.session.as_ref().map(|session| &session.server);
        match server {
            Some(server) => self.credentials.allow(&server.right, "ssh").await.then_some(())?,
            None if self.is_signer => self.credentials.allow(&LoginRight::Commits, "git").await.then_some(())?,
            None => return self.refuse("listing its keys"),
        }
        let Response::IdentitiesAnswer(mut keys) = Response::decode(&mut &self.ask_agent(&[LIST]).await?[..]).ok()?
        else {
            return None;
        };
        keys.iter_mut().for_each(|key| key.comment.clear());
        if let Some(Server { identities, offers_no_others, .. }) = server.filter(|server| !server.identities.is_empty())
        {
            // A forge takes the user for whoever owns the first key that it knows.
            let place = |key: &Identity| identities.iter().position(|own| own == key.credential.key_data());
            keys.retain(|key| !offers_no_others || place(key).is_some());
            keys.sort_by_key(|key| place(key).unwrap_or(usize::MAX));
        }
        if keys.is_empty() {
            self.credentials
                .receipt
                .warn(Note::login("The user's SSH agent has no key for this. They can add one with ssh-add."));
        }
        let mut answer = Vec::new();
        Response::IdentitiesAnswer(keys).encode(&mut answer).ok().map(|()| answer)
    }

    async fn sign(&self, data: &[u8], message: &[u8]) -> Option<Vec<u8>> {
        let (right, who) = match &self.session {
            Some(session) if is_login(data, &session.id) => (&session.server.right, "ssh"),
            None if data.starts_with(FOR_GIT) => (&LoginRight::Commits, "git"),
            _ => return self.refuse("to sign"),
        };
        self.credentials.allow(right, who).await.then_some(())?;
        let answer = self.ask_agent(message).await?;
        if answer != FAILURE {
            self.credentials.receipt.used_credential("your SSH agent", &right.to_string());
        }
        Some(answer)
    }

    async fn ask_agent(&self, message: &[u8]) -> Option<Vec<u8>> {
        let named = self.session.as_ref().and_then(|session| session.server.agent.as_ref());
        let path = named.or(self.credentials.config().logins.ssh_agent.as_ref())?;
        let asking = async {
            let mut agent = UnixStream::connect(path).await?;
            if let Some(session) = &self.session {
                // Not every agent knows this message.
                send(&mut agent, &session.proof).await?;
                receive(&mut agent).await?;
            }
            send(&mut agent, message).await?;
            receive(&mut agent).await
        };
        let failed = |error: &io::Error| {
            self.credentials.receipt.warn(Note::login(format!("The user's SSH agent did not answer: {error}.")))
        };
        asking.await.inspect_err(failed).ok()
    }
}
