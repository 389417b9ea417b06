//! Puts text that others chose into messages, so that it cannot pass for something else.

use std::path::Path;

/// Control characters, and those that are invisible or reorder their neighbours.
fn misleads(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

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

pub fn path(path: &Path) -> String {
    plain(&path.to_string_lossy())
}

pub fn json(text: &str) -> String {
    plain(&serde_json::Value::from(text).to_string())
}

/// One word for a shell.
pub fn shell(text: &str) -> String {
    if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-:@+,".contains(&byte)) {
        text.to_owned()
    } else if text.contains(misleads) {
        let escape = |byte: u8| match byte {
            b' '..=b'~' if !b"'\\".contains(&byte) => char::from(byte).to_string(),
            _ => format!("\\x{byte:02x}"),
        };
        format!("$'{}'", String::from_iter(text.bytes().map(escape)))
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
