//! A socket in front of the tests' engine, which makes it pass for one that cannot be had here.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::Value;

use crate::place::{Place, engine, unique};

#[derive(Clone, Copy)]
pub struct Disguise {
    /// Changes what the engine says of itself.
    pub info: fn(&mut Value),
    /// Changes each container that it is asked to create.
    pub creation: fn(&mut Value),
}

impl Disguise {
    /// Points the project at the disguised engine, for as long as the tests run.
    pub fn put_on(self, place: &Place) {
        let socket = place.project.home().join(unique("socket"));
        let listener = UnixListener::bind(&socket).unwrap();
        place.project.env("DOCKER_HOST", format!("unix://{}", socket.display()));
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                std::thread::spawn(move || self.serve(client));
            }
        });
    }

    /// Passes on one request. The engine is told to close afterwards, so that the next is seen too.
    fn serve(self, mut client: UnixStream) -> std::io::Result<()> {
        let mut from_client = BufReader::new(client.try_clone()?);
        let mut head =
            Vec::from_iter(from_client.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
        let Some(route) = head.first().and_then(|line| line.split([' ', '?']).nth(1)).map(String::from) else {
            return Ok(());
        };
        let mut engine = UnixStream::connect(engine().trim_start_matches("unix://"))?;
        if route.ends_with("/info") {
            write!(engine, "GET {route} HTTP/1.0\r\nHost: engine\r\n\r\n")?;
            let answer = std::io::read_to_string(engine)?;
            let body = changed(answer.split_once("\r\n\r\n").unwrap().1.as_bytes(), self.info);
            return write!(
                client,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            );
        }
        let header = |head: &[String], name: &str| head.iter().position(|line| line.to_lowercase().starts_with(name));
        let mut body = String::new();
        if route.ends_with("/containers/create") {
            let line = head.remove(header(&head, "content-length:").unwrap());
            let mut asked = vec![0; line.split_once(':').unwrap().1.trim().parse().unwrap()];
            from_client.read_exact(&mut asked)?;
            body = changed(&asked, self.creation);
            head.push(format!("Content-Length: {}", body.len()));
        }
        if header(&head, "upgrade:").is_none() {
            head.push("Connection: close".into());
        }
        write!(engine, "{}\r\n\r\n{body}", head.join("\r\n"))?;
        let mut to_engine = engine.try_clone()?;
        std::thread::spawn(move || {
            pass_on(from_client, &mut to_engine);
            to_engine.shutdown(Shutdown::Write)
        });
        pass_on(engine, &mut client);
        client.shutdown(Shutdown::Both)
    }
}

/// `io::copy` would splice, which holds back what goes the other way on the same socket.
fn pass_on(mut from: impl Read, to: &mut UnixStream) {
    let mut buffer = [0; 16384];
    while from.read(&mut buffer).is_ok_and(|count| count > 0 && to.write_all(&buffer[..count]).is_ok()) {}
}

fn changed(json: &[u8], change: fn(&mut Value)) -> String {
    let mut value = serde_json::from_slice(json).unwrap();
    change(&mut value);
    value.to_string()
}
