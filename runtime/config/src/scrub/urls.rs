//! The records that a tool keeps for itself, in which only a URL can hold a credential.

use run_code_policy::variables::without_url_users;

/// Takes the login out of each URL, and the token that conda puts at the start of a path as `/t/TOKEN`.
pub fn urls(text: &str) -> String {
    let clean = |piece: &str| {
        let piece = without_url_users(piece);
        let path = piece.find("://").and_then(|at| Some(at + 3 + piece[at + 3..].find('/')?));
        let rest =
            path.and_then(|at| piece[at..].strip_prefix("/t/")).and_then(|token| Some(&token[token.find('/')?..]));
        path.zip(rest).map_or_else(|| piece.clone(), |(at, rest)| piece[..at].to_owned() + rest)
    };
    text.split_inclusive(['"', ' ', '\n'])
        .map(|piece| if piece.contains("://") { clean(piece) } else { piece.to_owned() })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_logins_and_tokens_go() {
        let text = |login, token| {
            format!("{{\"url\": \"https://{login}a.test{token}/c/x@1\", \"b\": \"/t/b/\"}}\nhttp://{login}a.test\n")
        };
        assert_eq!(super::urls(&text("me:pw@", "/t/ab-12")), text("", ""));
    }
}
