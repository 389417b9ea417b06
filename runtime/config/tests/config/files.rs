//! The profiles' table, and what is hidden, private or read-only.

use std::path::Path;

use run_code_policy::Front::CommandLine;
use run_code_policy::Right::{Hidden, Read, Write};
use run_code_policy::{Access, Profile};

use crate::support::{Notes, World, assert_says, right, text, variable};

#[test]
fn each_profile_grants_its_column() {
    let world = World::new();
    world.write("~/.ssh/key", "").directory("node_modules").directory("~/node_modules");
    let table = [
        (".env", [Hidden, Read, Write, Write]),
        (".git/index", [Hidden, Read, Write, Write]),
        ("node_modules/a", [Read, Read, Write, Write]),
        ("~/node_modules/a", [Read, Read, Read, Write]),
        ("~/notes", [Hidden, Hidden, Hidden, Write]),
        ("/usr/bin/env", [Hidden, Read, Read, Write]),
        ("/tmp/file", [Hidden, Write, Write, Write]),
        ("~/.ssh/key", [Hidden, Hidden, Hidden, Write]),
    ];
    for (column, profile) in Profile::ALL.into_iter().enumerate() {
        let policy = world.policy(&format!("--profile {profile}"));
        for (path, rights) in table {
            assert_eq!(right(&policy, &world.path(path)), rights[column], "{path} under {profile}");
        }
        assert_eq!(policy.check_command("ls").is_ok(), profile != Profile::None);
        assert_eq!(policy.needs_jail(), profile != Profile::Host);
    }
    assert!(world.policy("--profile host --deny-write a").needs_jail());
}

#[test]
fn allow_shell_shows_none_the_systems_programs() {
    let (world, flags) = (World::new(), "--profile none --allow-shell");
    world.assert_rights(flags, Read, &["/usr/bin/env", "/usr/lib"]).assert_rights(flags, Hidden, &["file", "~/notes"]);
    assert!(world.policy(flags).check_command("ls").is_ok());
}

#[test]
fn hidden_places_stay_hidden_beneath_a_grant_and_yield_to_their_own() {
    let world = World::new();
    world.write("~/.aws/credentials", "").write("~/.pi/agent/auth.json", "").write("~/.config/git/credentials", "");
    let hidden = ["~/.aws/credentials", "~/.pi/agent/auth.json", "~/.config/git/credentials", "~/.later", "/run/a"];
    for flags in ["", "--allow-read /", "--allow-write ~", "--profile none --allow-read /"] {
        world.assert_rights(flags, Hidden, &hidden).assert_rights(flags, Hidden, &["/etc/shadow", "/dev/sda"]);
    }
    for path in hidden {
        world.assert_rights(&format!("--allow-read {path}"), Read, &[path]);
    }
}

#[test]
fn toolchains_and_the_path_are_shown_without_their_neighbours() {
    let mut world = World::new();
    let (layered, shown) =
        (["~/.cargo/bin/cargo", "~/.rustup/a", "~/.nvm/a"], ["~/.gitconfig", "~/.config/git/ignore", "~/.own/bin/a"]);
    let hidden = ["~/.cargo/credentials.toml", "~/.nvm/.npmrc", "~/.git-credentials", "~/.config/gh/a", "~/.own/key"];
    shown.iter().chain(&layered).chain(&hidden).for_each(|path| _ = world.write(path, ""));
    let path = format!("{}:{}", text(&world.path("~/.own/bin")), text(&world.home));
    world.env("PATH", &path).assert_rights("", Read, &shown).assert_rights("", Hidden, &hidden);
    let policy = world.assert_rights("", Write, &layered).policy("");
    assert!(layered.iter().all(|path| !policy.writes_host(&world.path(path))));
}

