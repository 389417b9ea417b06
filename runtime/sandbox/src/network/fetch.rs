//! Carries out a worker's HTTP exchanges, one hop at a time: the worker follows redirects and
//! decodes bodies itself.

use std::io;
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;

use hyper::ext::ReasonPhrase;
use reqwest::Response;
use run_code_policy::credentials::Client;
use run_code_protocol::fetch::{FetchEvent, FetchRequest};
use run_code_protocol::worker::Event;

use super::egress::Caller;
use super::failure::{self, Peer, coded};
use super::tls::Trust;
use super::worker_socket::WorkerSocket;
use super::{Shared, request};

pub struct Exchange {
    pub network: Arc<Shared>,
    pub id: u32,
}

fn abandoned(error: io::Error) -> FetchEvent {
    FetchEvent::Failed(failure::abandoned(error))
}

impl Exchange {
    /// Sends the request, with the body that comes on `socket`, and writes the response's body
    /// there. Dropping the future abandons the exchange, as closing the socket's other end does.
    pub async fn carry_out(self, request: FetchRequest, socket: OwnedFd) {
        self.report(self.check_and_send(request, socket).await.err().unwrap_or(FetchEvent::Complete));
    }

    pub fn refuse_for_lack_of_room(self) {
        let message = "too many requests and sockets are open in this run; start fewer at a time";
        self.report(FetchEvent::Failed(coded("EMFILE", message)));
    }

    fn report(&self, event: FetchEvent) {
        self.network.tell(Event::Fetch { id: self.id, event });
    }

    async fn check_and_send(&self, asked: FetchRequest, socket: OwnedFd) -> Result<(), FetchEvent> {
        let Shared { egress, routes, fetch_turns, .. } = &*self.network;
        let (mut request, server) = request::parse(&asked).map_err(FetchEvent::Failed)?;
        request::check_port(server.port).map_err(FetchEvent::Failed)?;
        let socket = WorkerSocket::new(socket).map_err(abandoned)?;
        let _turn = socket.unless_abandoned(fetch_turns.acquire()).await.map_err(abandoned)?;
        let trust = if asked.checks_certificates { Trust::Roots } else { Trust::Anybody };
        let upload = asked.has_body.then(|| {
            let (body, upload) = socket.upload();
            *request.body_mut() = Some(body);
            upload
        });
        let sending = async {
            match self.network.gateway_for(request.url(), &server) {
                Some(gateway) => Ok(gateway.send(request, &server, Client::Other, Caller::Snippet).await?.into()),
                None => {
                    routes.choose(egress, request.url(), &server, trust, Caller::Snippet).await?.send(request).await
                }
            }
        };
        let mut download = pin!(self.relay_response(sending, &server, &socket));
        // A server may answer before it has read the whole request, or without reading it.
        if let Some(upload) = upload {
            tokio::select! {
                outcome = &mut download => return outcome,
                () = upload => {}
            }
        }
        download.await
    }

    async fn relay_response(
        &self,
        sending: impl Future<Output = Result<Response, FetchEvent>>,
        peer: &Peer,
        socket: &WorkerSocket,
    ) -> Result<(), FetchEvent> {
        let describe = |error| failure::last_event(&error, peer);
        let mut response = socket.unless_abandoned(sending).await.map_err(abandoned)??;
        self.report(head_of(&response));
        while let Some(chunk) = socket.unless_abandoned(response.chunk()).await.map_err(abandoned)?.map_err(describe)? {
            socket.write_all(&chunk).await.map_err(abandoned)?;
        }
        Ok(())
    }
}

fn head_of(response: &Response) -> FetchEvent {
    let status = response.status();
    // hyper keeps the server's words only where they are not the usual ones.
    let reason = match response.extensions().get::<ReasonPhrase>() {
        Some(phrase) => String::from_utf8_lossy(phrase.as_bytes()).into_owned(),
        None => status.canonical_reason().unwrap_or_default().to_owned(),
    };
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect();
    let headers = response.headers().iter().map(|(name, value)| (name.to_string(), latin1(value.as_bytes())));
    FetchEvent::Head { status: status.as_u16(), reason, headers: headers.collect() }
}
