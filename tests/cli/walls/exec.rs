//! `exec` has the walls that a snippet's commands have.

use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;

use kit::project::{Finished, Project};
use kit::terminal::Terminal;

use super::{SECRET, UNREADABLE, UNWRITABLE, populated};

fn exec(project: &Project, flags: &[&str], script: &str) -> Finished {
    project.cli(&[&["exec"], flags, &["--", "bash", "-ec", script]].concat())
}

#[track_caller]
fn assert_refused(finished: Finished, any_of: &[&str]) {
    assert!(finished.status == Some(1) && any_of.iter().any(|words| finished.stderr.contains(words)), "{finished:?}");
    assert!(!finished.stdout.contains(SECRET));
}

#[test]
fn files_are_refused_until_they_are_granted() {
    let project = populated();
    project.write(".pi/settings.json", "{}");
    for (script, grant, complaints) in [
        ("cat ~/.ssh/key", ["--allow-read", "~/.ssh"], UNREADABLE),
        ("echo x >~/notes.txt", ["--allow-write", "~/notes.txt"], UNWRITABLE),
        ("echo {} >.pi/settings.json", ["--allow-write", ".pi"], UNWRITABLE),
    ] {
        assert_refused(exec(&project, &[], script), complaints);
        assert_eq!(exec(&project, &grant, script).status, Some(0), "{script}");
    }
    assert_eq!(exec(&project, &[], "echo x >own.txt").status, Some(0));
    assert_refused(exec(&project, &["--profile", "read-only"], "echo y >own.txt"), UNWRITABLE);
    assert_refused(exec(&project, &["--deny-read", "own.txt"], "cat own.txt"), UNREADABLE);
}

#[test]
fn secrets_in_variables_and_the_hosts_processes_are_out_of_reach() {
    let project = populated();
    project.env("API_KEY", SECRET).env("PLAIN", "shown");
    let everything = exec(&project, &[], "env; cat /proc/*/environ || true").stdout;
    assert!(everything.contains("PLAIN=shown") && !everything.contains(SECRET), "{everything}");
    assert_eq!(exec(&project, &["--allow-env", "API_KEY"], "printf $API_KEY").stdout, SECRET);
    assert_refused(exec(&project, &[], &format!("kill -0 {}", std::process::id())), &["No such process"]);
}

#[test]
fn only_listed_hosts_are_reached() {
    let (project, listener) = (populated(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    let direct = format!(": >/dev/tcp/127.0.0.1/{}", address.port());
    assert_eq!(exec(&project, &[], &direct).status, Some(0));
    assert_refused(
        exec(&project, &["--allow-net", "listed.invalid"], &direct),
        &["Connection refused", "Permission denied"],
    );

    let tunnel = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/${{HTTP_PROXY##*:}}; printf 'CONNECT {address} HTTP/1.1\r\n\r\n' >&3; head -1 <&3"
    );
    assert!(exec(&project, &["--allow-net", &address.to_string()], &tunnel).stdout.contains(" 200 "));
    let refused = exec(&project, &["--allow-net", "listed.invalid"], &tunnel);
    assert!(
        refused.stdout.contains(" 403 ") && refused.stderr.contains(&format!("--allow-net {address}")),
        "{refused:?}"
    );
}

#[test]
fn the_program_cannot_type_into_the_users_terminal() {
    const TYPIST: &str = "
import fcntl, os, termios
for fd in 0, 1, 2, os.open('/dev/tty', os.O_RDWR):
    try:
        for key in b'typed\\n': fcntl.ioctl(fd, termios.TIOCSTI, bytes([key]))
    except OSError: pass
print('devices', *{f'{os.fstat(fd).st_dev}:{os.fstat(fd).st_rdev}' for fd in (0, 1, 2)}, 'end')";
    let project = populated();
    let mut command = project.write("typist.py", TYPIST).command();
    command.args(["exec", "--", "python3", "typist.py"]);
    let mut terminal = Terminal::start(command);
    assert_eq!(terminal.expect(" end").status(), Some(0));
    let users = terminal.slave.metadata().unwrap();
    assert!(!terminal.screen().contains(&format!("devices {}:{} ", users.dev(), users.rdev())));
    assert_eq!(rustix::io::ioctl_fionread(&terminal.slave).unwrap(), 0);
}
