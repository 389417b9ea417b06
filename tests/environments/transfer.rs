//! `env push` and `env pull`.

use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use crate::world::{Kind, World};

on_both! {
    work_goes_in_and_comes_back_with_its_commits in "debian",
    a_pull_obeys_the_policy in "debian",
}

const DOCKER: Kind = Kind::Docker("debian:test");
const ODD_NAMES: [&str; 4] = ["-rf", "a b'$(c)\\n*", "line\nfeed", "dir/é"];

fn work_goes_in_and_comes_back_with_its_commits(world: &World) {
    let (first, project) = (world.with_repository(), &world.project);
    project.write("version", "draft").write("new", "untracked").write("private", "fake-secret").write("mine", "600");
    project.write("../.config/git/ignore", "*.swp").write("notes.swp", "fake-secret");
    std::fs::set_permissions(project.path("mine"), PermissionsExt::from_mode(0o600)).unwrap();
    let name = world.create("dev");
    let push = || world.env(&["push", &name, "--deny-read", "private"]).ok();
    assert_eq!(push()["written"], 4);
    let there = world.sh(&name, "git rev-parse HEAD; git status -sb; grep -rl fake-secret . || :");
    assert_eq!(there, format!("{first}\n## main\n M version\n?? mine\n?? new"));
    push().says("Nothing to push");
    project.write("new", "again");
    assert_eq!(push()["written"], 1);

    let work = "echo two >version; git commit -qam two; rm new; echo x >mine; mkdir node_modules; echo >node_modules/a
        printf '#!/bin/sh' >run; chmod +x run; git rev-parse HEAD";
    let second = world.sh(&name, work);
    project.write("meanwhile", "here");
    let pulled = world.env(&["pull", &name]).ok().says("1 new commit");
    assert_eq!(world.git(&["log", "-1", "--format=%H %an %ce"]), format!("{second} Ada O'Test ada@example.com"));
    assert_eq!(world.git(&["status", "-s"]), "?? meanwhile\n?? mine\n?? private\n?? run");
    assert_eq!(["mine", "run"].map(|file| project.path(file).metadata().unwrap().mode() & 0o777), [0o600, 0o755]);
    assert!(!project.path("node_modules").exists());
    world.env(&["pull", &name]).ok().says("Nothing to pull");

    assert_eq!(project.cli(&["undo", &pulled.field("id")]).status, Some(0));
    assert_eq!(
        [world.git(&["rev-parse", "HEAD"]), project.read("version"), project.read("new")],
        [&first, "draft", "again"]
    );
    // What was taken back stays there, and can be pulled again.
    push();
    assert_eq!(world.sh(&name, "git rev-parse HEAD; cat version"), format!("{second}\ntwo"));
    world.env(&["pull", &name]).ok();
    assert_eq!([world.git(&["rev-parse", "HEAD"]), project.read("version")], [&second, "two\n"]);

    project.write("version", "here");
    world.sh(&name, "echo there >version; echo other >other");
    for way in ["pull", "push"] {
        world.env(&[way, &name]).fails("refused", "\n  version\n");
    }
    assert_eq!([project.read("version"), world.sh(&name, "cat version")], ["here", "there"]);
    assert!(!project.path("other").exists());
}

