//! Keeps swc, which recurses on the tree, within the stack.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use crate::SyntaxError;
use crate::text::first_line;

/// About where V8's own parser gives up.
const MAX_DEPTH: usize = 3000;

/// Code within both of these bounds stays on the caller's stack, of which it needs under 4 MB.
const SHALLOW_DEPTH: usize = 64;
const SHORT_LENGTH: usize = 4096;

/// Long chains (`a + b + ...`, `else if`) are deep without brackets. Only the pages used cost memory.
const LARGE_STACK: usize = 256 << 20;

/// Runs `work` on a stack that suits `source[code]`, unless that is nested beyond all reason.
pub(crate) fn guard<T: Send>(
    source: &str,
    code: Range<usize>,
    work: impl Fn() -> Result<T, SyntaxError> + Sync,
) -> Result<T, SyntaxError> {
    let depth = Scanner::new(&source[code.clone()]).depth().map_err(|offset| {
        let message = format!("Brackets are nested more than {MAX_DEPTH} deep. Flatten the code.");
        SyntaxError::at(source, code.start + offset, message)
    })?;
    // swc asserts things about its input that its parser does not always ensure.
    let attempt = || catch_unwind(AssertUnwindSafe(&work));
    let outcome = if depth <= SHALLOW_DEPTH && code.len() <= SHORT_LENGTH {
        attempt()
    } else {
        thread::scope(|scope| {
            let builder = thread::Builder::new().stack_size(LARGE_STACK);
            match builder.spawn_scoped(scope, attempt) {
                Ok(thread) => thread.join().flatten(),
                Err(_) => attempt(),
            }
        })
    };
    outcome.unwrap_or_else(|_| {
        Err(SyntaxError {
            message: "The transpiler crashed on this code. Check its syntax, or write it more simply.".into(),
            position: None,
        })
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Open {
    Bracket,
    /// The `(` after `if`, `for`, `while` or `with`, whose `)` may be followed by a regex.
    Condition,
    /// `${`
    Substitution,
    /// `<`, until something shows that it was a comparison.
    Angle,
}

/// Just enough of a lexer to count brackets. When in doubt it skips text, and so counts too few.
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    open: Vec<Open>,
    regex_may_follow: bool,
    /// No regex starts before this offset: a search for the end of one failed on that line.
    no_regex_before: usize,
}

impl<'a> Scanner<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, at: 0, open: Vec::new(), regex_may_follow: true, no_regex_before: 0 }
    }

    /// The greatest depth, or the offset of the bracket that exceeds the limit.
    fn depth(mut self) -> Result<usize, usize> {
        let mut deepest = 0;
        let mut previous_word = "";
        while let Some(byte) = self.next() {
            match byte {
                _ if byte.is_ascii_whitespace() => {}
                _ if is_word_byte(byte) => previous_word = self.word(),
                b'/' if self.skip_comment() => {}
                _ => self.punctuation(byte, std::mem::take(&mut previous_word)),
            }
            deepest = deepest.max(self.open.len());
            if deepest > MAX_DEPTH {
                return Err(self.at - 1);
            }
        }
        Ok(deepest)
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn next(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.at += 1)
    }

    fn eat(&mut self, byte: u8) -> bool {
        self.peek() == Some(byte) && self.next().is_some()
    }

    fn word(&mut self) -> &'a str {
        let start = self.at - 1;
        while self.peek().is_some_and(is_word_byte) {
            self.at += 1;
        }
        let word = self.text.get(start..self.at).unwrap_or_default();
        self.regex_may_follow = matches!(
            word,
            "await"
                | "case"
                | "default"
                | "delete"
                | "do"
                | "else"
                | "in"
                | "instanceof"
                | "of"
                | "return"
                | "throw"
                | "typeof"
                | "void"
                | "yield"
        );
        word
    }

    fn punctuation(&mut self, byte: u8, previous_word: &str) {
        let after_operand = !std::mem::replace(&mut self.regex_may_follow, true);
        match byte {
            b'(' if matches!(previous_word, "for" | "if" | "while" | "with") => {
                self.open.push(Open::Condition);
            }
            b'(' | b'[' | b'{' => self.open.push(Open::Bracket),
            b')' | b']' | b'}' => {
                self.drop_angles();
                match self.open.pop() {
                    Some(Open::Substitution) => self.skip_template(),
                    open => self.regex_may_follow = byte == b'}' || open == Some(Open::Condition),
                }
            }
            b'<' if self.eat(b'<') || self.eat(b'=') => {}
            b'<' => self.open.push(Open::Angle),
            b'>' => _ = self.open.pop_if(|open| *open == Open::Angle),
            b';' | b'=' | b'?' | b':' | b'&' | b'|' => self.drop_angles(),
            b'"' | b'\'' => self.skip_string(byte),
            b'`' => self.skip_template(),
            b'/' if !after_operand => self.skip_regex(),
            // A postfix `++` or `--` leaves an operand an operand.
            b'+' | b'-' if self.eat(byte) => self.regex_may_follow = !after_operand,
            _ => {}
        }
    }

    fn drop_angles(&mut self) {
        while self.open.pop_if(|open| *open == Open::Angle).is_some() {}
    }

    fn skip_comment(&mut self) -> bool {
        let rest = &self.text[self.at..];
        self.at += match self.peek() {
            Some(b'/') => first_line(rest).len(),
            Some(b'*') => rest[1..].find("*/").map_or(rest.len(), |end| end + 3),
            _ => return false,
        };
        true
    }

    fn skip_escape(&mut self) {
        if self.next() == Some(b'\r') {
            self.eat(b'\n');
        }
    }

    fn skip_string(&mut self, quote: u8) {
        self.regex_may_follow = false;
        while let Some(byte) = self.next() {
            match byte {
                b'\\' => self.skip_escape(),
                b'\n' => return,
                _ if byte == quote => return,
                _ => {}
            }
        }
    }

    fn skip_template(&mut self) {
        while let Some(byte) = self.next() {
            match byte {
                b'\\' => self.skip_escape(),
                b'`' => break,
                b'$' if self.eat(b'{') => return self.open.push(Open::Substitution),
                _ => {}
            }
        }
        self.regex_may_follow = false;
    }

    fn skip_regex(&mut self) {
        let start = self.at;
        if start < self.no_regex_before {
            return;
        }
        let mut in_class = false;
        while let Some(byte) = self.next() {
            match byte {
                b'\\' => self.skip_escape(),
                b'[' | b']' => in_class = byte == b'[',
                b'/' if !in_class => return self.regex_may_follow = false,
                b'\n' => break,
                _ => {}
            }
        }
        self.no_regex_before = std::mem::replace(&mut self.at, start);
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$') || !byte.is_ascii()
}
