use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use run_code_policy::Access;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::gate::Gate;
use super::sys;
use crate::{Change, ChangeKind, LastLink, Result, Watcher};

pub(super) struct LocalWatcher {
    inotify: OwnedFd,
    gate: Arc<Gate>,
}

impl LocalWatcher {
    pub fn new(gate: Arc<Gate>) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        Ok(Self { inotify, gate })
    }
}

impl Watcher for LocalWatcher {
    fn add(&mut self, path: &Path) -> Result<i32> {
        let watched = self.gate.hold(path, &[Access::Read], LastLink::Follow)?;
        let events = WatchFlags::ATTRIB
            | WatchFlags::MODIFY
            | WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::DELETE_SELF
            | WatchFlags::MOVE
            | WatchFlags::MOVE_SELF;
        let name = sys::path_of(watched.as_fd());
        Ok(inotify::add_watch(&self.inotify, name, events)?)
    }

    fn remove(&mut self, id: i32) {
        // The kernel has already dropped the watch of a file that was deleted.
        _ = inotify::remove_watch(&self.inotify, id);
    }

    fn take_changes(&mut self) -> Result<Vec<Change>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut changes = Vec::new();
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return Ok(changes),
                Err(errno) => return Err(errno.into()),
            };
            // As in libuv, any other bit makes it a rename, even the one that marks a directory.
            let modifications = ReadFlags::ATTRIB | ReadFlags::MODIFY;
            let kind = if modifications.contains(event.events()) { ChangeKind::Modified } else { ChangeKind::Renamed };
            let name = event.file_name();
            changes.push(Change {
                id: event.wd(),
                kind,
                name: name.map(|name| OsStr::from_bytes(name.to_bytes()).to_owned()),
            });
        }
    }

    fn as_fd(&self) -> BorrowedFd<'_> {
        self.inotify.as_fd()
    }
}
