use serde_json::json;

use super::SECRET;
use kit::project::Project;

fn with_secrets() -> Project {
    let project = Project::new();
    for name in ["API_KEY", "PGPASSWORD", "SPRITES_TOKEN"] {
        project.env(name, SECRET);
    }
    project.env("DATABASE_URL", format!("postgres://user:{SECRET}@localhost/db")).env("GIT_AUTHOR_NAME", "Test");
    project
}

#[test]
fn secrets_are_withheld_with_a_note_until_they_are_allowed() {
    let project = with_secrets();
    let run = project.run("[process.env.API_KEY, process.env.GIT_AUTHOR_NAME, process.env.NEVER_SET]");
    assert_eq!(run.assert_note("--allow-env API_KEY").value(), json!([null, "Test", null]));
    assert_eq!(run.result["notes"].as_array().unwrap().len(), 1);
    project.run("await $`echo $PGPASSWORD`.nothrow().quiet()").assert_note("--allow-env PGPASSWORD");
    assert_eq!(
        project.run_with(&["--allow-env", "API_KEY"], "process.env.API_KEY + await $`echo $API_KEY`").value(),
        SECRET.repeat(2)
    );
    assert_eq!(project.run_with(&["--profile", "none"], "Object.keys(process.env)").value(), json!([]));
}

#[test]
fn a_variable_is_withheld_for_its_value_with_the_same_note() {
    let project = Project::new();
    project.env("STORE", format!("Server=db;Password={SECRET}")).env("PLAIN_STORE", "Server=db;Database=app");
    let run = project.run("[process.env.STORE, process.env.PLAIN_STORE]");
    assert_eq!(run.assert_note("--allow-env STORE").value(), json!([null, "Server=db;Database=app"]));
}

#[test]
fn git_starts_without_the_header_in_its_numbered_settings() {
    let project = Project::new();
    project.env("GIT_CONFIG_COUNT", "2").env("GIT_CONFIG_KEY_0", "http.extraHeader");
    project.env("GIT_CONFIG_VALUE_0", format!("Authorization: Bearer {SECRET}"));
    project.env("GIT_CONFIG_KEY_1", "user.name").env("GIT_CONFIG_VALUE_1", "Numbered");
    let run = project.run("(await $({ quiet: true })`git config --list`).stdout");
    assert!(run.assert_ok().text().contains("user.name=Numbered") && !run.result.to_string().contains(SECRET));
}

#[test]
fn the_sprites_token_is_withheld_whatever_the_policy() {
    let run = with_secrets().run_with(
        &["--profile", "host", "--allow-env", "SPRITES_TOKEN"],
        "[process.env.SPRITES_TOKEN, process.env.API_KEY]",
    );
    assert_eq!(run.value(), json!([null, SECRET]));
}

#[test]
fn no_environment_block_in_the_jail_has_a_secret() {
    let code = "const read = (file) => fs.readFile(file, 'utf8').catch(() => '');
        JSON.stringify([process.env, await read('/proc/self/environ'), await read('/proc/1/environ'),
                        await $({ nothrow: true, quiet: true })`env; cat /proc/*/environ`])";
    let run = with_secrets().run(code);
    assert!(run.assert_ok().text().contains("GIT_AUTHOR_NAME") && !run.result.to_string().contains(SECRET));
}

/// Every jail is a copy of it.
#[test]
fn the_fork_server_holds_no_secret_in_its_memory() {
    use std::os::unix::fs::FileExt;

    let project = with_secrets();
    let mut server = kit::server::Server::start(&project, &[]);
    server.run("1").assert_ok();
    let holds_secret = |pid: u32| {
        let memory = std::fs::File::open(format!("/proc/{pid}/mem")).unwrap();
        let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
        maps.lines().filter(|line| line.contains(" rw-p ")).any(|line| {
            let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
            let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
            let mut bytes = vec![0; (end - start) as usize];
            memory.read_exact_at(&mut bytes, start).is_ok()
                && bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes())
        })
    };
    let processes = kit::server::descendants(server.child.id());
    let fork_server = processes.iter().find(|process| process.name == "prc-fork-server").unwrap();
    assert!(holds_secret(server.child.id()) && !holds_secret(fork_server.pid));
}

#[test]
fn a_denied_variable_is_withheld_in_every_profile_whatever_allows_it() {
    let project = Project::new();
    project.env("DB_OWNER", SECRET).env("DB_NAME", "shop");
    let code = "[process.env.DB_OWNER, process.env.DB_NAME, await $({ nothrow: true, quiet: true })`env; cat /proc/*/environ`]";
    assert_eq!(project.run(code).value()[0], SECRET);
    project.run_with(&["--deny-env", "DB_*"], code).assert_note("drop --deny-env 'DB_*'");
    project.write(".pi/pi-run-code.json", r#"{ "deny": { "env": ["DB_OWNER"] } }"#);
    for profile in ["workspace", "host"] {
        let run = project.run_with(&["--profile", profile, "--allow-env", "DB_*"], code);
        assert_eq!(run.assert_note(r#"remove "DB_OWNER" from deny.env"#).value()[1], "shop");
        assert!(!run.result.to_string().contains(SECRET), "{profile}");
    }
}

#[test]
fn our_proxy_replaces_only_the_variables_that_choose_one() {
    let project = Project::new();
    project.env("GOPROXY", "off").env("TRUST_PROXY", "1").env("NO_PROXY", "*").env("CARGO_HTTP_PROXY", "old");
    let script = "echo $GOPROXY $TRUST_PROXY ${NO_PROXY-} ${CARGO_HTTP_PROXY-}";
    assert_eq!(project.shell_with(&["--allow-net", "listed.invalid"], script).value(), "off 1");
}

#[test]
fn looking_for_the_shell_is_not_a_read_of_a_withheld_variable() {
    let run = Project::new().shell_with(&["--profile", "none", "--allow-shell"], "true");
    assert_eq!(run.assert_command_worked().notes(), "");
}
