//! Lines and columns, counted as V8 counts them.

use std::ops::Range;

/// A place in a text. Both numbers start at 1, and columns are in UTF-16 units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

pub(crate) const BOM: char = '\u{feff}';

pub(crate) fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// `text` up to its first line break.
pub(crate) fn first_line(text: &str) -> &str {
    text.split(is_line_break).next().unwrap_or_default()
}

/// The line that holds the byte at `offset`.
pub(crate) fn line_around(text: &str, offset: usize) -> &str {
    let before = &text[..text.floor_char_boundary(offset)];
    let head = before.rsplit(is_line_break).next().unwrap_or_default();
    first_line(&text[before.len() - head.len()..])
}

/// The byte offsets at which the lines of a text start.
#[derive(Debug)]
pub(crate) struct Lines(Vec<usize>);

impl Lines {
    pub fn new(text: &str) -> Self {
        let ends = text
            .match_indices(is_line_break)
            .filter(|&(at, _)| !text[at..].starts_with("\r\n"))
            .map(|(at, line_break)| at + line_break.len());
        Self(std::iter::once(0).chain(ends).collect())
    }

    pub fn position(&self, text: &str, offset: usize) -> Position {
        let offset = text.floor_char_boundary(offset);
        let line = self.0.partition_point(|&start| start <= offset);
        let units = text[self.0[line - 1]..offset].encode_utf16().count();
        Position { line: line as u32, column: units as u32 + 1 }
    }

    /// The byte offset of `position`. A column past the end of its line means that end.
    pub fn offset(&self, text: &str, position: Position) -> Option<usize> {
        let start = *self.0.get(position.line.checked_sub(1)? as usize)?;
        let mut column = 1;
        for (at, c) in text[start..].char_indices() {
            column += c.len_utf16() as u32;
            if column > position.column || is_line_break(c) {
                return Some(start + at);
            }
        }
        Some(text.len())
    }
}

/// How many characters of a long line an excerpt shows.
const EXCERPT_WIDTH: usize = 120;

/// The line of `source` at `at`, and below it a caret under the column. A very long line is cut
/// around the column. Empty when there is no such line.
pub fn excerpt(source: &str, at: Position) -> String {
    let lines = Lines::new(source);
    let line_start = lines.offset(source, Position { column: 1, ..at });
    let (Some(start), Some(offset)) = (line_start, lines.offset(source, at)) else {
        return String::new();
    };
    let before = source[start..offset].trim_start_matches(BOM);
    let after = first_line(&source[offset..]).trim_start_matches(BOM);

    let caret = before.chars().count();
    let length = caret + after.chars().count();
    let Range { start, end } = window(caret, length);
    let ellipsis = |cut: bool| if cut { "..." } else { "" };
    let lead: String = (ellipsis(start > 0).chars()).chain(before.chars().skip(start)).collect();
    let rest: String = after.chars().take(end - caret).collect();
    let padding: String = lead.chars().map(blank_of_same_width).collect();
    format!("{lead}{rest}{}\n{padding}^", ellipsis(end < length))
}

fn window(caret: usize, length: usize) -> Range<usize> {
    let end = length.min(EXCERPT_WIDTH.max(caret + EXCERPT_WIDTH / 2));
    end.saturating_sub(EXCERPT_WIDTH)..end
}

/// Tabs stay tabs, so that the caret lines up at any tab width.
fn blank_of_same_width(c: char) -> &'static str {
    if c == '\t' { "\t" } else { " " }
}
