//! The library, as a program embeds it.

#[allow(dead_code, reason = "its `main`")]
#[path = "../../examples/host_function.rs"]
mod example;

use std::path::Path;
use std::process::Command;

use run_code_supervisor::{BackendFlags, Flags, Launcher, Options, Profile, RunRequest, Runtime};

use crate::support::{BINARY, Finished, Project};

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
    in_own_process(async {
        let text = example::take_stock(Path::new(BINARY)).await.unwrap();
        assert_eq!(text, "we keep no unicorns\n\n{\n  \"total\": 42\n}");
    });
}

#[test]
fn a_run_can_be_a_task_and_the_hosts_environment_does_not_unsandbox_it() {
    in_own_process(async {
        let options = Options { launcher: Launcher::binary(BINARY), flags: Flags::default(), spares: 0 };
        let runtime = Runtime::start(options).unwrap();
        let request = RunRequest::new("fs.writeFileSync('inside', ''); fs.writeFileSync('../outside', '')");
        let events = tokio::sync::mpsc::channel(1).0;
        let task = tokio::spawn(async move { runtime.run(request, events, std::future::pending()).await });
        assert!(task.await.unwrap().text.starts_with("Failed, denied"));
        assert!(Path::new("inside").exists() && !Path::new("../outside").exists());
    });
}

/// A new field would stop such a program from compiling.
#[test]
fn a_program_may_name_every_flag() {
    in_own_process(async {
        let flags = Flags {
            cwd: None,
            project: None,
            trust: false,
            no_trust: false,
            profile: Some(Profile::ReadOnly),
            allow_shell: false,
            allow_read: vec![],
            allow_write: vec![],
            allow_net: vec![],
            allow_env: vec![],
            deny_read: vec![],
            deny_write: vec![],
            deny_net: vec![],
            deny_env: vec![],
            memory_mb: None,
            cpu_ms: None,
            timeout_ms: None,
            default_timeout_ms: None,
            unsandboxed: false,
        };
        let runtime = Runtime::start(Options { launcher: Launcher::binary(BINARY), flags, spares: 0 }).unwrap();
        assert_eq!(runtime.status().unwrap().profile, Profile::ReadOnly);
    });
}

#[test]
fn a_program_chooses_the_back_end() {
    in_own_process(async {
        let backend = BackendFlags { image: Some("debian".into()), ..BackendFlags::default() };
        let options = Options { launcher: Launcher::binary(BINARY), flags: Flags::default(), spares: 0 };
        assert_eq!(Runtime::start_on(backend, options).unwrap().status().unwrap().backend, "docker");
    });
}

#[test]
fn a_missing_binary_is_named() {
    let launcher = Launcher::binary("/no/such/pi-run-code");
    let error = Runtime::start(Options { launcher, flags: Flags::default(), spares: 0 }).err().unwrap();
    assert!(error.to_string().contains("/no/such/pi-run-code"), "{error}");
}
