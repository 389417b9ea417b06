//! The global file, then the project's, then the flags.

use run_code_policy::Right::{Hidden, Read, Write};
use run_code_policy::{Limits, Profile};

use crate::support::{GLOBAL, LOCAL, Notes, World, assert_says, text};

#[test]
fn the_later_layer_wins_each_single_value() {
    let world = World::new();
    world.write(
        GLOBAL,
        r#"{"profile": "none", "requireJail": true, "limits": {"memoryMb": 1, "cpuMs": 1, "timeoutMs": 1}}"#,
    );
    assert!(world.load("").require_jail);
    world.write(LOCAL, r#"{"profile": "host", "requireJail": false, "limits": {"memoryMb": 2, "cpuMs": 2}}"#).trust();
    assert_eq!(world.policy("").profile, Profile::Host);
    let settings = world.load("--profile read-only --memory-mb 3");
    assert_eq!((settings.policy.profile, settings.require_jail), (Profile::ReadOnly, false));
    assert_eq!(settings.limits, Limits { memory_mb: 3, cpu_ms: 2, timeout_ms: 1 });
}

#[test]
fn lists_add_up_and_no_layer_removes_a_deny() {
    let world = World::new();
    world.write(GLOBAL, r#"{"allow": {"write": ["~/a"]}, "deny": {"read": ["~/b/no"]}}"#);
    world.write(LOCAL, r#"{"allow": {"write": ["~/b", "~/b/no"]}, "deny": {"read": [], "write": ["~/c/no"]}}"#).trust();
    for profile in Profile::ALL {
        let flags = format!("--profile {profile} --allow-write ~/c --allow-write ~/c/no/deeper");
        world.assert_rights(&flags, Write, &["~/a/x", "~/b/x", "~/c/x"]);
        world.assert_rights(&flags, Hidden, &["~/b/no/x"]).assert_rights(&flags, Read, &["~/c/no/deeper"]);
    }
}

#[test]
fn relative_paths_start_from_cwd_in_flags_and_from_the_project_in_files() {
    let world = World::new();
    world.directory("sub").write(GLOBAL, r#"{"deny": {"read": ["a"]}}"#).write(LOCAL, r#"{"deny": {"read": ["b"]}}"#);
    world.assert_rights("--cwd sub --deny-read c", Hidden, &["a", "b", "sub/c"]);
    world.assert_rights("--cwd sub --deny-read c", Write, &["sub/a", "sub/b", "c"]);
}

#[test]
fn the_agent_directory_can_be_moved() {
    let mut world = World::new();
    world.write(GLOBAL, r#"{"profile": "host"}"#).write("~/agent/pi-run-code.json", r#"{"profile": "read-only"}"#);
    for spelling in ["~/agent".to_owned(), text(&world.path("~/agent"))] {
        assert_eq!(world.env("PI_CODING_AGENT_DIR", &spelling).policy("").profile, Profile::ReadOnly);
        world.assert_rights("--allow-write ~", Hidden, &["~/agent/auth.json"]);
    }
    assert_eq!(world.env("PI_CODING_AGENT_DIR", "").policy("").profile, Profile::Host);
}

#[test]
fn a_marker_that_a_run_could_have_made_sheds_no_restriction() {
    let world = World::new();
    world.write(LOCAL, r#"{"deny": {"read": ["sub/private"]}, "allow": {"net": ["a.test"]}}"#).load("");
    world.directory("sub/.git").assert_rights("--cwd sub", Hidden, &["sub/private"]);
    let inner = world.load("--cwd sub");
    assert!(inner.policy.check_host("a.test", 80).is_ok() && inner.policy.check_host("b.test", 80).is_err());
    assert_says(&inner.notes_in_words(), &["apply too", "--project"]);
    world.assert_rights("--cwd sub --project .", Write, &["sub/private"]);
}

#[test]
fn shell_false_is_not_taken_for_a_wall() {
    let world = World::new();
    world.write(GLOBAL, r#"{"allow": {"shell": true}}"#);
    assert!(world.policy("--profile none").commands);
    world.write(LOCAL, r#"{"allow": {"shell": false}}"#);
    assert!(!world.policy("--profile none").commands);
    assert_says(&world.load("").notes_in_words(), &["does not stop commands"]);
}
