//! Reads git's config files, as `git-config(1)` describes them.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Debug, PartialEq, Eq)]
pub struct Setting {
    /// In lower case, like `key`.
    pub section: String,
    pub subsection: String,
    pub key: String,
    pub value: String,
}

/// Passes over what is malformed, and goes on.
pub fn parse(text: &str) -> Vec<Setting> {
    let text = text.replace("\r\n", "\n");
    let mut rest = text.chars().peekable();
    let (mut section, mut subsection, mut settings) = (String::new(), String::new(), Vec::new());
    while let Some(first) = rest.next() {
        match first {
            '#' | ';' => _ = rest.find(|&next| next == '\n'),
            '[' => (section, subsection) = header(&mut rest),
            _ if first.is_ascii_alphabetic() => {
                let more = std::iter::from_fn(|| rest.next_if(|&next| next.is_ascii_alphanumeric() || next == '-'));
                let key = String::from_iter([first].into_iter().chain(more)).to_ascii_lowercase();
                while rest.next_if(|&next| next == ' ' || next == '\t').is_some() {}
                if rest.next_if_eq(&'=').is_some() {
                    settings.push(Setting {
                        section: section.clone(),
                        subsection: subsection.clone(),
                        key,
                        value: value(&mut rest),
                    });
                }
            }
            _ => {}
        }
    }
    settings
}

fn header(rest: &mut Peekable<Chars<'_>>) -> (String, String) {
    let (mut section, mut subsection, mut quoted) = (String::new(), String::new(), false);
    while let Some(next) = rest.next() {
        match next {
            '\n' => break,
            '"' => quoted = !quoted,
            '\\' if quoted => subsection.extend(rest.next()),
            _ if quoted => subsection.push(next),
            ']' => break,
            _ if next.is_whitespace() => {}
            _ => section.push(next.to_ascii_lowercase()),
        }
    }
    (section, subsection)
}

fn value(rest: &mut Peekable<Chars<'_>>) -> String {
    let (mut value, mut quoted, mut kept) = (String::new(), false, 0);
    while let Some(next) = rest.next() {
        match next {
            '\n' => break,
            '#' | ';' if !quoted => {
                rest.find(|&next| next == '\n');
                break;
            }
            // Space counts only between other characters.
            ' ' | '\t' if !quoted => {
                value.extend((!value.is_empty()).then_some(next));
                continue;
            }
            '"' => quoted = !quoted,
            '\\' => match rest.next() {
                Some('\n') | None => continue,
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('b') => value.push('\u{8}'),
                Some(other) => value.push(other),
            },
            _ => value.push(next),
        }
        kept = value.len();
    }
    value.truncate(kept);
    value
}
