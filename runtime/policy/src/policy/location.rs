//! Which side of a remote run a path is on.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::{Cause, Denial, FileRule, List, Note, Policy, Reach, Reason, Refused, Remedy, Right, holds};

/// Where a run's commands and files are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    #[default]
    Local,
    /// The file rules have only what this machine shares with that place.
    Remote {
        /// Whether the place's own files, apart from its `/tmp`, cannot be written.
        is_read_only: bool,
    },
}

impl FileRule {
    /// Says whether the rule shows a place of this machine.
    pub fn is_shown(&self) -> bool {
        self.right > Right::Hidden && self.reason != Reason::Link
    }
}

impl Policy {
    /// Says whether `path` is one of a container's or a Sprite's own files, to which the rules do not apply.
    pub fn is_remote(&self, path: &Path) -> bool {
        self.location != Location::Local && !self.shares(path)
    }

    /// Says whether `path` is in a place that this machine shares with a remote run.
    pub fn shares(&self, path: &Path) -> bool {
        self.files.iter().any(|rule| rule.is_shown() && holds(&rule.path, path))
    }

    /// Says whether there is a shared place at or beneath `path`.
    pub fn leads_to_shared(&self, path: &Path) -> bool {
        self.files.iter().any(|rule| rule.is_shown() && holds(path, &rule.path))
    }

    /// Judges a remote file. It needs no grant, except where no command could reach it either.
    pub fn check_remote_file(&self, path: &Path) -> Result<(), Box<Denial>> {
        let refused = || Refused::Read { path: path.to_string_lossy().into_owned() };
        let denial = || Denial::new(refused(), Cause::NoFiles(self.profile), Remedy::AllowCommands);
        self.commands.then_some(()).ok_or_else(denial)
    }

    /// Gives the note for a write that met a read-only file system outside the shared places.
    pub fn explain_read_only_remote(&self) -> Option<Note> {
        (self.location == Location::Remote { is_read_only: true }).then(|| {
            Note::run(
                "the container's own files, its home included, are read-only; /tmp is not. What is missing belongs in \
                 the image. Or the user can put \"writableRoot\": true in \"backend\" of the config.",
            )
        })
    }

    /// Gives the note for a command that was not permitted something, which may have been a Unix socket.
    pub fn explain_unix_sockets(&self) -> Option<Note> {
        self.lacks_unix_sockets.then(|| {
            Note::run(
                "commands cannot make Unix sockets here, which some tools need, such as tsx and Python's Manager. \
                 `pi-run-code doctor` tells the user how to mend that.",
            )
        })
    }

    /// Gives the note for a command that complained that it could not reach the network.
    pub fn explain_network(&self) -> Option<Note> {
        Some(match (self.network.reach(), self.location) {
            (Reach::Open, _) => return None,
            (_, Location::Remote { .. }) => {
                Note::run("a command failed to reach the network, which this run's container does not have.")
            }
            (Reach::None, _) => Note::run("a command failed to reach the network, which this run does not have.")
                .with(Remedy::Grant(List::Net, "HOST".into())),
            (Reach::Filtered, _) => Note::run(
                "a command failed to reach the network directly. The network is restricted, \
                 so commands reach it only through the proxy in their HTTP_PROXY and HTTPS_PROXY.",
            ),
        })
    }
}
