//! Tools' config without its credentials. Every secret here has "fake" in it.

use run_code_config::scrub::{cargo, git, ini, lines, maven, npm, toml, yaml};

type Scrub = fn(&str) -> String;

/// `⟦gone⟧` marks what has to go. The rest has to stay, and to be left alone when it is scrubbed again.
#[track_caller]
fn assert_marked_goes(scrub: Scrub, marked: &str) {
    for ending in ["\n", "\r\n"] {
        let marked = marked.replace('\n', ending);
        let rest = String::from_iter(marked.split(['⟦', '⟧']).step_by(2));
        assert_eq!(scrub(&marked.replace(['⟦', '⟧'], "")), rest);
        assert_eq!(scrub(&rest), rest);
    }
}

#[test]
fn a_file_without_credentials_is_unchanged() {
    let cases: [(Scrub, &str); 9] = [
        (npm, "\u{feff}prefix = /opt/node\n@auth:registry=https://a.test/\n\ninit-author-name=\"A # B\"\n"),
        (cargo, "[build]\njobs   = 3\n[net]\ngit-fetch-with-cli = true\n[alias]\nauth = 'run -p auth'\n"),
        (toml, "# Mine.\n[tools]\n1password = 'latest'\n[env]\nMAX_TOKENS = 100\n[[index]]\nurl = 'https://a.test'\n"),
        (
            ini,
            "# Mine.\n[global]\nindex-url = https://a.test/simple\nfind-links =\n  /a\n  /b\nkeyring-provider = auto\n",
        ),
        (yaml, "# Mine.\nchannels: [conda-forge]\nssl_verify: yes\nnpmScopes:\n  auth: {a: b}\n"),
        (lines, "# Mine.\nPATH=\"/bin:/opt/auth:/sbin\"\ndeb [signed-by=/etc/keys/a.gpg] http://a.test stable main\n"),
        (
            lines,
            "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n mQINBFit2ioBEADhWpZ8wvZ6hUTiXOwQ\n -----END PGP PUBLIC KEY BLOCK-----\n",
        ),
        (maven, "\u{feff}<?xml version='1.0'?>\n<!-- Mine. -->\n<settings><offline>true</offline></settings>"),
        (git, "# Mine.\n[user]\n\tsigningKey = 0A46826A\n[credential]\n\thelper = store ; for now\n"),
    ];
    for (scrub, text) in cases {
        assert_eq!(scrub(text), text);
        assert_eq!(scrub(&text.replace('\n', "\r\n")), text.replace('\n', "\r\n"));
    }
}

#[test]
fn a_comment_that_could_hold_a_credential_goes() {
    for comment in ["the old password was fake", "https://fake@a.test", "fake1234"] {
        for scrub in [npm, cargo, toml, ini, yaml, lines, git] {
            assert_eq!(scrub(&format!("# {comment}\n")).replace("{}", "").trim(), "");
        }
        assert_eq!(maven(&format!("<settings><!-- {comment} --></settings>")), "<settings></settings>");
    }
}

#[test]
fn npm_loses_its_logins() {
    assert_marked_goes(
        // Each half of a CRLF ends a line for npm, so a line that goes would leave an empty one.
        |text| npm(&text.replace("\r\n", "\n")).replace('\n', if text.contains('\r') { "\r\n" } else { "\n" }),
        "registry=https://⟦me:fake@⟧a.test/\n⟦//a.test/:_authToken=fake\n//a.test/:username=me\n⟧\
         proxy = \"⟦me:fake@⟧proxy.test:80\"\n⟦node-options=--token=fake\n⟧fund=false ⟦; fake⟧\n",
    );
}

#[test]
fn ini_loses_whole_values_and_single_logins() {
    assert_marked_goes(
        ini,
        "\u{feff}⟦; Mine.\n⟧[global]\nindex-url = https://⟦fake@⟧a.test/simple\nproxy: ⟦me:fake@⟧proxy.test:80\n\
         extra-index-url =\n    https://⟦me:fake@⟧b.test/\n    https://c.test/simple⟦?token=fake⟧\n\
         [pypi]\nusername = __token__\n⟦password =\n  fake\n  fake\nPassword: fake\n  fake\n⟧timeout = 3\n",
    );
}

