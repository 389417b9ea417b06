//! Our reader of git's config, and its scrubber, beside real git.

use std::process::Command;

use fastrand::Rng;
use run_code_config::scrub::git;
use run_code_policy::git::syntax::{Content, Malformed, parse};

use crate::support::World;

/// Gives each setting as `name` or `name\nvalue`, or `None` if git refuses the text.
fn listed_by_git(world: &World, text: &str) -> Option<Vec<String>> {
    let mut command = Command::new("git");
    command.args(["config", "--list", "--null", "--file"]).arg(world.write("~/config", text).path("~/config"));
    let output = command.env_clear().envs(world.machine.env.clone()).current_dir(&world.home).output().unwrap();
    let listed = String::from_utf8(output.stdout).unwrap();
    output.status.success().then(|| listed.split_terminator('\0').map(str::to_owned).collect())
}

fn listed_by_us(text: &str) -> Option<Vec<String>> {
    let entries = parse(text).ok()?.into_iter().filter_map(|item| match item.content {
        Content::Entry(entry) => {
            Some(entry.name() + &entry.value.map(|value| format!("\n{value}")).unwrap_or_default())
        }
        _ => None,
    });
    Some(entries.collect())
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

#[test]
fn the_reader_agrees_with_git() {
    #[rustfmt::skip]
    let pieces = [
        "[a]", "[A.B]", "[a \"B\\\"\\c\"]", "[a.b \"\"]", "\nk=", "\nK-1 = ", "\nk", "v", "v", " ", "\n", "\r\n", "\\\n", "\\\r\n",
        "\"a ;\"", "\\n", "\\\\", "#", ";", "é", "\"", "\\", "[", "]", "=", ".", "\t", "\r",
    ];
    let (world, mut random, mut valid) = (World::new(), Rng::with_seed(17), 0);
    // Before 2.45, git turned any space inside a value into a blank.
    let blanked = |listed: Option<Vec<String>>| listed.map(|all| all.join("\0").replace(['\t', '\r'], " "));
    for _ in 0..600 {
        let start = pick(&mut random, &["", "\u{feff}", "[s]\nk = ", "[s]k="]);
        let text = start.to_owned() + &String::from_iter((0..random.usize(..9)).map(|_| pick(&mut random, &pieces)));
        let expected = listed_by_git(&world, &text);
        valid += usize::from(expected.is_some());
        assert_eq!(blanked(listed_by_us(&text)), blanked(expected), "{text:?}");
    }
    assert!((150..550).contains(&valid), "{valid}");
    assert_eq!(parse("[a]\r\nb = \"c\n"), Err(Malformed { line: 2 }));
}

/// A heading, a setting, and what git should list for it afterwards. `=` stands for what it listed before.
#[rustfmt::skip]
const SETTINGS: &[(&str, &str, &str)] = &[
    ("[url \"https://me:fake@a.test/\"]", "insteadOf = https://a.test/", "url.https://a.test/.insteadof\nhttps://a.test/"),
    ("[url \"https://fake@a.test/\"]", "insteadOf = git@a.test:", "url.https://a.test/.insteadof\ngit@a.test:"),
    ("[http \"https://fake:@a.test\"]", "sslVerify", "http.https://a.test.sslverify"),
    ("[remote \"Origin\"]", "url = https://me:fa\\\nke@a.test/a.git", "remote.Origin.url\nhttps://a.test/a.git"),
    ("[remote.Old]", "pushurl = \"https://a.test/a?access_token=fake\"", "remote.old.pushurl\nhttps://a.test/a"),
    ("[http]", "proxy = me:fake@proxy.test:80", "http.proxy\nproxy.test:80"),
    ("[alias]", "up = \"!git push \\\"https://fake@a.test\\\" #\"", "alias.up\n!git push \"https://a.test\" #"),
    ("[http \"https://a.test/\"]", "extraHeader = Authorization: Bearer fake", ""),
    ("[HTTP]", "EXTRAHEADER = X-Own: fake", ""),
    ("[credential]", "helper = \"!f() { echo pass\"word=fake\"; }; f\"", ""),
    ("[credential \"https://a.test\"]", "password = fake", ""),
    ("[sendemail]", "smtpPass = fake", ""),
    ("[github]", "token = fake", ""),
    ("[github]", "oauth-token = \\\n  fake", ""),
    ("[tool]", "apiKeyOld = fake", ""),
    ("[alias]", "api = !curl -H 'PRIVATE-TOKEN: fake' https://a.test", ""),
    ("[alias]", "me = !curl -u me:fake https://a.test", ""),
    ("[core]", "sshCommand = sshpass -p fake ssh", ""),
    ("[remote \"a\"]", "url = ssh://git@a.test:22/a.git", "="),
    ("[remote \"a\"]", "url = me@a.test:team/auth.git", "="),
    ("[remote \"a\"]", "fetch = +refs/heads/auth:refs/remotes/a/auth", "="),
    ("[remote \"gist\"]", "url = https://a.test/0123456789abcdef0123456789abcdef.git", "="),
    ("[branch \"fix/token\"]", "merge = refs/heads/a8Zq3Lm9Xw2Rt7Yp4Kd6Vb", "="),
    ("[user]", "signingkey = key::ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIa8Zq3Lm9Xw2Rt7Yp4Kd6Vb", "="),
    ("[credential]", "helper = store", "="),
    ("[credential]", "helper =", "="),
    ("[credential]", "helper = \"!f() { echo password=$MY_TOKEN; }; f\"", "="),
    ("[credential \"https://a.test\"]", "helper = !/usr/bin/gh auth git-credential", "="),
    ("[core]", "askPass = /usr/bin/ask", "="),
    ("[core]", "sshCommand = ssh -i ~/.ssh/key -o PasswordAuthentication=no", "="),
    ("[core]", "bare", "="),
    ("[http]", "extraHeader =", "="),
    ("[include]", "path = ~/.secrets/git", "="),
    ("[includeIf \"gitdir:~/auth/\"]", "path = work", "="),
    ("[alias]", "key = log \\\n  --format='%h %GK' \\\n", "="),
    ("[color \"status\"]", "header = normal", "="),
];

#[test]
fn git_reads_the_same_settings_less_the_credentials() {
    let (world, mut random) = (World::new(), Rng::with_seed(17));
    for round in 0..SETTINGS.len() + 100 {
        let chosen = match SETTINGS.get(round) {
            Some(&setting) => vec![setting],
            None => Vec::from_iter((0..random.usize(2..7)).map(|_| pick(&mut random, SETTINGS))),
        };
        let (mut text, mut expected) = (pick(&mut random, &["", "\u{feff}"]).to_owned(), Vec::new());
        for (heading, setting, after) in chosen {
            let gap = pick(&mut random, &["\n\t", " ", "", " ; password fake\n", "\n\n# Mine.\n"]);
            let comment = if setting.contains('=') { pick(&mut random, &["", "", "# token fake"]) } else { "" };
            let one = format!("{heading}{gap}{setting}{comment}\n");
            match after {
                "=" => expected.extend(listed_by_us(&one).unwrap()),
                other => expected.extend((!other.is_empty()).then(|| other.to_owned())),
            }
            text += &one;
        }
        let text = text.replace('\n', pick(&mut random, &["\n", "\r\n"]));
        let scrubbed = git(&text);
        assert_eq!(listed_by_git(&world, &scrubbed), Some(expected), "{text}");
        assert!(!scrubbed.contains("fake") && git(&scrubbed) == scrubbed, "{scrubbed}");
        assert!(text.contains("fa") || scrubbed == text, "{text}");
    }
}
