//! Config files and trust, through the binary.

use super::{SECRET, populated};
use kit::server::Server;

const PROJECT_FILE: &str = ".pi/pi-run-code.json";
const GLOBAL_FILE: &str = "../.pi/agent/pi-run-code.json";
const READ_TOKEN: &str = "fs.readFileSync('../.token', 'utf8')";
const LOOSENING: &str = r#"{ "allow": { "read": ["~/.token"] }, "deny": { "read": ["own.txt"] } }"#;

#[test]
fn a_project_file_tightens_at_once_and_loosens_once_trusted() {
    let project = populated();
    project.write(PROJECT_FILE, LOOSENING);
    project.run("fs.readFileSync('own.txt')").assert_fails("denied", "own.txt");
    project.run(READ_TOKEN).assert_fails("denied", "").assert_note("pi-run-code trust");
    assert_eq!(project.run_with(&["--trust"], READ_TOKEN).value(), SECRET);

    assert!(project.cli(&["trust", "--show"]).stdout.contains("~/.token"));
    project.run(READ_TOKEN).assert_fails("denied", "");
    assert_eq!(project.cli(&["trust"]).status, Some(0));
    assert_eq!(project.run(READ_TOKEN).value(), SECRET);

    project.write(PROJECT_FILE, r#"{ "profile": "host" }"#).run(READ_TOKEN).assert_fails("denied", "");
    project.cli(&["trust"]);
    assert_eq!(project.run(READ_TOKEN).value(), SECRET);
    project.cli(&["trust", "--revoke"]);
    project.run(READ_TOKEN).assert_fails("denied", "");
}

#[test]
fn a_run_cannot_trust_its_own_project() {
    let project = populated();
    project.write(PROJECT_FILE, LOOSENING);
    project.shell(&format!("{} trust || true", kit::binary())).assert_command_worked();
    project.run(READ_TOKEN).assert_fails("denied", "");
}

#[test]
fn a_server_follows_changes_to_the_config() {
    let project = populated();
    let mut server = Server::start(&project, &[]);
    server.run(READ_TOKEN).assert_fails("denied", "");
    project.write(GLOBAL_FILE, "\u{feff}{\r\n  // Mine.\r\n  \"allow\": { \"read\": [\"~/.token\",], },\r\n  \"limits\": { \"memoryMb\": 16 }\r\n}");
    assert_eq!(server.run(READ_TOKEN).value(), SECRET);
    server.run("Buffer.alloc(2 ** 25)").assert_fails("memory", "16 MB");
    project.write(GLOBAL_FILE, "{ \"profile\": 1 }");
    server.run("1").assert_fails("config", "profile");
    project.write(GLOBAL_FILE, "{}");
    server.run("await $`cat ../.token`").assert_fails("runtime", "Permission denied");
}

#[test]
fn a_server_refuses_a_config_that_is_being_saved() {
    let project = populated();
    project.write(GLOBAL_FILE, r#"{ "deny": { "read": ["own.txt"] } }"#);
    let mut server = Server::start(&project, &[]);
    server.run("fs.readFileSync('own.txt')").assert_fails("denied", "own.txt");
    project.write(GLOBAL_FILE, "");
    server.run("fs.readFileSync('own.txt')").assert_fails("config", "write {} in it");
    project.write(GLOBAL_FILE, "{}");
    server.run("fs.readFileSync('own.txt').length").assert_ok();
}

#[test]
fn a_misspelt_sprite_does_not_run_on_this_machine() {
    let project = populated();
    project.write("../.pi/agent/sprites.json", r#"{ "Sprite": "dev" }"#);
    project.run("1").assert_fails("config", r#"did you mean "sprite"?"#);
    project.write("../.pi/agent/sprites.json", r#"{ "sprite": "dev", "mode": "local" }"#).run("1").assert_ok();
}

#[test]
fn an_invalid_config_names_file_line_and_key_and_exits_2() {
    let project = populated();
    let run = project.write(PROJECT_FILE, "{\n  \"alow\": {}\n}").run("1");
    for words in ["pi-run-code.json:2", "alow", "allow"] {
        run.assert_fails("config", words);
    }
    assert_eq!((run.status, project.cli(&["serve"]).status), (Some(2), Some(2)));
}

#[test]
fn verbose_prints_the_receipt_as_text() {
    let code = "fs.writeFileSync('a\\x1b[2J', ''); await $`true`; try { fs.readFileSync('../.token') } catch {}";
    let project = populated();
    let receipt = project.cli(&["run", "--verbose", "-e", code]).stderr;
    assert!(
        receipt.starts_with(&format!(
            "wrote    {}\\u001b[2J\nran      true (exit 0)\ndenied   ",
            project.path("a").display()
        )),
        "{receipt}"
    );
}
