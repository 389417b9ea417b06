//! Servers on loopback for a run to talk to.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;

/// Starts a server and gives its URL. `answer` gets each connection after its first head.
pub fn serve(answer: impl Fn(&str, &mut BufReader<TcpStream>) -> io::Result<()> + Clone + Send + 'static) -> String {
    format!("http://{}", serve_at("127.0.0.1:0", answer))
}

pub fn serve_at(
    address: &str,
    answer: impl Fn(&str, &mut BufReader<TcpStream>) -> io::Result<()> + Clone + Send + 'static,
) -> SocketAddr {
    let listener = TcpListener::bind(address).unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for connection in listener.incoming() {
            let (mut connection, answer) = (BufReader::new(connection.unwrap()), answer.clone());
            thread::spawn(move || answer(&read_head(&mut connection)?, &mut connection));
        }
    });
    address
}

pub fn read_head(connection: &mut impl BufRead) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

pub fn respond(connection: &mut BufReader<TcpStream>, body: &str) -> io::Result<()> {
    let response = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    connection.get_mut().write_all(response.as_bytes())
}

/// Says `secure` over HTTPS or a WebSocket, with the key and certificate of this name.
pub struct TlsServer {
    child: Child,
    pub port: String,
}

impl TlsServer {
    pub fn start(directory: &Path, name: &str) -> Self {
        let script = r"const read = (ending) => require('fs').readFileSync(process.argv[1] + ending);
            require('https').createServer({ key: read('.key'), cert: read('.pem') }, (_, response) => response.end('secure'))
              .on('upgrade', ({ headers }, socket) => {
                const salted = headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';
                const accept = require('crypto').createHash('sha1').update(salted).digest('base64');
                const head = `HTTP/1.1 101 Go\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-accept: ${accept}`;
                socket.on('error', () => {}).write(head + '\r\n\r\n\x81\x06secure', 'latin1');
              })
              .listen(0, '127.0.0.1', function () { console.log(String(this.address().port)); });";
        let mut node = Command::new("node");
        let mut child = node.args(["-e", script, name]).current_dir(directory).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, port }
    }
}

impl Drop for TlsServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn make_certificate(directory: &Path, name: &str, options: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=DNS:localhost,DNS:1.test,DNS:2.test -keyout {name}.key -out {name}.pem {options}"
    );
    let output = Command::new("openssl").args(arguments.split_whitespace()).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
