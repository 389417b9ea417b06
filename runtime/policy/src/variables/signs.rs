//! The sure signs of a credential in a text, whatever the text is called.

use super::name::meaning;
use super::random::is_path;
use super::secret::is_secret_by_name;
use super::url::holds_url_credential;

/// How the tokens of well-known issuers start. Most would be found as random words too, but not under every name.
#[rustfmt::skip]
const PREFIXES: &[&str] = &[
    "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "ATATT3",
    "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "sq0atp-", "sq0csp-", "shpat_", "shpss_", "shpca_", "shppa_",
    "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-", "xoxa-", "xoxb-", "xoxe-", "xoxp-", "xoxr-", "xoxs-",
    "xapp-", "AIza", "ya29.", "GOCSPX-", "pypi-Ag", "rubygems_", "dckr_pat_", "dop_v1_", "doo_v1_", "dor_v1_", "hvs.",
    "hvb.", "tskey-", "lin_api_", "sntrys_", "sntryu_", "glsa_", "pscale_", "sb_secret_", "AGE-SECRET-KEY-", "PMAK-",
    "NRAK-", "xkeysib-", "dp.pt.", "dp.st.", "glft-", "glffct-", "glsoat-", "GR1348941", "sk_prod_", "rk_prod_", "xoxo-",
    "FLWSECK", "fio-u-", "duffel_live_", "duffel_test_", "shippo_live_", "shippo_test_", "sm_aat_", "sm_pat_", "sm_sat_",
];
/// Ordinary words start so too, so these count only before a long run with a digit or a capital in it.
const SHORT_PREFIXES: &[&str] =
    &["sk-", "npm_", "hf_", "gsk_", "r8_", "pul-", "sbp_", "SG.", "key-", "eyJ", "LTAI", "EZAK"];
const KEY_HEADINGS: &[&str] = &["PRIVATE KEY", "PuTTY-User-Key-File", "OpenVPN Static key"];
/// These follow a module's name in a filter for logs, as in `auth=debug`.
const LOG_LEVELS: &[&str] = &["trace", "debug", "info", "warn", "error", "none", "null"];
/// Nix and make hand these to every compiler.
const BUILD_FLAGS: &[&str] = &["-frandom-seed", "--jobserver-auth"];

/// Says whether a text holds a private key, a known kind of token, a URL that lets its holder in, or a value under a
/// secret's name, as connection strings, JSON, headers and command lines have them.
pub fn holds_credential(text: &str) -> bool {
    KEY_HEADINGS.iter().any(|heading| text.contains(heading))
        || holds_known_token(text)
        || holds_url_credential(text)
        || holds_named_secret(text)
        || holds_secret_argument(text)
}

/// Gives the start of a token, if that only names its issuer.
pub fn known_prefix(token: &str) -> &'static str {
    let fitting = PREFIXES.iter().chain(SHORT_PREFIXES).filter(|prefix| token.starts_with(**prefix));
    fitting.max_by_key(|prefix| prefix.len()).unwrap_or(&"")
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}

fn holds_known_token(text: &str) -> bool {
    text.split(|character| !is_in_name(character)).filter(|word| word.len() >= 12).any(|word| {
        let rests = |prefixes: &'static [&str]| prefixes.iter().filter_map(|prefix| word.strip_prefix(prefix));
        let is_long_run = |rest: &str| {
            let run = rest.split(['-', '_', '.']).next().unwrap_or_default();
            run.len() >= 16 && !run.bytes().all(|byte| byte.is_ascii_lowercase())
        };
        let is_amazon_key =
            word.len() == 20 && ["AKIA", "ASIA", "ABIA", "ACCA"].iter().any(|start| word.starts_with(start));
        let is_one_password_key = word.len() >= 39 && word.starts_with("A3-");
        is_amazon_key
            || is_one_password_key
            || rests(PREFIXES).any(|rest| rest.len() >= 4)
            || rests(SHORT_PREFIXES).any(is_long_run)
    })
}

/// Finds `name=value`, `name: value`, `"name":"value"` and `<name>value`.
fn holds_named_secret(text: &str) -> bool {
    const PADDING: [char; 5] = [' ', '\t', '"', '\'', '\\'];
    text.match_indices(['=', ':', '>']).any(|(index, separator)| {
        let (before, after) = (text[..index].trim_end_matches(PADDING), &text[index + 1..]);
        let ahead = before.trim_end_matches(is_in_name);
        let name = &before[ahead.len()..];
        // A bare colon divides a list. A slash makes the name that of a file, and a star makes it a pattern.
        let is_list = separator == ":" && before.len() == index && !after.starts_with(PADDING);
        let is_header = || name.to_ascii_lowercase().ends_with("authorization") || name.starts_with("X-");
        let is_file = ahead.ends_with('*') || (ahead.ends_with('/') && !name.starts_with('.'));
        let is_other_angle = separator == ">" && (!ahead.ends_with('<') || after.starts_with('<'));
        if name.is_empty() || is_file || is_other_angle || (is_list && !is_header()) || is_subject(name, &text[index..])
        {
            return false;
        }
        let value = after.trim_start_matches(PADDING).trim_start_matches(['>', '[']).trim_start_matches(PADDING);
        is_secret_under(name, value)
    })
}

/// Says whether this is the subject of a commit, such as `auth: fix the form`.
fn is_subject(name: &str, rest: &str) -> bool {
    let is_word = |word: &&str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    ["auth", "oauth", "session", "token"].contains(&name)
        && rest.strip_prefix(": ").is_some_and(|rest| rest.split(' ').take(2).filter(is_word).count() == 2)
}

/// Judges the value that `rest` starts with.
fn is_secret_under(name: &str, rest: &str) -> bool {
    let rest = &rest[..rest.floor_char_boundary(200)];
    let value = rest.split([' ', '\t', '\r', '\n', '"', '\'', ';', ',', '&', '}']).next().unwrap_or_default();
    let is_harmless = value.is_empty() || is_reference(value) || is_path(value) || LOG_LEVELS.contains(&value);
    !is_harmless && !BUILD_FLAGS.contains(&name) && is_secret_by_name(meaning(name), value)
}

/// Says whether a shell would take this value from somewhere else.
fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || b"_\\".contains(&byte));
    value.strip_prefix('$').is_some_and(|rest| rest.starts_with(['(', '{']) || is_variable(rest))
}

/// Finds what follows `--password`, `Bearer` and the like.
fn holds_secret_argument(text: &str) -> bool {
    let mut words = text.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let (mut earlier, mut previous) = ("", words.next().unwrap_or_default());
    words.any(|word| {
        let last = previous.rsplit(['=', ':', '"', '\'']).next().unwrap_or_default();
        let is_secret = match last {
            // MySQL's clients take `-uNAME -pPASSWORD`.
            _ if word.starts_with("-p") => word.len() > 2 && (previous.starts_with("-u") || earlier == "-u"),
            _ if word.starts_with('-') || is_reference(word) => false,
            "Bearer" | "bearer" => word.len() >= 6,
            "Basic" => word.len() >= 8 && word.bytes().skip(1).any(|byte| !byte.is_ascii_lowercase()),
            "-u" | "--user" | "--proxy-user" => word.split_once(':').is_some_and(|(_, rest)| {
                // Docker takes a user and a group in the same form.
                !rest.is_empty() && !is_reference(rest) && rest.parse::<u32>().is_err()
            }),
            "-p" => earlier.ends_with("sshpass"),
            "password" => text.starts_with("machine "),
            _ => previous.starts_with('-') && last == previous && is_secret_under(last, word),
        };
        (earlier, previous) = (previous, word);
        is_secret
    })
}
