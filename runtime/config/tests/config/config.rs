//! Reading one file: the forms that load, and what is said of those that do not.

use run_code_config::json_schema;
use run_code_policy::Profile;
use serde_json::{Value, json};

use crate::support::{GLOBAL, LOCAL, World, assert_says, text};

const CLEAN: &str =
    "{\n\"profile\": \"read-only\",\n\"deny\": {\"read\": [\"geheim-ü\"]},\n\"limits\": {\"cpuMs\": 2000}\n}\n";

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let world = World::beneath_tmp();
    let clean = world.write(LOCAL, CLEAN).load("");
    assert_eq!((clean.policy.profile, clean.limits.cpu_ms), (Profile::ReadOnly, 2000));
    let commented = format!("// Ours.\n{}/* End. */", CLEAN.replace(",\n", ", // \"profile\": \"host\"\n"));
    let marked = format!("\u{feff}{commented}");
    let forms: [Vec<u8>; 8] = [
        commented.clone().into(),
        marked.clone().into(),
        marked.replace('\n', "\r\n").into(),
        commented.replace('\n', "\r").into(),
        CLEAN.replace("\"]}", "\",],}").replace("}\n}", "},\n}").into(),
        CLEAN.replace("2000", "2e3").replace('ü', "\\u00fc").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for form in forms {
        let loaded = world.write(LOCAL, &form).load("");
        assert!(loaded.policy == clean.policy && loaded.limits == clean.limits, "{}", form.escape_ascii());
    }
}

#[test]
fn a_file_without_settings_changes_nothing() {
    let world = World::beneath_tmp();
    let plain = world.write(LOCAL, "{}").policy("");
    assert_eq!(plain.profile, Profile::Workspace);
    for contents in ["\u{feff}{\r\n}", "// Later.\n{}", r#"{"$schema": "x", "version": 1, "backend": "local"}"#] {
        assert!(world.write(LOCAL, contents).policy("") == plain, "{contents:?}");
    }
}

