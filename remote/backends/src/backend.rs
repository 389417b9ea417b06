//! The little that differs between back ends. All else is built on a shell.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{Pty, TerminalSize};

pub type Result<T> = std::result::Result<T, BackendError>;

/// Names the cause and the remedy, and never holds a token.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BackendError(pub String);

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

/// Bytes both ways, with back-pressure. Dropping it disconnects.
pub type Connection = Box<dyn Duplex>;

pub trait Backend: Send + Sync {
    /// Names the environment as a sentence would: `the Sprite dev`.
    fn describe(&self) -> String;

    /// Starts `sh` with no arguments and no terminal, and gives its standard input and output. What
    /// it writes to standard error may be mixed in. Shutting the connection down ends the input.
    ///
    /// It returns once the shell is attached, so that no output is lost. A shell that has been sent
    /// nothing has done nothing, so this may retry.
    fn start_shell(&self) -> BoxFuture<'_, Result<Connection>>;

    /// Starts a program in a new terminal. Others may see `argv`, so it must hold no secret.
    fn start_terminal<'b>(&'b self, _argv: &'b [&'b str], _size: TerminalSize) -> BoxFuture<'b, Result<Pty>> {
        Box::pin(async {
            Err(BackendError(format!("{} gives no terminals; redirect standard input", self.describe())))
        })
    }

    /// Connects to a port on the environment's loopback, giving `None` if nothing listens there. A
    /// back end that has no way of its own gives no future, and a shell relays the connection.
    fn connect(&self, _port: u16) -> Option<BoxFuture<'_, Result<Option<Connection>>>> {
        None
    }

    /// Says whether nothing but runs has any business there, so that a process with no known owner can be killed.
    fn only_serves_runs(&self) -> bool {
        false
    }

    /// How long an unused shell is kept for the next command. An open one keeps the environment awake.
    fn keeps_shells_for(&self) -> Duration;
}
