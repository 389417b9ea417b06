//! What the transpiler emits and refuses. `tests/snippets/language` checks how the output behaves.

mod errors;
mod modules;
mod nesting;
mod positions;
mod properties;
mod shapes;

use run_code_transpiler::{Position, SyntaxError, snippet};

/// `code` with each run of white space as one space.
fn flatten(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The statements of the function that `source` becomes.
#[track_caller]
fn body(source: &str) -> String {
    let code = flatten(&snippet(source, &Default::default()).expect(source).code);
    let (_, body) = code.split_once("return async function() { ").expect(&code);
    body.strip_suffix(" };").expect(&code).to_owned()
}

#[track_caller]
fn refusal(source: &str) -> SyntaxError {
    snippet(source, &Default::default()).expect_err(source)
}

fn at(line: u32, column: u32) -> Position {
    Position { line, column }
}

/// Where V8 would say that the byte at `offset` is.
fn position_of(text: &str, offset: usize) -> Position {
    let before = text[..offset].replace("\r\n", "\n");
    let lines: Vec<_> = before.split(['\n', '\r', '\u{2028}', '\u{2029}']).collect();
    let column = lines[lines.len() - 1].encode_utf16().count() + 1;
    at(lines.len() as u32, column as u32)
}
