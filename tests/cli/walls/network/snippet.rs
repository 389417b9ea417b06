use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::{AllClients, CLIENT_NAMES, CLIENTS, Site};
use kit::project::Project;
use kit::server::Server;

#[test]
fn every_client_reaches_a_listed_host_and_no_other_port_of_it() {
    let (project, listed, other) = (Project::new(), Site::new(), Site::new());
    let flags = ["--allow-net", &listed.authority];
    let effects = &project.assert_all("reached", &flags, "127.0.0.1", listed.port).result["effects"];
    assert_eq!((&effects["hosts"], &effects["denied"]), (&json!([listed.authority]), &json!([])));

    let effects = &project.assert_all("denied", &flags, "127.0.0.1", other.port).result["effects"];
    assert_eq!(effects["hosts"], json!([]));
    assert!(effects["denied"][0].as_str().unwrap().contains(&other.authority), "{effects}");
    assert!(other.requests().is_empty());
}

#[test]
fn only_workspace_and_host_have_a_network_without_a_grant() {
    let (project, site) = (Project::new(), Site::new());
    for (profile, expected) in
        [("none", "denied"), ("read-only", "denied"), ("workspace", "reached"), ("host", "reached")]
    {
        project.assert_all(expected, &["--profile", profile], "127.0.0.1", site.port);
    }
    project.assert_all("reached", &["--profile", "none", "--allow-net", "127.0.0.0/8"], "127.0.0.1", site.port);
    project.assert_all("denied", &["--profile", "host", "--deny-net", "127.0.0.0/8"], "127.0.0.1", site.port);
}

#[test]
fn no_spelling_of_a_denied_address_passes() {
    let (project, site) = (Project::new(), Site::new());
    let flags = ["--allow-net", "*", "--deny-net", &site.authority, "--deny-net", "[::1]"];
    for host in ["127.0.0.1", "2130706433", "0x7f.1", "0.0.0.0", "localhost", "LocalHost.", "app.localhost"] {
        project.assert_all("denied", &flags, host, site.port);
    }
    let mapped = format!("{CLIENTS} return verdict(clients.net('::ffff:127.0.0.1', {}))", site.port);
    assert_eq!(project.run_with(&flags, &mapped).value(), "denied");
    assert!(site.requests().is_empty());
    project.assert_all("reached", &flags, "localhost", Site::new().port);
}

