//! The `packages` key, which is all that files written for the JavaScript extension hold.

use run_code_config::{Package, Scope};
use run_code_policy::Right;

use crate::support::{GLOBAL, LOCAL, World, assert_says};

fn package(name: &str, version: &str, variable: &str) -> Package {
    Package { name: name.into(), version: version.into(), variable: variable.into(), description: None, scripts: false }
}

#[test]
fn a_file_of_the_earlier_extension_loads() {
    let file = r#"{
        "packages": {
            "yaml": { "version": "^2", "as": "YAML", "description": "YAML parser" },
            "humanize-duration": "*",
            "@scope/foo-bar": { "version": "1.2.3" },
            "lodash.get": ">=4 <5"
        }
    }"#;
    let packages = vec![
        package("@scope/foo-bar", "1.2.3", "fooBar"),
        package("humanize-duration", "*", "humanizeDuration"),
        package("lodash.get", ">=4 <5", "lodashGet"),
        Package { description: Some("YAML parser".into()), ..package("yaml", "^2", "YAML") },
    ];
    let world = World::new();
    let sets = |world: &World| {
        Vec::from_iter(world.load("").packages.into_iter().map(|set| (set.scope, set.directory, set.packages)))
    };
    assert_eq!(
        sets(world.write(GLOBAL, file)),
        [(Scope::Global, world.path("~/.pi/agent/pi-run-code"), packages.clone())]
    );
    assert_eq!(sets(world.remove(GLOBAL).write(LOCAL, file)), []);
    assert_eq!(sets(world.trust()), [(Scope::Project, world.path(".pi/pi-run-code"), packages)]);
}

#[test]
fn the_project_wins_a_package_and_a_variable() {
    let world = World::new();
    world.write(GLOBAL, r#"{"packages": {"kept": "1", "ms": "1", "yaml": {"as": "YAML"}}}"#);
    world.write(LOCAL, r#"{"packages": {"ms": "2", "js-yaml": {"as": "YAML"}}}"#);
    let all = |flags| Vec::from_iter(world.load(flags).packages.into_iter().flat_map(|set| set.packages));
    assert_eq!(all(""), [package("kept", "1", "kept"), package("ms", "1", "ms"), package("yaml", "*", "YAML")]);
    assert_eq!(
        all("--trust"),
        [package("kept", "1", "kept"), package("js-yaml", "*", "YAML"), package("ms", "2", "ms")]
    );
}

#[test]
fn a_name_that_is_invalid_or_used_twice_is_an_error() {
    let cases = [
        (r#""yaml": {"as": "my-yaml"}"#, "not a JavaScript identifier"),
        (r#""yaml": {"as": ""}"#, "not a JavaScript identifier"),
        (r#""yaml": {"as": "class"}"#, "reserves"),
        (r#""7zip-min": "*""#, r#"choose another with "as""#),
        (r#""foo-bar": "*", "@scope/foo-bar": "*""#, "foo-bar has that name too"),
        (r#""../up": "*""#, "npm package's name"),
        (r#""--global": "*""#, "npm package's name"),
        (r#""yaml": "--global""#, "version, range or tag"),
        (r#""yaml": 2"#, "a string or an object"),
    ];
    let world = World::new();
    for (entry, part) in cases {
        assert_says(
            &world.write(LOCAL, format!("{{\"packages\": {{\n{entry}}}}}")).error(""),
            &[":2:", "packages", part],
        );
    }
}

#[test]
fn configured_packages_are_readable_under_every_profile_and_never_writable() {
    let world = World::new();
    let installed = ["~/.pi/agent/pi-run-code/node_modules/ms/index.js", ".pi/pi-run-code/node_modules/yaml/index.js"];
    world.write(GLOBAL, r#"{"packages": {"ms": "*"}}"#).write(LOCAL, r#"{"packages": {"yaml": "*"}}"#).trust();
    world.write(installed[0], "").write(installed[1], "");
    for flags in ["--profile none", "--profile read-only", "--allow-write ~"] {
        world.assert_rights(flags, Right::Read, &installed).assert_rights(flags, Right::Hidden, &[GLOBAL]);
    }
}
