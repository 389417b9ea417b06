//! Where a sandbox's commands run: under its init on this machine, or on a back end.

use std::os::fd::OwnedFd;

use futures_util::future::BoxFuture;
use run_code_protocol::command::{Command, Refusal, Signal};
use run_code_protocol::worker::{RemoteContext, ScriptAnswer, SyncAnswer};
use rustix::termios::{Termios, Winsize};

use crate::remote::Loopback;
use crate::{Init, SandboxError};

/// A command that has passed the policy.
pub struct Launch {
    pub command: Command,
    /// How the receipt shows it. An engine's own process has no label, and is not listed.
    pub label: Option<String>,
    pub stdio: Vec<OwnedFd>,
}

/// The user's terminal, which a command's own is to resemble.
#[derive(Clone)]
pub struct Terminal {
    pub size: Winsize,
    pub modes: Termios,
}

pub trait Place: Send + Sync {
    /// Gives the directory in which the run starts, by its real path there.
    fn cwd(&self) -> &str;

    /// Describes the machine, unless it is this one.
    fn context(&self) -> Option<&RemoteContext> {
        None
    }

    /// Gives the way to the place's loopback, unless it is this machine's.
    fn loopback(&self) -> Option<Loopback> {
        None
    }

    fn spawn<'p>(&'p self, init: &'p Init, launch: Launch) -> BoxFuture<'p, SyncAnswer>;

    /// Starts a command with a pty of its own for each of its first three descriptors that is not sent. It gives the
    /// process's id, and a descriptor that carries the pty's input and output.
    fn spawn_in_terminal<'p>(
        &'p self,
        init: &'p Init,
        launch: Launch,
        terminal: Terminal,
    ) -> BoxFuture<'p, Result<(i32, OwnedFd), Refusal>>;

    /// Says whether a command can have a pty for only some of its standard streams.
    fn mixes_terminal_with_pipes(&self) -> bool;

    /// Resizes the pty that [`Self::spawn_in_terminal`] gave.
    fn resize<'p>(&'p self, pid: i32, pty: &'p OwnedFd, size: Winsize) -> BoxFuture<'p, ()>;

    fn signal<'p>(&'p self, init: &'p Init, signal: Signal) -> BoxFuture<'p, SyncAnswer>;

    /// Runs a script about the place's own files. A place whose files the worker opens itself gives `None`.
    fn run_script<'p>(&'p self, _: &'p Init, _script: &'p [u8]) -> Option<BoxFuture<'p, ScriptAnswer>> {
        None
    }

    /// Completes if the place can no longer be reached.
    fn until_lost(&self) -> BoxFuture<'_, SandboxError> {
        Box::pin(std::future::pending())
    }

    /// Waits until the output of the commands that have exited has been delivered, however slow its reader is.
    /// It may kill what is still running, which could hold that output open.
    fn flush(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    /// Kills what is still running and that the init does not know of, and says how many processes that was.
    fn stop(&self) -> BoxFuture<'_, usize> {
        Box::pin(async { 0 })
    }

    /// Says where a server belongs that is to outlive a run, if the place has an answer.
    fn advice_on_servers(&self) -> &'static str {
        ""
    }
}
