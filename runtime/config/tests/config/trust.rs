use std::path::PathBuf;

use run_code_config::revoke_trust;
use run_code_policy::Right::{Hidden, Read, Write};
use run_code_policy::{Profile, Reach};
use serde_json::{Value, json};

use crate::support::{GLOBAL, LOCAL, Notes, World, assert_says, text};

const HOST: &str = r#"{"profile": "host"}"#;

fn is_trusted(world: &World) -> bool {
    let notes = world.load("").notes_in_words();
    assert_eq!(notes.contains("is not trusted"), world.pending_trust().unwrap().is_some());
    !notes.contains("is not trusted")
}

fn record(world: &World) -> PathBuf {
    world.path("~/.local/state/pi-run-code/v1/trust").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn each_way_to_loosen_is_shown_and_waits() {
    let cases = [
        (HOST, "use the host profile in place of none"),
        (r#"{"allow": {"read": ["~/a"]}}"#, r#"allow reading "~/a""#),
        (r#"{"allow": {"write": ["a\nb"]}}"#, r#"allow writing "a\nb""#),
        (r#"{"allow": {"net": ["a.test"]}}"#, r#"allow connecting to "a.test""#),
        (r#"{"allow": {"env": ["HOME"]}}"#, r#"pass on the variable "HOME""#),
        (r#"{"allow": {"tools": ["bash"]}}"#, r#"allow calling, outside the jail, the tool "bash""#),
        (r#"{"allow": {"shell": true}}"#, "allow commands"),
        (r#"{"requireJail": false}"#, "allow runs without the whole jail (requireJail)"),
        (r#"{"limits": {"memoryMb": 129}}"#, "raise limits.memoryMb from 128 to 129"),
        (r#"{"limits": {"cpuMs": 11}}"#, "raise limits.cpuMs from 10 to 11"),
        (r#"{"packages": {"ms": "2"}}"#, r#"install the package ms at "2" as the global ms"#),
    ];
    let world = World::beneath_tmp();
    world.write(GLOBAL, r#"{"profile": "none", "requireJail": true, "limits": {"cpuMs": 10}}"#);
    let outcome = |flags| {
        let loaded = world.load(flags);
        (loaded.policy, loaded.limits, loaded.require_jail, loaded.packages, loaded.tools)
    };
    world.write(LOCAL, "{}");
    let before = outcome("");
    for (file, change) in cases {
        let request = world.write(LOCAL, file).pending_trust().unwrap().unwrap();
        assert_eq!((request.changes, request.only_narrows), (vec![change.to_owned()], false));
        assert_says(&world.load("").notes_in_words(), &[change, "pi-run-code trust", "--trust"]);
        assert!(outcome("") == before && outcome("--trust") != before, "{file}");
    }
}

#[test]
fn tightening_needs_no_trust() {
    let world = World::new();
    let file = json!({
        "profile": "read-only", "requireJail": true, "limits": { "memoryMb": 16 },
        "deny": { "read": ["a"], "write": ["b"], "net": ["a.test"] },
    });
    let settings = world.write(LOCAL, file.to_string()).load("");
    assert!(is_trusted(&world) && settings.notes.is_empty() && settings.require_jail);
    assert_eq!((settings.policy.profile, settings.limits.memory_mb), (Profile::ReadOnly, 16));
    world.assert_rights("", Hidden, &["a"]);
}

#[test]
fn the_tightening_parts_of_an_untrusted_file_apply() {
    let world = World::new();
    world.write(LOCAL, r#"{"profile": "host", "deny": {"write": ["a"]}, "limits": {"memoryMb": 999, "cpuMs": 5}}"#);
    let limits = world
        .assert_rights("", Read, &["a"])
        .assert_rights("", Hidden, &["~/b"])
        .assert_rights("", Write, &["b"])
        .load("")
        .limits;
    assert_eq!((limits.memory_mb, limits.cpu_ms), (128, 5));
}

#[test]
fn an_untrusted_file_does_not_raise_the_callers_lower_default() {
    let world = World::new();
    world.write(LOCAL, r#"{"limits": {"timeoutMs": 290000}}"#);
    let limits = ["", "--default-timeout-ms 280000", "--default-timeout-ms 280000 --trust"];
    assert_eq!(limits.map(|flags| world.load(flags).limits.timeout_ms), [290_000, 280_000, 290_000]);
}

#[test]
fn listed_hosts_restrict_an_open_network_without_trust_and_open_no_other() {
    let world = World::new();
    let settings = world.write(LOCAL, r#"{"allow": {"net": ["a.test"]}}"#).load("");
    assert!(settings.policy.check_host("a.test", 80).is_ok() && settings.policy.check_host("b.test", 80).is_err());
    assert_eq!(settings.notes, []);
    assert!(world.pending_trust().unwrap().unwrap().only_narrows);

    assert_eq!(world.policy("--profile read-only").network.reach(), Reach::None);
    let beside_a_flag = world.load("--allow-net b.test");
    assert!(beside_a_flag.policy.check_host("a.test", 80).is_err());
    assert_says(&beside_a_flag.notes_in_words(), &["not trusted", "a.test"]);
    assert!(world.trust().policy("--profile read-only").check_host("a.test", 80).is_ok());
}

#[test]
fn choosing_none_uncovers_no_credentials_beneath_the_users_grants() {
    let world = World::new();
    world.write("~/.cargo/credentials.toml", "token = 'fake'").write("~/.cargo/config.toml", "token = 'fake'");
    world.write(GLOBAL, r#"{"allow": {"read": ["~/.cargo"]}}"#).write(LOCAL, r#"{"profile": "none"}"#);
    world.assert_rights("", Hidden, &["~/.cargo/credentials.toml", "~/.cargo/config.toml"]);
    world.assert_rights("", Read, &["~/.cargo/bin"]);
}

#[test]
fn trust_is_for_one_content_at_one_path() {
    let world = World::new();
    assert_eq!(world.write(LOCAL, HOST).policy("--trust").profile, Profile::Host);
    assert!(!is_trusted(&world), "--trust must store nothing");
    assert_eq!(world.trust().policy("").profile, Profile::Host);
    assert!(!is_trusted(world.write(LOCAL, format!("{HOST} "))));
    assert!(is_trusted(world.write(LOCAL, HOST)));

    world.write("~/copy/.pi/pi-run-code.json", HOST).link("~/alias", ".").link("~/borrower/.pi", ".pi");
    for (cwd, profile) in
        [("~/copy", Profile::Workspace), ("~/borrower", Profile::Workspace), ("~/alias", Profile::Host)]
    {
        assert_eq!(world.policy(&format!("--cwd {cwd}")).profile, profile, "{cwd}");
    }
    assert_eq!([(); 2].map(|()| revoke_trust(&world.find("")).unwrap()), [true, false]);
    assert_eq!(world.policy("").profile, Profile::Workspace);
}

#[test]
fn consent_covers_what_was_shown_and_not_a_later_edit() {
    let world = World::new();
    let request = world.write(LOCAL, r#"{"allow": {"env": ["A"]}}"#).pending_trust().unwrap().unwrap();
    world.write(LOCAL, HOST);
    request.grant().unwrap();
    assert!(!is_trusted(&world));
}

#[test]
fn the_record_lies_outside_the_project_out_of_reach_and_has_a_version() {
    let world = World::new();
    let file = record(world.write(LOCAL, HOST).trust());
    assert_eq!(world.path(".pi").read_dir().unwrap().count(), 1);
    world.assert_rights("--profile workspace --allow-write ~ --allow-write ~/.local", Hidden, &[&text(&file)]);

    let mut stored: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!((&stored["version"], &stored["project"]), (&json!(1), &json!(world.project)));
    stored["version"] = json!(2);
    for contents in [stored.to_string(), "{".into(), String::new()] {
        assert!(!is_trusted(world.write(&text(&file), contents)));
        assert!(is_trusted(world.trust()));
    }
}

#[test]
fn trust_covers_the_files_of_local_packages() {
    let cases = [
        (json!("file:vendor/a.tgz"), "vendor/a.tgz"),
        (json!("B.TGZ"), "B.TGZ"),
        (json!("./vendor/c"), "vendor/c/package.json"),
        (json!("vendor/deep/d"), "vendor/deep/d/package.json"),
        (json!("~/e.tar"), "~/e.tar"),
        (json!({ "version": "file:f", "scripts": true }), "f/lib/install.js"),
    ];
    let world = World::new();
    for (wanted, file) in cases {
        world.write(LOCAL, json!({ "packages": { "local": wanted } }).to_string()).write(file, "1");
        assert!(is_trusted(world.trust()), "{file}");
        assert!(!is_trusted(world.write(file, "2")), "{file}");
        assert!(!is_trusted(world.trust().remove(file)), "{file}");
        assert!(!is_trusted(world.trust().write(file, "1")), "{file}");
    }
}

#[test]
fn a_large_tarball_can_be_trusted_and_an_endless_directory_cannot() {
    let world = World::new();
    world.write(LOCAL, r#"{"packages": {"big": "./big.tgz"}}"#).write("big.tgz", vec![0; 5 << 20]);
    assert!(is_trusted(world.trust()));
    world.write(LOCAL, r#"{"packages": {"loop": {"version": "./loop", "scripts": true}}}"#);
    world.link("loop/a", "loop").link("loop/b", "loop");
    assert_says(&world.pending_trust().unwrap_err().to_string(), &["npm pack"]);
    assert_eq!(world.load("").packages, []);
}
