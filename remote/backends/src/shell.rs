//! A shell in the environment, which runs one script after another.

use std::time::Instant;

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};

use crate::frames::{Frames, Piece};
use crate::{Backend, BackendError, Connection, Result};

const READ_BYTES: usize = 64 * 1024;
/// What is kept of each output of a script.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// What a script that has ended leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// 128 and its number for a signal.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// One word for a POSIX shell.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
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
    /// Gone once a command has been given it.
    pub input: Option<WriteHalf<Connection>>,
    frames: Frames,
    /// Goes with the first script, so that a shell which was never used has been sent nothing.
    prelude: String,
    pub last_heard: Instant,
}

impl Shell {
    pub async fn open(backend: &dyn Backend) -> Result<Self> {
        Self::over(backend.start_shell().await?, backend.describe())
    }

    pub fn over(connection: Connection, place: String) -> Result<Self> {
        let (nonce, (output, input)) = (random_word()?, tokio::io::split(connection));
        let prelude = Frames::definition(&nonce) + include_str!("prelude.sh");
        Ok(Self { place, output, input: Some(input), frames: Frames::new(&nonce), prelude, last_heard: Instant::now() })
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
        let Some(input) = &mut self.input else { return Err(self.lost("its input is in use")) };
        let sent = async { input.write_all(&whole).await.and(input.flush().await) }.await;
        sent.map_err(|error| self.lost(error))
    }

    /// Nothing is lost if this is cancelled.
    pub async fn next(&mut self) -> Result<Piece> {
        loop {
            if let Some(piece) = self.frames.next() {
                return Ok(piece);
            }
            self.frames.unread.reserve(READ_BYTES);
            match self.output.read_buf(&mut self.frames.unread).await {
                Ok(0) => return Err(self.lost("its shell ended")),
                Ok(_) => self.last_heard = Instant::now(),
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

    /// For a shell that is between scripts, and so has nothing to say.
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
        self.send(&[own.as_bytes(), b"\nframe S; capture ", &run_code_policy::quote::shell_bytes(script)].concat())
            .await?;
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

    /// For a script that has handed the shell's input and output to a program.
    pub fn into_connection(self) -> Option<Connection> {
        let output = std::io::Cursor::new(self.frames.unread).chain(self.output);
        Some(Box::new(tokio::io::join(output, self.input?)))
    }
}
