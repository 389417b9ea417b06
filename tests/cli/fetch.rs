//! `fetch` where it meets the host: limits, the end of a run, proxies and TLS.

use std::io::{self, BufRead, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::sites::{TlsServer, make_certificate, read_head, respond, serve};
use kit::project::Project;

const MB: usize = 1024 * 1024;

fn serve_megabytes(count: usize) -> String {
    serve(move |_, connection| {
        write!(connection.get_mut(), "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", count * MB)?;
        let megabyte = vec![b'x'; MB];
        (0..count).try_for_each(|_| connection.get_mut().write_all(&megabyte))
    })
}

#[test]
fn a_download_larger_than_the_memory_limit_streams() {
    let url = serve_megabytes(300);
    let run = Project::new().run(&format!(
        "let size = 0;
         for await (const chunk of (await fetch('{url}')).body) size += chunk.length;
         return size"
    ));
    assert_eq!(run.value(), json!(300 * MB));
}

#[test]
fn a_body_of_known_length_is_held_only_once() {
    let url = serve_megabytes(90);
    let run = Project::new().run(&format!("return (await (await fetch('{url}')).arrayBuffer()).byteLength"));
    assert_eq!(run.value(), json!(90 * MB));
}

#[test]
fn an_upload_larger_than_the_memory_limit_waits_for_the_server() {
    let url = serve(|_, connection| {
        thread::sleep(Duration::from_millis(300));
        let size = io::copy(&mut io::Read::take(&mut *connection, 300 * MB as u64), &mut io::sink())?;
        respond(connection, &size.to_string())
    });
    let run = Project::new().run(&format!(
        "async function* megabytes() {{ for (let i = 0; i < 300; i++) yield Buffer.alloc({MB}, i); }}
         const headers = {{ 'content-length': 300 * {MB} }};
         return (await fetch('{url}', {{ method: 'PUT', headers, body: megabytes(), duplex: 'half' }})).json()"
    ));
    assert_eq!(run.value(), json!(300 * MB));
}

#[test]
fn exec_sync_works_while_a_fetch_streams_and_a_child_floods() {
    let url = serve_megabytes(40);
    let run = Project::new().run(&format!(
        "import {{ execSync, spawn }} from 'node:child_process';
         const flood = spawn('yes');
         await new Promise((resolve) => flood.stdout.on('data', resolve));
         let size = 0;
         const answers = [];
         for await (const chunk of (await fetch('{url}')).body) {{
           if (size >= answers.length * 10 * {MB}) answers.push(Number(execSync(`echo ${{answers.length}}`)));
           size += chunk.length;
         }}
         flood.kill();
         return [size, answers]"
    ));
    assert_eq!(run.value(), json!([40 * MB, [0, 1, 2, 3]]));
}

#[test]
fn an_unawaited_fetch_finishes_but_an_unread_body_does_not_keep_the_run() {
    let url = serve(|_, connection| {
        thread::sleep(Duration::from_millis(50));
        connection.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\nand never the rest")?;
        io::copy(connection, &mut io::sink()).map(drop)
    });
    let run = Project::new().run(&format!("void fetch('{url}').then((response) => print(response.status));"));
    run.assert_ok();
    assert_eq!(run.text().trim(), "200");
}

#[test]
fn an_upload_that_the_end_of_the_run_cuts_is_not_finished() {
    let (sender, received) = mpsc::channel();
    let url = serve(move |_, connection| {
        let mut body = String::new();
        connection.read_line(&mut body)?;
        connection.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let _ = io::Read::read_to_string(connection, &mut body);
        sender.send(body).map_err(io::Error::other)
    });
    let run = Project::new().run(&format!(
        "const body = new ReadableStream({{ start: (controller) => controller.enqueue(Buffer.from('some')) }});
         return (await fetch('{url}', {{ method: 'PUT', body, duplex: 'half' }})).status"
    ));
    assert_eq!(run.value(), json!(200));
    assert_eq!(received.recv_timeout(Duration::from_secs(30)).unwrap(), "4\r\nsome\r\n");
}

#[test]
fn a_connection_is_used_again() {
    let url = serve(|_, connection| {
        (1..).try_for_each(|count: u32| respond(connection, &count.to_string()).and(read_head(connection).map(drop)))
    });
    let run = Project::new().run(&format!(
        "let most = 0;
         for (let i = 0; i < 10; i++) most = Math.max(most, await (await fetch('{url}')).json());
         return most > 1"
    ));
    assert_eq!(run.value(), json!(true));
}

#[test]
fn other_hosts_go_through_the_proxy_and_loopback_does_not() {
    let server = serve(|_, connection| respond(connection, "direct"));
    let (sender, asked) = mpsc::channel();
    let proxy = serve(move |head, connection| {
        sender.send(head.lines().next().unwrap_or_default().to_owned()).map_err(io::Error::other)?;
        connection.get_mut().write_all(b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\n\r\nproxied")
    });
    let project = Project::new();
    project.env("HTTP_PROXY", proxy.replace("127.0.0.1", "localhost"));
    project.env("HTTPS_PROXY", &proxy);
    project.env("NO_PROXY", "unrelated.invalid");
    let run = project.run(&format!(
        "const text = (url) => fetch(url).then((response) => response.text(), (error) => error.cause.message);
         const tunnel = await text('https://secure.invalid/');
         return [await text('{server}'), await text('http://plain.invalid/a'), tunnel.includes('through the proxy')]"
    ));
    assert_eq!(run.value(), json!(["direct", "proxied", true]));
    let asked: Vec<_> = asked.try_iter().collect();
    assert_eq!(asked, ["CONNECT secure.invalid:443 HTTP/1.1", "GET http://plain.invalid/a HTTP/1.1"]);
}

#[test]
fn a_host_in_no_proxy_is_looked_up_here() {
    let project = Project::new();
    project.env("HTTP_PROXY", serve(|_, connection| respond(connection, "proxied")));
    project.env("NO_PROXY", "other.invalid, .direct.invalid");
    // A label this long fits in no DNS query, so the lookup fails without leaving the machine.
    let run = project.run(
        "const text = (domain) => fetch(`http://${'a'.repeat(70)}.${domain}/`)
           .then((response) => response.text(), ({ cause }) => `${cause.syscall} ${cause.code}`);
         return [await text('direct.invalid'), await text('far.invalid')]",
    );
    assert_eq!(run.value(), json!(["getaddrinfo ENOTFOUND", "proxied"]));
}

#[test]
fn tls_trusts_the_certificates_that_the_environment_adds() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    make_certificate(directory, "authority", "");
    make_certificate(directory, "own", "");
    make_certificate(directory, "issued", "-CA authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE");
    let (issued, own) = (TlsServer::start(directory, "issued"), TlsServer::start(directory, "own"));
    let outcomes = |variables: &[(&str, &str)]| {
        let project = Project::new();
        for (name, file) in variables {
            project.env(name, directory.join(file));
        }
        project.run(&format!(
            "const text = (at) => fetch(`https://${{at}}`).then((response) => response.text(), ({{ cause }}) => cause.code);
             return Promise.all(['localhost:{0}', '127.0.0.1:{0}', 'localhost:{1}', '127.0.0.1:{1}'].map(text))",
            issued.port, own.port
        ))
    };
    let (unknown, self_signed) = ("UNABLE_TO_VERIFY_LEAF_SIGNATURE", "DEPTH_ZERO_SELF_SIGNED_CERT");
    let wrong_name = "ERR_TLS_CERT_ALTNAME_INVALID";
    assert_eq!(outcomes(&[]).value(), json!([unknown, unknown, self_signed, self_signed]));
    assert_eq!(
        outcomes(&[("NODE_EXTRA_CA_CERTS", "authority.pem")]).value(),
        json!(["secure", wrong_name, self_signed, self_signed])
    );
    assert_eq!(
        outcomes(&[("SSL_CERT_FILE", "authority.pem"), ("NODE_EXTRA_CA_CERTS", "own.pem")]).value(),
        json!(["secure", wrong_name, "secure", wrong_name])
    );
}
