//! Carries a remote command's input and output from and to the descriptors that the worker gave for them.
//!
//! The worker shares those descriptors and can make them block, so they are used on threads of their own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use run_code_backends::{Process, ProcessEvent, Resize, RunScope};
use run_code_protocol::MB;
use run_code_protocol::command::ExitStatus;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::time::timeout;

use super::Loss;

/// Output that has arrived and has not been taken. Past this the command has to wait.
const QUEUE_BYTES: usize = MB;
/// The exit of a command that has been signalled must get past what is on its way.
const MORE_AFTER_SIGNAL: usize = 32 * MB;
/// An exit is told after the output, unless something that the command left behind keeps that open.
const EXIT_WAITS_FOR_OUTPUT: Duration = Duration::from_millis(250);
/// Little output trails an exit. More than this, or a longer wait in all, is the doing of a process that has escaped
/// the sweep. Time that is spent on a slow reader does not count.
const DRAIN_BYTES: usize = 4 * MB;
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);
/// How often a thread looks whether it is still wanted.
const POLL_STEP: Timespec = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };

pub struct Relay {
    /// This resizes the command's terminal, if it has one.
    pub resize: Option<Resize>,
    room: Semaphore,
    /// This has one bit for each signal that has been sent.
    signals: AtomicU64,
    is_draining: watch::Sender<bool>,
}

fn bit(signal: i32) -> u64 {
    u32::try_from(signal - 1).ok().and_then(|shift| 1u64.checked_shl(shift)).unwrap_or(0)
}

/// Reads or writes on a thread of its own, or gives `None` if the descriptor is not ready yet.
async fn on_thread<T: Send + 'static>(
    file: &Arc<File>,
    direction: PollFlags,
    transfer: impl FnOnce(&File) -> io::Result<T> + Send + 'static,
) -> io::Result<Option<T>> {
    let file = file.clone();
    let attempt = move || match poll(&mut [PollFd::new(&*file, direction)], Some(&POLL_STEP))? {
        0 => Ok(None),
        _ => transfer(&file).map(Some),
    };
    match tokio::task::spawn_blocking(attempt).await? {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => Ok(None),
        done => done,
    }
}

async fn feed(source: OwnedFd, mut stdin: impl AsyncWrite + Unpin) -> io::Result<()> {
    let source = Arc::new(File::from(source));
    let read = |mut file: &File| {
        let mut chunk = vec![0; 64 * 1024];
        let count = file.read(&mut chunk)?;
        chunk.truncate(count);
        Ok(chunk)
    };
    loop {
        match on_thread(&source, PollFlags::IN, read).await {
            Ok(None) => {}
            Ok(Some(chunk)) if !chunk.is_empty() => stdin.write_all(&chunk).await.and(stdin.flush().await)?,
            _ => return stdin.shutdown().await,
        }
    }
}

async fn write_all(file: &Arc<File>, mut bytes: bytes::Bytes) -> io::Result<()> {
    while !bytes.is_empty() {
        let rest = bytes.clone();
        let written = on_thread(file, PollFlags::OUT, move |mut file| file.write(&rest)).await?;
        bytes = bytes.slice(written.unwrap_or(0)..);
    }
    Ok(())
}

impl Relay {
    pub fn new(resize: Option<Resize>) -> Self {
        Self { resize, room: Semaphore::new(QUEUE_BYTES), signals: 0.into(), is_draining: watch::Sender::new(false) }
    }

    /// Makes [`Self::carry`] return once the output that is under way has been delivered.
    pub fn drain(&self) {
        self.is_draining.send_replace(true);
    }

    /// Gives the process's next event. While draining, it waits only for what is left of `patience`.
    async fn next_event(&self, process: &mut Process, loss: &Loss, patience: &mut Duration) -> Option<ProcessEvent> {
        let mut is_draining = self.is_draining.subscribe();
        let event = tokio::select! {
            biased;
            event = process.next() => event,
            _ = async { is_draining.wait_for(|is_draining| *is_draining).await.is_ok() } => {
                let began = Instant::now();
                let event = timeout(*patience, process.next()).await.ok()?;
                *patience = patience.saturating_sub(began.elapsed());
                event
            }
        };
        loss.or_halt(event).await
    }

