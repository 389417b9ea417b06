//! A run's output, its client's functions, and its end.

use std::sync::Arc;

use deno_core::{OpState, op2, v8};
use run_code_protocol::worker::{Event, FromWorker, Outcome};
use run_code_protocol::{ErrorKind, Level, MAX_KEPT_OUTPUT_BYTES, MAX_VALUE_BYTES, MB};

use crate::link::Link;
use crate::memory;
use crate::snippet::SnippetText;

/// In the order of the shims' list.
const LEVELS: [Level; 5] = [Level::Log, Level::Info, Level::Debug, Level::Warn, Level::Error];
const OUTPUT_CHUNK_BYTES: usize = 256 * 1024;

fn link(state: &OpState) -> &Link {
    state.borrow::<Arc<Link>>()
}

#[op2(fast)]
fn op_output(state: &mut OpState, level: u32, #[buffer] bytes: &[u8]) {
    let level = LEVELS.get(level as usize).copied().unwrap_or(Level::Log);
    for bytes in bytes.chunks(OUTPUT_CHUNK_BYTES) {
        link(state).send(&FromWorker::Output { level, bytes }, &[]);
    }
}

#[op2(fast)]
fn op_note(state: &mut OpState, #[string] text: String) {
    link(state).send(&FromWorker::Note(text), &[]);
}

/// False if the arguments are too large to send.
#[op2(fast)]
fn op_call(state: &mut OpState, id: u32, #[string] name: String, #[string] args: String) -> bool {
    let fits = args.len() <= MAX_VALUE_BYTES;
    if fits {
        link(state).send(&FromWorker::Call { id, name, args }, &[]);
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
fn op_wasm_memory_grew(id: u32, bytes: f64) {
    memory::wasm_memory_grew(id as usize, bytes as usize);
}

#[op2(nofast)]
fn op_check_memory(scope: &mut v8::PinScope<'_, '_>) {
    memory::check(scope);
}

#[op2]
fn op_finish(state: &mut OpState, #[serde] mut outcome: Outcome) {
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
        memory::check_failure(&failure.message);
        state.borrow::<SnippetText>().add_excerpt(failure);
    }
    link(state).finish(outcome)
}

deno_core::extension!(
    run,
    ops = [
        op_output,
        op_note,
        op_call,
        op_next_event,
        op_snippet_text,
        op_track_wasm_memory,
        op_wasm_memory_grew,
        op_check_memory,
        op_finish
    ]
);
