//! What the name of a variable or a setting says about its value.

/// A word that ends in one of these names a secret, as in `PGPASSWORD`.
#[rustfmt::skip]
const SECRET_ENDINGS: &[&str] = &[
    "KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "PASSCODE", "CREDENTIAL", "CREDENTIALS",
    "AUTH", "AUTHORIZATION", "PASSWRD",
];
/// These end like a secret by chance.
#[rustfmt::skip]
const LOOKALIKES: &[&str] = &[
    "ASKPASS", "BYPASS", "COMPASS", "MULTIPASS", "HOTKEY", "HOTKEYS", "MONKEY", "TURKEY", "HOCKEY", "VALKEY", "PUBKEY",
    "OLDPWD",
];
/// These name a secret too, unless the value is a path, as it is in `INIT_PWD`.
const LIKELY_ENDINGS: &[&str] =
    &["PW", "PWD", "KEYS", "KEYPAIR", "SECRETS", "PASSWORDS", "CREDS", "WEBHOOK", "EXTRAHEADER", "COOKIE"];
#[rustfmt::skip]
const LIKELY_WORDS: &[&str] = &[
    "MFA", "PSW", "PSWD", "PASSW", "PAT", "PIN", "OTP", "TOTP", "PSK", "JWT", "CRED", "BEARER", "COOKIES", "SESSION",
    "SESSIONID", "HEADER", "HEADERS", "SALT", "PEPPER", "HMAC", "MNEMONIC", "PHRASE", "SK", "COMMUNITY",
];
/// These name a secret unless the value is a number, as it is in `MAX_TOKENS`.
const COUNTED_WORDS: &[&str] = &["TOKENS", "SEED"];
/// Beside these, anything that looks like a code is taken for a secret.
#[rustfmt::skip]
const DOUBTFUL_WORDS: &[&str] = &[
    "API", "ACCESS", "PRIVATE", "PRIV", "LICENSE", "LICENCE", "SERIAL", "SIGNATURE", "SIG", "SIGNING", "ENCRYPTION",
    "SID", "DSN", "HOOK", "LOGIN", "SAS", "RECOVERY",
];
/// A name that ends in one of these says something about a secret, as `TOKEN_TTL` does.
#[rustfmt::skip]
const PROPERTIES: &[&str] = &[
    "TTL", "TIMEOUT", "EXPIRY", "EXPIRATION", "LIFETIME", "AGE", "SECONDS", "LENGTH", "SIZE", "LIMIT", "COUNT", "ROUNDS",
    "TYPE", "METHOD", "MODE", "STYLE", "FORMAT", "ALGORITHM", "PROVIDER", "BACKEND", "DRIVER", "STORE", "HELPER",
    "ENABLED", "DISABLED", "DIR", "DOMAIN", "HOST", "PORT", "REGION", "ISSUER", "AUDIENCE", "ENDPOINT", "NAME", "VERSION",
    "PREFIX", "IN", "SAMESITE", "PROVIDERS", "TCP", "PROTO", "ADDR", "MINUTES", "HOURS", "DAYS",
];
/// Values under these are expected to look random.
#[rustfmt::skip]
const IDENTIFYING_WORDS: &[&str] = &[
    "ID", "UUID", "GUID", "SHA", "MD", "HASH", "DIGEST", "CHECKSUM", "FINGERPRINT", "COMMIT", "REV", "REVISION", "REF",
    "BRANCH", "TAG", "VERSION", "IMAGE", "HOSTNAME", "NAME", "ARN", "PUBLIC", "PUBKEY", "TRACEPARENT",
];
/// Desktops and terminals name their sessions, which open nothing.
#[rustfmt::skip]
const DESKTOPS: &[&str] = &[
    "XDG", "DBUS", "DESKTOP", "GNOME", "KDE", "KONSOLE", "TERM", "ITERM", "WT", "TMUX", "ZELLIJ", "SHELL", "STARSHIP",
    "ATUIN", "POSH", "HYPRLAND", "MCFLY", "WARP",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Secret,
    SecretUnlessPath,
    SecretUnlessNumber,
    Doubtful,
    Neutral,
    Identifier,
}

/// Says whether a name by itself is enough to take most values for secrets.
pub fn is_secret_name(name: &str) -> bool {
    matches!(meaning(name), Meaning::Secret | Meaning::SecretUnlessPath | Meaning::SecretUnlessNumber)
}

pub fn meaning(name: &str) -> Meaning {
    let words = words(name);
    let (Some(first), Some(last)) = (words.first(), words.last()) else { return Meaning::Neutral };
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
    let has_ending = |endings: &[&str]| {
        let has_it = |word: &&String| endings.iter().any(|ending| word.ends_with(ending));
        words.iter().filter(has_it).any(|word| !LOOKALIKES.contains(&word.as_str()))
    };
    let is_desktop = DESKTOPS.contains(&first.as_str()) && has(&["SESSION", "INSTANCE"]);
    let meaning = if has_ending(SECRET_ENDINGS) || is_bundler_login(name) {
        Meaning::Secret
    } else if is_desktop || name == "SESSION_MANAGER" {
        return Meaning::Identifier;
    } else if has_ending(LIKELY_ENDINGS) || has(LIKELY_WORDS) {
        Meaning::SecretUnlessPath
    } else if has(COUNTED_WORDS) {
        Meaning::SecretUnlessNumber
    } else if has(DOUBTFUL_WORDS) {
        return Meaning::Doubtful;
    } else {
        return if has(IDENTIFYING_WORDS) { Meaning::Identifier } else { Meaning::Neutral };
    };
    let is_sign_in_page = matches!(last.as_str(), "URL" | "URI") && has_ending(&["AUTH"]);
    let is_property = PROPERTIES.contains(&last.as_str()) && !has(&["WEBHOOK"]);
    if is_property || is_sign_in_page { Meaning::Doubtful } else { meaning }
}

/// Bundler takes `user:password` from a variable that is named after the host.
fn is_bundler_login(name: &str) -> bool {
    let first = name.strip_prefix("BUNDLE_").and_then(|rest| rest.split_once("__"));
    first.is_some_and(|(first, _)| !["BUILD", "LOCAL", "MIRROR", "GEM"].contains(&first))
}

/// Splits a name at all but letters, and where camel case starts a word. The words are in upper case.
fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|character: char| !character.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let whole = run.to_ascii_uppercase();
        // People write `askPass` and `passWord` too.
        if LOOKALIKES.contains(&whole.as_str()) || SECRET_ENDINGS.contains(&whole.as_str()) {
            words.push(whole);
            continue;
        }
        let pieces = run.as_bytes().chunk_by(|left, right| !(left.is_ascii_lowercase() && right.is_ascii_uppercase()));
        words.extend(pieces.map(|piece| String::from_utf8_lossy(piece).to_ascii_uppercase()));
    }
    if let Some(index) = words.windows(2).position(|pair| pair == ["PUBLIC", "KEY"]) {
        words.splice(index..index + 2, ["PUBKEY".to_owned()]);
    }
    words
}
