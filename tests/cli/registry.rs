//! An npm registry on loopback, which serves only those who bring its token.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

const TOKEN: &str = "fake-registry-token";

#[derive(Default)]
struct Contents {
    packuments: HashMap<String, Value>,
    tarballs: HashMap<String, Vec<u8>>,
    is_stalled: bool,
    unanswered: Vec<TcpStream>,
}

pub struct Registry {
    address: String,
    contents: Arc<Mutex<Contents>>,
}

pub fn tarball(manifest: &Value, files: &[(&str, &str)]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let package = directory.path().join("package");
    std::fs::create_dir(&package).unwrap();
    for (name, text) in files.iter().chain([&("package.json", manifest.to_string().as_str())]) {
        std::fs::write(package.join(name), text).unwrap();
    }
    let packed = Command::new("tar").args(["-cz", "package"]).current_dir(&directory).output().unwrap();
    assert!(packed.status.success());
    packed.stdout
}

impl Registry {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Self { address: listener.local_addr().unwrap().to_string(), contents: Arc::default() };
        let contents = registry.contents.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let contents = contents.clone();
                std::thread::spawn(move || answer(stream, &contents));
            }
        });
        registry
    }

    pub fn npmrc(&self) -> String {
        format!("registry=http://{0}/\n//{0}/:_authToken={TOKEN}\n", self.address)
    }

    /// The version is 1.0.0 unless the manifest has one.
    pub fn publish(&self, name: &str, mut manifest: Value, files: &[(&str, &str)]) {
        let version = manifest["version"].as_str().unwrap_or("1.0.0").to_owned();
        (manifest["name"], manifest["version"]) = (name.into(), version.as_str().into());
        let path = format!("/{name}/-/{version}.tgz");
        let mut contents = self.contents.lock().unwrap();
        contents.tarballs.insert(path.clone(), tarball(&manifest, files));
        manifest["dist"] = json!({ "tarball": format!("http://{}{path}", self.address) });
        let packument = contents.packuments.entry(format!("/{name}")).or_insert(json!({ "name": name }));
        packument["dist-tags"] = json!({ "latest": version });
        packument["versions"][version] = manifest;
    }

    /// While it is stalled, requests are taken and never answered.
    pub fn stall(&self, is_stalled: bool) {
        self.contents.lock().unwrap().is_stalled = is_stalled;
    }

    pub fn has_unanswered(&self) -> bool {
        !self.contents.lock().unwrap().unanswered.is_empty()
    }
}

fn answer(mut stream: TcpStream, contents: &Mutex<Contents>) -> Option<()> {
    let head =
        Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let path = head.first()?.split(' ').nth(1)?.replace("%2f", "/");
    let mut contents = contents.lock().unwrap();
    if contents.is_stalled {
        contents.unanswered.push(stream);
        return None;
    }
    let found = contents.packuments.get(&path).map(|packument| packument.to_string().into_bytes());
    let (status, body) = match found.or_else(|| contents.tarballs.get(&path).cloned()) {
        _ if !head.iter().any(|line| line.ends_with(&format!("Bearer {TOKEN}"))) => ("401 Unauthorized", b"{}".into()),
        Some(body) => ("200 OK", body),
        None => ("404 Not Found", b"{}".into()),
    };
    let length = body.len();
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-length: {length}\r\ncache-control: no-store\r\nconnection: close\r\n\r\n"
    );
    stream.write_all(&[head.as_bytes(), &body].concat()).ok()
}