    pub fn expect(&self, signal: i32) {
        if signal != 0 && self.signals.fetch_or(bit(signal), Ordering::Relaxed) == 0 {
            self.room.add_permits(MORE_AFTER_SIGNAL);
        }
    }

    pub fn was_sent(&self, signal: i32) -> bool {
        self.signals.load(Ordering::Relaxed) & bit(signal) != 0
    }

    /// A shell does not name every signal that ends a command.
    fn named(&self, status: ExitStatus) -> ExitStatus {
        match status {
            ExitStatus::Code(code @ 129..) if self.was_sent(code - 128) => ExitStatus::Signal(code - 128),
            other => other,
        }
    }

    /// Returns when the command has exited and its output has been delivered.
    pub(super) async fn carry(
        &self,
        mut process: Process,
        [stdin, stdout, stderr]: [Option<OwnedFd>; 3],
        scope: &RunScope,
        loss: &Loss,
        exited: impl FnOnce(ExitStatus),
    ) {
        let (pid, input) = (process.pid, stdin.zip(process.stdin.take()));
        let feeding = async {
            if let Some((source, stdin)) = input {
                // A command need not read all of its input.
                let _ = feed(source, stdin).await;
            }
            std::future::pending().await
        };
        let [(to_stdout, for_stdout), (to_stderr, for_stderr)] = [(); 2].map(|()| mpsc::unbounded_channel());
        let (exit, exit_status) = oneshot::channel();
        let receiving = async move {
            let (mut exit, mut patience, mut drained) = (Some(exit), DRAIN_PATIENCE, 0);
            while drained < DRAIN_BYTES
                && let Some(event) = self.next_event(&mut process, loss, &mut patience).await
            {
                let (queue, bytes) = match event {
                    ProcessEvent::Stdout(bytes) => (&to_stdout, bytes),
                    ProcessEvent::Stderr(bytes) => (&to_stderr, bytes),
                    ProcessEvent::Exited(status) => {
                        scope.forget(pid);
                        _ = exit.take().map(|exit| exit.send(status));
                        continue;
                    }
                };
                drained += if *self.is_draining.borrow() { bytes.len() } else { 0 };
                // Small pieces cost more than their length.
                let room = self.room.acquire_many(bytes.len().clamp(1024, QUEUE_BYTES) as u32).await;
                _ = queue.send((bytes::Bytes::copy_from_slice(&bytes), room));
            }
        };
        let deliver = async |descriptor: Option<OwnedFd>, mut queue: mpsc::UnboundedReceiver<(bytes::Bytes, _)>| {
            let mut file = descriptor.map(|descriptor| Arc::new(File::from(descriptor)));
            while let Some((bytes, _room)) = queue.recv().await {
                if let Some(open) = &file
                    && write_all(open, bytes).await.is_err()
                {
                    file = None;
                    self.expect(libc::SIGPIPE);
                    loss.or_halt(scope.signal(pid, libc::SIGPIPE, true).await).await;
                }
            }
        };
        let mut carrying = pin!(async {
            tokio::select! {
                _ = async { tokio::join!(receiving, deliver(stdout, for_stdout), deliver(stderr, for_stderr)) } => {}
                () = feeding => {}
            }
        });
        let mut exit_status = pin!(exit_status);
        let (status, is_done) = tokio::select! {
            biased;
            status = &mut exit_status => (status, timeout(EXIT_WAITS_FOR_OUTPUT, &mut carrying).await.is_ok()),
            () = &mut carrying => (exit_status.await, true),
        };
        let unknown = || {
            run_code_backends::BackendError(format!("a command in {} ended with no status", scope.remote().describe()))
        };
        exited(self.named(loss.or_halt(status.map_err(|_| unknown())).await));
        if !is_done {
            carrying.await;
        }
    }
}
