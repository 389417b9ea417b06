//! Opens a shell in a terminal of the environment's own.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::frames::Piece;
use crate::shell::Shell;
use crate::{Backend, Connection, Result};

/// Images have few descriptions of terminals, and most terminals understand this one.
pub const DEFAULT_TERM: &str = "xterm-256color";
/// `terminal.sh` prints this once the terminal has stopped echoing.
const READY: u8 = 0o6;
const READY_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TerminalSize {
    pub rows: u16,
    pub columns: u16,
}

/// Resizes a terminal. It does nothing once the terminal has gone.
pub type Resize = Arc<dyn Fn(TerminalSize) -> BoxFuture<'static, ()> + Send + Sync>;

/// Holds our end of a terminal in the environment.
pub struct Pty {
    pub connection: Connection,
    pub resize: Resize,
}

/// Gives a shell that has the variable `tag`, and waits for [`Shell::send_through_terminal`].
pub(crate) async fn open(backend: &dyn Backend, tag: &str, size: TerminalSize) -> Result<(Shell, Resize)> {
    let argv = ["env", tag, "sh", "-c", include_str!("terminal.sh")];
    let Pty { connection, resize } = backend.start_terminal(&argv, size).await?;
    let mut shell = Shell::over(connection, backend.describe())?;
    let ready = async {
        while !matches!(shell.next().await?, Piece::Bytes(bytes) if bytes.contains(&READY)) {}
        Ok(())
    };
    let ready = tokio::time::timeout(READY_PATIENCE, ready).await;
    ready.unwrap_or_else(|_| Err(shell.lost("its terminal does not answer")))?;
    // An older Docker engine takes a size only for a terminal that is in use.
    resize(size).await;
    Ok((shell, resize))
}
