//! What an op returns in place of a result: a negated errno, or one of the constants here.

use std::cell::Cell;

use deno_core::{OpState, op2, v8};
use run_code_files::{FileError, Result};
use run_code_policy::Denial;

/// The policy refused; [`op_fs_denial`] has the denial.
const DENIED: i32 = -1000;
/// The call would have to wait for another process, and was told not to.
pub const WOULD_WAIT: i32 = -1001;
/// The descriptor stands for the run's output, which the shim writes itself.
pub const IS_STDOUT: i32 = -1002;
pub const IS_STDERR: i32 = -1003;
/// A file's text is longer than a string can be.
pub const TOO_LONG: i32 = -1004;
/// Added to the failure of a whole-file op when the file did open.
pub const AFTER_OPENING: i32 = -10_000;

#[derive(Default)]
pub struct LastDenial(Cell<Option<Box<Denial>>>);

pub fn failure(state: &OpState, error: FileError) -> i32 {
    match error {
        FileError::Os(errno) => -errno,
        FileError::Denied(denial) => {
            state.borrow::<LastDenial>().0.set(Some(denial));
            DENIED
        }
    }
}

pub fn status(state: &OpState, outcome: Result<()>) -> i32 {
    number(state, outcome.map(|()| 0))
}

pub fn number(state: &OpState, outcome: Result<i32>) -> i32 {
    outcome.unwrap_or_else(|error| failure(state, error))
}

pub fn value<'s>(
    scope: &v8::PinScope<'s, '_>,
    state: &OpState,
    outcome: Result<v8::Local<'s, v8::Value>>,
) -> v8::Local<'s, v8::Value> {
    outcome.unwrap_or_else(|error| v8::Integer::new(scope, failure(state, error)).into())
}

#[op2]
#[serde]
pub fn op_fs_denial(state: &OpState) -> Option<Box<Denial>> {
    state.borrow::<LastDenial>().0.take()
}