fn a_pull_obeys_the_policy(world: &World) {
    world.with_repository();
    let (name, project) = (world.create("dev"), &world.project);
    project.write("../outside/kept", "as it was").write(".git/info/exclude", "data");
    symlink("../outside", project.path("data")).unwrap();
    world.env(&["push", &name]).ok();
    let attack =
        "mkdir .pi locked; echo {} >.pi/pi-run-code.json; echo evil | tee .envrc locked/a .git/hooks/post-merge
        git config core.fsmonitor evil; echo good >good";
    world.sh(&name, attack);
    world
        .env(&["pull", &name, "--deny-write", "locked"])
        .failed()
        .says(".envrc")
        .says("locked/a")
        .says("pi-run-code.json");
    assert_eq!(project.read("good"), "good\n");
    assert!([".envrc", ".pi", "locked", ".git/hooks/post-merge"].iter().all(|path| !project.path(path).exists()));
    assert!(!project.read(".git/config").contains("evil"));

    // Neither an ignored file nor an ignored link gives way to what the environment has stopped ignoring.
    world.sh(&name, "rm -r .envrc .pi locked; mkdir data; echo evil | tee .env data/kept; git add -f .env");
    world.env(&["pull", &name]).fails("refused", "changed:\n  .env\nMake");
    assert_eq!([project.read(".env"), project.read("../outside/kept")], ["fake-secret", "as it was"]);
    // HEAD takes no commit with a protected file, which the user's own git would later write.
    let head = world.git(&["rev-parse", "HEAD"]);
    world.sh(&name, "git rm -qf .env; echo evil >.envrc; git add .envrc; git commit -qm planted; rm .envrc");
    world.env(&["pull", &name]).ok().says("The commits change .envrc");
    assert_eq!((world.git(&["rev-parse", "HEAD"]), project.read("../outside/kept")), (head, "as it was".into()));
    world.sh(&name, "echo better >good");
    world.env(&["pull", &name, "--profile", "read-only"]).failed().says("read-only");
    assert_eq!(project.read("good"), "good\n");
}

#[test]
fn docker_with_no_git_carries_the_files_alone() {
    let world = World::new(Kind::Docker("busybox:test"));
    world.with_repository();
    let (name, project) = (world.create("dev"), &world.project);
    ODD_NAMES.iter().for_each(|file| _ = project.write(file, file));
    symlink("./dir//é", project.path("link")).unwrap();
    assert_eq!(world.env(&["push", &name]).ok().says("only files travel")["written"], 7);
    let work = r#"for f in ./-rf a* line*; do echo >>"$f"; done; ln version twin; rm -r dir; echo file >dir
        mkdir node_modules; echo >node_modules/a; readlink link"#;
    assert_eq!(world.sh(&name, work), "./dir//é");
    let pulled = world.env(&["pull", &name]).ok();
    assert_eq!((&pulled["written"], &pulled["removed"]), (&json!(5), &json!(1)));
    ODD_NAMES[..3].iter().for_each(|file| assert_eq!(project.read(file), format!("{file}\n")));
    assert_eq!([project.read("twin"), project.read("dir")], ["one", "file\n"]);
    assert!(!project.path("node_modules").exists());

    // An emptied directory there removes nothing here, and is filled again.
    world.sh(&name, "rm -rf ./* .gitignore");
    world.env(&["pull", &name]).ok().says("Nothing to pull");
    assert_eq!(world.env(&["push", &name]).ok()["written"], 8);
}

#[test]
fn docker_loses_no_commit_when_both_sides_have_some() {
    let world = World::new(DOCKER);
    world.with_repository();
    let name = world.create("dev");
    ODD_NAMES.iter().for_each(|file| _ = world.project.write(file, file));
    world.env(&["push", &name]).ok();
    let checkpoint = world.env(&["checkpoint", &name]).ok().field("id");
    let theirs = world.sh(&name, "echo >theirs; git add theirs; git commit -qm theirs; git rev-parse HEAD");
    let ours = world.commit("two");
    assert_eq!(world.env(&["push", &name]).ok()["branch"], "local/main");
    assert_eq!(world.sh(&name, "git rev-parse main local/main; cat version"), format!("{theirs}\n{ours}\ntwo"));
    let branch = world.env(&["pull", &name]).ok().field("branch");
    assert_eq!(world.git(&["rev-parse", "main", &branch]), format!("{ours}\n{theirs}"));

    // A restored checkpoint is no change of the environment's, so a pull takes nothing away.
    world.env(&["restore", &name, &checkpoint, "--yes"]).ok();
    world.env(&["pull", &name]).ok().says("Nothing to pull");
    assert_eq!(world.env(&["push", &name]).ok()["written"], 2);
    assert_eq!(world.sh(&name, "git rev-parse HEAD"), ours);

    // An amended commit is not pulled back, and the environment follows it.
    world.project.write("version", "amended");
    world.git(&["commit", "-qa", "--amend", "-m", "amended"]);
    world.env(&["pull", &name]).ok();
    world.env(&["push", &name]).ok();
    assert_eq!([world.project.read("version"), world.sh(&name, "git log -1 --format=%s")], ["amended", "amended"]);
}

