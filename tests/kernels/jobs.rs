//! A job's server is reached though the network is restricted. Every server here is the test's own, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use kit::project::{Project, eventually};
use kit::server::Server;
use serde_json::json;

use crate::on_each_kernel;

const RESTRICTED: [&str; 2] = ["--allow-net", "listed.invalid"];

fn get(port: u16) -> std::io::Result<String> {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    stream.write_all(b"GET /own.txt HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut reply).map(|_| reply)
}

/// Starts a job that serves the project, and polls until it answers, as a model would. It gives that run's notes.
fn start_server(server: &mut Server, port: u16) -> String {
    let code = format!(
        "await jobs.start('web', 'echo $HTTP_PROXY; exec python3 -m http.server -b 127.0.0.1 {port}');
        await retry(1000, 20, () => fetch('http://localhost:{port}/own.txt')); return 1"
    );
    server.request(1, "run", json!({ "code": code, "ask": true }));
    let run = server.result();
    assert_eq!(run.assert_ok().result["effects"]["denied"], json!([]));
    run.notes()
}

#[test]
fn the_user_later_calls_and_other_jobs_reach_a_jobs_port_until_it_ends() {
    on_each_kernel(|project| {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = Server::start(project, &RESTRICTED);
        start_server(&mut server, port);
        eventually("the user reaches it", || get(port).is_ok_and(|reply| reply.ends_with("own")));
        let code = format!(
            "const url = 'http://127.0.0.1:{port}/own.txt'; fs.writeFileSync('own.txt', 'edited');
            await jobs.start('client', `curl -sS --noproxy '*' ${{url}}`); await jobs.wait('client');
            return [await (await fetch(url)).text(), await $`curl -sS ${{url}}`.text(),
              await $`curl -sS --noproxy '*' ${{url}}`.text(), await jobs.logs('client')]"
        );
        assert_eq!(server.run(&code).value(), json!(["edited", "edited", "edited", "edited"]));

        server.run("await jobs.stop('web')").assert_ok();
        eventually("the port is free", || TcpListener::bind(("127.0.0.1", port)).is_ok());
        let _hosts = TcpListener::bind(("127.0.0.1", port)).unwrap();
        server.run(&format!("await fetch('http://127.0.0.1:{port}')")).assert_fails("denied", "allow.net");
    });
}

#[test]
fn in_a_network_of_its_own_a_job_shows_neither_its_proxy_nor_the_hosts_server_on_its_port() {
    let (project, hosts) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = hosts.local_addr().unwrap().port();
    let mut server = Server::start(project.write("own.txt", "own"), &RESTRICTED);
    server.request(1, "status", json!({}));
    if server.response()["result"]["walls"]["namespaces"] == false {
        // The job then shares the host's ports, and cannot have this one.
        let code =
            format!("await jobs.start('web', 'python3 -m http.server -b 127.0.0.1 {port}'); await jobs.wait('web')");
        return assert_eq!(server.run(&code).value()["exitCode"], 1);
    }
    let mut notes = start_server(&mut server, port);
    eventually("the taken port is named", || {
        notes += &server.run("1").notes();
        notes.contains(&format!("cannot reach its port {port}"))
    });
    let proxy = server.run("new URL((await jobs.logs('web')).split('\\n')[0]).port").value();
    let proxy: u16 = proxy.as_str().unwrap().parse().unwrap();
    assert!(TcpStream::connect(("127.0.0.1", proxy)).is_err());
    assert!(hosts.set_nonblocking(true).and_then(|()| hosts.accept()).is_err());
}
