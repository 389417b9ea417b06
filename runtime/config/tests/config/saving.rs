//! Nothing that a config file shows while it is saved, and no slip in a key, weakens or moves a run.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use run_code_config::Backend;
use run_code_policy::Right;

use crate::support::{GLOBAL, LOCAL, Notes, World, assert_says, right, text};

const SPRITES: [&str; 3] = ["~/.pi/agent/sprites.json", ".pi/sprites.json", ".pi/sprites.local.json"];
const DENYING: &str = "\u{feff}// Mine.\n/* ü */ {\"deny\": {\"read\": [\"secret\",]}, \"limits\": {}}";

#[test]
fn a_file_that_holds_no_value_is_refused() {
    for file in [GLOBAL, LOCAL].into_iter().chain(SPRITES) {
        let world = World::new();
        for contents in ["", "\u{feff}", " \r\n\t", "// Later.\n", "/* {} */"] {
            assert_says(&world.write(file, contents).error(""), &[&text(&world.path(file)), "write {} in it"]);
        }
        assert_says(&world.write(file, [0xff, 0xfe]).error(""), &["write {} in it"]);
        for contents in ["\0\0\0", "{}\0"] {
            assert_says(&world.write(file, contents).error(""), &["NUL bytes"]);
        }
        for contents in ["null", "[]", "\"dev\""] {
            assert_says(&world.write(file, contents).error(""), &["must be an object"]);
        }
        world.write(file, "{}").load("");
    }
}

#[test]
fn a_file_that_is_written_in_part_is_refused() {
    let sprite = "// Mine.\n{\"ci\": {}, \"sprite\": \"dev\"}";
    for (file, whole) in [(GLOBAL, DENYING), (LOCAL, DENYING), (SPRITES[0], sprite)] {
        let world = World::new();
        for length in 0..whole.len() {
            let mut part = whole.as_bytes()[..length].to_vec();
            world.write(file, &part).error("");
            part.resize(whole.len(), 0);
            world.write(file, &part).error("");
        }
        world.write(file, whole).load("");
    }
}

#[test]
fn no_load_loses_a_deny_while_an_editor_renames_and_writes() {
    for (file, flags) in [(GLOBAL, ""), (LOCAL, ""), (LOCAL, "--cwd inner")] {
        let (world, is_done) = (World::new(), AtomicBool::new(false));
        world.write("secret", "").directory("inner/.git").write(file, DENYING.replace("secret", "~/project/secret"));
        world.load("");
        let (path, backup) = (world.path(file), world.path(&format!("{file}~")));
        let rights = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    fs::rename(&path, &backup).unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(2));
                    fs::copy(&backup, &path).unwrap();
                    std::thread::sleep(std::time::Duration::from_millis(2));
                }
            });
            let loads = (0..40).filter_map(|_| world.try_load(flags).ok());
            let rights = Vec::from_iter(loads.map(|config| right(&config.policy, &world.path("secret"))));
            is_done.store(true, Ordering::Relaxed);
            rights
        });
        assert!(rights.iter().all(|right| *right == Right::Hidden), "{file} with `{flags}`: {rights:?}");
        world.assert_rights(flags, Right::Hidden, &["secret"]);
    }
}

#[test]
fn a_file_that_is_deleted_no_longer_applies() {
    let world = World::new();
    world.write("secret", "").write(GLOBAL, DENYING).assert_rights("", Right::Hidden, &["secret"]);
    world.remove(GLOBAL).assert_rights("", Right::Write, &["secret"]);
}

#[test]
fn a_slip_at_the_top_of_a_sprites_file_stops_every_run() {
    for file in SPRITES {
        let world = World::new();
        for (contents, words) in [
            (r#"{"Sprite": "dev"}"#, r#"did you mean "sprite"?"#),
            (r#"{"ci": {"comand": "x"}, "spirte": "dev"}"#, r#"did you mean "sprite"?"#),
            (r#"{"tokenENV": "MINE"}"#, r#"did you mean "tokenEnv"?"#),
            (r#"{"sprite": "dev", "mode": "remote", "mode": "local"}"#, "appears twice"),
        ] {
            assert_says(&world.write(file, contents).error(""), &[&text(&world.path(file)), words]);
        }
        assert_eq!(world.write(file, r#"{"$schema": "x", "sprite": "dev"}"#).load("--trust").backend.name(), "sprite");
    }
}

#[test]
fn a_slip_further_down_in_a_sprites_file_is_noted() {
    let config = World::new().write(SPRITES[0], r#"{"ci": {"sprite": "dev"}}"#).load("");
    assert_eq!(config.backend, Backend::Local);
    assert_says(&config.notes_in_words(), &["sprites.json:1:", "at the top of the file"]);
}
