//! What the broker keeps and tells: the run's journal, and the refusals that go to the supervisor.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::net::SocketAddr;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use run_code_history::{Recorder, SaveError};
use run_code_policy::credentials::Client;
use run_code_policy::{Access, Denial, Note, Policy, RunId};
use run_code_protocol::channel::Channel;
use run_code_protocol::init::{FromInit, Proposal};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::locate::Place;
use super::reading::process_of;

/// The receipt keeps no more.
const MAX_REPORTS: usize = 200;

pub struct Record {
    id: RunId,
    /// The host's root directory, through which the store is reached. No other process of the jail has it.
    host: OwnedFd,
    supervisor: Channel,
    /// Started at the first change, so that a run which changes nothing costs nothing.
    recorder: Option<Recorder>,
    has_announced: bool,
    has_ended: bool,
    reported: HashSet<PathBuf>,
}

impl Record {
    pub fn new(id: RunId, host: OwnedFd, supervisor: Channel) -> Self {
        Self { id, host, supervisor, recorder: None, has_announced: false, has_ended: false, reported: HashSet::new() }
    }

    /// Opens our state directory, in which the history lies, if the run has one.
    pub fn open_state_directory(&self, policy: &Policy) -> std::io::Result<Option<OwnedFd>> {
        let Some(history) = &policy.history else { return Ok(None) };
        let (path, flags) = (history.state.strip_prefix("/").unwrap_or(&history.state), OFlags::PATH | OFlags::CLOEXEC);
        Ok(Some(rustix::fs::openat(&self.host, path, flags, Mode::empty())?))
    }

    /// Closes the journal. Any change that is asked for later is refused.
    pub fn end(record: &Mutex<Self>) {
        let mut record = record.lock().unwrap_or_else(PoisonError::into_inner);
        record.has_ended = true;
        let recorder = record.recorder.take();
        // On a full disk, closing truncates the journal. That call goes to the broker, which needs the lock.
        drop(record);
        recorder.into_iter().for_each(Recorder::end);
    }

    fn tell(&self, message: &FromInit) {
        // If the supervisor has gone, the init is about to end the run.
        let _ = self.supervisor.send(message, &[]);
    }

    fn is_news(&mut self, path: &Path) -> bool {
        self.reported.len() < MAX_REPORTS && self.reported.insert(path.to_owned())
    }

    pub(super) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.recorder.as_mut()
    }

    /// Saves what a change of `path` needs, if that place has a history. A failure is reported, and is the call's own.
    pub(super) fn save(
        &mut self,
        policy: &Policy,
        path: &Path,
        save: impl FnOnce(&mut Recorder) -> Result<(), SaveError>,
    ) -> Result<(), Errno> {
        if policy.is_recorded(path) { self.save_protected(policy, path, save) } else { Ok(()) }
    }

    /// Saves what a change of a protected file needs. That lies in a place with a history, though its rule says less.
    pub(super) fn save_protected(
        &mut self,
        policy: &Policy,
        path: &Path,
        save: impl FnOnce(&mut Recorder) -> Result<(), SaveError>,
    ) -> Result<(), Errno> {
        let Some(settings) = &policy.history else { return Ok(()) };
        if self.has_ended {
            return Err(Errno::ROFS);
        }
        if !std::mem::replace(&mut self.has_announced, true) {
            self.tell(&FromInit::Recording);
        }
        let saved = (|| match &mut self.recorder {
            Some(recorder) => save(recorder),
            none => save(none.insert(Recorder::start(self.host.try_clone()?, settings, self.id)?)),
        })();
        saved.map_err(|error| {
            tracing::warn!(%error, "a change could not be saved");
            self.warn(path, error.note(path, settings));
            error.errno()
        })
    }

    /// Finds an entry as the host has it, past the jail's mounts.
    pub(super) fn on_host(&self, path: &Path) -> Place {
        Place::beneath(&self.host, path)
    }

    /// Asks the user about a change, and waits. With `None`, it only finds out whether there is a user to ask.
    pub(super) fn ask(&self, proposal: Option<Proposal>) -> bool {
        let asked = || {
            let (ours, theirs) = UnixStream::pair()?;
            self.supervisor.send(&FromInit::Ask, &[theirs.as_fd()])?;
            drop(theirs);
            let mut channel = Channel::new(ours);
            channel.send(&proposal, &[])?;
            channel.receive::<bool>()
        };
        asked().is_ok_and(|(is_agreed, _)| is_agreed)
    }

    /// Offers the supervisor a command's connection, and gives the channel on which it answers.
    pub(super) fn offer(&self, to: SocketAddr, client: Client) -> std::io::Result<Channel> {
        let (ours, theirs) = UnixStream::pair()?;
        self.supervisor.send(&FromInit::Offer { to, client }, &[theirs.as_fd()])?;
        Ok(Channel::new(ours))
    }

    pub(super) fn listening(&self, at: SocketAddr, inode: u64) {
        self.tell(&FromInit::Listening { at, inode });
    }

    /// Sends a note, once for each subject.
    pub(super) fn warn(&mut self, subject: &Path, note: Note) {
        if self.is_news(subject) {
            self.tell(&FromInit::Warning(note));
        }
    }

    /// Reports a denial, once for each subject.
    pub(super) fn report(&mut self, subject: &Path, denial: Box<Denial>) {
        if self.is_news(subject) {
            self.tell(&FromInit::Denied(denial));
        }
    }

    /// Says whether the host has something at a path that the jail does not show, if that is no secret.
    pub(super) fn is_on_host(&self, policy: &Policy, path: &Path) -> bool {
        let from_root = Path::new(".").join(path.strip_prefix("/").unwrap_or(path));
        policy.may_tell_absence(path) && rustix::fs::statat(&self.host, from_root, AtFlags::empty()).is_ok()
    }

    pub(super) fn report_refusal(&mut self, policy: &Policy, access: Access, path: &Path, makes_directory: bool) {
        let exists = |path: &Path| path.exists() || self.is_on_host(policy, path);

        // Python and fontconfig try to cache what they read, and Ruby and Java to tune their own process. They do well without.
        let is_cache = |name: &OsStr| ["__pycache__", "fontconfig", ".fontconfig"].iter().any(|cache| name == *cache);
        let is_idle = path.iter().any(is_cache) || process_of(path).is_some();
        if !is_idle
            && !self.reported.contains(path)
            && let Err(denial) = policy.check_file(access, path, exists)
        {
            self.report(path, if makes_directory { denial.of_directory() } else { denial });
        }
    }
}
