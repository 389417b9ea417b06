//! The user's own proxy and certificate authority.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use super::names::isolated;
use crate::sites::{TlsServer, make_certificate, serve};
use kit::project::Project;

/// The verdict of each client that speaks HTTPS to `url`.
const SECURE_CLIENTS: &str = r#"
const { once } = require("events");
const attempts = [
  fetch(url).then((response) => response.text()),
  once(require("https").get(url), "response").then(([response]) => response.toArray()).then(String),
  new Promise((resolve, reject) => {
    Object.assign(new WebSocket(url), { onmessage: ({ data }) => resolve(data), onerror: ({ error }) => reject(error) });
  }),
];
return Promise.all(attempts.map((attempt) => attempt.catch((error) => error.code ?? error.cause?.code)));
"#;

fn secure_site(project: &Project) -> TlsServer {
    make_certificate(&project.dir(), "authority", "");
    make_certificate(
        &project.dir(),
        "site",
        "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE",
    );
    TlsServer::start(&project.dir(), "site")
}

/// Joins every CONNECT to `site`, and gives what was asked for.
fn use_proxy(project: &Project, site: &TlsServer) -> Receiver<String> {
    let ((sender, asked), address) = (channel(), format!("127.0.0.1:{}", site.port));
    let proxy = serve(move |head, client| {
        sender.send(head.split(' ').nth(1).unwrap().to_owned()).map_err(io::Error::other)?;
        let mut server = TcpStream::connect(&address)?;
        client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (server.try_clone()?, client.get_ref().try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(client, &mut server).map(drop)
    });
    project.env("HTTPS_PROXY", proxy).env("NODE_EXTRA_CA_CERTS", project.path("authority.pem"));
    asked
}

#[test]
fn every_secure_client_trusts_an_authority_that_the_environment_adds() {
    let files = Project::new();
    let site = secure_site(&files);
    let code = format!("const url = 'https://localhost:{}'; {SECURE_CLIENTS}", site.port);
    assert_eq!(Project::new().run(&code).value(), json!(vec!["UNABLE_TO_VERIFY_LEAF_SIGNATURE"; 3]));
    let count = "return require('tls').getCACertificates().length";
    let usual = Project::new().run(count).value().as_u64().unwrap();
    for variable in ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] {
        let project = Project::new();
        project.env(variable, files.path("authority.pem"));
        assert_eq!(project.run(&code).value(), json!(vec!["secure"; 3]), "{variable}");
        assert!(project.run(count).value().as_u64().unwrap() > usual, "{variable} displaced the system's roots");
    }
}

#[test]
fn the_users_proxy_carries_what_the_policy_allows_and_nothing_else() {
    isolated(|_| {
        let project = Project::new();
        let (site, host) = (secure_site(&project), "2.test");
        let asked = use_proxy(&project, &site);
        let code = format!("const url = 'https://{host}'; {SECURE_CLIENTS}");
        let curl = format!("curl -sS --cacert authority.pem https://{host}");

        let unlisted = ["--allow-net", "elsewhere.invalid"];
        assert_eq!(project.run_with(&unlisted, &code).value(), json!(vec!["EACCES"; 3]));
        project.shell_with(&unlisted, &curl).assert_command_failed(&["403"]);
        assert_eq!(asked.try_iter().next(), None);

        let listed = ["--allow-net", host];
        assert_eq!(project.run_with(&listed, &code).value(), json!(vec!["secure"; 3]));
        assert_eq!(project.shell_with(&listed, &curl).value(), "secure");
        assert_eq!(Vec::from_iter(asked.try_iter()), vec![format!("{host}:443"); 4]);
    });
}

#[test]
fn loopback_and_the_hosts_in_no_proxy_are_reached_directly() {
    isolated(|_| {
        let project = Project::new();
        let site = secure_site(&project);
        let asked = use_proxy(&project, &site);
        project.env("NO_PROXY", ".test");
        let run = |url: String| project.run(&format!("const url = '{url}'; {SECURE_CLIENTS}")).value();
        assert_eq!(run(format!("https://localhost:{}", site.port)), json!(vec!["secure"; 3]));
        assert_eq!(run(format!("https://1.test:{}", site.port)), json!(vec!["secure"; 3]));
        assert_eq!(asked.try_iter().next(), None);
    });
}
