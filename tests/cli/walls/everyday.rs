//! Ordinary work, unchanged, under the default profile.

use std::process::Command;

use kit::project::{Finished, Project};

#[test]
fn pipelines_temp_files_and_devices_work() {
    let script = "file=$(mktemp); seq 3 | tac >$file; cat <(head -1 $file) 2>/dev/null >/dev/stdout; head -c 4 /dev/urandom | wc -c; mv $file kept";
    assert_eq!(Project::new().shell(script).value(), "3\n4");
}

/// Root's `tar` gives each file to its owner.
#[test]
fn tar_unpacks_another_users_files() {
    let script = "echo kept >a; tar --owner=1234 --group=1234 -cf a.tar a; rm a; tar -xf a.tar; cat a";
    assert_eq!(Project::new().shell(script).value(), "kept");
}

#[test]
fn npm_installs_a_package() {
    let project = Project::new();
    project.write("package.json", "{}").write("tiny/index.js", "module.exports = 'installed'");
    project.write(
        "tiny/package.json",
        r#"{ "name": "tiny", "version": "1.0.0", "scripts": { "postinstall": "touch ran" } }"#,
    );
    project.shell("npm pack ./tiny; npm install --offline --no-audit ./tiny-1.0.0.tgz").assert_command_worked();
    assert_eq!(project.run("require('tiny')").value(), "installed");
}

#[test]
fn cargo_builds_a_crate() {
    let project = Project::new();
    // Cargo tells the tests that it runs where rustup is.
    project.env("RUSTUP_HOME", std::env::var_os("RUSTUP_HOME").unwrap_or_default());
    project.write("Cargo.toml", "[package]\nname = 'tiny'\nedition = '2024'\n[workspace]");
    project.write("src/main.rs", "fn main() { println!(\"built\") }");
    assert_eq!(project.shell("cargo build -q; cargo run -q").value(), "built");
}

const POOL: &str = "import multiprocessing as mp
if __name__ == '__main__':
    with mp.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]))";

#[test]
fn python_runs_a_pool_of_processes() {
    assert_eq!(Project::new().write("pool.py", POOL).shell("python3 pool.py").value(), "[1, 2]");
}

/// In namespaces of the test's own, with a name server of its own on their loopback.
#[test]
fn with_namespaces_names_resolve_when_resolv_conf_is_a_link_into_run() {
    const DESKTOP: &str = r#"
import fcntl, os, socket, struct, subprocess, sys, threading
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
subprocess.run("""cp -L /etc/ld.so.cache /etc/passwd .; mount -t tmpfs none /run; mount -t tmpfs none /etc
  cp ld.so.cache passwd /etc; echo 'hosts: dns' >/etc/nsswitch.conf; mkdir -p /run/systemd/resolve
  echo 'nameserver 127.0.0.53' >/run/systemd/resolve/stub-resolv.conf; echo secret >/run/systemd/resolve/other
  ln -s ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf""", shell=True, check=True)
server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("127.0.0.53", 53))
def answer():
    while True:
        query, client = server.recvfrom(512)
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\x2a" if query.endswith(b"\0\1\0\1") else b""
        server.sendto(query[:2] + struct.pack(">5H", 0x8180, 1, bool(record), 0, 0) + query[12:] + record, client)
threading.Thread(target=answer, daemon=True).start()
sys.exit(subprocess.run(sys.argv[1:]).returncode)"#;
    let project = Project::new();
    let mut desktop = Command::new("unshare");
    desktop.args(["--map-root-user", "--mount", "--net", "python3", "-c", DESKTOP, kit::binary(), "run", "-e"]);
    desktop.arg("await $`getent hosts desktop.test | xargs; ls /run/systemd/resolve`");
    let finished = Finished::from(desktop.env("HOME", project.home()).current_dir(project.dir()).output().unwrap());
    assert_eq!(finished.stdout, "127.0.0.42 desktop.test\nstub-resolv.conf\n", "{finished:?}");
}