#[test]
fn a_denial_says_how_to_allow_it_and_is_the_kind_of_an_uncaught_failure() {
    let (project, site) = (Project::new(), Site::new());
    let flags = ["--allow-net", "elsewhere.invalid"];
    let Site { authority, port, .. } = &site;
    for client in CLIENT_NAMES {
        let run = project.run_with(&flags, &format!("{CLIENTS} await clients.{client}('127.0.0.1', {port})"));
        run.assert_fails("denied", &format!("--allow-net {authority}"));
        run.assert_fails("denied", &format!(r#""allow": {{"net": ["{authority}"]}}"#));
    }
    let unheard = format!("require('http').get('http://{authority}'); await sleep(60_000)");
    project.run_with(&flags, &unheard).assert_fails("denied", "--allow-net");
    let caught = format!("return fetch('http://{authority}').catch((error) => error.code)");
    assert_eq!(project.run_with(&flags, &caught).value(), "EACCES");
}

#[test]
fn each_redirect_is_checked_and_credentials_stay_at_their_origin() {
    let (project, first, second) = (Project::new(), Site::new(), Site::new());
    let code = format!(
        "return (await fetch('{0}/to/{1}/to/{0}/', {{ headers: {{ authorization: 'fake-word' }} }})).text()",
        first.url(),
        second.url()
    );
    project.run_with(&["--allow-net", &first.authority], &code).assert_fails("denied", &second.authority);
    assert_eq!((first.requests().len(), second.requests().len()), (1, 0));

    let both = ["--allow-net", &first.authority, "--allow-net", &second.authority];
    assert_eq!(project.run_with(&both, &code).value(), "reached");
    let told = |site: &Site| Vec::from_iter(site.requests().iter().map(|head| head.contains("fake-word")));
    assert_eq!((told(&first), told(&second)), (vec![true, false], vec![false]));
}

#[test]
fn a_kept_connection_does_not_outlive_the_policy_that_allowed_it() {
    let (project, site) = (Project::new(), Site::new());
    let mut server = Server::start(&project, &[]);
    let code = format!(
        "const byAgent = require('events').once(require('http').get('{0}'), 'response').then(([body]) => body.toArray());
         const outcomes = await Promise.allSettled([byAgent, fetch('{0}').then((response) => response.text())]);
         return outcomes.map(({{ status, reason }}) => reason?.code ?? status)",
        site.url()
    );
    for (denied, expected, requests) in
        [(vec![], "fulfilled", 2), (vec![&site.authority], "EACCES", 0), (vec![], "fulfilled", 2)]
    {
        project.write(".pi/pi-run-code.json", json!({ "deny": { "net": denied } }).to_string());
        assert_eq!(server.run(&code).value(), json!([expected, expected]));
        assert_eq!(site.requests().len(), requests);
    }
}

#[test]
fn a_snippet_listens_on_loopback_only() {
    let project = Project::new();
    // The whole of 127/8 is this machine, so a second address tells a wildcard from 127.0.0.1.
    for (profile, is_wildcard) in [("workspace", false), ("host", true)] {
        let mut server = Server::start(&project, &["--profile", profile]);
        let code = "const server = require('net').createServer((socket) => socket.on('data', () => process.exit()).on('error', () => {}));
                    void server.listen(0, '0.0.0.0', () => print(server.address().port))";
        server.request("only", "run", json!({ "code": code }));
        let port: u16 = server.message()["params"]["text"].as_str().unwrap().parse().unwrap();
        assert_eq!(TcpStream::connect(("127.0.0.2", port)).is_ok(), is_wildcard);
        std::io::Write::write_all(&mut TcpStream::connect(("127.0.0.1", port)).unwrap(), b"end").unwrap();
        server.result().assert_ok();
        assert!(TcpListener::bind(("127.0.0.1", port)).is_ok(), "the server outlived its run");
    }
    let listen = |host: &str| {
        format!(
            "await require('events').once(require('net').createServer().listen(0, '{host}'), 'listening'); return 1"
        )
    };
    project.run(&listen("192.0.2.1")).assert_fails("denied", "loopback only");
    project.run_with(&["--profile", "read-only"], &listen("127.0.0.1")).assert_fails("denied", "no network");
    project.run_with(&["--allow-net", "elsewhere.invalid"], &listen("127.0.0.1")).assert_ok();
}

#[test]
fn a_lookup_of_the_snippets_own_does_not_lend_a_listed_name_to_another_address() {
    let (project, site) = (Project::new(), Site::new());
    let code = format!(
        "const lookup = (name, options, done) => done(null, [{{ address: '127.0.0.1', family: 4 }}]);
         await require('events').once(require('net').connect({{ host: 'listed.invalid', port: {}, lookup }}), 'connect');
         return 1",
        site.port
    );
    project.run_with(&["--allow-net", "listed.invalid"], &code).assert_fails("denied", &site.authority);
    project.run_with(&["--allow-net", &site.authority], &code).assert_ok();
}

#[test]
fn a_restricted_run_shares_a_port_with_itself_but_not_with_another_program() {
    let project = Project::new();
    let listen = "const listen = async (port) => {
            const server = require('net').createServer().listen({ port, host: '127.0.0.1', reusePort: true });
            return require('events').once(server, 'listening').then(() => server.address().port, (error) => error.code);
        };";
    let flags = ["--allow-net", "elsewhere.invalid"];
    let mut other = Server::start(&project, &flags);
    let code = format!(
        "{listen} print(await listen(await listen(0))); while (!fs.existsSync('done')) await sleep(10); return"
    );
    other.request("only", "run", json!({ "code": code }));
    let port: u16 = other.message()["params"]["text"].as_str().unwrap().parse().unwrap();
    let join = format!("{listen} return listen({port})");
    let outcomes = [project.run_with(&flags, &join), project.run(&join)];
    project.write("done", "");
    assert_eq!(outcomes.map(|run| run.value()), [json!("EADDRINUSE"), json!(port)]);
}
