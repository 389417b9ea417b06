//! Keeps signals, limits and priorities to the run's own processes, where it has no namespace of processes.
//!
//! Each call names its target in a register, which no other thread can change. So one that passes can go on.

use rustix::io::Errno;
use rustix::process::{getpgrp, getpid};

use super::listener::Reply;
use crate::process_tree::{ProcessTable, is_descendant};

/// Whom a call acts on.
pub enum Target {
    /// A process or a thread.
    One(i32),
    Group(i32),
    /// The caller, or its group, which lies in a session of the run's own.
    Itself,
    /// All of the user's.
    All,
}

impl Target {
    /// Reads an id as `kill` does.
    pub fn of_signal(id: i32) -> Self {
        match id {
            0 => Self::Itself,
            -1 | i32::MIN => Self::All,
            1.. => Self::One(id),
            _ => Self::Group(-id),
        }
    }

    /// Reads the arguments of `setpriority`.
    pub fn of_priority(kind: u32, id: i32) -> Self {
        match (kind, id) {
            (0 | 1, 0) => Self::Itself,
            (0, _) => Self::One(id),
            (1, _) => Self::Group(id),
            _ => Self::All,
        }
    }

    pub fn judge(self) -> Reply {
        let is_own = match self {
            Self::Itself => true,
            Self::One(id) => is_descendant(id),
            // The worker shares the init's group.
            Self::Group(id) if id == getpgrp().as_raw_pid() => false,
            Self::Group(id) => {
                is_descendant(id)
                    || ProcessTable::read().descendants(getpid(), &[]).iter().any(|process| process.group == id)
            }
            Self::All => false,
        };
        if is_own { Reply::Continue } else { Errno::SRCH.into() }
    }
}
