//! `fs.watch`. One watcher serves the whole run, since the kernel allows a user only about a hundred.

use std::os::unix::ffi::OsStrExt;

use deno_core::{OpState, op2, v8};
use run_code_files::{ChangeKind, FileError, Result, Watcher};

use super::descriptors::duplicate;
use super::files;
use super::status::{number, value};
use super::values::{GivenPath, text};
use crate::ops::pipe::Pipes;

#[derive(Default)]
pub struct SharedWatcher(Option<Box<dyn Watcher>>);

fn watcher(state: &mut OpState) -> Result<&mut Box<dyn Watcher>> {
    if state.borrow::<SharedWatcher>().0.is_none() {
        let watcher = files(state).watcher()?;
        state.put(SharedWatcher(Some(watcher)));
    }
    state.borrow_mut::<SharedWatcher>().0.as_mut().ok_or(FileError::Os(libc::EBADF))
}

/// Gives the id that the changes to this file will carry.
#[op2]
pub fn op_fs_watch(state: &mut OpState, #[scoped] path: GivenPath) -> i32 {
    let path = path.absolute(state);
    let id = watcher(state).and_then(|watcher| watcher.add(&path));
    number(state, id)
}

#[op2(fast)]
pub fn op_fs_unwatch(state: &mut OpState, id: i32) {
    if let Some(watcher) = &mut state.borrow_mut::<SharedWatcher>().0 {
        watcher.remove(id);
    }
}

/// The id of a pipe that is readable while there are changes.
#[op2(fast)]
pub fn op_fs_watch_waitable(state: &mut OpState) -> i32 {
    let copy = watcher(state).and_then(|watcher| duplicate(watcher.as_fd()));
    let id = copy.map(|copy| state.borrow_mut::<Pipes>().insert(copy).cast_signed());
    number(state, id)
}

/// A line for each change, ended by NUL: `id/event/name`, with a character for each byte of the name.
#[op2]
pub fn op_fs_changes<'s>(scope: &mut v8::PinScope<'s, '_>, state: &mut OpState) -> v8::Local<'s, v8::Value> {
    let lines = watcher(state).and_then(|watcher| watcher.take_changes()).and_then(|changes| {
        let mut lines = Vec::new();
        for change in changes {
            let event = match change.kind {
                ChangeKind::Modified => "change",
                ChangeKind::Renamed => "rename",
            };
            lines.extend_from_slice(format!("{}/{event}/", change.id).as_bytes());
            lines.extend_from_slice(change.name.unwrap_or_default().as_bytes());
            lines.push(0);
        }
        text(scope, &lines, true)
    });
    value(scope, state, lines)
}
