//! A shell in the environment, which runs one script after another.

use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::FutureExt;
use run_code_policy::quote;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use crate::frames::{Frames, Piece};
use crate::{Backend, BackendError, Connection, Result};

const READ_BYTES: usize = 64 * 1024;
/// What is kept of each output of a script.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// What a script that has ended leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// A signal gives 128 plus its number.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Writes a call of a shell function, with each argument quoted.
pub fn shell_call(function: &str, arguments: &[impl AsRef<str>]) -> String {
    arguments.iter().fold(function.to_owned(), |line, argument| line + " " + &quote::shell(argument.as_ref()))
}

pub(crate) fn random_word() -> Result<String> {
    let number =
        getrandom::u64().map_err(|error| BackendError(format!("the system gives no random numbers: {error}")))?;
    Ok(format!("{number:016x}"))
}

pub(crate) fn keep(output: &mut Vec<u8>, bytes: &[u8]) {
    output.extend_from_slice(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - output.len())]);
}

pub(crate) struct Shell {
    place: String,
    output: ReadHalf<Connection>,
    /// This is gone once a command has been given it.
    pub input: Option<WriteHalf<Connection>>,
    frames: Frames,
    /// Goes with the first script, so that a shell which was never used has been sent nothing.
    prelude: String,
    pub last_read: Instant,
}

impl Shell {
    pub async fn open(backend: &dyn Backend) -> Result<Self> {
        Self::over(backend.start_shell().await?, backend.describe())
    }

    pub fn over(connection: Connection, place: String) -> Result<Self> {
        let (nonce, (output, input)) = (random_word()?, tokio::io::split(connection));
        let prelude = Frames::marker_variable(&nonce) + include_str!("prelude.sh");
        Ok(Self { place, output, input: Some(input), frames: Frames::new(&nonce), prelude, last_read: Instant::now() })
    }

    pub fn lost(&self, cause: impl std::fmt::Display) -> BackendError {
        let (subject, cause) = (format!("the connection to {}", self.place), cause.to_string());
        let fact = if cause.starts_with(&subject) { cause } else { format!("{subject} was lost ({cause})") };
        BackendError(format!(
            "{fact}. What was running may have had its effect, and was not tried again; check that before repeating it"
        ))
    }

    pub async fn send(&mut self, script: &[u8]) -> Result<()> {
        let whole = [std::mem::take(&mut self.prelude).as_bytes(), script, b"\n"].concat();
        self.write(&whole).await
    }

    /// Sends the one script of a shell that `terminal.sh` has started. A terminal would act on many bytes, and cuts
    /// long lines, so it goes as short lines of Base64.
    pub async fn send_through_terminal(&mut self, script: &str) -> Result<()> {
        let whole = std::mem::take(&mut self.prelude) + script;
        let lines = String::from_iter(whole.as_bytes().chunks(750).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n"));
        self.write((lines + ".\n").as_bytes()).await
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let Some(input) = &mut self.input else { return Err(self.lost("its input is in use")) };
        let sent = async { input.write_all(bytes).await.and(input.flush().await) }.await;
        sent.map_err(|error| self.lost(error))
    }

    /// Reads the next piece. Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Piece> {
        loop {
            if let Some(piece) = self.frames.next() {
                return Ok(piece);
            }
            self.frames.unread.reserve(READ_BYTES);
            match self.output.read_buf(&mut self.frames.unread).await {
                Ok(0) => return Err(self.lost("its shell ended")),
                Ok(_) => self.last_read = Instant::now(),
                Err(error) => return Err(self.lost(error)),
            }
        }
    }

    /// Skips what comes before it, such as a complaint of the shell's start-up.
    pub async fn next_frame(&mut self) -> Result<(u8, String)> {
        loop {
            if let Piece::Frame(letter, text) = self.next().await? {
                return Ok((letter, text));
            }
        }
    }

    /// Says whether a shell that is between scripts, and so has nothing to say, is still connected.
    pub fn seems_alive(&mut self) -> bool {
        loop {
            match self.next().now_or_never() {
                None => return true,
                Some(Ok(Piece::Bytes(_))) => {}
                Some(_) => return false,
            }
        }
    }

    /// Runs `own` in the shell itself, and then a script that needs no input, leaves nothing running
    /// and cannot change the shell.
    pub async fn capture(&mut self, own: &str, script: &[u8]) -> Result<Output> {
        self.send(&[own.as_bytes(), b"\nframe S; capture ", &quote::shell_bytes(script)].concat()).await?;
        self.next_frame().await?;
        let (mut output, mut has_ended) = (Output::default(), false);
        loop {
            match self.next().await? {
                Piece::Bytes(bytes) => keep(if has_ended { &mut output.stderr } else { &mut output.stdout }, &bytes),
                Piece::Frame(b'X', status) => (output.status, has_ended) = (status.parse().unwrap_or(1), true),
                Piece::Frame(..) => return Ok(output),
            }
        }
    }

    /// Gives the shell's input and output, once a script has handed them to a program.
    pub fn into_connection(self) -> Option<Connection> {
        let output = std::io::Cursor::new(self.frames.unread).chain(self.output);
        Some(Box::new(tokio::io::join(output, self.input?)))
    }
}
