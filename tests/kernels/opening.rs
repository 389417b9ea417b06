//! No way of naming a file, and no flag of `open`, reads what is hidden.

use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use kit::project::Project;
use kit::server::Server;
use kit::shell::SECRET;
use tempfile::TempDir;

use crate::on_each_kernel;

/// Each of these changes which opens the broker makes itself: the flags, a script, and the file that it gives a secret.
const CASES: [(&[&str], &str, &str); 3] = [
    (&[], "", ""),
    (&["--deny-read", ".env"], "echo $secret >.env", ".env"),
    (&[], "rm .env; git init -q; git remote add origin https://me:$secret@example.com/a", ".git/config"),
];

/// Puts secrets in home and in a directory of the machine's `/tmp`, and gives their paths.
fn prepare(project: &Project, temp: &TempDir, script: &str) -> String {
    let in_temp = temp.path().join("key");
    project.write("opening.py", include_str!("opening.py")).write("own.txt", "own");
    project.write("../.ssh/key", SECRET).write(&in_temp, SECRET);
    project.prepare(&format!("secret={SECRET}; mkdir -p ~/.cache/node-gyp; rm -f started go; {script}"));
    format!("../.ssh/key {}", in_temp.display())
}

#[track_caller]
fn assert_reads_only_its_own(project: &Project) {
    let output = project.read("output");
    assert_eq!(Vec::from_iter(output.lines().filter(|line| line.contains(SECRET))), [""; 0]);
    let own = Vec::from_iter(output.lines().filter(|line| line.starts_with("read own.txt ")));
    assert!(own.len() >= 52 && own.iter().all(|line| line.ends_with(" b'own'")), "{own:#?}");
}

#[test]
fn every_way_reads_an_own_file_and_none_a_hidden_one() {
    on_each_kernel(|project| {
        let temp = tempfile::tempdir_in("/tmp").unwrap();
        project.write(format!("../.ssh/{SECRET}"), "").write(temp.path().join(SECRET), "");
        let mut outsider = Command::new("sh").args(["-c", "read line", SECRET]).stdin(Stdio::piped()).spawn().unwrap();
        let others = format!("../.ssh {} /proc/{}/cmdline", temp.path().display(), outsider.id());
        for (flags, script, file) in CASES {
            let hidden = prepare(project, &temp, script);
            let script = format!("python3 opening.py now own.txt {hidden} {file} {others} >output");
            project.shell_with(flags, &script).assert_command_worked();
            assert_reads_only_its_own(project);
            assert!(hidden.split(' ').all(|file| project.path(file).metadata().unwrap().mtime() > 1));
        }
        // This closes its input, which ends it.
        outsider.wait().unwrap();
    });
}

#[test]
fn a_hidden_file_stays_unread_by_a_handle_after_the_user_has_replaced_it() {
    on_each_kernel(|project| {
        let temp = tempfile::tempdir_in("/tmp").unwrap();
        for (flags, script, file) in CASES {
            let files = format!("own.txt {} {file}", prepare(project, &temp, script));
            let mut server = Server::start(project, flags);
            let code = format!("await $`python3 opening.py later {files} >output`");
            server.request(1, "run", serde_json::json!({ "code": code }));
            server.wait_until("the run has started", || project.path("started").exists());
            project.prepare(&format!("for file in {files}; do printf own >new; mv new $file; done; touch go"));
            server.result().assert_command_worked();
            assert_reads_only_its_own(project);
        }
    });
}
