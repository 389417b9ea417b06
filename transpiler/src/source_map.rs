//! From a position in the output back to the text as written.
//!
//! The code generator reports where nodes begin and end, but V8 also points at punctuation between
//! nodes: the `(` of a call, an operator, a `?.`. A lookup therefore starts from the last reported
//! anchor and reads both texts in step from there.

use std::sync::OnceLock;

use crate::text::{Lines, Position, first_line, is_word_char};

/// A byte offset in the output, and the byte offset in the source that it came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Anchor {
    pub generated: u32,
    pub original: u32,
}

/// Translates the positions that V8 reports.
#[derive(Debug)]
pub struct SourceMap {
    source: Text,
    code: Text,
    /// Ordered by `generated`.
    anchors: Vec<Anchor>,
}

#[derive(Debug)]
struct Text {
    content: Box<str>,
    lines: OnceLock<Lines>,
}

impl Text {
    fn new(content: &str) -> Self {
        Self { content: content.into(), lines: OnceLock::new() }
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::new(&self.content))
    }
}

impl SourceMap {
    pub(crate) fn new(source: &str, code: &str, anchors: Vec<Anchor>) -> Self {
        Self { source: Text::new(source), code: Text::new(code), anchors }
    }

    /// Where the code at `generated` was written. `None` for a line that the output lacks, and for
    /// what precedes the author's code: the wrapper and the decorator helpers.
    pub fn original(&self, generated: Position) -> Option<Position> {
        let (source, code) = (&*self.source.content, &*self.code.content);
        let target = self.code.lines().offset(code, generated)?;
        let passed = (self.anchors).partition_point(|anchor| anchor.generated as usize <= target);
        let anchor = self.anchors[..passed].last()?;

        let start = source.floor_char_boundary(anchor.original as usize);
        // Lowering moves code, so the next anchor is no bound if it lies behind.
        let next = self.anchors.get(passed).map(|next| next.original as usize);
        let end = next.filter(|&next| next >= start).unwrap_or(source.len());
        let written = &source[start..source.floor_char_boundary(end)];
        let emitted = code.get(anchor.generated as usize..)?;
        let advance = align(emitted, target - anchor.generated as usize, written);
        Some(self.source.lines().position(source, start + advance))
    }
}

/// The offset in `written` of the token that is at `target` in `emitted`. For a token that was not
/// written, it is the offset at which the two texts part.
fn align(emitted: &str, target: usize, written: &str) -> usize {
    let mut cursor = 0;
    for (at, token) in tokens(emitted) {
        let found = find_token(&written[cursor..], token).map(|found| cursor + found);
        if at + token.len() > target {
            return found.map_or(cursor, |found| found + target.saturating_sub(at));
        }
        match found {
            Some(found) => cursor = found + token.len(),
            // The code generator adds these on its own.
            None if matches!(token, ";" | "(" | ")") => {}
            None => break,
        }
    }
    cursor
}

/// Finds `wanted` as the next token of `written`, or past what was erased: types and punctuation.
fn find_token(written: &str, wanted: &str) -> Option<usize> {
    let mut in_type = false;
    let mut open_angles = 0_usize;
    for (at, token) in tokens(written) {
        if token == wanted && open_angles == 0 {
            return Some(at);
        }
        match token {
            "<" => open_angles += 1,
            ">" if !written[..at].ends_with('=') => open_angles = open_angles.saturating_sub(1),
            ":" | "as" | "satisfies" => in_type = true,
            _ if token.starts_with(is_word_char) && !in_type && open_angles == 0 => return None,
            _ => {}
        }
    }
    None
}

/// Words and single other characters, with their offsets, less white space and comments.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = skip_trivia(rest);
        let length = match rest.chars().next()? {
            c if is_word_char(c) => rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()),
            c => c.len_utf8(),
        };
        let token = (text.len() - rest.len(), &rest[..length]);
        rest = &rest[length..];
        Some(token)
    })
}

fn skip_trivia(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if text.starts_with("//") {
            text = &text[first_line(text).len()..];
        } else if let Some(comment) = text.strip_prefix("/*") {
            text = comment.split_once("*/").map_or("", |(_, rest)| rest);
        } else {
            return text;
        }
    }
}