#[test]
fn npm_and_cargo_config_is_shown_without_credentials() {
    let npm = "\u{feff}# old fake\nregistry=https://me:fake@a.test/\n//a.test/:_authToken=fake\n_password = fake\nfund=false\n";
    let cargo = "[registries.my-token]\nindex = 'https://me:fake@a.test/'\ntoken = 'fake' # fake\n[build]\njobs = 3\n";
    let mut world = World::new();
    let seen = |world: &World, path| std::fs::read_to_string(world.policy("").host_path(&world.path(path))).unwrap();
    for ending in ["\n", "\r\n", "\r"] {
        let copy = seen(world.write("~/.npmrc", npm.replace('\n', ending)), "~/.npmrc");
        assert_eq!(Vec::from_iter(copy.split_whitespace()), ["registry=https://a.test/", "fund=false"]);
    }
    let copy = seen(world.write("~/.cargo/config.toml", cargo), "~/.cargo/config.toml");
    assert_eq!(copy, "[registries.my-token]\nindex = \"https://a.test/\"\n\n[build]\njobs = 3\n");
    let wide = Vec::from_iter(npm.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(seen(world.write("~/.npmrc", wide), "~/.npmrc"), "");

    world.write("~/.npmrc", npm);
    (world.machine.namespaces, world.machine.broker) = (false, false);
    let settings = world.assert_rights("", Hidden, &["~/.npmrc"]).load("");
    let copy = variable(&settings, "npm_config_userconfig").unwrap();
    assert!(!std::fs::read_to_string(copy).unwrap().contains("fake"));
    world.assert_rights("", Read, &[copy]).assert_rights("--allow-read ~/.npmrc", Read, &["~/.npmrc"]);
}

#[test]
fn no_symlink_uncovers_a_hidden_entry() {
    let mut world = World::new();
    world.write("~/.ssh/key", "").write("~/dotfiles/netrc", "").link("~/.netrc", "~/dotfiles/netrc");
    world.link("node_modules", "~/.ssh").link("bin", "~/.ssh").link("data", "~/.ssh").link(".pi/pi-run-code", "~/.ssh");
    world.write(".pi/pi-run-code.json", r#"{"packages": {"ms": "*"}}"#);
    let path = text(&world.path("bin"));
    world.env("PATH", &path).assert_rights("--trust --allow-read data", Hidden, &["~/.ssh/key", "~/dotfiles/netrc"]);
    assert_says(&world.load("--allow-read data").notes_in_words(), &["is ignored", "symlink"]);
    world.assert_rights("--allow-read ~/.netrc", Read, &["~/dotfiles/netrc"]);
}

#[test]
fn a_project_inside_a_dot_entry_shows_only_itself() {
    let (world, flags) = (World::new(), "--cwd ~/.config/editor");
    world.directory("~/.config/editor").write("~/.config/gh/hosts.yml", "");
    world.assert_rights(flags, Write, &["~/.config/editor/a"]).assert_rights(
        flags,
        Hidden,
        &["~/.config/gh/hosts.yml"],
    );
    let policy = world.policy(flags);
    assert!(policy.allows(Access::Inspect, &world.path("~/.config")));
    assert!(!policy.allows(Access::Inspect, &world.path("~/.config/gh")));
}

#[test]
fn temp_is_private_unless_granted() {
    let (mut world, file) = (World::new(), Path::new("/tmp/file"));
    let private = world.policy("").host_path(file);
    assert!(private.starts_with(world.find("").state_dir()));
    assert_ne!(world.directory("~/other").policy("--cwd ~/other").host_path(file), private);
    assert_says(
        &world.policy("").explain(Access::Read, file, |_| true).unwrap().words(CommandLine),
        &["private", "--allow-read /tmp/file"],
    );
    assert_eq!(world.policy("--allow-write /tmp").host_path(file), file);
    assert_eq!(world.policy("--allow-write /").host_path(file), private);

    world.machine.namespaces = false;
    assert_eq!(world.policy("").redirect(file), Some(private.clone()));
    world.machine.broker = false;
    let settings = world.assert_rights("", Hidden, &["/tmp/file"]).load("");
    assert_eq!(variable(&settings, "TMPDIR").map(Path::new), private.parent());
}

#[test]
fn a_home_beneath_tmp_keeps_its_path_and_its_rules() {
    let world = World::beneath_tmp();
    world.write("~/.ssh/key", "").assert_rights("", Hidden, &["~/.ssh/key", "~/.later"]);
    world.assert_rights("", Write, &["file"]).assert_rights("", Read, &[".pi/a"]).assert_rights(
        "--allow-read /",
        Read,
        &["~/notes"],
    );
    assert_eq!(world.policy("").host_path(&world.path("file")), world.path("file"));
}

#[test]
fn agents_and_editors_config_is_read_only_unless_named_exactly() {
    let world = World::new();
    world.directory("~/granted");
    for name in [".pi", ".agents", ".claude", ".codex", ".cursor", ".vscode", ".mcp.json", ".envrc"] {
        let flags = format!("--allow-write ~/granted --allow-write . --allow-write {name}/inner");
        world.assert_rights(&flags, Read, &[name, &format!("{name}/inner"), &format!("~/granted/{name}")]);
        world.assert_rights(&flags, Write, &[&format!("sub/{name}"), &format!("{name}x")]);
        world.assert_rights(&format!("--allow-write {name}"), Write, &[name]);
    }
    world.write("config/envrc", "").link(".envrc", "config/envrc").assert_rights("", Read, &["config/envrc"]);
}

#[test]
fn what_is_protected_cannot_be_moved_with_its_parent() {
    let mut world = World::new();
    world.machine.own_files.push(world.write("target/release/binary", "").path("target/release/binary"));
    let policy = world.write("a/b/secret", "").policy("--deny-read a/b/secret");
    for (path, movable) in
        [("target", false), ("target/release/binary", false), ("a", false), (".git", false), ("a/c", true)]
    {
        assert_eq!(policy.allows(Access::Remove, &world.path(path)), movable, "{path}");
    }
}

#[test]
fn a_deny_that_only_looks_like_a_files_name_gets_a_note() {
    let world = World::new();
    world.write("Geheim-ü/key", "").write("my notes", "").write("~/.ssh/key", "");
    let notes = |entry: &str| {
        let config = serde_json::json!({ "deny": { "read": [entry] } });
        world.write(".pi/pi-run-code.json", config.to_string()).load("").notes_in_words()
    };
    for (entry, meant) in [("geheim-ü", "Geheim-ü"), ("Geheim-u\u{308}/key", "Geheim-ü"), ("my\u{a0}notes", "my notes")]
    {
        assert_says(&notes(entry), &[&format!("does not cover {}", text(&world.path(meant)))]);
    }
    assert_eq!(["Geheim-ü", "absent", "~/.ssh/KEY"].map(notes), [""; 3]);
}

#[test]
fn the_grant_that_a_denial_names_allows_it() {
    let world = World::new();
    world.write("~/.ssh/key", "").write("~/docs/old", "").write(".git/hooks/pre-commit", "").write(".vscode/a", "");
    for profile in ["none", "read-only", "workspace"] {
        for path in ["~/.ssh/key", "~/docs/old", "~/docs/new", "~/.later", ".git/hooks/pre-commit", ".vscode/a", "new"]
        {
            for access in [Access::Read, Access::Write] {
                let flags = format!("--profile {profile}");
                let Err(denial) = world.policy(&flags).check_file(access, &world.path(path), Path::exists) else {
                    continue;
                };
                let remedy = denial.remedy.words(CommandLine);
                let grant = remedy.split_once(" pass ").unwrap().1.split_once(" or put ").unwrap().0;
                let granted = world.policy(&format!("{flags} {grant}"));
                assert!(granted.allows(access, &world.path(path)), "{denial:?}");
            }
        }
    }
    let denial = world
        .policy("--deny-write .vscode")
        .check_file(Access::Write, &world.path(".vscode/a"), Path::exists)
        .unwrap_err();
    assert_says(&denial.remedy.words(CommandLine), &["drop --deny-write .vscode"]);
}
