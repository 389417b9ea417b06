use run_code_policy::Front::CommandLine;
use run_code_policy::{Profile, Right};

use crate::support::{World, assert_says, variable};

#[track_caller]
fn assert_passes(expected: bool, variables: &[(&str, &str)]) {
    let mut world = World::new();
    for (name, value) in variables {
        world.env(name, value);
    }
    let [read_only, workspace, host] = ["--profile read-only", "", "--profile host"].map(|flags| world.load(flags));
    for &(name, value) in variables {
        for settings in [&read_only, &workspace] {
            assert_eq!(variable(settings, name), expected.then_some(value), "{name}");
            assert_eq!(settings.withheld.iter().any(|other| other == name), !expected, "{name}");
        }
        assert_eq!(variable(&host, name), Some(value));
    }
}

#[test]
fn a_name_with_a_word_that_ends_like_a_secret_is_withheld() {
    let secret = "API_KEY OPENAI_APIKEY AWS_ACCESS_KEY_ID GH_TOKEN gh_token TOKEN2 npm_config__authToken JWT_SECRET_OLD \
        PGPASSWORD MYSQL_PASSWD GOOGLE_APPLICATION_CREDENTIALS SSH_AUTH_SOCK OAUTH my.api-key GIT_CONFIG_KEY_X";
    assert_passes(false, &Vec::from_iter(secret.split(' ').map(|name| (name, "fake"))));
    let plain = "GIT_AUTHOR_NAME GIT_CONFIG_KEY_0 GIT_CONFIG_KEY_12 XAUTHORITY KEYBOARD TOKENIZERS_PARALLELISM PWD";
    assert_passes(true, &Vec::from_iter(plain.split(' ').map(|name| (name, "plain"))));
}

#[test]
fn a_url_with_a_password_is_withheld() {
    let secret = [
        ("A", "postgres://user:fake@db.test/app"),
        ("B", "redis://:fake@db.test:6379"),
        ("C", "https://a.test https://user:f@ke@b.test"),
        ("D", "jdbc:postgresql://db.test/app?user=me&Password=fake"),
        ("E", "amqp://user:fa/ke@db.test"),
    ];
    assert_passes(false, &secret);
    let plain = [
        ("A", "ssh://git@a.test:22/repo"),
        ("B", "https://a.test:8443/@scope/name"),
        ("C", "http://[::1]:80/me@a.test"),
        ("D", "git@a.test:me/repo"),
        ("E", "https://user:@a.test"),
    ];
    assert_passes(true, &plain);
}

#[test]
fn git_keeps_its_numbered_settings_but_not_a_password_in_one() {
    let mut world = World::new();
    let settings = world.env("GIT_CONFIG_KEY_0", "url.https://me:fake@a.test/.insteadOf").load("");
    assert_eq!(variable(&settings, "GIT_CONFIG_KEY_0"), Some("pi-run-code.withheld"));
}

#[test]
fn the_value_of_a_numbered_setting_is_judged_under_its_key() {
    for (key, value, passes) in [
        ("http.https://a.test/.extraHeader", "X-Own: fake", false),
        ("sendemail.smtpPass", "fake", false),
        ("http.proxy", "me:fake@proxy.test:80", false),
        ("user.signingKey", "0A46826A", true),
        ("credential.helper", "store", true),
    ] {
        let settings = World::new().env("GIT_CONFIG_KEY_0", key).env("GIT_CONFIG_VALUE_0", value).load("");
        let expected = if passes { [key, value] } else { ["pi-run-code.withheld"; 2] };
        assert_eq!(
            ["GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"].map(|name| variable(&settings, name)),
            expected.map(Some)
        );
        assert_eq!(settings.withheld.is_empty(), passes);
    }
}

#[test]
fn none_passes_only_what_is_named() {
    let mut world = World::new();
    world.env("AWS_SECRET", "1").env("AWS_REGION", "2").env("A_KEY", "3").env("A_KEY_2", "4");
    assert_eq!(world.load("--profile none").environment, []);
    let named = world.load("--profile none --allow-env AWS_* --allow-env A_KEY");
    assert_eq!(Vec::from_iter(named.environment.iter().map(|(_, value)| value)), ["1", "2", "3"]);
    assert_says(
        &named.policy.variable_note("A_KEY_2").words(CommandLine),
        &["--allow-env A_KEY_2", r#""allow": {"env": ["A_KEY_2"]}"#],
    );
}

#[test]
fn the_sprites_token_is_withheld_under_every_name_and_policy() {
    let mut world = World::new();
    world.write("~/.pi/agent/sprites.json", r#"{"tokenEnv": "MINE", "sprite": "a"}"#);
    world.write(".pi/sprites.json", "\u{feff}{\r\n// Ours.\r\n\"tokenEnv\": \"OURS\",}");
    world.write(".pi/sprites.local.json", r#"{"tokenEnv": "HERE"}"#);
    let names = ["SPRITES_TOKEN", "SPRITE_TOKEN", "MINE", "OURS", "HERE"];
    for name in names {
        world.env(name, "fake");
    }
    world.env("OTHER_TOKEN", "other");
    for profile in Profile::ALL {
        for name in names {
            let settings = world.load(&format!("--profile {profile} --allow-env * --allow-env {name}"));
            assert_eq!((variable(&settings, name), variable(&settings, "OTHER_TOKEN")), (None, Some("other")));
            assert_says(&settings.policy.variable_note(name).words(CommandLine), &["Sprites token"]);
        }
    }
}

#[test]
fn a_sprites_file_that_may_name_the_token_must_be_understood() {
    let world = World::new();
    assert_says(&world.write(".pi/sprites.json", "{\"tokenEnv\": \"MINE\"\n\"ci\": {}}").error(""), &["sprites.json:"]);
    assert_says(
        &world.write(".pi/sprites.json", r#"{"tokenEnv": ["MINE"]}"#).error(""),
        &["tokenEnv must be a string"],
    );
}

#[test]
fn temp_and_caches_are_private_to_a_project_unless_named() {
    let mut world = World::new();
    world.env("CARGO_HOME", "/var/empty/cargo").env("NPM_CONFIG_CACHE", "/var/empty/npm").directory("~/other/.git");
    let (here, there) = (world.load(""), world.load("--cwd ~/other"));
    assert_eq!((variable(&here, "TMPDIR"), variable(&here, "NPM_CONFIG_CACHE")), (Some("/tmp"), None));
    for name in ["CARGO_HOME", "npm_config_cache", "XDG_CACHE_HOME"] {
        let cache = variable(&here, name).unwrap();
        let private = here.policy.host_path(cache.as_ref());
        world.assert_rights("", Right::Write, &[cache]);
        world.assert_rights("--cwd ~/other", Right::Hidden, &[private.to_str().unwrap()]);
        assert_ne!(there.policy.host_path(variable(&there, name).unwrap().as_ref()), private);
    }
    assert_eq!(variable(&world.load("--allow-env CARGO_HOME"), "CARGO_HOME"), Some("/var/empty/cargo"));
}
