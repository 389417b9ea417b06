//! Reads git's config files as git does, and keeps the place of everything in them.

use std::fmt;
use std::ops::Range;

/// Each entry has a copy of its heading, so a long heading above many short entries could fill the memory.
const MAX_COPIED_BYTES: usize = 32 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Section {
    /// In lower case. It is empty before the first heading.
    pub name: String,
    /// As it is written, but in lower case in the old form `[name.subsection]`.
    pub subsection: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub section: Section,
    /// In lower case.
    pub key: String,
    /// `None` for a key that stands alone, which means true.
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Heading(Section),
    Entry(Entry),
    Comment,
}

/// Only white space lies between items, and a byte order mark before them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// In bytes, without the end of the line. An entry's span takes in its continuation lines, but not its comment.
    pub span: Range<usize>,
    pub content: Content,
}

/// Git would refuse the file at this line, which counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed {
    pub line: usize,
}

impl Entry {
    /// Gives what all the values of one key have in common.
    pub(super) fn whole_key(&self) -> (&Section, &str) {
        (&self.section, &self.key)
    }

    /// Gives the name that `git config --list` prints.
    pub fn name(&self) -> String {
        match &self.section {
            Section { name, subsection: Some(subsection) } => format!("{name}.{subsection}.{}", self.key),
            Section { name, .. } if name.is_empty() => self.key.clone(),
            Section { name, .. } => format!("{name}.{}", self.key),
        }
    }
}

/// Writes the heading.
impl fmt::Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subsection {
            Some(subsection) => write!(out, "[{} \"{}\"]", self.name, escaped(subsection)),
            None => write!(out, "[{}]", self.name),
        }
    }
}

/// Writes a value so that git reads it back as it is.
pub fn quoted(value: &str) -> String {
    format!("\"{}\"", escaped(value).replace('\n', "\\n"))
}

fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"")
}

/// Lists a file's items in order. It also refuses a NUL, at which git would cut a name or a value short, and a file whose
/// entries would take too much memory.
pub fn parse(text: &str) -> Result<Vec<Item>, Malformed> {
    let malformed = |at: usize| Malformed { line: text[..at].matches('\n').count() + 1 };
    if let Some(at) = text.find('\0') {
        return Err(malformed(at));
    }
    let mut reader = Reader { text, at: if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 } };
    reader.items().ok_or_else(|| malformed(reader.at))
}

struct Reader<'t> {
    text: &'t str,
    at: usize,
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\r')
}

fn is_in_key(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-'
}

impl<'t> Reader<'t> {
    /// Gives the next character of this line.
    fn peek(&self) -> Option<char> {
        let rest = &self.text[self.at..];
        rest.chars().next().filter(|&next| next != '\n' && !rest.starts_with("\r\n"))
    }

    fn take_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        self.peek().filter(|&next| is_wanted(next)).inspect(|next| self.at += next.len_utf8())
    }

    fn take(&mut self) -> Option<char> {
        self.take_if(|_| true)
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'t str {
        let start = self.at;
        while self.take_if(&is_wanted).is_some() {}
        &self.text[start..self.at]
    }

    fn next_line(&mut self) {
        self.at = self.text[self.at..].find('\n').map_or(self.text.len(), |index| self.at + index + 1);
    }

    fn items(&mut self) -> Option<Vec<Item>> {
        let (mut items, mut section, mut room) = (Vec::new(), Section::default(), MAX_COPIED_BYTES);
        while self.at < self.text.len() {
            self.take_while(is_space);
            let start = self.at;
            let content = match self.peek() {
                None => {
                    self.next_line();
                    continue;
                }
                Some('#' | ';') => {
                    self.take_while(|_| true);
                    Content::Comment
                }
                Some('[') => {
                    section = self.heading()?;
                    Content::Heading(section.clone())
                }
                Some(first) if first.is_ascii_alphabetic() => {
                    room = room.checked_sub(section.name.len() + section.subsection.as_ref().map_or(0, String::len))?;
                    Content::Entry(self.entry(&section)?)
                }
                Some(_) => return None,
            };
            items.push(Item { span: start..self.at, content });
        }
        Some(items)
    }

    fn heading(&mut self) -> Option<Section> {
        self.take();
        let mut whole = self.take_while(|next| is_in_key(next) || next == '.').to_ascii_lowercase();
        if !self.take_while(is_space).is_empty() {
            self.take_if(|next| next == '"')?;
            whole.push('.');
            loop {
                match self.take()? {
                    '"' => break,
                    '\\' => whole.push(self.take()?),
                    other => whole.push(other),
                }
            }
        }
        self.take_if(|next| next == ']' && !whole.is_empty())?;
        Some(match whole.split_once('.') {
            Some((name, subsection)) => Section { name: name.into(), subsection: Some(subsection.into()) },
            None => Section { name: whole, subsection: None },
        })
    }

    fn entry(&mut self, section: &Section) -> Option<Entry> {
        let key = self.take_while(is_in_key).to_ascii_lowercase();
        self.take_while(|next| next == ' ' || next == '\t');
        let value = match self.take() {
            None => None,
            Some('=') => Some(self.value()?),
            Some(_) => return None,
        };
        Some(Entry { section: section.clone(), key, value })
    }

    fn value(&mut self) -> Option<String> {
        let (mut value, mut is_quoted, mut kept) = (String::new(), false, 0);
        while let Some(next) = self.take_if(|next| is_quoted || !matches!(next, '#' | ';')) {
            match next {
                // Space counts only between other characters.
                _ if is_space(next) && !is_quoted => {
                    value.extend((!value.is_empty()).then_some(next));
                    continue;
                }
                '"' => is_quoted = !is_quoted,
                '\\' => match self.take() {
                    None => self.next_line(),
                    Some('n') => value.push('\n'),
                    Some('t') => value.push('\t'),
                    Some('b') => value.push('\u{8}'),
                    Some(plain @ ('\\' | '"')) => value.push(plain),
                    Some(_) => return None,
                },
                _ => value.push(next),
            }
            kept = value.len();
        }
        value.truncate(kept);
        (!is_quoted).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_heading_is_not_copied_without_end() {
        let text = |entries| format!("[a \"{}\"]\n{}", "x".repeat(1 << 20), "k\n".repeat(entries));
        assert!(parse(&text(10)).is_ok());
        assert!(parse(&text(100)).is_err());
    }
}
