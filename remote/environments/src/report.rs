//! What an operation answers, in a form that every front can show as it is.

use run_code_policy::{Front, quote};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Error;
use crate::hint::Hint;

/// Leaves room, within 50 KB, for what a front adds.
pub(crate) const MAX_TEXT_BYTES: usize = 48_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub ok: bool,
    /// This is bounded, and harmless on a terminal.
    pub text: String,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
}

impl Report {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self { ok: true, text: shown(text.as_ref()), fields: Map::new() }
    }

    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fields.insert(name.into(), json!(value));
        self
    }

    pub(crate) fn ok_if(self, ok: bool) -> Self {
        Self { ok, ..self }
    }

    pub(crate) fn noting(mut self, notes: &[String]) -> Self {
        let notes: String = notes.iter().map(|note| format!("\nNote: {note}")).collect();
        self.text = shown(&(self.text + &notes));
        self
    }

    /// Gives the question and its detail, if the operation needs a person's answer.
    pub fn question(&self) -> Option<(&str, &str)> {
        let asked = self.fields.get("needsConfirmation")?;
        asked["question"].as_str().zip(asked["detail"].as_str())
    }

    pub fn error_kind(&self) -> Option<&str> {
        self.fields.get("error")?["kind"].as_str()
    }

    pub(crate) fn of_failure(error: Error, front: Front) -> Self {
        let report = match &error {
            Error::NeedsConfirmation { question, detail } => {
                let remedy = format!("Nothing was changed. {}.", Hint::Confirm.words(front));
                let asked = json!({ "question": shown(question), "detail": shown(detail) });
                Self::new(format!("{error}\n{remedy}")).with("needsConfirmation", asked)
            }
            _ => {
                let report = Self::new(error.to_string());
                let error = json!({ "kind": error.kind(), "message": report.text });
                report.with("error", error)
            }
        };
        report.ok_if(false)
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Self {
        Self::of_failure(error, Front::default())
    }
}

fn shown(text: &str) -> String {
    let text = readable(text);
    if text.len() <= MAX_TEXT_BYTES {
        return text;
    }
    let (head, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT_BYTES / 4));
    format!("{head}\n{}", tail(rest, MAX_TEXT_BYTES - head.len() - 1))
}

/// Keeps the last `limit` bytes at most, which must be enough to say how much was left out.
pub(crate) fn tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let start = text.ceil_char_boundary(text.len() - limit.saturating_sub(40));
    format!("[{start} bytes left out]\n{}", &text[start..])
}

/// Drops the colours and cursor movements of a program's output, and makes the rest safe for a terminal.
pub(crate) fn readable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\x1b' if characters.next_if_eq(&'[').is_some() => {
                while characters.next_if(|next| (' '..='?').contains(next)).is_some() {}
                characters.next_if(|next| ('@'..='~').contains(next));
            }
            '\r' if characters.peek() == Some(&'\n') => {}
            '\r' | '\n' => plain.push('\n'),
            _ => plain.push(character),
        }
    }
    quote::lines(&plain)
}

/// Lines up the columns of rows, or gives `empty` if there are none.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, empty: &str) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| readable(&cell).replace('\n', " "))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    if rows.is_empty() { empty.into() } else { Vec::from_iter(rows.iter().map(line)).join("\n") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_bounded_and_harmless() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["a", "é", "🙂", "\0", "\x1b", "\x1b[31m", "[", "\r", "\n", "\t", "\u{9b}", "\x1b]0;title\x07"];
        for _ in 0..30 {
            let text: String = (0..random.usize(..30_000)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let shown = Report::new(format!("first{text}\nlast")).text;
            assert!(shown.len() <= MAX_TEXT_BYTES);
            assert!(shown.starts_with("first") && shown.ends_with("last"));
            assert!(shown.chars().all(|character| !character.is_control() || "\n\t".contains(character)));
        }
    }

    #[test]
    fn colours_go_and_their_text_stays() {
        assert_eq!(readable("\x1b[1;31mred\x1b[0m\r\n50%\r100%"), "red\n50%\n100%");
    }

    #[test]
    fn nothing_can_reorder_a_report() {
        assert_eq!(Report::new("safe\u{202e}txt").text, "safe\\u202etxt");
    }
}
