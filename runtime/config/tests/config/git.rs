//! Whatever makes git run code is read-only, and the rest of a repository is not.

use std::collections::BTreeSet;

use run_code_policy::Right::{Hidden, Read, Write};

use crate::support::{World, text};

#[test]
fn hooks_and_config_are_read_only_unless_named() {
    let world = World::new();
    world.write("scripts/check", "").link(".git/hooks/pre-commit", "scripts/check");
    world.assert_rights(
        "--allow-write .git",
        Read,
        &[".git/config", ".git/hooks/new", ".git/commondir", "scripts/check"],
    );
    world.assert_rights("", Write, &[".git/HEAD", ".git/objects/a", "scripts/other"]);
    world.assert_rights("--allow-write .git/hooks", Write, &[".git/hooks/new"]);
    world.directory("~/fresh").assert_rights("--cwd ~/fresh", Write, &["~/fresh/.git/config"]);
}

#[test]
fn hooks_path_is_found_however_git_lets_it_be_written() {
    let spellings = [
        "[core]\nhooksPath = my hooks\n",
        "\u{feff}[CORE]\r\n\tHooksPath=\"my hooks\" ; ours\r\n",
        "[core] hookspath = my\\\n hooks # ours",
        "[user]\nname = \"[core\"\n[core]\nbare\nhooksPath = ~/project/./my hooks/\n",
        "[include]\npath = ../shared.cfg\n",
        "[includeIf \"gitdir:a]b\"]\npath = ../shared.cfg\n",
    ];
    let world = World::new();
    world.write("shared.cfg", "[include]\npath = shared.cfg\n[core]\nhooksPath = my hooks\n");
    world.write(".git/config", "[core]\n# hooksPath = my hooks\n").assert_rights(
        "",
        Write,
        &["my hooks/a", "shared.cfg"],
    );
    for config in spellings {
        world.write(".git/config", config).assert_rights("", Read, &["my hooks/a"]);
    }
    world.assert_rights("", Read, &["shared.cfg"]);
    world.write(".git/config", "").write("~/.gitconfig", spellings[0]).assert_rights("", Read, &["my hooks/a"]);
}

#[test]
fn only_the_users_own_config_can_uncover_an_included_file() {
    let (world, include) = (World::new(), "[include]\npath = ~/.work/gitconfig\n");
    world.write("~/.work/gitconfig", "").write(".git/config", include).assert_rights(
        "",
        Hidden,
        &["~/.work/gitconfig"],
    );
    world.write("~/.gitconfig", include).assert_rights("", Read, &["~/.work/gitconfig"]);
}

#[test]
fn submodules_have_rules_where_no_broker_guards_them_or_they_name_other_places() {
    let mut world = World::new();
    world.write(".git/modules/lib/a/config", "[core]\nworktree = ../../../../lib/a\nhooksPath = .hooks\n");
    world.write("lib/a/.git", "gitdir: ../../.git/modules/lib/a\n");
    world.write(".gitmodules", "[submodule \"b\"]\npath = old\n").write("old/.git/config", "");
    let control =
        [".git/modules/lib/a/config", ".git/modules/lib/a/hooks/a", "lib/a/.git", "lib/a/.hooks/a", "old/.git/config"];
    world.assert_rights("", Read, &control[..4]).assert_rights("", Write, &control[4..]);
    world.machine.broker = false;
    world.assert_rights("", Read, &control).assert_rights("", Write, &["lib/a/file", ".git/modules/lib/a/index"]);
}

#[test]
fn a_git_directory_elsewhere_is_writable_only_if_it_points_back() {
    let (world, flags) = (World::new(), "--cwd ~/linked");
    let own = ".git/worktrees/linked";
    world.directory(".git/objects").write(&format!("{own}/commondir"), "../..\n");
    world.write("~/linked/.git", format!("gitdir: {}\n", text(&world.path(own))));
    world.assert_rights(flags, Hidden, &[".git/objects/a"]);
    world.write(&format!("{own}/gitdir"), text(&world.path("~/another/.git"))).assert_rights(
        flags,
        Hidden,
        &[".git/objects/a"],
    );

    world.write(&format!("{own}/gitdir"), text(&world.path("~/linked/.git")) + "\n");
    world.assert_rights(flags, Write, &[".git/objects/a", &format!("{own}/index")]);
    world.assert_rights(flags, Read, &[".git/config", ".git/hooks/a", "~/linked/.git", &format!("{own}/gitdir")]);
    world.assert_rights(flags, Hidden, &["file"]).assert_rights(
        "--cwd ~/linked --profile read-only",
        Read,
        &[".git/objects/a"],
    );
}

#[test]
fn a_repository_that_a_run_names_gives_no_authority_and_no_other_projects_login() {
    let config = |name: &str| {
        format!("[remote \"origin\"]\nurl = https://me:fake-password@{name}.test/r\n[http]\nsslCAInfo = {name}.pem\n")
    };
    let mut world = World::new();
    for (name, file) in [("own", ".git/config"), ("lib", ".git/modules/lib/config"), ("other", "~/other/.git/config")] {
        world.write(file, config(name)).write(&format!("{name}.pem"), "");
    }
    world.write(".gitmodules", "[submodule \"x\"]\npath = ../other\n");
    world.write("~/other/.npmrc", "//other.test/:_authToken=fake-token\n").directory(".venv/bin");
    world
        .link(".venv/etc/npmrc", "~/other/.npmrc")
        .write(".git/modules/x/config", "[include]\npath = ~/other/.npmrc\n");
    let venv = text(&world.path(".venv"));
    let credentials = world.env("VIRTUAL_ENV", &venv).load("").credentials;

    assert_eq!(credentials.trusted_files, [world.path("own.pem")]);
    let hosts = credentials.logins.git.in_settings.iter().filter_map(|(url, _)| url.host_str());
    assert_eq!(BTreeSet::from_iter(hosts), BTreeSet::from(["lib.test", "own.test"]));
    assert!(credentials.logins.registries.is_empty());
}
