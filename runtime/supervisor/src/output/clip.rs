//! Keeps the two ends of a text of any length.

pub const MAX_BYTES: usize = 50 * 1024;
pub const MAX_LINES: usize = 2000;
/// Each end leaves room for the line that says what was cut, and for a decimal reading of 50 KB.
const END_BYTES: usize = 24_000;
const END_LINES: usize = MAX_LINES / 2 - 5;

#[derive(Default)]
pub struct Clip {
    head: String,
    tail: String,
    bytes: usize,
    newlines: usize,
}

pub enum Ends<'a> {
    Whole(&'a str),
    Cut { head: &'a str, tail: &'a str, omission: String },
}

fn count_newlines(text: &str) -> usize {
    text.bytes().filter(|byte| *byte == b'\n').count()
}

fn last_bytes(text: &str, count: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(count))..]
}

impl Clip {
    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn push(&mut self, text: &str) {
        if self.head.len() == self.bytes {
            self.head.push_str(&text[..text.floor_char_boundary(MAX_BYTES - self.bytes)]);
        }
        if self.tail.len() > 4 * END_BYTES || text.len() > END_BYTES {
            self.tail = last_bytes(&self.tail, END_BYTES.saturating_sub(text.len())).to_owned();
        }
        self.tail.push_str(last_bytes(text, END_BYTES));
        self.bytes += text.len();
        self.newlines += count_newlines(text);
    }

    /// Cuts between lines where that costs little, and never inside a character.
    pub fn ends(&self) -> Ends<'_> {
        let lines = self.newlines + usize::from(!self.tail.ends_with('\n'));
        if self.bytes <= MAX_BYTES && lines <= MAX_LINES {
            return Ends::Whole(&self.head);
        }
        let head = &self.head[..self.head.floor_char_boundary(END_BYTES)];
        let head = match head.match_indices('\n').take(END_LINES).enumerate().last() {
            Some((index, (end, _))) if index + 1 == END_LINES || end > END_BYTES / 2 => &head[..=end],
            _ => head,
        };
        let tail = last_bytes(&self.tail, END_BYTES.min(self.bytes - head.len()));
        let tail = match tail.rmatch_indices('\n').take(END_LINES).enumerate().last() {
            Some((index, (start, _))) if index + 1 == END_LINES || start + END_BYTES / 2 < tail.len() => {
                &tail[start + 1..]
            }
            _ => tail,
        };
        let bytes = self.bytes - head.len() - tail.len();
        let lines = (self.newlines - count_newlines(head) - count_newlines(tail)).max(1);
        Ends::Cut { head, tail, omission: format!("{bytes} bytes in {lines} lines left out") }
    }
}
