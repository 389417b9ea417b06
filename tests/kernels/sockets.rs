//! A run's Unix sockets are real files and reach each other. The host's are out of reach.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::on_each_kernel;

const CONNECT: &str = "import socket, sys
for name in sys.argv[1:]:
    try: socket.socket(socket.AF_UNIX).connect(name.replace('@', '\\0')); print('reached')
    except OSError: print('refused')";

#[test]
fn commands_reach_each_others_sockets() {
    let script = "import os, socket, stat, subprocess, sys, tempfile
os.mkdir('sub')
names = ['a.sock', os.path.abspath('sub/b.sock'), tempfile.mkdtemp() + '/c.sock', f'/tmp/{os.getpid()}.sock', '@' + os.getcwd()]
servers = []
for name in names:
    servers.append(socket.socket(socket.AF_UNIX)); servers[-1].bind(name.replace('@', '\\0')); servers[-1].listen()
assert all(stat.S_ISSOCK(os.stat(name).st_mode) for name in names[:4]) and servers[0].getsockname() == 'a.sock'
os.rename('a.sock', 'sub/a.sock'); os.symlink('sub/a.sock', 'a.sock')
subprocess.run([sys.executable, 'connect.py', *names])";
    on_each_kernel(|project| {
        let run = project.write("connect.py", CONNECT).write("serve.py", script).shell("python3 serve.py | xargs");
        assert_eq!(run.value(), ["reached"; 5].join(" "));
    });
}

#[test]
fn the_snippet_and_its_commands_reach_each_others_sockets() {
    let server = "import socket
server = socket.socket(socket.AF_UNIX); server.bind('command.sock'); server.listen(); print(flush=True)
server.accept()[0].sendall(b'from the command')";
    let code = "const { once } = require('events');
        const own = require('http').createServer((_, response) => response.end('from the snippet')).listen('snippet.sock');
        await once(own, 'listening');
        const answers = [fs.statSync('snippet.sock').isSocket(), await $`curl -sS --unix-socket snippet.sock http://x/`.text()];
        await new Promise((closed) => own.close(closed));
        await once(require('child_process').spawn('python3', ['server.py']).stdout, 'data');
        [...answers, fs.existsSync('snippet.sock'), await once(require('net').connect('command.sock'), 'data')].join()";
    on_each_kernel(|project| {
        assert_eq!(
            project.write("server.py", server).run(code).value(),
            "true,from the snippet,false,from the command"
        );
    });
}

#[test]
fn the_hosts_sockets_are_reached_only_through_a_grant() {
    let from_snippet = "await Promise.all(['inside.sock', '../outside.sock', '\\0' + process.cwd()].map((path) =>
        require('events').once(require('net').connect(path).unref(), 'connect').then(() => 'reached', () => 'refused')))
        .then((outcomes) => outcomes.join(' '))";
    let datagram =
        "python3 -c 'import socket as s; s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b\"x\", \"log.sock\")' 2>/dev/null";
    on_each_kernel(|project| {
        let name = project.write("connect.py", CONNECT).dir().display().to_string();
        let _listeners = [
            UnixListener::bind(project.path("inside.sock")).unwrap(),
            UnixListener::bind(project.path("../outside.sock")).unwrap(),
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
        ];
        let log = UnixDatagram::bind(project.path("log.sock")).unwrap();
        let script = format!("{datagram} || true; python3 connect.py inside.sock ../outside.sock @{name} | xargs");
        for (flags, outcomes) in [
            (["--allow-read", "~"], "refused refused refused"),
            (["--allow-write", "~/outside.sock"], "refused reached refused"),
        ] {
            assert_eq!(project.shell_with(&flags, &script).value(), outcomes);
            assert_eq!(project.run_with(&flags, from_snippet).value(), outcomes);
        }
        assert!(log.set_nonblocking(true).and_then(|()| log.recv(&mut [0; 8])).is_err());
    });
}

#[test]
fn binding_gives_no_way_to_the_hosts_sockets_or_to_a_protected_path() {
    let script = "import contextlib, os, socket, subprocess, sys
top, held = os.getcwd(), []
def bind(name, kind=socket.SOCK_STREAM):
    held.append(socket.socket(socket.AF_UNIX, kind))
    with contextlib.suppress(OSError): held[-1].bind(name)
bind('\\0' + top, socket.SOCK_SEQPACKET)
# This link leads the broker, whose directory is the root, somewhere else.
os.makedirs('mirror' + top); os.symlink('/proc/self/cwd' + top, 'link'); os.chdir('mirror')
bind(top + '/link/.envrc')
subprocess.run([sys.executable, top + '/connect.py', '@' + top])";
    on_each_kernel(|project| {
        let name = project.write("connect.py", CONNECT).write("bind.py", script).dir().display().to_string();
        let _listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        assert_eq!(project.shell("python3 bind.py").value(), "refused");
        assert!(project.path(".envrc").symlink_metadata().is_err());
        assert!(project.path(format!("mirror{name}/.envrc")).symlink_metadata().is_ok());
    });
}