#[test]
fn docker_takes_shallow_and_partial_clones_and_commits_no_file_without_its_filter() {
    let world = World::new(DOCKER);
    world.with_repository();
    world.commit("two");
    let (name, project) = (world.create("dev"), &world.project);
    project.prepare(
        "git config uploadpack.allowFilter true; git clone -q --depth 1 file://$PWD ../shallow
        git clone -q --filter=blob:none file://$PWD ../partial",
    );
    let push = |clone: &str| {
        let flags = ["--cwd", &format!("../{clone}"), "--container", &name, "--sprite-cwd", &format!("/{clone}")];
        world.env(&[&["push", "."], &flags[..]].concat()).ok();
        world.sh(&name, &format!("cd /{clone}; git fsck --no-dangling 2>&1; git log -1 --format=%s; git status -s"))
    };
    assert_eq!([push("shallow"), push("partial")], ["two", "two"]);
    world.commit("three");
    world.commit("four");
    project.prepare("cd ../shallow; git fetch -q --depth 1; git reset -q --hard origin/main");
    assert_eq!(push("shallow"), "four");

    project.prepare(
        "git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
        echo 'kept filter=crypt' >.gitattributes; echo plain >kept; git add .; git commit -qm filtered",
    );
    world.env(&["push", &name]).ok();
    assert_eq!(world.sh(&name, "echo >version; git commit -qam edit; cat kept; git show HEAD:kept"), "plain\ncynva");
}

#[test]
fn docker_goes_by_the_commit_after_a_clone_and_keeps_denied_files_in_commits_here() {
    let world = World::new(DOCKER);
    world.with_origin();
    world.configure(json!({ "bootstrap": { "checkpoint": false } }));
    let (name, project) = (world.name("dev"), &world.project);
    world.env(&["bootstrap", &name]).ok();
    world.sh(&name, "echo there >version");
    world.env(&["pull", &name]).ok();
    assert_eq!(project.read("version"), "there\n");

    project.write("keys/a", "fake-secret").write("library/file", "nested").write("library/.gitignore", "key");
    project.write("library/key", "fake-secret");
    world.git(&["init", "-q", "library"]);
    world.git(&["add", "keys"]);
    world.commit("three");
    world.env(&["push", &name, "--deny-read", "keys"]).ok().says("holds a file that the policy hides");
    let search = "cat version library/file; { git cat-file --batch-all-objects --batch; grep -rh '' .; } | grep -ac fake-secret || :";
    assert_eq!(world.sh(&name, search), "threenested0");
}

#[test]
fn a_model_needs_a_yes_for_each_way_across() {
    let world = World::new(Kind::Sprite);
    world.with_repository();
    let name = world.create("dev");
    let calls = [
        ("sprite_transfer", json!({ "action": "push" })),
        ("sprite_transfer", json!({ "action": "pull" })),
        ("sprite_transfer", json!({ "action": "copy", "source": "version", "destination": ".:" })),
        ("sprite_bootstrap", json!({ "local": true })),
        ("sprite_ci", json!({ "local": true })),
        ("sprite_workers", json!({ "mode": "shell", "tasks": ["true"], "local": true })),
    ];
    calls.iter().for_each(|(tool, parameters)| _ = world.tool(&name, tool, parameters.clone()).asks("model"));
    assert_eq!((world.existing(), world.sh(&name, "ls -A")), (vec![name.clone()], String::new()));
    let confirmed = |parameters: &serde_json::Value| {
        world.env(&[&world.selecting(&name), "--yes", "tool", "sprite_transfer", &parameters.to_string()])
    };
    confirmed(&calls[0].1).ok();
    // A yes opens no path that the policy hides.
    world.project.write("../.ssh/id_test", "fake-secret");
    confirmed(&json!({ "action": "copy", "source": "../.ssh/id_test", "destination": ".:" }))
        .fails("refused", "id_test");
    confirmed(&json!({ "action": "copy", "source": ".:version", "destination": "../version" })).failed();
    assert!(!world.project.path("../version").exists());
    assert_eq!(world.sh(&name, "ls"), "version");
}
