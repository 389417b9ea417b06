//! Opens the connection behind a CONNECT request.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::select_ok;
use hyper::upgrade::Upgraded;
use hyper::{Request, header};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::route::peer_of;

/// The head start that each address has over the next.
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

pub async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let attempt = |(address, place): (SocketAddr, u32)| {
        Box::pin(async move {
            // Loopback refuses at once, so nothing is gained by waiting for it.
            if place > 0 && !address.ip().is_loopback() {
                tokio::time::sleep(ATTEMPT_DELAY * place).await;
            }
            TcpStream::connect(address).await
        })
    };
    if addresses.is_empty() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let (stream, _) = select_ok(addresses.into_iter().zip(0..).map(attempt)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub async fn connect_through(proxy: &Intercept, authority: &str) -> io::Result<Upgraded> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err(io::Error::other("HTTPS_PROXY must be an http:// URL for anything but fetch to use it"));
    }
    let peer = peer_of(proxy);
    let addresses = tokio::net::lookup_host((peer.host.trim_matches(['[', ']']), peer.port)).await?;
    let stream = TokioIo::new(connect_to_any(addresses.collect()).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.map_err(io::Error::other)?;

    let mut request = Request::connect(authority).header(header::HOST, authority);
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(String::new()).map_err(io::Error::other)?;
    let asking = async {
        let response = sender.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!(
                "the proxy {}:{} answered {}",
                peer.host,
                peer.port,
                response.status()
            )));
        }
        hyper::upgrade::on(response).await.map_err(io::Error::other)
    };
    let driving = async { connection.with_upgrades().await.map_err(io::Error::other) };
    tokio::try_join!(asking, driving).map(|(upgraded, ())| upgraded)
}

/// For a protocol in which the client speaks first.
pub async fn silent_stream_through(proxy: &Intercept, authority: &str) -> io::Result<TcpStream> {
    let parts = connect_through(proxy, authority).await?.downcast::<TokioIo<TcpStream>>().ok();
    let silent = parts.filter(|parts| parts.read_buf.is_empty());
    silent.map(|parts| parts.io.into_inner()).ok_or_else(|| io::Error::other("the proxy sent more than its answer"))
}

#[cfg(test)]
mod tests {
    use hyper_util::client::proxy::matcher::Matcher;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// Gives the head that a mock proxy received, and what came through the tunnel.
    async fn ask_proxy_that_answers(answer: &str) -> (String, io::Result<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxies = Matcher::builder().https(format!("http://user:word@{}", listener.local_addr().unwrap())).build();
        let proxy = proxies.intercept(&"https://localhost/".parse().unwrap()).unwrap();
        let serving = async {
            let (mut client, _) = listener.accept().await.unwrap();
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(client.read_u8().await.unwrap().into());
            }
            client.write_all(answer.as_bytes()).await.unwrap();
            head
        };
        let asking = async {
            let mut received = String::new();
            TokioIo::new(connect_through(&proxy, "localhost:443").await?).read_to_string(&mut received).await?;
            Ok(received)
        };
        tokio::join!(serving, asking)
    }

    #[tokio::test]
    async fn an_upstream_proxy_gets_the_credentials_and_its_refusal_is_told() {
        let (head, received) = ask_proxy_that_answers("HTTP/1.1 200 OK\r\n\r\nearly").await;
        assert!(head.starts_with("CONNECT localhost:443 HTTP/1.1\r\n"), "{head}");
        assert!(head.contains("proxy-authorization: Basic dXNlcjp3b3Jk"), "{head}");
        assert_eq!(received.unwrap(), "early");

        let (_, received) = ask_proxy_that_answers("HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n").await;
        assert!(received.unwrap_err().to_string().contains("407"));
    }
}
