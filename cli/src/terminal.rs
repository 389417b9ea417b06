//! Connects the user's terminal to a program's own pty. The program never holds the user's, so it cannot type into it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use run_code_sandbox::Terminal;
use rustix::termios::{self, OptionalActions, OutputModes, Termios, Winsize, isatty};
use tokio::task::JoinHandle;

pub struct UserTerminal {
    /// Standard input, if that is the terminal and we are in the foreground.
    keyboard: Option<File>,
    screen: File,
    modes: Termios,
    /// Whether the program has the terminal to itself. In a pipeline, other programs print there too.
    is_exclusive: bool,
}

/// A terminal whose bytes are being copied. Dropping it restores the user's modes.
pub struct Relay {
    pub pty: OwnedFd,
    terminal: UserTerminal,
    output: Option<JoinHandle<()>>,
}

impl UserTerminal {
    /// Finds the terminal among our standard streams. Unless `allows_pipes`, it must be all three.
    pub fn find(allows_pipes: bool) -> io::Result<Option<Self>> {
        let own = |stream: &dyn AsFd| isatty(stream).then(|| stream.as_fd().try_clone_to_owned().map(File::from));
        let [input, output, errors] =
            [own(&io::stdin()), own(&io::stdout()), own(&io::stderr())].map(Option::transpose);
        let (input, output, errors) = (input?, output?, errors?);
        if !allows_pipes && [&input, &output, &errors].iter().any(|stream| stream.is_none()) {
            return Ok(None);
        }
        let Some(screen) = output.as_ref().or(errors.as_ref()).or(input.as_ref()) else { return Ok(None) };
        let is_in_background =
            |input: &File| termios::tcgetpgrp(input).is_ok_and(|group| group != rustix::process::getpgrp());
        let (screen, keyboard) = (screen.try_clone()?, input.filter(|input| !is_in_background(input)));
        let (modes, is_exclusive) = (termios::tcgetattr(&screen)?, keyboard.is_some() && output.is_some());
        Ok(Some(Self { keyboard, screen, modes, is_exclusive }))
    }

    fn size(&self) -> Winsize {
        termios::tcgetwinsize(&self.screen).unwrap_or(Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 })
    }

    /// Describes the pty that the program is to get.
    pub fn describe(&self) -> Terminal {
        let mut modes = self.modes.clone();
        if !self.is_exclusive {
            // The user's terminal goes on turning line feeds into new lines, which must not be done twice.
            modes.output_modes.remove(OutputModes::OPOST);
        }
        Terminal { size: self.size(), modes }
    }

    /// Starts copying both ways. Keys go to the pty as they are, so it is the pty that acts on Ctrl-C.
    pub fn connect(self, pty: OwnedFd) -> io::Result<Relay> {
        let mut relay = Relay { pty, terminal: self, output: None };
        if let Some(keyboard) = &relay.terminal.keyboard {
            let mut raw = relay.terminal.modes.clone();
            raw.make_raw();
            if !relay.terminal.is_exclusive {
                raw.output_modes = relay.terminal.modes.output_modes;
            }
            termios::tcsetattr(keyboard, OptionalActions::Now, &raw)?;
            let (keyboard, to_program) = (keyboard.try_clone()?, File::from(relay.pty.try_clone()?));
            std::thread::Builder::new().spawn(move || copy(keyboard, to_program))?;
        }
        // Not before the terminal is raw, or it would add a second carriage return to the first lines.
        let (from_program, screen) = (File::from(relay.pty.try_clone()?), relay.terminal.screen.try_clone()?);
        relay.output = Some(tokio::task::spawn_blocking(move || copy(from_program, screen)));
        Ok(relay)
    }
}

/// Copies until either side has gone. A pty's master reports its end as an error.
fn copy(mut from: File, mut to: File) {
    let mut buffer = [0; 16 * 1024];
    while let Ok(count @ 1..) = from.read(&mut buffer)
        && to.write_all(&buffer[..count]).is_ok()
    {}
}

impl Relay {
    pub fn size(&self) -> Winsize {
        self.terminal.size()
    }

    /// Waits for the last output. Every process that had the pty must have ended.
    pub async fn close(mut self) {
        if let Some(output) = self.output.take() {
            // It fails only if the thread has panicked.
            let _ = output.await;
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some(keyboard) = &self.terminal.keyboard {
            // Unread input is dropped, since it may be the terminal's answer to a question that the program asked.
            let _ = termios::tcsetattr(keyboard, OptionalActions::Flush, &self.terminal.modes);
        }
    }
}
