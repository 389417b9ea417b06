//! What may surround the code: a byte order mark, a Markdown fence and a shebang.

use std::ops::Range;

use crate::text::{BOM, first_line, is_line_break};

/// The code inside a text. It is a range, so that positions still refer to the whole.
pub(crate) struct Envelope<'a> {
    pub code: Range<usize>,
    /// The languages that the fence and the shebang name, each with the offset of its line.
    pub labels: Vec<(usize, &'a str)>,
}

impl<'a> Envelope<'a> {
    pub fn of_snippet(source: &'a str) -> Self {
        let mut envelope = Self::whole(source);
        envelope.drop_fence(source);
        envelope.drop_shebang(source);
        envelope
    }

    pub fn of_file(source: &'a str) -> Self {
        let mut envelope = Self::whole(source);
        envelope.drop_shebang(source);
        envelope
    }

    fn whole(source: &str) -> Self {
        let code = source.trim_start_matches(|c: char| c == BOM || c.is_whitespace());
        Self { code: source.len() - code.len()..source.len(), labels: Vec::new() }
    }

    fn drop_fence(&mut self, source: &'a str) {
        let text = source[self.code.clone()].trim_end();
        let Some(mark @ ('`' | '~')) = text.chars().next() else {
            return;
        };
        let inside = text.trim_start_matches(mark);
        let fence = &text[..text.len() - inside.len()];
        if fence.len() < 3 {
            return;
        }

        let unmarked = inside.trim_end_matches(mark);
        let closes_on_own_line = unmarked.trim_end_matches([' ', '\t']).ends_with(is_line_break);
        let inside = match inside.strip_suffix(fence) {
            Some(_) if closes_on_own_line => unmarked,
            // The code may itself end in a backtick.
            Some(inside) => inside,
            // `~~~x` is JavaScript, whereas three backticks can only be a fence left open.
            None if mark == '~' => return,
            None => inside,
        };

        let opening = first_line(inside);
        let language = opening.split_whitespace().next().unwrap_or_default();
        let info_length = match language {
            _ if opening.len() < inside.len() => opening.len(),
            "js" | "javascript" | "ts" | "typescript" if opening.starts_with(language) => language.len(),
            _ => 0,
        };
        self.labels.push((self.code.start, language));
        let start = self.code.start + fence.len();
        self.code = start + info_length..start + inside.len();
    }

    fn drop_shebang(&mut self, source: &'a str) {
        let text = source[self.code.clone()].trim_start();
        if !text.starts_with("#!") {
            return;
        }
        let start = self.code.end - text.len();
        let line = first_line(text);
        let interpreter = line[2..]
            .split_whitespace()
            .filter_map(|word| word.rsplit('/').next())
            .find(|word| *word != "env" && !word.starts_with('-'));
        self.labels.extend(interpreter.map(|name| (start, name)));
        self.code.start = start + line.len();
    }
}
