use std::io::Write;
use std::net::UdpSocket;
use std::process::Command;

use serde_json::json;

use super::{CLIENTS, Site};
use crate::sites::{make_certificate, serve_at};
use kit::project::Project;

const RESTRICTED: &[&str] = &["--allow-net", "elsewhere.invalid"];

#[test]
fn curl_reaches_the_listed_hosts_and_no_others() {
    let (project, listed, other) = (Project::new(), Site::new(), Site::new());
    for flags in [["--allow-net", &listed.authority], ["--deny-net", &other.authority]] {
        for curl in ["curl -sSfL", "curl -sSfL --proxytunnel"] {
            let run = project.shell_with(&flags, &format!("{curl} {}", listed.url()));
            assert_eq!((run.value(), &run.result["effects"]["hosts"]), (json!("reached"), &json!([listed.authority])));
            for url in [other.url(), format!("{}/to/{}", listed.url(), other.url())] {
                let run = project.shell_with(&flags, &format!("{curl} {url}"));
                run.assert_command_failed(&["403"]).assert_note("To allow it");
                assert!(run.result["effects"]["denied"][0].as_str().unwrap().contains(&other.authority));
            }
        }
    }
    assert!(other.requests().is_empty());
}

#[test]
fn a_command_has_no_way_around_the_proxy() {
    let (project, site) = (Project::new(), Site::new());
    let direct = format!("curl -sS --noproxy '*' {}", site.url());
    let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
    let send = |word| format!("printf {word} >/dev/udp/127.0.0.1/{}", datagrams.local_addr().unwrap().port());
    for flags in [RESTRICTED, &["--profile", "read-only"], &["--profile", "host", "--deny-net", "elsewhere.invalid"]] {
        project.shell_with(flags, &direct).assert_command_failed(&["Failed to connect"]);
        project.shell_with(flags, &send("shut")).assert_ok();
    }
    assert!(site.requests().is_empty());

    assert_eq!(project.shell(&direct).value(), "reached");
    project.shell(&send("open")).assert_command_worked();
    let mut first = [0; 4];
    datagrams.recv(&mut first).unwrap();
    assert_eq!(&first, b"open");
}

#[test]
fn npm_installs_from_a_listed_registry_and_from_no_other() {
    let project = Project::new();
    project.write("../package/package.json", r#"{"name":"tiny","version":"1.0.0"}"#).write("package.json", "{}");
    project.write("../package/index.js", "module.exports = 42");
    let tarball = Command::new("tar").args(["cz", "package"]).current_dir(project.home()).output().unwrap().stdout;
    let registry = serve_at("127.0.0.1:0", move |head, connection| {
        let dist = json!({ "tarball": format!("http://{}/tiny.tgz", connection.get_ref().local_addr()?) });
        let versions = json!({ "1.0.0": { "name": "tiny", "version": "1.0.0", "dist": dist } });
        let listing = json!({ "name": "tiny", "dist-tags": { "latest": "1.0.0" }, "versions": versions }).to_string();
        let body = if head.contains(".tgz") { &tarball } else { listing.as_bytes() };
        write!(connection.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())?;
        connection.get_mut().write_all(body)
    })
    .to_string();
    let install =
        format!("npm install tiny --registry http://{registry} --no-audit --no-update-notifier --fetch-retries 0");
    project
        .shell_with(RESTRICTED, &install)
        .assert_command_failed(&["403"])
        .assert_note(&format!("--allow-net {registry}"));
    assert!(!project.path("node_modules/tiny").exists());
    project.shell_with(&["--allow-net", &registry], &install).assert_command_worked();
    assert_eq!(project.run("return require('tiny')").value(), 42);
}

/// Leaves the server's port in `port`, and has it answer `inside`.
fn start_server(module: &str) -> String {
    format!(
        r#"const script = `const read = require("fs").readFileSync;
             const identity = "{module}" === "https" ? {{ key: read("own.key"), cert: read("own.pem") }} : {{}};
             require("{module}").createServer(identity, (request, response) => request.pipe(response).write("inside"))
               .listen(0, "127.0.0.1", function () {{ console.log(String(this.address().port)); }})`;
           const port = Number((await require("events").once($`node -e ${{script}}`.quiet().nothrow().stdout, "data"))[0]);"#
    )
}

#[test]
fn with_listed_hosts_a_commands_server_is_reached_by_the_snippet_and_by_other_commands() {
    let code = format!(
        "{CLIENTS} {}
         const verdicts = new Set();
         for (const host of ['127.0.0.1', 'localhost']) {{
           for (const name in clients) verdicts.add(await verdict(clients[name](host, port)));
           for (const way of [[], ['--proxytunnel'], ['--noproxy', '*']]) verdicts.add(await $`curl -sS ${{way}} ${{host}}:${{port}}`.text());
         }}
         return [...verdicts, await (await fetch(`http://localhost:${{port}}/a?b`, {{ method: 'POST', body: '!' }})).text()]",
        start_server("http")
    );
    let run = Project::new().run_with(RESTRICTED, &code);
    assert_eq!(run.value(), json!(["reached", "inside", "inside!"]));
    assert_eq!(run.result["effects"]["denied"], json!([]));
}

#[test]
fn fetch_checks_the_certificate_of_a_commands_server() {
    let project = Project::new();
    make_certificate(&project.dir(), "own", "");
    let code = start_server("https")
        + "return fetch(`https://localhost:${port}`).then((response) => response.text(), ({ cause }) => cause.code)";
    assert_eq!(project.run_with(RESTRICTED, &code).value(), "DEPTH_ZERO_SELF_SIGNED_CERT");
    assert_eq!(
        project.env("NODE_EXTRA_CA_CERTS", project.path("own.pem")).run_with(RESTRICTED, &code).value(),
        "inside"
    );
}

#[test]
fn with_listed_hosts_the_snippets_server_is_reached_by_its_commands_but_not_by_another_run() {
    let project = Project::new();
    let mut server = kit::server::Server::start(&project, RESTRICTED);
    let code = "const server = require('http').createServer((_, response) => response.end('own')).listen(0);
        const url = `http://localhost:${server.address().port}`;
        const answers = [await (await fetch(url)).text()];
        for (const way of [[], ['--proxytunnel'], ['--noproxy', '*']]) answers.push(await $`curl -sS ${way} ${url}`.text());
        print(url);
        while (!fs.existsSync('done')) await sleep(10);
        return answers";
    server.request("only", "run", json!({ "code": code }));
    let url = server.message()["params"]["text"].as_str().unwrap().to_owned();
    let stranger = project.run_with(RESTRICTED, &format!("await fetch('{url}')"));
    project.write("done", "");
    assert_eq!(server.result().value(), json!(["own", "own", "own", "own"]));
    stranger.assert_fails("denied", "--allow-net localhost:");
}