#[test]
fn lines_lose_their_continuations_too() {
    assert_marked_goes(
        lines,
        "GOPROXY=https://⟦me:fake@⟧a.test,direct\n⟦export DB_PASS='fake\nfake'\n⟧A=1⟦ # password fake⟧\nB=2 # two\n\
         ⟦systemProp.http.proxyPassword fake\\\nfake\nsigning.password : fake\n⟧org.gradle.jvmargs=-Xmx2g\n\
         deb [arch=amd64] https://⟦me:fake@⟧a.test stable main\nURIs: https://⟦fake@⟧a.test\n\
         ⟦\"//a.test/:_authToken\" \"fake\"\n⟧registry \"https://⟦me:fake@⟧a.test\"\n⟦OPTS=-Dpassword=fake\n⟧",
    );
    assert_eq!(lines("repo=https\\://me\\:fake@a.test\n"), "repo=https://a.test\n");
}

#[test]
fn toml_keeps_its_structure() {
    let text = "[env]\nDB_PASS = 'fake'\nPIN = 1234\nA = 1 # fake\nAPI_KEY = { value = 'fake' }\nB = ['--token', 'fake']\n\
        [[index]]\nurl = 'https://me:fake@a.test/simple'\n[[index]]\nurl = 'https://b.test/fake8Zq3Lm9Xw2Rt7Yp4Kd6V/simple'\n\
        [install.scopes]\nauth = { token = 'fake', url = 'https://a.test' }\n";
    let expected = "[env]\nA = 1\n\n[[index]]\nurl = \"https://a.test/simple\"\n\n[[index]]\nurl = \"https://b.test/\"\n\n\
        [install.scopes]\nauth = { url = \"https://a.test\" }\n";
    assert_eq!(toml(text), expected);
    assert_eq!(toml("token = 'fake"), "");
}

#[test]
fn yaml_keeps_the_spelling_of_its_scalars() {
    let text = "---\n:sources:\n- https://me:fake@a.test/\n:verbose: yes\nquoted: 'yes'\nhttps://a.test/: me:fake\n\
        mine: &it fake\nnpmScopes:\n  a: {npmAuthToken: *it, npmAlwaysAuth: true}\n  b:\n    npmAuthIdent: |\n      fake\n    \
        npmRegistryServer: \"https://b.test\" # fake\n";
    let expected = ":sources:\n  - https://a.test/\n:verbose: yes\nquoted: \"yes\"\nnpmScopes:\n  a: {}\n  b:\n    \
        npmRegistryServer: \"https://b.test\"\n";
    assert_eq!(yaml(text), expected);
    assert_eq!(yaml("token: [fake"), "");
    let doubling = (1..60).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    assert_eq!(yaml(&format!("a0: &a0 x\n{}", String::from_iter(doubling))), "");
}

#[test]
fn maven_keeps_its_servers_and_mirrors() {
    assert_marked_goes(
        maven,
        "<settings xmlns='http://maven.apache.org/SETTINGS/1.0.0'>⟦<!-- Mine. -->⟧\n<servers><server><id>a</id>\
         ⟦<password><![CDATA[fake]]></password><passphrase>fa<!-- -->ke</passphrase>⟧<configuration>⟦<httpHeaders>\
         <property><name>A</name><value>fake</value></property></httpHeaders>⟧</configuration></server></servers>\n\
         <mirror><url>https://⟦me:fake@⟧a.test/?a&amp;b</url></mirror>⟦<sonar.token>fake</sonar.token>⟧</settings>",
    );
    assert_eq!(maven("<settings><password>fake"), "<settings/>\n");
}

#[test]
fn no_text_makes_a_scrubber_panic() {
    #[rustfmt::skip]
    let pieces = [
        "a", "token", "=", ":", ": ", " ", "\t", "\n", "\r", "\"", "'", "\\", "#", " #", ";", "[", "]", "{", "}", "- ", "&a ",
        "*a", "<a>", "</a>", "https://", "@", "/", "?", "é", "\u{feff}", "\u{a0}", "export ", "-----BEGIN", "-----END", "\\:",
    ];
    let scrubbers: [Scrub; 8] = [npm, cargo, toml, ini, yaml, lines, maven, git];
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..5000 {
        let text = String::from_iter((0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]));
        scrubbers.iter().for_each(|scrub| _ = scrub(&text));
    }
    for deep in ["[", "<a>", "a = [", "- ", "a:"] {
        scrubbers.iter().for_each(|scrub| _ = scrub(&deep.repeat(30_000)));
    }
}
