//! With the host's own network, the broker makes each of a command's connections. That must not show.

use kit::kernel::Kernel;
use kit::project::Project;

#[test]
fn commands_connect_as_they_do_outside() {
    let script = r#"
import errno, select, signal, socket
def outcome(act):
    try: return act()
    except OSError as error: return errno.errorcode.get(error.errno, type(error).__name__)
server, closed, datagrams = socket.create_server(("127.0.0.1", 0), backlog=0), socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
closed.bind(("127.0.0.1", 0)); datagrams.bind(("127.0.0.1", 0))
first, eager, sender = socket.socket(), socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
print(outcome(lambda: first.connect(server.getsockname())), first.getblocking(), outcome(lambda: first.connect(server.getsockname())))
print(outcome(lambda: socket.socket().connect(closed.getsockname())))
eager.setblocking(False); print(outcome(lambda: eager.connect(closed.getsockname())))
sender.sendto(b"a", datagrams.getsockname()); sender.connect(datagrams.getsockname()); sender.send(b"b")
print(datagrams.recv(1), datagrams.recv(1))
# The server's queue is full, so this waits until the signal comes.
def ring(*_): raise TimeoutError()
signal.signal(signal.SIGALRM, ring); signal.setitimer(signal.ITIMER_REAL, 0.1)
print(outcome(lambda: socket.socket().connect(server.getsockname())))
"#;
    for kernel in Kernel::each([Kernel::THIS, Kernel::WITHOUT_NAMESPACES, Kernel::DEBIAN_12]) {
        let project = Project::new().on_kernel(kernel);
        let outside = project.write("connect.py", script).prepare("python3 connect.py");
        assert_eq!(project.shell("python3 connect.py").value(), outside);
    }
}
