//! Decides what stays of each setting, whatever the format, and remembers whether anything had to go.

use run_code_policy::variables::{holds_credential, is_secret, is_secret_name, without_url_users};

#[derive(Default)]
pub struct Judge {
    pub has_found: bool,
}

impl Judge {
    /// Gives a setting's value without its credentials, or `None` if the setting has to go.
    pub fn value(&mut self, name: &str, value: &str) -> Option<String> {
        self.clean(value, |value| !value.is_empty() && is_secret(name, value))
    }

    /// Does the same for a text that may look random, such as the name of a branch.
    pub fn label(&mut self, text: &str) -> Option<String> {
        self.clean(text, holds_credential)
    }

    fn clean(&mut self, value: &str, is_secret: impl Fn(&str) -> bool) -> Option<String> {
        let bare = without_url_users(value);
        // A URL is cut short and not dropped, or the tool would turn to its public registry.
        let kept = shortenings(&bare).find(|shorter| !is_secret(shorter));
        self.has_found |= kept != Some(value);
        kept.map(str::to_owned)
    }

    /// Says whether all that lies under this name has to go.
    pub fn drops_group(&mut self, name: &str) -> bool {
        let is_secret = is_secret_name(name);
        self.has_found |= is_secret;
        is_secret
    }

    /// Only plain prose that mentions no secret is harmless.
    pub fn comment(&mut self, text: &str) {
        let is_suspect = |word: &str| {
            let is_mixed = word.contains(char::is_numeric) && word.contains(char::is_alphabetic);
            is_secret_name(word) || (is_mixed && word.len() >= 6)
        };
        self.has_found = self.has_found
            || is_secret("", text)
            || text.split(|character: char| !character.is_alphanumeric()).any(is_suspect);
    }

    /// Takes all that follows a `#` for a comment. At worst, a harmless file is then written anew.
    pub fn hash_comments(&mut self, text: &str) {
        text.lines().filter_map(|line| line.split_once('#')).for_each(|(_, comment)| self.comment(comment));
    }

    pub fn choose(&self, original: &str, scrubbed: String) -> String {
        if self.has_found { scrubbed } else { original.to_owned() }
    }
}

/// Gives the text and, if it is one URL, that without its query and then without its path.
fn shortenings(text: &str) -> impl Iterator<Item = &str> {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'+');
    let url = text.split_once("://").filter(|(scheme, _)| is_scheme(scheme) && !text.contains(char::is_whitespace));
    let origin = url.and_then(|(scheme, rest)| text.get(..=scheme.len() + "://".len() + rest.find('/')?));
    [Some(text), url.and(text.split('?').next()), origin].into_iter().flatten()
}
