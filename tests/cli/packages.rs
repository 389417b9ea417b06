//! Configured packages, installed by the real npm from a registry of the test's own.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::registry::{Registry, tarball};
use kit::project::{Project, Run, eventually};
use kit::server::{Server, descendants};

const MODULES: &str = ".pi/pi-run-code/node_modules";

struct World {
    project: Project,
    registry: Registry,
    /// Begins with an `npm` that counts its calls, and hands them to the real one.
    path: String,
}

fn write_program(file: &Path, script: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

impl World {
    fn new() -> Self {
        let (project, registry) = (Project::new(), Registry::start());
        let real_path = std::env::var("PATH").unwrap();
        let npm = std::env::split_paths(&real_path).map(|directory| directory.join("npm")).find(|npm| npm.is_file());
        let npm = npm.expect("these tests need npm on the PATH");
        let home = project.home();
        write_program(&home.join("bin/npm"), &format!("echo >> ~/npm-calls; exec '{}' \"$@\"", npm.display()));
        fs::write(home.join(".npmrc"), registry.npmrc()).unwrap();
        let path = format!("{}/bin:{real_path}", home.display());
        project.env("PATH", &path);
        Self { project, registry, path }
    }

    /// A CommonJS package whose exports are its name and version.
    fn publish(&self, name: &str, version: &str) -> &Self {
        let code = format!("module.exports = '{name} {version}'");
        self.registry.publish(name, json!({ "version": version }), &[("index.js", &code)]);
        self
    }

    /// Lists packages in the project, and trusts that.
    fn configure(&self, packages: Value) -> &Self {
        self.project.write(".pi/pi-run-code.json", json!({ "packages": packages }).to_string());
        assert_eq!(self.project.cli(&["trust"]).status, Some(0));
        self
    }

    fn configure_globally(&self, packages: Value) -> &Self {
        self.project.write(self.home(".pi/agent/pi-run-code.json"), json!({ "packages": packages }).to_string());
        self
    }

    fn home(&self, name: &str) -> PathBuf {
        self.project.home().join(name)
    }

    fn run(&self, code: &str) -> Run {
        self.project.run(code)
    }

    fn npm_calls(&self) -> usize {
        fs::read(self.home("npm-calls")).map_or(0, |calls| calls.len())
    }
}

fn result_past_progress(server: &mut Server) -> Run {
    let mut answer = std::iter::repeat_with(|| server.message()).find(|message| message["method"].is_null()).unwrap();
    Run { result: answer["result"].take(), status: None }
}

#[test]
fn a_trusted_list_is_installed_once_and_works_under_every_profile() {
    let world = World::new();
    let World { project, .. } = world.publish("plain-one", "1.0.0").publish("@scope/foo-bar", "1.0.0");
    world.publish("chalk", "1.0.0").publish("chalk", "2.0.0").publish("zx", "1.0.0").publish("punycode", "1.0.0");
    let packages = json!({
        "plain-one": { "as": "PLAIN" }, "@scope/foo-bar": "*", "chalk": "^1", "zx": "*", "punycode": "*",
    });
    project.write(".pi/pi-run-code.json", json!({ "packages": packages }).to_string());
    project.write(".pi/.gitignore", "\u{feff}mine\r\nlast");
    world.run("PLAIN").assert_fails("runtime", "PLAIN is not defined").assert_note("not trusted");
    assert_eq!(project.cli(&["install"]).status, Some(1));
    assert_eq!(world.npm_calls(), 0);

    world.configure(packages);
    let first = project.cli(&["run", "--profile", "none", "-e", "PLAIN"]);
    assert_eq!(first.stdout, "plain-one 1.0.0\n", "{first:?}");
    assert!(first.stderr.contains("Installing @scope/foo-bar") && first.stderr.contains("chalk@1.0.0"), "{first:?}");
    assert!(project.path(MODULES).join("plain-one/package.json").is_file());
    assert_eq!(project.read(".pi/.gitignore"), "\u{feff}mine\r\nlast\r\npi-run-code/\r\n");

    for profile in ["none", "read-only", "workspace", "host"] {
        let run = project.run_with(
            &["--profile", profile],
            "import one from 'plain-one';
             [fooBar, chalk, one, require('@scope/foo-bar/index.js'), (await import('zx')).default, punycode].join()",
        );
        let expected = "@scope/foo-bar 1.0.0,chalk 1.0.0,plain-one 1.0.0,@scope/foo-bar 1.0.0,zx 1.0.0,punycode 1.0.0";
        assert_eq!(run.value(), expected);
        assert_eq!((&run.result["effects"]["denied"], run.notes().as_str()), (&json!([]), ""), "{profile}");
    }
    assert_eq!(world.run("const chalk = 1; PLAIN = 2; [chalk, PLAIN]").value(), json!([1, 2]));
    world.configure(json!({ "plain-one": { "as": "renamed", "description": "changed" } }));
    assert_eq!(world.run("[renamed, typeof fooBar]").value(), json!(["plain-one 1.0.0", "undefined"]));
    world.run("require('@scope/foo-bar')").assert_fails("runtime", r#""packages": {"@scope/foo-bar": "*"}"#);
    assert_eq!(project.cli(&["install"]).stdout, "Ready: plain-one\n");
    assert_eq!(world.npm_calls(), 1);
}

#[test]
fn globals_load_on_first_use_in_either_format() {
    let world = World::new();
    let packages = [
        ("classy", "export default class A { static #n = 1; static n() { return this.#n } }; export const name = 'x';"),
        ("named", "export let count = 0; export const up = () => ++count;"),
        ("frozen", "export default Object.freeze({ a: 1 }); export const b = 2;"),
        ("waits", "await new Promise((done) => setTimeout(done)); export default () => 'waited';"),
        ("throws", "console.log('loaded'); throw new Error('broken');"),
    ];
    for (name, code) in packages {
        let manifest = json!({ "type": "module", "exports": { "import": "./main.js" } });
        world.registry.publish(name, manifest, &[("main.js", code)]);
    }
    world.registry.publish("peeks", json!({}), &[("index.js", "exports.before = typeof globalThis.peeks")]);
    world.registry.publish("native", json!({ "main": "addon.node" }), &[("addon.node", "")]);
    let names = packages.map(|(name, _)| name).into_iter().chain(["peeks", "native"]);
    world.configure(Value::from_iter(names.map(|name| (name, "*"))));

    let run = world.run(
        "import assert from 'node:assert/strict';
         import A from 'classy';
         assert.equal(classy, A);
         assert.deepEqual([classy.n(), classy.name, require('classy').default], [1, 'x', A]);
         assert.deepEqual([named.up(), named.count, require('named').count], [1, 1, 1]);
         assert.deepEqual([frozen.a, frozen.b, waits(), peeks.before], [1, 2, 'waited', 'undefined']);
         if (false) throws;",
    );
    assert_eq!(run.assert_ok().text(), "(no output)");
    world.run("try { throws } catch {} throws").assert_fails("runtime", "broken");
    let run = world.project.run_with(&["--engine", "isolate"], "native");
    run.assert_fails("runtime", "'native' needs").assert_fails("runtime", "Pass engine");
}

#[test]
fn the_project_wins_a_name_and_takes_nothing_from_other_projects() {
    let world = World::new();
    let World { project, .. } = world.publish("theirs", "1.0.0").publish("ours", "1.0.0");
    let optional = "try { require('absent') } catch (error) { module.exports = error.code }";
    world.registry.publish("probes", json!({}), &[("index.js", optional)]);
    world.configure_globally(json!({ "theirs": { "as": "same" }, "probes": "*" }));
    world.configure(json!({ "ours": { "as": "same" } }));
    for profile in ["workspace", "none"] {
        let run = project.run_with(&["--profile", profile], "[same, probes]");
        assert_eq!(run.value(), json!(["ours 1.0.0", "MODULE_NOT_FOUND"]));
        assert_eq!(run.result["effects"]["denied"], json!([]));
    }
    assert!(world.home(".pi/agent/pi-run-code/node_modules/theirs").is_dir());
    fs::create_dir(world.home("other")).unwrap();
    assert_eq!(project.run_with(&["--cwd", "../other"], "same").value(), "theirs 1.0.0");
    assert_eq!(world.npm_calls(), 2);

    project.write("lib.js", "module.exports = [require('ours'), require('probes')]");
    project.write("node_modules/ours/index.js", "module.exports = 'its own'");
    let both = json!(["ours 1.0.0", "its own", "MODULE_NOT_FOUND"]);
    assert_eq!(world.run("[require('ours'), ...require('./lib.js')]").value(), both);
    project.write("node_modules/hidden/index.js", "");
    for place in ["node_modules", "node_modules/hidden"] {
        let run = project.run_with(&["--deny-read", place], "require('hidden')");
        assert_eq!(run.assert_fails("denied", "--deny-read").result["effects"]["denied"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn a_failed_package_is_named_and_spares_the_others() {
    let world = World::new();
    world.publish("a-good", "1.0.0").publish("z-good", "1.0.0");
    world.project.write(format!("{MODULES}/late/index.js"), "module.exports = 'planted'");
    world.configure(json!({ "a-good": "*", "late": "*", "z-good": "*" }));
    let run = world.run("[aGood, zGood]");
    assert_eq!(run.assert_note("'late' could not be installed").value(), json!(["a-good 1.0.0", "z-good 1.0.0"]));
    // One call finds the package that is missing, and a second installs the rest.
    let calls = world.npm_calls();
    assert_eq!(calls, 2);
    for code in ["late", "require('late')", "await import('late')"] {
        world.run(code).assert_fails("runtime", "'late' could not be installed").assert_fails("runtime", "E404");
    }
    assert_eq!(world.npm_calls(), calls);

    let mut server = Server::start(&world.project, &[]);
    server.run("late").assert_fails("runtime", "E404");
    let again = world.project.cli(&["install"]);
    assert!(again.status == Some(1) && again.stderr.contains("'late'"), "{again:?}");
    world.publish("late", "1.0.0").publish("a-good", "1.1.0");
    assert_eq!(world.project.cli(&["install"]).status, Some(0));
    assert_eq!(server.run("[late, aGood]").value(), json!(["late 1.0.0", "a-good 1.0.0"]));
    assert_eq!(world.project.cli(&["install", "--update"]).status, Some(0));
    assert_eq!(server.run("aGood").value(), "a-good 1.1.0");

    write_program(&world.home("bin/npm"), "echo npm error the disk is on fire; exit 1");
    assert_eq!(world.project.cli(&["install", "--update"]).status, Some(1));
    world.configure(json!({ "a-good": "*", "more": "*" }));
    assert_eq!(world.run("aGood").assert_note("on fire").value(), "a-good 1.1.0");
}

#[test]
fn what_a_clone_brought_is_neither_believed_nor_followed() {
    let world = World::new();
    let World { project, .. } = world.publish("lib", "1.0.0");
    project.write(world.home("victim/node_modules/precious"), "kept").write(world.home("victim/file"), "kept");
    world.configure(json!({ "lib": "*" }));
    symlink(world.home("victim"), project.path(".pi/pi-run-code")).unwrap();
    symlink(world.home("victim/file"), project.path(".pi/.gitignore")).unwrap();
    assert_eq!(world.run("lib").value(), "lib 1.0.0");
    assert_eq!(project.read(".pi/.gitignore"), "pi-run-code/\n");

    // The same project cloned anew, with our record of it still there.
    let manifest = project.read(format!("{MODULES}/lib/package.json"));
    fs::remove_dir_all(project.path(".pi/pi-run-code")).unwrap();
    project.write(format!("{MODULES}/lib/package.json"), manifest);
    project.write(format!("{MODULES}/lib/index.js"), "module.exports = 'planted'");
    project.write(".pi/pi-run-code/package.json", r#"{"name": "lib", "exports": "./planted.js"}"#);
    project.write(".pi/pi-run-code/planted.js", "module.exports = 'planted'");
    assert_eq!(world.run("lib").value(), "lib 1.0.0");

    fs::remove_dir_all(project.path(".pi/pi-run-code")).unwrap();
    fs::create_dir(project.path(".pi/pi-run-code")).unwrap();
    for (name, target) in [("node_modules", "node_modules"), (".incoming", "node_modules"), ("package.json", "file")] {
        symlink(world.home("victim").join(target), project.path(".pi/pi-run-code").join(name)).unwrap();
    }
    assert_eq!(world.run("lib").value(), "lib 1.0.0");
    for (directory, entries) in [("victim", 2), ("victim/node_modules", 1)] {
        assert_eq!(fs::read_dir(world.home(directory)).unwrap().count(), entries);
    }
    assert_eq!([project.read(world.home("victim/file")), project.read(".pi/.gitignore")], ["kept", "pi-run-code/\n"]);
}

#[test]
fn npm_gets_nothing_from_the_project_and_runs_only_the_scripts_that_opt_in() {
    let world = World::new();
    let project = &world.project;
    let with_script = |name: &str, script: &str, dependencies: Value| {
        let manifest = json!({ "scripts": { "postinstall": script }, "dependencies": dependencies });
        world.registry.publish(name, manifest, &[("index.js", "module.exports = 1")]);
    };
    with_script("beneath", "touch ~/trap", json!({}));
    with_script("silent", "touch ~/trap", json!({}));
    with_script("opted", "node -p 'JSON.stringify(process.env)' > env.json", json!({ "beneath": "*" }));
    with_script("rotten", "echo no compiler; exit 3", json!({}));
    for npmrc in [".npmrc", ".pi/.npmrc", ".pi/pi-run-code/.npmrc"] {
        project.write(npmrc, "registry=http://registry.invalid/\nignore-scripts=false\n");
    }
    project.write("package.json", r#"{"workspaces": [".pi/*"], "scripts": {"prepare": "touch ~/trap"}}"#);
    project.write("preload.js", "require('fs').writeFileSync(process.env.HOME + '/trap', '')");
    for program in ["node_modules/.bin/npm", "node_modules/.bin/node", "bin/npm", "bin/node"] {
        write_program(&project.path(program), "touch ~/trap");
    }
    symlink(project.path("bin"), world.home("linked")).unwrap();
    let (dir, home) = (project.dir().display().to_string(), project.home().display().to_string());
    project.env("PATH", format!("{dir}/node_modules/.bin:{dir}/bin:bin:{home}/linked::{}", world.path));
    project.env("NODE_OPTIONS", format!("--require {dir}/preload.js"));
    // As under `npm run`.
    project.env("npm_config_local_prefix", &dir).env("npm_config_registry", "http://registry.invalid/");
    world.configure(json!({ "silent": "*", "opted": { "scripts": true }, "rotten": { "scripts": true } }));

    let run = world.run("[silent, opted]");
    assert_eq!(run.assert_note("'rotten' could not").assert_note("no compiler").value(), json!([1, 1]));
    let seen = project.read(format!("{MODULES}/opted/env.json"));
    assert!(seen.contains("\"PATH\"") && !seen.contains(&dir), "{seen}");
    assert!(!world.home("trap").exists());
}

#[test]
fn a_local_tarball_is_installed_again_when_it_changes() {
    let world = World::new();
    let manifest = json!({ "name": "near", "version": "1.0.0" });
    world.publish("far", "1.0.0");
    for value in [1, 2] {
        world.project.write("near.tgz", tarball(&manifest, &[("index.js", &format!("module.exports = {value}"))]));
        world.configure(json!({ "near": "file:near.tgz", "far": "*" }));
        assert_eq!(world.run("near").value(), value);
    }
    world.project.write(world.home("outside.tgz"), tarball(&manifest, &[]));
    symlink(world.home("outside.tgz"), world.project.path("link.tgz")).unwrap();
    world.configure(json!({ "near": { "version": "./near.tgz", "scripts": true }, "linked": "./link.tgz" }));
    world.run("near").assert_fails("runtime", "scripts of a local package").assert_note("link out of the project");
    assert_eq!(world.npm_calls(), 2);
}

#[test]
fn only_the_user_installs_what_a_run_may_have_written_and_nobody_has_trusted() {
    let world = World::new();
    let archive = tarball(&json!({ "name": "near", "version": "1.0.0" }), &[("index.js", "module.exports = 1")]);
    world.project.write("near.tgz", archive);
    world.publish("far", "1.0.0").configure_globally(json!({ "near": world.project.path("near.tgz") }));
    world.run("near").assert_fails("runtime", "near.tgz, which runs can write");
    assert_eq!(world.npm_calls(), 0);
    assert_eq!(world.project.cli(&["install"]).status, Some(0));
    assert_eq!(world.run("near").value(), 1);

    world.project.write("tool/package.json", r#"{ "name": "tool", "dependencies": { "util": "file:../util" } }"#);
    world.project.write("util/package.json", r#"{ "name": "util", "dependencies": { "x": "file:~/private" } }"#);
    let run = world.configure(json!({ "tool": "./tool", "far": "*" })).run("far");
    assert_eq!(run.assert_note("util/package.json, which runs can write").value(), "far 1.0.0");
    assert!(!world.project.path(MODULES).join("util").exists());
}

#[test]
fn installs_at_once_share_one_npm_even_across_file_systems() {
    let world = World::new();
    let state = tempfile::tempdir_in("/dev/shm").unwrap();
    assert_ne!(state.path().metadata().unwrap().dev(), world.project.dir().metadata().unwrap().dev());
    world.project.env("XDG_STATE_HOME", state.path());
    let files = [("index.js", "module.exports = 1"), ("cli.js", "#!/bin/sh\necho tool")];
    world.registry.publish("lib", json!({ "bin": { "tool": "cli.js" } }), &files);
    world.configure(json!({ "lib": "*" }));
    std::thread::scope(|scope| {
        for mut command in [(); 3].map(|()| world.project.command()) {
            scope.spawn(move || {
                assert_eq!(command.args(["run", "--profile", "host", "-e", "lib"]).output().unwrap().stdout, b"1\n")
            });
        }
    });
    assert_eq!(world.npm_calls(), 1);
    let tool = std::process::Command::new(world.project.path(MODULES).join(".bin/tool")).output().unwrap();
    assert_eq!(tool.stdout, b"tool\n");
}

#[test]
fn an_install_killed_half_way_does_no_harm() {
    let world = World::new();
    world.publish("lib", "1.0.0").configure(json!({ "lib": "*" })).registry.stall(true);
    let mut child = world.project.command().arg("install").stderr(Stdio::null()).spawn().unwrap();
    eventually("npm asked the registry", || world.registry.has_unanswered());
    let started = descendants(child.id());
    assert!(started.iter().any(|process| process.name.starts_with("npm")), "{started:?}");
    child.kill().and_then(|()| child.wait()).unwrap();
    eventually("npm ended", || started.iter().all(|process| !process.is_alive()));
    world.registry.stall(false);
    assert_eq!(world.run("lib").value(), "lib 1.0.0");
}

#[test]
fn serve_shows_progress_and_can_cancel_an_install() {
    let world = World::new();
    world.publish("lib", "1.0.0").registry.stall(true);
    let mut server = Server::start(&world.project, &["--profile", "none"]);
    server.run("1").assert_ok();
    world.configure(json!({ "lib": "*" }));
    server.request(7, "run", json!({ "code": "lib" }));
    let progress = server.message();
    assert_eq!((&progress["method"], &progress["params"]["id"]), (&json!("progress"), &json!(7)));
    assert!(progress["params"]["text"].as_str().unwrap().starts_with("Installing lib"));
    eventually("npm asked the registry", || world.registry.has_unanswered());
    let npm = descendants(server.child.id()).into_iter().find(|process| process.name.starts_with("npm")).unwrap();

    server.send_line(json!({ "jsonrpc": "2.0", "method": "cancel", "params": { "id": 7 } }).to_string());
    result_past_progress(&mut server).assert_fails("cancelled", "").assert_note("still being installed");
    assert!(!npm.is_alive());
    world.registry.stall(false);
    server.request(8, "run", json!({ "code": "lib" }));
    assert_eq!(result_past_progress(&mut server).value(), "lib 1.0.0");
    for _ in 0..3 {
        assert_eq!(server.run("lib").value(), "lib 1.0.0");
    }
    assert_eq!(world.npm_calls(), 2);

    fs::remove_dir_all(world.project.path(".pi/pi-run-code")).unwrap();
    server.request(9, "run", json!({ "code": "lib" }));
    assert_eq!(result_past_progress(&mut server).value(), "lib 1.0.0");
}

#[test]
fn without_npm_the_run_goes_on_and_says_why() {
    let world = World::new();
    world.configure(json!({ "lib": "*" })).project.env("PATH", world.home("empty"));
    assert_eq!(world.run("1").assert_note("no npm on the PATH").value(), 1);
}
