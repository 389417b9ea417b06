//! Stands in on this machine for a pty that is in a container or on a Sprite.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use run_code_backends::TerminalSize;
use rustix::termios::Winsize;

/// Holds our end of the socket that carries a terminal's bytes. Dropping it ends the other side's reading at once.
pub struct RemoteTerminal {
    pub size: TerminalSize,
    socket: UnixStream,
}

impl RemoteTerminal {
    /// Also gives the descriptors for the command's input and output, and the end that stands for the pty's master.
    pub fn open(size: Winsize) -> io::Result<(Self, [Option<OwnedFd>; 3], OwnedFd)> {
        let (socket, master) = UnixStream::pair()?;
        let stdio = [Some(socket.try_clone()?.into()), Some(socket.try_clone()?.into()), None];
        Ok((Self { size: size_of(size), socket }, stdio, master.into()))
    }
}

impl Drop for RemoteTerminal {
    fn drop(&mut self) {
        // A thread that waits for input may still hold a copy.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

pub fn size_of(size: Winsize) -> TerminalSize {
    TerminalSize { rows: size.ws_row, columns: size.ws_col }
}
