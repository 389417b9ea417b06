use std::path::Path;

use run_code_config::{Backend, CheckpointMode, Cleanup, DockerSettings, ImageSource, slug};
use run_code_policy::Right;

use crate::support::{GLOBAL, LOCAL, Notes, World, assert_says};

const SPRITES: &str = "~/.pi/agent/sprites.json";

fn docker(world: &World, flags: &str) -> DockerSettings {
    match world.load(flags).backend {
        Backend::Docker(settings) => settings,
        other => panic!("{other:?}"),
    }
}

fn sprite(name: &str, cwd: &str) -> Backend {
    Backend::Sprite { name: Some(name.into()), cwd: cwd.into() }
}

#[test]
fn a_file_replaces_the_back_end_and_a_flag_changes_what_it_names() {
    let world = World::new();
    world.write(GLOBAL, r#"{"backend": {"image": "one", "network": "host"}}"#);
    let chosen = |flags| {
        let DockerSettings { image, container, network, .. } = docker(&world, flags);
        (image, container, network)
    };
    let image = |name: &str| Some(ImageSource::Name(name.into()));
    assert_eq!(chosen("--image two"), (image("two"), None, Some("host".into())));
    assert_eq!(chosen("--container box"), (image("one"), Some("box".into()), Some("host".into())));

    world.write(LOCAL, r#"{"backend": {"dockerfile": "dev/Dockerfile"}}"#);
    assert_eq!(chosen("--trust"), (Some(ImageSource::Dockerfile(world.path("dev/Dockerfile"))), None, None));
    world.write(LOCAL, r#"{"backend": {"network": "none"}}"#);
    assert_eq!(chosen("--trust"), (image("one"), None, Some("none".into())));
    assert_says(&world.error("--image a --sprite b"), &["--sprite b", "drop one"]);
    assert_says(&world.error("--container ../x"), &["--container", "as Docker shows it"]);
}

#[test]
fn a_project_needs_trust_to_choose_a_back_end_or_to_leave_one() {
    let world = World::new();
    assert!(world.write(LOCAL, r#"{"backend": "local"}"#).pending_trust().unwrap().is_none());
    for (file, global) in [(SPRITES, r#"{"sprite": "dev"}"#), (GLOBAL, r#"{"backend": "docker"}"#)] {
        let settings = world.write(file, global).load("");
        assert_ne!(settings.backend, Backend::Local);
        assert_says(&settings.notes_in_words(), &["run commands on this machine"]);
    }
    assert_eq!(world.trust().load("").backend, Backend::Local);
}

#[test]
fn nothing_that_a_run_can_write_takes_the_next_out_of_its_container() {
    let world = World::new();
    world.write("tool/package.json", "{}").write("Dockerfile", "FROM one");
    world.write(LOCAL, r#"{"backend": {"dockerfile": "Dockerfile"}, "packages": {"tool": "file:./tool"}}"#).trust();
    world.assert_rights("", Right::Read, &["Dockerfile", LOCAL]).assert_rights(
        "",
        Right::Write,
        &["tool/package.json"],
    );
    let settings = world.write("tool/package.json", r#"{"main": "other"}"#).load("");
    assert_eq!((settings.backend.name(), settings.packages.len()), ("docker", 0));
    assert!(!settings.notes_in_words().contains("Docker"), "{:?}", settings.notes);

    let settings = world.write("Dockerfile", "FROM two").load("");
    assert_eq!(settings.backend, Backend::Local);
    assert_says(&settings.notes_in_words(), &["is ignored: run commands in Docker"]);
}

#[test]
fn sprites_files_merge_deeply_and_the_projects_wait_for_trust() {
    let world = World::new();
    world.write(SPRITES, r#"{"sprite": "mine", "ci": {"command": "make"}, "bootstrap": {"commands": ["a", "b"]}}"#);
    world.write(
        ".pi/sprites.json",
        "\u{feff}{\r\n// Ours.\r\n\"sprite\": \"ours\", \"baseURL\": \"https://other.test\",}",
    );
    world.write(".pi/sprites.local.json", r#"{"ci": {"cleanup": "on-success"}, "bootstrap": {"commands": ["c"]}}"#);
    let settings = world.load("");
    assert_eq!(settings.backend, sprite("mine", "/workspace/project"));
    assert_eq!(settings.sprites.unwrap().base_url, "https://api.sprites.dev");
    let changes = world.pending_trust().unwrap().unwrap().changes.join("\n");
    assert_says(&changes, &["send the Sprites token to \"https://other.test\"", r#"commands to ["c"]"#]);

    let settings = world.trust().load("--sprite-cwd /src");
    assert_eq!(settings.backend, sprite("ours", "/src"));
    let config = settings.sprites.unwrap();
    assert_eq!((&*config.ci.command, config.ci.cleanup), ("make", Cleanup::OnSuccess));
    assert_eq!((config.bootstrap.commands, config.checkpoint.mode), (vec!["c".into()], CheckpointMode::Risky));

    world.write(".pi/sprites.local.json", r#"{"mode": "local"}"#);
    assert_eq!(world.load("").backend, sprite("mine", "/workspace/project"));
    assert_eq!(world.trust().load("").backend, Backend::Local);
    assert_eq!(world.load("--sprite named").backend, sprite("named", "/workspace/project"));
}

#[test]
fn trust_in_the_config_alone_still_holds_beside_a_sprites_file() {
    let world = World::new();
    world.write(LOCAL, r#"{"limits": {"memoryMb": 999}}"#).trust().write(".pi/sprites.json", r#"{"sprite": "a"}"#);
    let records = std::fs::read_dir(world.find("").state_dir().join("trust")).unwrap();
    let stored = std::fs::read_to_string(records.last().unwrap().unwrap().path()).unwrap();
    assert!(!stored.contains("sprites"), "this is the record of the first release: {stored}");
    let settings = world.load("");
    assert_eq!((settings.limits.memory_mb, settings.backend), (999, Backend::Local));
    let settings = world.trust().load("");
    assert_eq!((settings.limits.memory_mb, settings.backend.name()), (999, "sprite"));
}

#[test]
fn an_invalid_sprites_file_names_its_field_and_fails_only_what_needs_it() {
    let world = World::new();
    for (text, words) in [
        (r#"{"ci": {"comand": "x"}}"#, r#"unknown key "ci.comand"; did you mean "command"?"#),
        (r#"{"remoteCwd": null}"#, "remoteCwd must be a string"),
        (r#"{"workers": {"count": 17}}"#, "workers.count must be a whole number from 1 to 16"),
        (r#"{"bootstrap": {"services": [{"name": "web"}]}}"#, "bootstrap.services.cmd is missing"),
        (r#"{"policy": {"network": {}}}"#, "policy.network.rules is missing"),
    ] {
        let settings = world.write(SPRITES, text).load("");
        assert_says(&settings.sprites.unwrap_err().to_string(), &["sprites.json:1:", words]);
        assert_says(&world.error("--sprite dev"), &[words]);
    }
    // Its author did not mean this machine.
    assert_says(&world.write(SPRITES, r#"{"sprite": "Dev"}"#).error(""), &["lower-case"]);
}

#[test]
fn a_container_gets_the_project_and_the_grants_and_nothing_else_of_the_host() {
    let world = World::new();
    world.write("~/.gitconfig", "").write("~/.ssh/key", "").write("~/data/in", "").write(".git/config", "");
    let right_of = |flags: &str, path: &str| {
        let mounts = run_code_config::mounts(&world.policy(&format!("--image any {flags}")));
        mounts.iter().rfind(|mount| world.path(path).starts_with(&mount.path)).map(|mount| mount.right)
    };
    for (flags, path, right) in [
        ("", "file", Some(Right::Write)),
        ("", ".git/config", Some(Right::Read)),
        ("--profile host", ".git/config", Some(Right::Write)),
        ("--profile host", "~/data", None),
        ("--profile read-only", "file", Some(Right::Read)),
        ("", "~/.gitconfig", None),
        ("", "/usr", None),
        ("--allow-read ~/data", "~/data/in", Some(Right::Read)),
        ("--allow-write ~", "~/.ssh/key", Some(Right::Hidden)),
    ] {
        assert_eq!(right_of(flags, path), right, "{path} with `{flags}`");
    }
    let policy = world.policy("--sprite dev --profile host");
    assert!(!policy.shares(&world.project) && !policy.shares(Path::new("/etc")));
    assert!(policy.shares(world.find("").saved_output()));
}

#[test]
fn any_text_has_a_slug_that_is_its_own() {
    assert_eq!(slug("  My_App (v2)! "), "my-app-v2");
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..1000 {
        let text =
            String::from_iter((0..random.usize(..90)).map(|_| random.choice(['a', 'Z', '7', '-', '/', 'İ']).unwrap()));
        let once = slug(&text);
        assert!(once.len() <= 48 && slug(&once) == once, "{text}");
    }
}
