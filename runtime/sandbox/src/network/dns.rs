//! Puts one question to name servers. The worker, not we, parses the answer.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use run_code_protocol::socket::{Query, SocketFailure, Subject};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::egress::{Egress, LOOPBACK};

const PORT: u16 = 53;
const HEADER_BYTES: usize = 12;
const MAX_NAME_BYTES: usize = 255;
const TRUNCATED: u8 = 0b10;

fn failure(code: &str) -> SocketFailure {
    SocketFailure::Lookup(code.to_owned())
}

pub fn system_servers() -> Vec<SocketAddr> {
    let settings = std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default();
    let address = |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse::<IpAddr>().ok();
    let mut servers = Vec::from_iter(settings.lines().filter_map(address).map(|address| (address, PORT).into()));
    if servers.is_empty() {
        servers.push((LOOPBACK[0], PORT).into());
    }
    servers
}

pub async fn ask(egress: &Egress, query: Query) -> Result<Vec<u8>, SocketFailure> {
    let (checked, name) = match query.subject {
        Subject::Name(name) => (name.clone(), name),
        Subject::Address(address) => (address.to_string(), reverse_name(address)),
    };
    let question = encode(&name, query.record_type).ok_or_else(|| failure("EBADNAME"))?;
    egress.check_name(&checked).map_err(SocketFailure::Denied)?;
    let servers = match query.servers {
        None => system_servers(),
        Some(chosen) => {
            let chosen = Vec::from_iter(chosen.into_iter().map(SocketAddr::from));
            chosen.iter().try_for_each(|server| egress.admit_chosen(None, *server)).map_err(SocketFailure::Denied)?;
            chosen
        }
    };
    let _turn = egress.lookup_turns.acquire().await;
    let mut last = failure("ENOSERVER");
    for _ in 0..query.tries {
        for &server in &servers {
            match tokio::time::timeout(Duration::from_millis(query.timeout_ms.into()), exchange(server, &question))
                .await
            {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(_)) => last = failure("ECONNREFUSED"),
                Err(_) => last = failure("ETIMEOUT"),
            }
        }
        tokio::task::yield_now().await;
    }
    Err(last)
}

fn reverse_name(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => format!("{}.in-addr.arpa", Ipv4Addr::from(address.to_bits().swap_bytes())),
        IpAddr::V6(address) => {
            String::from_iter((0..32).map(|digit| format!("{:x}.", (address.to_bits() >> (4 * digit)) & 15)))
                + "ip6.arpa"
        }
    }
}

/// A message with a random id that asks for recursion. `None` if the name does not fit in one.
fn encode(name: &str, record_type: u16) -> Option<Vec<u8>> {
    let [high, low, ..] = RandomState::new().hash_one(name).to_le_bytes();
    let mut message = vec![high, low, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split_terminator('.').filter(|_| name != ".") {
        message.push(u8::try_from(label.len()).ok().filter(|length| (1..64).contains(length))?);
        message.extend(label.bytes());
    }
    message.push(0);
    let fits = message.len() - HEADER_BYTES <= MAX_NAME_BYTES;
    message.extend(record_type.to_be_bytes().into_iter().chain([0, 1]));
    fits.then_some(message)
}

async fn exchange(server: SocketAddr, question: &[u8]) -> io::Result<Vec<u8>> {
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(question).await?;
    let mut answer = Vec::with_capacity(u16::MAX.into());
    while answer.len() < HEADER_BYTES || answer[..2] != question[..2] {
        answer.clear();
        socket.recv_buf(&mut answer).await?;
    }
    drop(socket);
    if answer[2] & TRUNCATED != 0 {
        let mut stream = TcpStream::connect(server).await?;
        stream.write_all(&[&(question.len() as u16).to_be_bytes(), question].concat()).await?;
        answer.resize(stream.read_u16().await?.into(), 0);
        stream.read_exact(&mut answer).await?;
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_holds_exactly_the_name_that_was_checked() {
        let pieces = ["a", ".", "\0", "é", "\\.", &"x".repeat(62)];
        let mut random = fastrand::Rng::with_seed(3);
        let mut encoded = 0;
        for _ in 0..20_000 {
            let name = String::from_iter((0..random.usize(1..12)).map(|_| pieces[random.usize(..pieces.len())]));
            let Some(message) = encode(&name, 1) else { continue };
            encoded += 1;
            let (mut rest, mut labels) = (&message[HEADER_BYTES..], Vec::new());
            while let [length @ (1..), after @ ..] = rest {
                let (label, after) = after.split_at((*length).into());
                labels.push(std::str::from_utf8(label).unwrap());
                rest = after;
            }
            assert_eq!(labels.join("."), name.strip_suffix('.').unwrap_or(&name));
            assert_eq!(rest, [0, 0, 1, 0, 1]);
        }
        assert!(encoded > 1000, "only {encoded} names were valid");
    }

    #[test]
    fn an_address_is_asked_for_backwards() {
        assert_eq!(reverse_name("127.0.0.2".parse().unwrap()), "2.0.0.127.in-addr.arpa");
        assert_eq!(reverse_name("::a1".parse().unwrap()), format!("1.a.{}ip6.arpa", "0.".repeat(30)));
    }
}
