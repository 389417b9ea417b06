//! What reaches the system's name server, which here is the test's own.

use std::net::UdpSocket;
use std::process::Command;
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use super::{AllClients, Site};
use kit::project::{Finished, Project};

const IS_ISOLATED: &str = "TEST_HAS_OWN_NETWORK";

/// Runs `body` in a copy of this test that has a network and an `/etc/resolv.conf` of its own.
pub fn isolated(body: impl FnOnce(Receiver<String>)) {
    if std::env::var_os(IS_ISOLATED).is_some() {
        return body(serve_names());
    }
    let files = Project::new();
    files.write("resolv.conf", "nameserver 127.0.0.1\n").write("nsswitch.conf", "hosts: files dns\n");
    let script = r#"PATH=$PATH:/usr/sbin:/sbin; ip link set lo up
        for file in resolv.conf nsswitch.conf; do mount --bind "$0/$file" /etc/$file; done
        exec "$1" --exact "$2""#;
    let mut command = Command::new("unshare");
    command.args(["-rnm", "sh", "-ec", script]).arg(files.dir()).arg(std::env::current_exe().unwrap());
    let copy =
        Finished::from(command.arg(std::thread::current().name().unwrap()).env(IS_ISOLATED, "1").output().unwrap());
    assert!(copy.stdout.contains("1 passed"), "{}{}", copy.stdout, copy.stderr);
}

/// Gives each name that is asked about. `N.test` is 127.0.0.N, and `shifty.test` 2 and 3 by turns.
fn serve_names() -> Receiver<String> {
    let (socket, (sender, asked)) = (UdpSocket::bind("127.0.0.1:53").unwrap(), channel());
    std::thread::spawn(move || {
        let (mut query, mut shifty) = ([0; 512], [2, 3].into_iter().cycle());
        while let Ok((length, client)) = socket.recv_from(&mut query) {
            let end = 12 + query[12..length].iter().position(|byte| *byte == 0).unwrap() + 5;
            let label = String::from_utf8_lossy(&query[13..][..query[12].into()]).into_owned();
            let wants_ipv4 = query[end - 3] == 1;
            let mut answer =
                [&query[..2], &[0x81, 0x80, 0, 1, 0, wants_ipv4.into(), 0, 0, 0, 0], &query[12..end]].concat();
            if wants_ipv4 {
                let last = label.parse().unwrap_or_else(|_| shifty.next().unwrap());
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, last]);
            }
            let _ = sender.send(format!("{label}.test"));
            socket.send_to(&answer, client).unwrap();
        }
    });
    asked
}

fn lookups(name: &str) -> String {
    format!(
        "const dns = require('dns/promises');
         const answers = [dns.lookup('{name}').then(({{ address }}) => address), dns.resolve4('{name}').then(String)];
         return Promise.all(answers.map((answer) => answer.catch((error) => error.code)))"
    )
}

#[test]
fn a_host_that_is_not_granted_is_not_looked_up() {
    isolated(|asked| {
        let (project, site) = (Project::new(), Site::at("127.0.0.2:0"));
        let curl = format!("curl -sS http://2.test:{}", site.port);
        for flags in [
            ["--profile", "read-only"],
            ["--allow-net", "3.test"],
            ["--allow-net", "127.0.0.0/8"],
            ["--deny-net", "*.test"],
        ] {
            project.assert_all("denied", &flags, "2.test", site.port);
            assert_eq!(project.run_with(&flags, &lookups("2.test")).value(), json!(["EACCES", "EACCES"]));
            project.shell_with(&flags, &format!("{curl} --fail")).assert_command_failed(&["403", "resolve"]);
            project.shell_with(&flags, &format!("{curl} --noproxy '*'")).assert_command_failed(&["resolve"]);
            assert_eq!(asked.try_iter().next(), None, "{flags:?}");
        }

        let flags = ["--allow-net", &format!("2.test:{}", site.port)];
        project.assert_all("reached", &flags, "2.test", site.port);
        assert_eq!(project.run_with(&flags, &lookups("2.test")).value(), json!(["127.0.0.2", "127.0.0.2"]));
        assert_eq!(project.shell_with(&flags, &curl).value(), "reached");
        assert_eq!(asked.try_iter().next().unwrap(), "2.test");
    });
}

#[test]
fn each_address_is_checked_and_the_connection_goes_to_the_one_that_passed() {
    isolated(|_| {
        let (project, allowed) = (Project::new(), Site::at("127.0.0.2:0"));
        let denied = Site::at(&format!("127.0.0.3:{}", allowed.port));
        let flags = ["--allow-net", "*.test", "--deny-net", "127.0.0.3"];
        project.assert_all("reached", &flags, "2.test", allowed.port);
        project.assert_all("denied", &flags, "3.test", allowed.port);

        // A second lookup for one connection would give the other address.
        let code = format!(
            "{} const curl = (host, port) => $`curl -sSf --proxytunnel http://${{host}}:${{port}}`.quiet().catch(() => Promise.reject('EACCES'));
             const verdicts = [];
             for (const client of [clients.net, clients.http, curl])
               for (const _ of [1, 2]) verdicts.push(await verdict(client('shifty.test', {1})));
             return [...verdicts, await verdict(clients.fetch('shifty.test', {1}))]",
            super::CLIENTS,
            allowed.port
        );
        let by_turns = Vec::from_iter(["reached", "denied"].into_iter().cycle().take(7));
        assert_eq!(project.run_with(&flags, &code).value(), json!(by_turns));
        assert!(denied.requests().is_empty());
    });
}

#[test]
fn a_name_server_of_the_snippets_choice_must_be_granted_too() {
    isolated(|asked| {
        let project = Project::new();
        let code = "const dns = require('dns/promises'); dns.setServers(['127.0.0.1']); return dns.resolve4('2.test')";
        project.run_with(&["--allow-net", "2.test"], code).assert_fails("denied", "127.0.0.1:53");
        assert_eq!(asked.try_iter().next(), None);
        let both = ["--allow-net", "2.test", "--allow-net", "127.0.0.1:53"];
        assert_eq!(project.run_with(&both, code).value(), json!(["127.0.0.2"]));
    });
}

#[test]
fn a_listed_address_carries_no_name_out_as_its_zone() {
    isolated(|asked| {
        let run = Project::new().run_with(&["--allow-net", "127.0.0.1"], &lookups("::ffff:7f00:1%a.test"));
        assert_eq!(run.value()[1], "EACCES");
        assert_eq!(asked.try_iter().next(), None);
    });
}
