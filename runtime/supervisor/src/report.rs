//! Puts a run's result together, with the text that a model is shown.

use run_code_protocol::worker::{Engine, Failure, Outcome};
use run_code_protocol::{ErrorKind, MAX_VALUE_BYTES, RunError, RunResult, Usage};
use serde_json::value::RawValue;

use crate::command_failure;
use crate::output::Transcript;
use run_code_sandbox::{Host, Receipt};

/// For each of an error's texts. The whole message still reaches `text`, or its file.
const MAX_ERROR_FIELD_BYTES: usize = 16 * 1024;

pub fn assemble(
    outcome: Result<Outcome, RunError>,
    transcript: Transcript,
    receipt: &Receipt,
    usage: Usage,
    engine: Engine,
    host: &Host,
) -> RunResult {
    let (shown, json, mut error) = match outcome {
        Ok(Outcome::Nothing | Outcome::Exit(0)) => (None, None, None),
        Ok(Outcome::Value { shown, json }) => (Some(shown), json, None),
        Ok(Outcome::Exit(status)) => (None, None, Some(exit_error(status))),
        Ok(Outcome::Failed(failure)) => (None, None, Some(snippet_error(failure))),
        Err(error) => (None, None, Some(error)),
    };
    let value = json.filter(|json| json.len() <= MAX_VALUE_BYTES).and_then(one_line_of_json);
    let (images, jobs) = (receipt.take_images(), receipt.take_jobs());
    let (id, changes) = (receipt.id().to_string(), receipt.describe_changes(error.is_some(), host.project.path()));
    let (effects, mut notes) = receipt.close();
    // A denial that has ended the run needs no note as well.
    for denial in
        effects.denied.iter().filter(|denial| error.as_ref().is_some_and(|error| error.message.contains(*denial)))
    {
        notes.retain(|note| !note.ends_with(denial));
    }
    let nothing = if images.is_empty() { "(no output)" } else { "(image attached)" };

    let failure = error.as_ref().map(|error| describe_error(error, |text| transcript.shows(text)));
    let (logs, text) = transcript.finish(|has_logs| {
        let result = failure.or_else(|| shown.clone()).filter(|text| !text.is_empty());
        let result = result.or_else(|| (!has_logs).then(|| nothing.to_owned()));
        let changes = changes.iter().map(|changes| format!("Files: {changes}. To take that back: undo(\"{id}\")"));
        let notes = Vec::from_iter(changes.chain(notes.iter().map(|note| format!("Note: {note}")))).join("\n");
        Vec::from_iter(result.into_iter().chain((!notes.is_empty()).then_some(notes))).join("\n\n")
    });
    if let Some(RunError { message, stack, excerpt, .. }) = &mut error {
        for field in [Some(message), stack.as_mut(), excerpt.as_mut()].into_iter().flatten() {
            shorten(field);
        }
    }
    RunResult {
        id,
        engine,
        changes,
        ok: error.is_none(),
        value,
        logs,
        error,
        notes,
        text,
        images,
        effects,
        jobs,
        usage,
        shown,
    }
}

/// A line break in a worker's JSON would let it forge the messages of a line-delimited protocol.
pub fn one_line_of_json(json: String) -> Option<Box<RawValue>> {
    if json.contains('\n') || json.contains('\r') { None } else { RawValue::from_string(json).ok() }
}

fn shorten(text: &mut String) {
    if text.len() > MAX_ERROR_FIELD_BYTES {
        let from = text.floor_char_boundary(MAX_ERROR_FIELD_BYTES / 2);
        let to = text.ceil_char_boundary(text.len() - MAX_ERROR_FIELD_BYTES / 2);
        text.replace_range(from..to, &format!("\n[{} bytes left out]\n", to - from));
    }
}

fn exit_error(status: u8) -> RunError {
    let message = format!("the snippet exited with status {status}");
    RunError { exit_code: Some(status), ..RunError::new(ErrorKind::Exit, message) }
}

fn snippet_error(Failure { kind, message, position, excerpt, stack }: Failure) -> RunError {
    let (line, column) = position.unzip();
    RunError { line, column, excerpt, stack, ..RunError::new(kind, message) }
}

/// A failure in words: what kind and where, the message, the offending line, and the calls that led there.
///
/// It leaves out a command's stderr if `is_shown` says that the run's output has that already.
pub fn describe_error(error: &RunError, is_shown: impl Fn(&str) -> bool) -> String {
    let what = match error.kind {
        ErrorKind::Syntax => "Failed with a syntax error",
        ErrorKind::Runtime => "Failed with a runtime error",
        ErrorKind::Denied => "Failed, denied by the policy",
        ErrorKind::Cpu => "Failed at the CPU limit",
        ErrorKind::Memory => "Failed at the memory limit",
        ErrorKind::Timeout => "Failed with a timeout",
        ErrorKind::Cancelled | ErrorKind::Exit => "Failed",
        ErrorKind::Config => "Failed with a config error",
        ErrorKind::Backend => "Failed in the back end",
        ErrorKind::Internal => "Failed with an internal error",
    };
    let place = error.line.zip(error.column).map(|(line, column)| format!(" at line {line}, column {column}"));
    let message = command_failure::reword(&error.message, is_shown);
    let heading = format!("{what}{}: {}", place.unwrap_or_default(), message.as_ref().unwrap_or(&error.message));
    // A stack begins with the message, and a lone frame in the snippet says no more than the heading.
    let trace = error.stack.as_deref().map(|stack| stack.strip_prefix(&error.message).unwrap_or(stack));
    let trace = trace.map(|trace| trace.trim_matches('\n'));
    let trace = trace.filter(|trace| trace.contains('\n') || !(trace.is_empty() || trace.contains("at snippet.ts:")));
    Vec::from_iter([Some(heading.as_str()), error.excerpt.as_deref(), trace].into_iter().flatten()).join("\n")
}
