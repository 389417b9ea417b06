//! The library, as a program embeds it.

use std::path::Path;
use std::process::Command;

use run_code_supervisor::{Flags, Launcher, Options, RunRequest, Runtime, UndoRequest};

use kit::project::{Finished, Project};

/// The library reads its process's environment, so the test runs again in a process with a throwaway one.
fn in_own_process(test: impl Future<Output = ()>) {
    if std::env::var_os("IN_OWN_PROCESS").is_some() {
        return tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(test);
    }
    let project = Project::new();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]).current_dir(project.dir());
    command.env_clear().env("HOME", project.home()).env("IN_OWN_PROCESS", "1").env("PI_RUN_CODE_UNSANDBOXED", "1");
    let finished = Finished::from(command.output().unwrap());
    assert!(finished.stdout.contains("ok. 1 passed"), "{}{}", finished.stdout, finished.stderr);
}

#[test]
fn the_example_answers_a_host_function() {
    let project = Project::new();
    let mut example = Command::new(kit::built("examples/host_function"));
    example.arg(kit::binary()).current_dir(project.dir()).env_clear().env("HOME", project.home());
    assert_eq!(Finished::from(example.output().unwrap()).stdout, "we keep no unicorns\n\n{\n  \"total\": 42\n}\n");
}

#[test]
fn a_run_can_be_a_task_and_the_hosts_environment_does_not_unsandbox_it() {
    in_own_process(async {
        let options = Options { launcher: Launcher::binary(kit::binary()), flags: Flags::default(), spares: 0 };
        let runtime = Runtime::start(options).unwrap();
        let request = RunRequest::new("fs.writeFileSync('inside', ''); fs.writeFileSync('../outside', '')");
        let events = tokio::sync::mpsc::channel(1).0;
        let task = tokio::spawn(async move { runtime.run(request, events, std::future::pending()).await });
        let text = task.await.unwrap().text;
        assert!(text.starts_with("Failed, denied") && text.contains(r#"put "allow": {"write""#), "{text}");
        assert!(!text.contains("--allow"), "a program has no flags to pass: {text}");
        assert!(Path::new("inside").exists() && !Path::new("../outside").exists());
    });
}

#[test]
fn a_program_lists_shows_and_undoes_a_run() {
    in_own_process(async {
        let options = Options { launcher: Launcher::binary(kit::binary()), flags: Flags::default(), spares: 0 };
        let (runtime, events) = (Runtime::start(options).unwrap(), tokio::sync::mpsc::channel(1).0);
        std::fs::write("notes", "old\n").unwrap();
        let result = runtime.run(RunRequest::new("fs.rmSync('notes')"), events, std::future::pending()).await;
        assert_eq!(runtime.history().await.unwrap()[0].id.to_string(), result.id);
        assert!(runtime.diff(None, 1).await.unwrap().files[0].patch.ends_with("-old\n"));
        runtime.undo(UndoRequest::default()).await.unwrap();
        assert_eq!(std::fs::read("notes").unwrap(), b"old\n");
    });
}

#[test]
fn a_program_chooses_the_back_end() {
    in_own_process(async {
        let flags = Flags { image: Some("debian".into()), ..Flags::default() };
        let options = Options { launcher: Launcher::binary(kit::binary()), flags, spares: 0 };
        assert_eq!(Runtime::start(options).unwrap().status().unwrap().backend, "docker");
    });
}

#[test]
fn a_missing_binary_is_named() {
    let launcher = Launcher::binary("/no/such/pi-run-code");
    let error = Runtime::start(Options { launcher, flags: Flags::default(), spares: 0 }).err().unwrap();
    assert!(error.to_string().contains("/no/such/pi-run-code"), "{error}");
}
