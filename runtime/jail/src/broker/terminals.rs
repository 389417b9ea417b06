//! Gives commands new terminals where they have no `/dev/pts` of their own. The user's terminals stay out of reach.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Broker;
use super::caller::Caller;
use super::locate::Place;
use super::reading::reopen;

/// As many as a jail's own `/dev/pts` has at once. Beyond that, the oldest can no longer be opened by name.
const MAX_TERMINALS: usize = 64;

/// The terminals that the run has made. Each is held, since a later one of the user's may get the same name.
#[derive(Default)]
pub struct Terminals(Vec<(PathBuf, OwnedFd)>);

impl Broker<'_> {
    /// Opens a new terminal's master, or the slave of one of the run's own. Any other file gives nothing.
    pub(super) fn open_terminal(
        &mut self,
        caller: &Caller<'_>,
        place: &Place,
        flags: OFlags,
    ) -> Option<Result<OwnedFd, Errno>> {
        let (terminals, flags) = (&mut self.state.terminals.0, flags & (OFlags::RWMODE | OFlags::NONBLOCK));
        if self.policy.namespaces || !self.policy.commands {
            return None;
        }
        if !["/dev/ptmx", "/dev/pts/ptmx"].iter().any(|name| place.path.as_os_str() == *name) {
            let (_, slave) = terminals.iter().rfind(|(name, _)| *name == place.path)?;
            return Some(reopen(caller.processes, slave, flags));
        }
        let mut open = || {
            let master = rustix::fs::open(&place.path, flags | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
            let name = PathBuf::from(rustix::pty::ptsname(&master, Vec::new())?.to_string_lossy().into_owned());
            let slave = rustix::fs::open(&name, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
            terminals.drain(..terminals.len().saturating_sub(MAX_TERMINALS - 1));
            terminals.push((name, slave));
            Ok(master)
        };
        Some(open())
    }
}
