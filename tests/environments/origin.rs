//! Makes the project a git repository, with an origin that its environments can fetch.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;

use crate::world::World;

impl World {
    /// Gives the first commit. Its file `version` holds `one`.
    pub fn with_origin(&self) -> String {
        let origin = self.project.home().join("origin.git");
        let path = origin.to_str().unwrap();
        self.git(&["init", "-q", "--bare", "-b", "main", path]);
        let url = match &self.stand_in {
            Some(stand_in) => {
                stand_in.share(&origin);
                format!("file://{path}")
            }
            None => {
                self.set_network("host");
                format!("http://someone:fake-password@127.0.0.1:{}/", serve_files(origin.clone()))
            }
        };
        self.git(&["init", "-q", "-b", "main"]);
        self.git(&["remote", "add", "origin", &url]);
        self.git(&["remote", "set-url", "--push", "origin", path]);
        self.push("one")
    }

    /// Makes a repository with no remote, whose file `version` holds `one`, and whose `.env` is ignored.
    pub fn with_repository(&self) -> String {
        self.project.write("../.gitconfig", "[user]\nname = Ada O'Test\nemail = ada@example.com\n");
        self.project.write(".gitignore", ".env\nnode_modules\n").write(".env", "fake-secret");
        self.git(&["init", "-q", "-b", "main"]);
        self.git(&["add", ".gitignore"]);
        self.commit("one")
    }

    pub fn commit(&self, version: &str) -> String {
        self.project.write("version", version);
        self.git(&["add", "version"]);
        self.git(&["commit", "-q", "-m", version]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn push(&self, version: &str) -> String {
        let commit = self.commit(version);
        self.git(&["push", "-q", "--force", "origin", "HEAD"]);
        self.git(&["-C", "../origin.git", "update-server-info"]);
        commit
    }
}

/// Git's plain HTTP protocol needs no more than this.
fn serve_files(directory: PathBuf) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head =
                Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
            let (status, body) = match std::fs::read(directory.join(path.trim_start_matches('/'))) {
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 Not Found", Vec::new()),
            };
            let head = format!("HTTP/1.0 {status}\r\nContent-Length: {}\r\n\r\n", body.len());
            _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    port
}
