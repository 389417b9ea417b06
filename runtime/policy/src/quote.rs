//! Puts text that others chose into messages, so that it cannot pass for something else.

use std::path::Path;

/// Finds control characters, and those that are invisible or reorder their neighbours.
fn misleads(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Makes text safe for one line of a terminal, by escaping every character that could act on it or mislead.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if misleads(character) {
            shown.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Does as [`plain`] does, but keeps line feeds and tabs.
pub fn lines(text: &str) -> String {
    let keeping_tabs = |line: &str| Vec::from_iter(line.split('\t').map(plain)).join("\t");
    Vec::from_iter(text.split('\n').map(keeping_tabs)).join("\n")
}

pub fn path(path: &Path) -> String {
    plain(&path.to_string_lossy())
}

pub fn json(text: &str) -> String {
    plain(&serde_json::Value::from(text).to_string())
}

/// Quotes any bytes as one word for a POSIX shell.
pub fn shell_bytes(text: &[u8]) -> Vec<u8> {
    let pieces = Vec::from_iter(text.split(|&byte| byte == b'\''));
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

/// Quotes text as one word for a POSIX shell.
pub fn shell(text: &str) -> String {
    String::from_utf8_lossy(&shell_bytes(text.as_bytes())).into_owned()
}

/// Quotes a word for a person to read and paste into bash. A plain word stays bare, and nothing in it can mislead.
pub fn shell_for_display(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:@+,".contains(&byte)) {
        text.to_owned()
    } else if text.contains(misleads) {
        let escape = |byte: u8| match byte {
            b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
            _ => format!("\\x{byte:02x}"),
        };
        format!("$'{}'", String::from_iter(text.bytes().map(escape)))
    } else {
        shell(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_every_quoted_word_and_no_word_can_act_on_a_terminal() {
        let pieces = ["a", "'", "\"", "\\", " ", "$(x)", "`", "*", "é", "\n", "\t", "\x1b[2J", "\u{202e}", "\u{9b}"];
        let mut random = fastrand::Rng::with_seed(5);
        let mut word = |_| String::from_iter((0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]));
        let words = Vec::from_iter((0..500).map(&mut word));
        for (program, quote) in [("sh", shell as fn(&str) -> String), ("bash", shell_for_display)] {
            let line = Vec::from_iter(words.iter().map(|word| quote(word))).join(" ");
            let printed = std::process::Command::new(program).args(["-c", &format!("printf '%s\\0' {line}")]).output();
            assert_eq!(String::from_utf8(printed.unwrap().stdout).unwrap(), words.join("\0") + "\0");
        }
        for word in &words {
            assert!(!plain(word).contains(misleads) && !shell_for_display(word).contains(misleads), "{word:?}");
            assert!(!lines(word).replace(['\n', '\t'], "").contains(misleads), "{word:?}");
        }
    }
}
