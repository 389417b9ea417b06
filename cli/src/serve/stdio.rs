//! Lines on standard input and output.
//!
//! Both are served by the executor, since waking a thread costs a call a tenth of its time. Other processes may share
//! them, so they are not made non-blocking: each read or write waits until it cannot block.

use std::io::{self, Stdin};
use std::os::fd::{AsFd, AsRawFd};

use run_code_supervisor::MAX_VALUE_BYTES;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::pipe::PIPE_BUF;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

const QUEUED_LINES: usize = 256;
const READ_BYTES: usize = 64 * 1024;

pub struct TooLong;

impl std::fmt::Display for TooLong {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "a line may have at most {} MB; pass data in a file", MAX_VALUE_BYTES >> 20)
    }
}

/// `None` for a regular file, which cannot be watched and is always ready.
struct Readiness<Stream: AsRawFd>(Option<AsyncFd<Stream>>, Interest);

impl<Stream: AsFd + AsRawFd> Readiness<Stream> {
    fn of(stream: Stream, interest: Interest) -> Self {
        // SAFETY: this process never closes or replaces its standard streams.
        Self(unsafe { AsyncFd::register_with_interest(stream, interest) }.ok(), interest)
    }

    async fn wait(&self) -> io::Result<()> {
        tokio::task::coop::consume_budget().await;
        let Self(Some(stream), interest) = self else { return Ok(()) };
        let wanted = if interest.is_readable() { PollFlags::IN } else { PollFlags::OUT };
        while retry_on_intr(|| poll(&mut [PollFd::new(stream, wanted)], Some(&Timespec::default())))? == 0 {
            stream.ready(*interest).await?.clear_ready();
        }
        Ok(())
    }

    /// Completes when a pipe has lost its reader, which a silent run would not find out by writing.
    async fn broken(&self) {
        match &self.0 {
            Some(stream) => drop(stream.ready(Interest::ERROR).await),
            None => std::future::pending().await,
        }
    }
}

/// The channel closes at the end of input.
pub fn read_lines() -> mpsc::Receiver<Result<Vec<u8>, TooLong>> {
    let (lines, receiver) = mpsc::channel(1);
    tokio::spawn(split_into_lines(Readiness::of(io::stdin(), Interest::READABLE), lines));
    receiver
}

/// Takes the next line. If the client is not reading and many of its requests are `waiting`, it first has to read.
pub async fn next_line(
    lines: &mut mpsc::Receiver<Result<Vec<u8>, TooLong>>,
    client: &mpsc::Sender<Vec<u8>>,
    waiting: usize,
) -> Option<Result<Vec<u8>, TooLong>> {
    if waiting > QUEUED_LINES {
        tokio::select! {
            _ = client.reserve() => {}
            () = until_input_is_closed() => return None,
        }
    }
    lines.recv().await
}

/// Completes once the client has closed its end, even if there is input that has not been read.
async fn until_input_is_closed() {
    let is_closed = || poll(&mut [PollFd::new(&io::stdin(), PollFlags::RDHUP)], Some(&Timespec::default())) == Ok(1);
    loop {
        // A client that has sent all and is reading slowly gets this long to make room.
        tokio::time::sleep(super::FAREWELL).await;
        if is_closed() {
            return;
        }
    }
}

async fn split_into_lines(stdin: Readiness<Stdin>, lines: mpsc::Sender<Result<Vec<u8>, TooLong>>) -> Option<()> {
    let mut buffer = vec![0; READ_BYTES];
    // `None` while the rest of a refused line is passed over.
    let mut unfinished = Some(Vec::new());
    loop {
        stdin.wait().await.ok()?;
        let length = retry_on_intr(|| rustix::io::read(io::stdin(), &mut buffer)).ok()?;
        if length == 0 {
            return lines.send(Ok(unfinished?)).await.ok();
        }
        for piece in buffer[..length].split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            unfinished.iter_mut().for_each(|line| line.extend_from_slice(text.unwrap_or(piece)));
            if unfinished.take_if(|line| line.len() > MAX_VALUE_BYTES).is_some() {
                lines.send(Err(TooLong)).await.ok()?;
            }
            if let Some(line) = text.and_then(|_| unfinished.replace(Vec::new())) {
                lines.send(Ok(line)).await.ok()?;
            }
        }
    }
}

/// The channel closes if the reader goes away. The task ends when all has been written.
pub fn write_lines() -> (mpsc::Sender<Vec<u8>>, JoinHandle<io::Result<()>>) {
    let (sender, mut lines) = mpsc::channel::<Vec<u8>>(QUEUED_LINES);
    let stdout = Readiness::of(io::stdout(), Interest::WRITABLE | Interest::ERROR);
    let writing = async move {
        let mut batch = Vec::new();
        while tokio::select! {
            biased;
            count = lines.recv_many(&mut batch, QUEUED_LINES) => count > 0,
            () = stdout.broken() => false,
            never = super::heap::rest() => match never {},
        } {
            let bytes = std::mem::take(&mut batch).concat();
            let mut rest = bytes.as_slice();
            while !rest.is_empty() {
                stdout.wait().await?;
                // A writable pipe has room for this much.
                let piece = &rest[..rest.len().min(PIPE_BUF)];
                rest = &rest[retry_on_intr(|| rustix::io::write(io::stdout(), piece))?..];
            }
        }
        Ok(())
    };
    (sender, tokio::spawn(writing))
}
