//! A run's output, its client's functions, and its end.

use std::sync::Arc;

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;
use run_code_policy::Note;
use run_code_protocol::worker::{Event, FromWorker, Outcome};
use run_code_protocol::{ErrorKind, ImageTally, Level, MAX_KEPT_OUTPUT_BYTES, MAX_VALUE_BYTES, MB};

use crate::link::Link;
use crate::memory;
use crate::snippet::SnippetText;

/// In the order of the shims' list.
pub const LEVELS: [Level; 5] = [Level::Log, Level::Info, Level::Debug, Level::Warn, Level::Error];
const OUTPUT_CHUNK_BYTES: usize = 256 * 1024;

fn link(state: &OpState) -> &Link {
    state.borrow::<Arc<Link>>()
}

#[op2(fast)]
fn op_output(state: &mut OpState, level: u32, #[buffer] bytes: &[u8]) {
    let level = LEVELS.get(level as usize).copied().unwrap_or(Level::Log);
    crate::engine::note_output(state, level, bytes);
    send_output(link(state), level, bytes);
}

pub fn send_output(link: &Link, level: Level, bytes: &[u8]) {
    for bytes in bytes.chunks(OUTPUT_CHUNK_BYTES) {
        link.send(&FromWorker::Output { level, bytes }, &[]);
    }
}

#[op2(fast)]
fn op_note(state: &mut OpState, #[string] text: String) {
    link(state).send(&FromWorker::Note(Note::run(text)), &[]);
}

#[op2(fast)]
fn op_image(state: &mut OpState, #[buffer] bytes: &[u8]) -> Result<(), JsErrorBox> {
    let mut tally = state.try_take::<ImageTally>().unwrap_or_default();
    let admitted = tally.admit(bytes);
    state.put(tally);
    admitted.map_err(JsErrorBox::generic)?;
    link(state).send(&FromWorker::Image(bytes), &[]);
    Ok(())
}

/// False if the arguments are too large to send.
#[op2(fast)]
fn op_call(state: &mut OpState, id: u32, #[string] name: String, #[string] args: String) -> bool {
    send_call(link(state), id, name, args)
}

pub fn send_call(link: &Link, id: u32, name: String, args: String) -> bool {
    let fits = args.len() <= MAX_VALUE_BYTES;
    if fits {
        link.send(&FromWorker::Call { id, name, args }, &[]);
    }
    fits
}

#[op2]
#[serde]
fn op_next_event(state: &mut OpState) -> Option<Event> {
    link(state).next_event()
}

/// The snippet as written, from which `node:assert` quotes a failed call.
#[op2]
#[string]
fn op_snippet_text(state: &OpState) -> String {
    state.try_borrow::<SnippetText>().map(|text| text.0.clone()).unwrap_or_default()
}

#[op2(nofast)]
fn op_track_wasm_memory(scope: &mut v8::PinScope<'_, '_>, wasm_memory: v8::Local<v8::Object>) -> u32 {
    memory::track_wasm_memory(v8::Weak::new(scope, wasm_memory)) as u32
}

#[op2(fast)]
fn op_set_wasm_memory_size(id: u32, bytes: f64) {
    memory::set_wasm_memory_size(id as usize, bytes as usize);
}

#[op2(nofast)]
fn op_check_memory(scope: &mut v8::PinScope<'_, '_>) {
    memory::check(scope);
}

/// Returns only in a rehearsal.
#[op2]
fn op_finish(state: &mut OpState, #[serde] outcome: Outcome) {
    if let Outcome::Failed(failure) = &outcome {
        memory::check_failure(&failure.message);
    }
    let outcome = checked_outcome(outcome, state.borrow());
    if !link(state).is_mute() {
        link(state).finish(outcome)
    }
}

/// Refuses a value that is too large, and gives a failure its line of the snippet.
pub fn checked_outcome(mut outcome: Outcome, text: &SnippetText) -> Outcome {
    if let Outcome::Value { shown, json } = &outcome
        && (json.as_ref().unwrap_or(shown).len() > MAX_VALUE_BYTES || shown.len() > MAX_KEPT_OUTPUT_BYTES)
    {
        outcome = Outcome::Failed(run_code_protocol::worker::Failure {
            kind: ErrorKind::Runtime,
            message: format!(
                "the result is larger than {} MB; write it to a file, or return a summary",
                MAX_VALUE_BYTES / MB
            ),
            position: None,
            excerpt: None,
            stack: None,
        });
    }
    if let Outcome::Failed(failure) = &mut outcome {
        text.add_excerpt(failure);
    }
    outcome
}

deno_core::extension!(
    run,
    ops = [
        op_output,
        op_note,
        op_image,
        op_call,
        op_next_event,
        op_snippet_text,
        op_track_wasm_memory,
        op_set_wasm_memory_size,
        op_check_memory,
        op_finish
    ]
);
