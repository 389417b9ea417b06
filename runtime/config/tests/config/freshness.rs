//! A spare jail serves a run if its settings are current, or if a new load gives an equal policy.

use std::fs;
use std::time::Duration;

use crate::support::{GLOBAL, LOCAL, World};

fn lived_in() -> World {
    let world = World::beneath_tmp();
    world.write(GLOBAL, r#"{"deny": {"read": ["secret", "vault"]}}"#).write(LOCAL, r#"{"profile": "host"}"#);
    world.write("secret", "1").directory("vault").write("~/.token", "1").directory("~/.keys").write(".git/config", "");
    world
}

/// Whether a jail made before `change` would be discarded.
fn is_noticed(world: &World, change: impl FnOnce()) -> bool {
    let before = world.load("");
    change();
    !before.is_current() && world.policy("") != before.policy
}

/// Until no timestamp is of the present tick, after which the timestamps alone are believed.
fn settle() {
    std::thread::sleep(Duration::from_millis(40));
}

#[test]
fn everyday_work_discards_no_jail() {
    let world = lived_in();
    assert!(!is_noticed(&world, || _ = world.write("new/file", "").write(".git/index", "").write("vault/new", "")));
}

#[test]
fn each_change_that_matters_is_noticed() {
    let changes: [fn(&World) -> &World; 9] = [
        |world| world.write(GLOBAL, r#"{"deny": {"read": ["secret", "vaulT"]}}"#),
        |world| world.remove(GLOBAL),
        |world| world.trust(),
        |world| world.write("~/.new", ""),
        |world| world.write(".envrc", ""),
        |world| world.write(".git/config", "[core]\nhooksPath = hooks"),
        |world| world.write(".pi/sprites.json", r#"{"tokenEnv": "MINE"}"#),
        |world| world.remove("secret").link("secret", "other"),
        // The same inode comes back, but a mount that was over its name is gone.
        |world| {
            fs::hard_link(world.path("secret"), world.path("kept")).unwrap();
            settle();
            fs::rename(world.remove("secret").path("kept"), world.path("secret")).unwrap();
            world
        },
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let (young, old) = (lived_in(), lived_in());
        assert!(is_noticed(&young, || _ = change(&young)), "change {index}, at once");
        old.load("");
        settle();
        assert!(is_noticed(&old, || _ = change(&old)), "change {index}, later");
    }
}

/// ext4 and XFS give a new file the number that was just freed, and most rounds fall within one tick
/// of the clock that stamps files.
#[test]
fn a_replaced_file_is_noticed_even_under_the_same_inode_number() {
    let world = lived_in();
    // Only then do the dot-entries have mounts.
    world.write("~/.pi/agent/pi-run-code.json", r#"{"allow": {"read": ["~"]}, "deny": {"read": ["secret", "vault"]}}"#);
    for round in 0..100 {
        if round < 4 {
            settle();
        }
        let path = ["secret", "vault", "~/.token", "~/.keys"][round % 4];
        let is_file = world.path(path).is_file();
        let replace =
            || _ = if is_file { world.remove(path).write(path, "1") } else { world.remove(path).directory(path) };
        if round >= 4 {
            replace();
        }
        assert!(is_noticed(&world, replace), "{path} in round {round}");
    }
}
