//! Notes that explain what a run and its commands ran into.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use deno_core::{OpState, op2};
use run_code_files::{FileError, FileSystem};
use run_code_policy::complaints::Output;
use run_code_policy::{Access, Denial, Front, Note, Policy, Source, normalize};
use run_code_protocol::worker::FromWorker;

use crate::cwd::Cwd;
use crate::link::Link;

/// The pipes that carry commands' output.
#[derive(Default)]
pub struct CommandOutputs {
    pipes: HashMap<u32, Output>,
    complaints: usize,
}

impl CommandOutputs {
    pub fn forget(&mut self, pipe: u32) {
        self.pipes.remove(&pipe);
    }
}

fn note(state: &OpState, note: Note) {
    state.borrow::<Arc<Link>>().send(&FromWorker::Note(note), &[]);
}

/// An empty chunk is the end of the output.
pub fn look_for_complaints(state: &mut OpState, pipe: u32, chunk: &[u8]) {
    let CommandOutputs { pipes, complaints } = state.borrow_mut::<CommandOutputs>();
    let Some(output) = pipes.get_mut(&pipe) else { return };
    for complaint in output.read(chunk, complaints) {
        let explain = |accesses: &[Access], path: &Path| explain_path(state, accesses, path);
        complaint.explain(state.borrow::<Arc<Policy>>(), &explain).into_iter().for_each(|text| note(state, text));
    }
}

fn explain_path(state: &OpState, accesses: &[Access], path: &Path) -> Option<Note> {
    let (path, policy) = (normalize(path), state.borrow::<Arc<Policy>>());
    let exists =
        |path: &Path| state.borrow::<Arc<Link>>().host_has(path) && (policy.may_tell_absence(path) || path.exists());
    let explain = |path: &Path| accesses.iter().find_map(|access| policy.explain(*access, path, exists));
    // Asking a remote back end would cost a round trip for each complaint.
    let real = || {
        (!policy.is_remote(&path) && !accesses.is_empty())
            .then(|| state.borrow::<Arc<dyn FileSystem>>().real_path(&path))
    };
    explain(&path).or_else(|| match real()? {
        Ok(real) => explain(&real),
        Err(FileError::Denied(denial)) => Some(Note::of_denial("The sandbox stood in the way", *denial)),
        Err(FileError::Os(_)) => None,
    })
}

/// Passes on the outcome of a look at a path. If that failed, the snippet may take a hidden file for an absent one.
pub fn explain_if_unseen<T>(
    state: &OpState,
    path: &Path,
    outcome: run_code_files::Result<T>,
) -> run_code_files::Result<T> {
    // There is none while the snapshot is made.
    let Some(policy) = state.try_borrow::<Arc<Policy>>() else { return outcome };
    let is_replaced =
        || policy.rule_at(&normalize(path)).is_some_and(|rule| matches!(rule.source, Source::Replaced(_)));
    match &outcome {
        Err(FileError::Denied(denial)) => {
            note(state, Note::of_denial("The sandbox stood in the way", (**denial).clone()))
        }
        Err(FileError::Os(libc::ENOENT)) if is_replaced() => {
            explain_path(state, &[Access::Read], path).into_iter().for_each(|text| note(state, text));
        }
        _ => {}
    }
    outcome
}

#[op2(fast)]
fn op_explain_command_line(state: &mut OpState, #[string] directory: &str, #[string] line: &str) {
    let explain = |accesses: &[Access], path: &Path| explain_path(state, accesses, path);
    let notes = state.borrow::<Arc<Policy>>().explain_command_line(line, directory.as_ref(), &explain);
    notes.into_iter().for_each(|text| note(state, text));
}

/// Words a denial for the error that the snippet is about to get.
#[op2]
#[string]
fn op_word_denial(state: &OpState, #[serde] denial: Denial) -> String {
    denial.words(state.try_borrow::<Front>().copied().unwrap_or_default())
}

#[op2(fast)]
fn op_watch_command_output(state: &mut OpState, pipe: u32, #[string] directory: String) {
    if state.borrow::<Arc<Policy>>().needs_jail() {
        state.borrow_mut::<CommandOutputs>().pipes.insert(pipe, Output::new(directory.into()));
    }
}

#[op2(fast)]
fn op_explain_missing_file(state: &mut OpState, #[string] path: &str) {
    let path = state.borrow::<Cwd>().resolve(Path::new(path));
    explain_path(state, &[Access::Read], &path).into_iter().for_each(|text| note(state, text));
}

#[op2(fast)]
fn op_explain_variable(state: &mut OpState, #[string] name: &str) {
    let text = state.borrow::<Arc<Policy>>().variable_note(name);
    note(state, text);
}

deno_core::extension!(
    walls,
    ops = [
        op_watch_command_output,
        op_explain_missing_file,
        op_explain_command_line,
        op_explain_variable,
        op_word_denial
    ],
    state = |state| state.put(CommandOutputs::default()),
);