#[test]
fn an_error_names_file_line_and_key() {
    let cases: &[(&str, &[&str])] = &[
        (r#""alow": {}"#, &[":3:1:", r#""alow""#, r#"did you mean "allow"?"#]),
        (r#""allow": {"raed": []}"#, &[":3:11:", "allow.raed", r#"did you mean "read"?"#]),
        (r#""limits": {"memoryMB": 1}"#, &["limits.memoryMB", r#"did you mean "memoryMb"?"#]),
        (r#""limits": {"timeout": 1}"#, &[r#"did you mean "timeoutMs"?"#]),
        (r#""timeoutMs": 1"#, &[r#"did you mean "limits.timeoutMs""#]),
        (r#""allow": {"profile": "host"}"#, &["at the top of the file"]),
        (r#""packages": {"yaml": {"verison": "2"}}"#, &["packages.yaml.verison", r#"did you mean "version"?"#]),
        (r#""deny": {"zzz": []}"#, &["deny.zzz", "the keys here are read, write, net"]),
        (r#""profile": "readonly""#, &["profile", r#"did you mean "read-only"?"#]),
        (r#""profile": null"#, &["profile must be"]),
        (r#""deny": {"read": ".env"}"#, &["deny.read must be a list"]),
        (r#""deny": {"read": [1]}"#, &["deny.read must be a string"]),
        (r#""deny": {"read": ["*.pem"]}"#, &["deny.read", "patterns are not supported"]),
        (r#""deny": {"read": ["$HOME/.ssh"]}"#, &["deny.read", "write ~/"]),
        (r#""deny": {"read": [".env "]}"#, &["deny.read", "space"]),
        (r#""deny": {"write": ["~root"]}"#, &["deny.write", "only ~ and ~/"]),
        (r#""allow": {"net": ["https://example.com"]}"#, &["allow.net", "URL"]),
        (r#""allow": {"env": ["A,B"]}"#, &["allow.env", "one variable's name"]),
        (r#""limits": {"cpuMs": 0}"#, &["limits.cpuMs must be a whole number from 1"]),
        (r#""limits": {"cpuMs": 1.5}"#, &["limits.cpuMs must be a whole number"]),
        (r#""limits": {"memoryMb": "64"}"#, &["limits.memoryMb must be a whole number"]),
        (r#""requireJail": "yes""#, &["requireJail must be true or false"]),
        (r#""version": 2"#, &["version must be 1"]),
        (r#""backend": {"kind": "doker"}"#, &["backend.kind", r#"did you mean "docker""#]),
        (r#""backend": {"image": "x", "kind": "local"}"#, &["needs the back end docker"]),
        (r#""backend": {"image": "x", "container": "y"}"#, &["give one of them"]),
        (r#""deny": {}, "deny": {}"#, &[r#""deny" appears twice"#]),
        (r#""deny": {} "allow": {}"#, &["invalid JSON"]),
    ];
    let world = World::new();
    for file in [LOCAL, GLOBAL] {
        for (line, parts) in cases {
            let message = world.write(file, format!("\u{feff}{{\r\n// First.\r\n{line}\r\n}}")).error("");
            assert_says(&message, &[&format!("{}:3:", text(&world.path(file)))]);
            assert_says(&message, parts);
        }
        world.remove(file);
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_never_passed_over() {
    let world = World::new();
    assert_says(&world.write(LOCAL, b"{\n\"deny\": {\"read\": [\"\xfc\"]}}").error(""), &[":2:20:", "UTF-8"]);
    assert_says(&world.write(LOCAL, "[]").error(""), &["the config must be an object"]);
    assert_says(&world.write(LOCAL, "{} {}").error(""), &["invalid JSON"]);
    assert_says(&world.write(LOCAL, "[".repeat(100_000)).error(""), &["invalid JSON"]);
    assert_says(&world.write(LOCAL, " ".repeat(5 << 20)).error(""), &["larger than 4 MB"]);
    assert_says(&world.remove(LOCAL).directory(LOCAL).error(""), &["not a regular file"]);
    assert_says(&world.remove(LOCAL).link(LOCAL, "~/dotfiles/config").error(""), &["symlink to nothing"]);
    assert_eq!(world.write("~/dotfiles/config", CLEAN).policy("").profile, Profile::ReadOnly);
}

#[test]
fn a_message_shows_control_characters_as_text() {
    let message = World::new().write(LOCAL, r#"{"\u001b[2J\u202e": 1}"#).error("");
    assert_says(&message, &[r"\u001b[2J\u202e"]);
}

#[test]
fn a_bad_flag_is_named() {
    let world = World::new();
    assert_says(&world.error("--allow-net example.com:0"), &["--allow-net example.com:0", "1 to 65535"]);
    assert_says(&world.error("--deny-read *.pem"), &["--deny-read '*.pem'", "patterns"]);
    assert_says(&world.error("--allow-env A=1"), &["--allow-env", "name"]);
}

#[test]
fn the_committed_schema_is_the_generated_one() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/pi-run-code.schema.json");
    let generated = format!("{:#}\n", json_schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(file, &generated).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == generated, "run this test with UPDATE_SCHEMA=1");
}

/// With every key that the schema knows, and the last of its alternatives.
fn example(schema: &Value) -> Value {
    if let Some(choices) = schema["anyOf"].as_array() {
        return example(choices.last().unwrap());
    }
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(keys)) => keys.iter().map(|(name, inner)| (name.clone(), example(inner))).collect(),
        (Some("object"), _) => json!({ "name": example(&schema["additionalProperties"]) }),
        (Some("array"), _) => json!([example(&schema["items"])]),
        (Some("string"), _) => json!("word"),
        (Some("boolean"), _) => json!(true),
        (Some("integer"), _) => schema["maximum"].clone(),
        _ => schema["enum"][0].clone(),
    }
}

#[test]
fn every_key_of_the_schema_loads_and_is_in_the_manual() {
    let full = example(&json_schema());
    // The places that it can name exclude each other.
    let mut loaded = full.clone();
    let is_a_place = |key: &str| ["image", "dockerfile", "container", "sprite", "cwd"].contains(&key);
    loaded["backend"].as_object_mut().unwrap().retain(|key, _| !is_a_place(key));
    loaded["allow"]["unconfined"] = json!(["commands"]);
    let settings = World::new().write(GLOBAL, loaded.to_string()).load("");
    assert_eq!((settings.limits.memory_mb, settings.require_jail), (1 << 20, true));
    assert_eq!((settings.tools, settings.packages[0].packages[0].scripts), (vec!["word".to_owned()], true));

    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/config.md")).unwrap();
    for (outer, value) in full.as_object().unwrap() {
        match value.as_object().filter(|_| !["packages", "credentials"].contains(&outer.as_str())) {
            Some(keys) => {
                keys.keys().for_each(|inner| assert!(manual.contains(&format!("`{outer}.{inner}`")), "{inner}"))
            }
            None => assert!(manual.contains(&format!("`{outer}`")), "{outer}"),
        }
    }
}
