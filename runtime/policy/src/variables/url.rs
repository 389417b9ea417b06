//! Credentials in URLs.

use std::ops::Range;

/// Under these schemes a user without a password is only a name. Under others it is often a token.
const NAMING_SCHEMES: &[&str] = &["ssh", "sftp", "rsync", "git", "postgres", "postgresql", "mysql", "mariadb"];
const COMMON_USERS: &[&str] = &["git", "user", "anonymous"];
/// What follows these in `word:name@more` is no password.
const NOT_USERS: &[&str] = &["mailto", "sip", "xmpp", "npm", "jsr", "github", "docker"];
/// Whoever knows the whole of such a URL can use it.
#[rustfmt::skip]
const OPEN_DOORS: &[&str] = &[
    "://hooks.", "/webhook/", "/webhooks/", "/webhookb2/", "/hooks/", "/build_hooks/", "/deploy/prj_", "hc-ping.com/",
    "api.telegram.org/bot", "anaconda.org/t/", "/with/key/", "?sig=", "&sig=", "signature=", "?code=", "&code=",
];

/// Gives the position of each word of a text, and the word.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive(char::is_whitespace).scan(0, |start, word| {
        *start += word.len();
        Some((*start - word.len(), word.trim_end()))
    })
}

/// Finds each `user:password@` and `token@` in a text, in order.
fn user_parts(text: &str) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    for (mut start, word) in words(text).filter(|(_, word)| word.contains('@')) {
        let mut pieces = word.split("://");
        let mut before = pieces.next().unwrap_or_default();
        parts.extend(bare_user(before).map(|part| start + part.start..start + part.end));
        for rest in pieces {
            start += before.len() + "://".len();
            let scheme = before.rsplit(|character: char| !character.is_ascii_alphanumeric()).next().unwrap_or_default();
            parts.extend(user_length(scheme, rest).map(|length| start..start + length));
            before = rest;
        }
    }
    parts
}

fn user_length(scheme: &str, rest: &str) -> Option<usize> {
    let authority = rest.split('/').next()?;
    // People leave the slashes in a password unescaped. What follows the colon is then no port.
    let is_cut_short = authority.split_once(':').is_some_and(|(user, after)| {
        let port = after.split(['?', '#', ',', ';']).next().unwrap_or(after);
        !user.contains(['[', '@']) && !after.contains('@') && !port.bytes().all(|byte| byte.is_ascii_digit())
    });
    let end = if is_cut_short { rest.find('@') } else { authority.rfind('@') }?;
    let (user, password) = rest[..end].split_once(':').unwrap_or((&rest[..end], ""));
    let is_name = NAMING_SCHEMES.contains(&scheme) || COMMON_USERS.contains(&user);
    (!password.is_empty() || !is_name).then_some(end + 1)
}

/// Finds the login in `user:password@host:port`, as proxies and Go's database drivers take it, or Oracle's `user/password@`.
fn bare_user(word: &str) -> Option<Range<usize>> {
    let (login, host) = word.rsplit_once('@')?;
    let has_port = host.split_once(':').is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()));
    let (ahead, password) = login.split_once(':').or(login.split_once('/').filter(|_| has_port))?;
    let user = ahead.rsplit(['=', '"', '\'']).next()?;
    let is_user =
        !user.is_empty() && user.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@\\".contains(&byte));
    let is_host = host.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !host.starts_with("sha256:")
        && (host.contains([':', '(', '/']) || (host.contains('.') && host.ends_with(char::is_alphabetic)));
    // `git@host:path@more` and lists of paths have this form too.
    let is_password = !password.is_empty() && !password.starts_with('/') && !user.starts_with("git@");
    (is_user && is_host && is_password && !NOT_USERS.contains(&user))
        .then_some(ahead.len() - user.len()..login.len() + 1)
}

pub fn holds_url_credential(text: &str) -> bool {
    let is_open_door = |(_, word): (usize, &str)| {
        let lower = word.to_ascii_lowercase();
        lower.contains("http") && OPEN_DOORS.iter().any(|sign| lower.contains(sign))
    };
    !user_parts(text).is_empty() || words(text).filter(|(_, word)| word.contains("://")).any(is_open_door)
}

/// Takes the logins out of the URLs in a text. A user's name stays where it can be nothing else, as in `ssh://git@host`.
pub fn without_url_users(text: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for part in user_parts(text) {
        kept.push_str(&text[from..part.start]);
        from = part.end;
    }
    kept + &text[from..]
}
