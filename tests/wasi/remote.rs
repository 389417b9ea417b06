//! On a remote back end, a program sees the files that `fs` and `$` see.

use std::process::Command;

use serde_json::json;

use crate::files::{DENIED, check};
use crate::{TOOLS, populated, with_tool};
use kit::project::Project;
use kit::stand_in::StandIn;

/// Removes its containers when it is dropped.
struct OnDocker {
    project: Project,
    engine: String,
}

impl OnDocker {
    fn new() -> Self {
        let engine =
            std::env::var("PI_RUN_CODE_TEST_DOCKER").expect("this needs an engine; run it under tools/with-docker");
        let project = populated();
        project.env("DOCKER_HOST", &engine);
        project
            .write("../.pi/agent/pi-run-code.json", r#"{ "backend": { "image": "debian:test", "idleSeconds": 30 } }"#);
        Self { project, engine }
    }
}

impl Drop for OnDocker {
    fn drop(&mut self) {
        let docker = |args: &[&str]| Command::new("docker").args(["--host", &self.engine]).args(args).output();
        let filter = format!("label=pi-run-code.project={}", self.project.dir().display());
        let Ok(listed) = docker(&["ps", "--all", "--quiet", "--filter", &filter]) else { return };
        for id in String::from_utf8_lossy(&listed.stdout).lines() {
            let _ = docker(&["rm", "--force", id]);
        }
    }
}

/// `directory` is the environment's own. The program is run from there, and works on files that commands see.
fn assert_shares_files_with_commands(project: &Project, directory: &str) {
    for program in TOOLS {
        let snippet = format!(
            "const at = path.resolve({directory:?}, {program:?} + '.d');
             await $`mkdir ${{at}} && echo from-shell > ${{at}}/in`;
             fs.writeFileSync(`${{at}}/tool.wasm`, program);
             cd(at);
             const run = async (...args) => (await wasi.run('tool.wasm', {{ args, stdin: 'new' }})).stdout;
             const seen = [await run('read', 'in'), await run('write', 'out'), await run('append', `${{at}}/out`)];
             seen.push(await run('move', 'out', 'moved'), (await run('list', '.')).trim().split('\\n').sort());
             return [...seen, (await $`cat moved`).stdout]"
        );
        let expected = json!(["from-shell\n", "", "", "", [".", "..", "in", "moved", "tool.wasm"], "newnew"]);
        assert_eq!(with_tool(project, &[], program, &snippet).value(), expected);
        assert!(!project.dir().join(directory).join(format!("{program}.d")).exists(), "it was done on this machine");
    }
}

#[test]
fn in_docker_it_has_the_project_under_the_policy_and_the_containers_files() {
    let OnDocker { project, .. } = &OnDocker::new();
    project.write("open/file", "open").write("private/key", "fake");
    assert_shares_files_with_commands(project, "/tmp");
    for program in TOOLS {
        let cases = [("'read', 'open/file'", "open"), ("'read', 'private/key'", DENIED), ("'append', 'out'", "")];
        check(project, &["--deny-read", "private"], program, &cases);
    }
    assert_eq!(project.read("out"), "newnew");
    for program in TOOLS {
        let cases = [
            ("'list', home", ".\n..\nproject\n"),
            ("'list', 'open'", ".\n..\nfile\n"),
            ("'read', 'open/file'", "open"),
            ("'read', '/etc/passwd'", DENIED),
        ];
        let result = check(project, &["--profile", "none", "--allow-read", "open"], program, &cases);
        assert_eq!(result["effects"]["denied"].as_array().unwrap().len(), 1, "{result}");
    }
}

#[test]
fn on_a_sprite_it_has_the_sprites_files() {
    let (project, service) = (populated(), StandIn::start());
    service.create("wasi");
    project.env("SPRITES_TOKEN", &service.token);
    project.write("../.pi/agent/sprites.json", json!({ "baseURL": service.url, "sprite": "wasi" }).to_string());
    assert_shares_files_with_commands(&project, ".");
    assert_eq!(project.cli_with_input(&["run", "tool.wasm", "--", "cat"], b"from here").stdout, "from here");
}
