//! Commands keep to the listed hosts. Every server here is the test's own, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};

use crate::on_each_kernel;

/// Answers every request with `reached`, and gives its address.
fn serve() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = stream.read(&mut [0; 4096]).and_then(|_| stream.write_all(b"HTTP/1.0 200 OK\r\n\r\nreached"));
        }
    });
    address
}

#[test]
fn only_a_listed_host_is_reached() {
    let (listed, other) = (serve(), serve());
    on_each_kernel(|project| {
        assert_eq!(project.shell(&format!("curl -sS {other}")).value(), "reached");
        let datagrams = UdpSocket::bind("127.0.0.1:0").unwrap();
        let port = datagrams.local_addr().unwrap().port();
        let script = format!(
            "curl -sS {listed}; ! curl -fs {other}; ! curl -fs --noproxy '*' {other}
            (echo x >/dev/udp/127.0.0.1/{port}) 2>/dev/null || true"
        );
        assert_eq!(project.shell_with(&["--allow-net", &listed], &script).value(), "reached");
        assert!(datagrams.set_nonblocking(true).and_then(|()| datagrams.recv(&mut [0; 8])).is_err());
        assert_eq!(project.shell_with(&["--profile", "read-only"], &format!("! curl -fs {other}")).value(), "");
    });
}

#[test]
fn another_host_is_not_reached_on_the_proxys_port() {
    on_each_kernel(|project| {
        let mut command = project.command();
        let script = "echo ${HTTP_PROXY##*:} >told; mv told port; until test -e ready; do sleep 0.01; done
            if (: >/dev/tcp/127.0.0.2/$(cat port)) 2>/dev/null; then echo reached; else echo refused; fi";
        command.args(["exec", "--allow-net", "listed.invalid", "--", "bash", "-c", script]);
        let run = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
        kit::project::eventually("the command named the port", || project.path("port").exists());
        let _other = TcpListener::bind(format!("127.0.0.2:{}", project.read("port").trim())).unwrap();
        project.write("ready", "");
        assert_eq!(run.wait_with_output().unwrap().stdout, b"refused\n");
    });
}

#[test]
fn with_listed_hosts_a_commands_server_serves_its_run() {
    let server = "import http.server as h
server = h.HTTPServer(('', 0), h.SimpleHTTPRequestHandler); print(server.server_port, flush=True); server.serve_forever()";
    let code = "const server = require('child_process').spawn('python3', ['server.py']);
        const url = `http://127.0.0.1:${Number((await require('events').once(server.stdout, 'data'))[0])}/own.txt`;
        const answers = [await (await fetch(url)).text(), await $`curl -sS ${url}`.text()]; server.kill(); answers.join()";
    on_each_kernel(|project| {
        assert_eq!(
            project.write("server.py", server).run_with(&["--allow-net", "listed.invalid"], code).value(),
            "own,own"
        );
    });
}
