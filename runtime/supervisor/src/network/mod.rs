//! Carries out a worker's HTTP exchanges, one hop at a time: the worker follows redirects and
//! decodes bodies itself.

mod body_socket;
mod failure;
mod request;
mod resolver;
mod route;
mod tls;

use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;

use hyper::ext::ReasonPhrase;
use reqwest::{Client, Request, Response};
use run_code_policy::Policy;
use run_code_protocol::fetch::{FetchEvent, FetchFailure, FetchRequest};

use body_socket::BodySocket;
use failure::Peer;
use route::Routes;

pub enum Report {
    /// The policy has let a request go to this `host:port`.
    Contacted(String),
    Event(FetchEvent),
}

/// The network as one policy sees it. Connections are pooled here, so they never cross policies.
pub struct Network {
    policy: Arc<Policy>,
    routes: Routes,
}

impl Network {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self { policy, routes: Routes::default() }
    }

    /// Sends the request, with the body that comes on `socket`, and writes the response's body
    /// there. Dropping the future abandons the exchange, as closing the socket's other end does.
    pub async fn exchange(&self, request: FetchRequest, socket: OwnedFd, mut report: impl FnMut(Report) + Send) {
        let last = self.check_and_send(request, socket, &mut report).await.unwrap_or_else(FetchEvent::Failed);
        report(Report::Event(last));
    }

    async fn check_and_send(
        &self,
        asked: FetchRequest,
        socket: OwnedFd,
        report: &mut impl FnMut(Report),
    ) -> Result<FetchEvent, FetchFailure> {
        let (mut request, server) = request::parse(&asked)?;
        if let Err(denial) = self.policy.check_host(&server.host, server.port) {
            return Ok(FetchEvent::Denied { reason: denial.to_string() });
        }
        request::check_port(server.port)?;
        let socket = BodySocket::new(socket)?;
        let (client, proxy) = self.routes.choose(request.url())?;
        report(Report::Contacted(format!("{}:{}", server.host, server.port)));

        let upload = asked.has_body.then(|| {
            let (body, upload) = socket.upload();
            *request.body_mut() = Some(body);
            upload
        });
        let mut download = pin!(relay_response(client, request, proxy.unwrap_or(server), &socket, report));
        // A server may answer before it has read the whole request, or without reading it.
        if let Some(upload) = upload {
            tokio::select! {
                outcome = &mut download => return outcome,
                () = upload => {}
            }
        }
        download.await
    }
}

async fn relay_response(
    client: &Client,
    request: Request,
    peer: Peer,
    socket: &BodySocket,
    report: &mut impl FnMut(Report),
) -> Result<FetchEvent, FetchFailure> {
    let describe = |error| failure::describe(&error, &peer);
    let mut response = socket.unless_abandoned(client.execute(request)).await?.map_err(describe)?;
    report(Report::Event(head_of(&response)));
    while let Some(chunk) = socket.unless_abandoned(response.chunk()).await?.map_err(describe)? {
        socket.write_all(&chunk).await?;
    }
    Ok(FetchEvent::Complete)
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::net::UnixStream;

    use super::*;

    /// Asks a loopback server that never answers. Gives the hosts reported and the last event.
    async fn ask(policy: Policy, socket: OwnedFd) -> (Vec<String>, Option<FetchEvent>) {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", server.local_addr().unwrap());
        let request =
            FetchRequest { method: "GET".into(), url, headers: vec![], has_body: false, content_length: None };
        let (mut hosts, mut last) = (Vec::new(), None);
        let report = |report| match report {
            Report::Contacted(host) => hosts.push(host),
            Report::Event(event) => last = Some(event),
        };
        Network::new(Arc::new(policy)).exchange(request, socket, report).await;
        (hosts, last)
    }

    fn abandoned_socket() -> OwnedFd {
        UnixStream::pair().unwrap().0.into()
    }

    #[tokio::test]
    async fn only_a_host_that_the_policy_allows_is_contacted() {
        let (hosts, last) = ask(Policy::default(), abandoned_socket()).await;
        assert!(hosts.is_empty());
        assert!(matches!(last, Some(FetchEvent::Denied { reason }) if reason.contains("127.0.0.1")));

        let (hosts, last) = ask(Policy::unconfined(), abandoned_socket()).await;
        assert!(matches!(&hosts[..], [host] if host.starts_with("127.0.0.1:")));
        assert!(matches!(last, Some(FetchEvent::Failed(failure)) if failure.message.contains("abandoned")));
    }

    #[tokio::test]
    async fn a_file_in_place_of_the_socket_fails_the_exchange() {
        let (_, last) = ask(Policy::unconfined(), tempfile::tempfile().unwrap().into()).await;
        assert!(matches!(last, Some(FetchEvent::Failed(_))));
    }
}
