//! Commands keep to the listed hosts. Every server here is the test's own, on loopback.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, UdpSocket};

use rustix::net::{AddressFamily, SocketType, sockopt};

use crate::on_each_kernel;

/// Answers every request with `reached`, and gives its address.
fn serve() -> String {
    answer(TcpListener::bind("127.0.0.1:0").unwrap())
}

fn answer(listener: TcpListener) -> String {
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

#[test]
fn listening_on_a_port_gives_no_way_to_another_programs_server_there() {
    let command = "import socket, sys
def attempt(port, own, source, to):
    server, client = socket.socket(), socket.socket()
    for option in [socket.SO_REUSEADDR, socket.SO_REUSEPORT]: server.setsockopt(socket.SOL_SOCKET, option, 1)
    server.bind((own, int(port))); server.listen()
    client.settimeout(0.3); client.bind((source, 0))
    try: client.connect((to, int(port))); client.send(b'x'); print(client.recv(99))
    except OSError: print('not there')
attempt(sys.argv[1], '127.0.0.1', '127.0.0.2', '0.0.0.0')
attempt(sys.argv[2], '0.0.0.0', '127.0.0.1', '127.0.0.1')";
    let bound = |is_shared| {
        let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
        sockopt::set_socket_reuseaddr(&socket, true).and(sockopt::set_socket_reuseport(&socket, is_shared)).unwrap();
        rustix::net::bind(&socket, &SocketAddr::from(([127, 0, 0, 1], 0))).unwrap();
        TcpListener::from(socket)
    };
    // The first only keeps its port free for the run.
    let (reserved, sharing) = (bound(false), bound(true));
    let [beside, shared] = [&reserved, &sharing].map(|socket| socket.local_addr().unwrap().port());
    rustix::net::listen(&sharing, 16).unwrap();
    answer(sharing);
    answer(TcpListener::bind(("127.0.0.2", beside)).unwrap());
    let snippet = format!(
        "const {{ once }} = require('events'), net = require('net');
        await once(net.createServer((peer) => peer.end('own')).listen({beside}, '127.0.0.1').unref(), 'listening');
        String(await once(net.connect({{ host: '0.0.0.0', port: {beside}, localAddress: '127.0.0.2' }}).end('x'), 'data'))"
    );
    on_each_kernel(|project| {
        let flags = ["--allow-net", "listed.invalid"];
        let run = project.write("try.py", command).shell_with(&flags, &format!("python3 try.py {beside} {shared}"));
        assert_eq!(run.value(), "not there\nnot there");
        assert_eq!(project.run_with(&flags, &snippet).value(), "own");
    });
}
