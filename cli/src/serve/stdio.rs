//! Lines on standard input and output, each on a thread of its own since either may block.

use std::io::{self, BufRead, BufWriter, Read, Write};
use std::thread;

use run_code_supervisor::MAX_VALUE_BYTES;
use tokio::sync::{mpsc, oneshot};

const QUEUED_LINES: usize = 256;

pub struct TooLong;

impl std::fmt::Display for TooLong {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "a line may have at most {} MB; pass data in a file", MAX_VALUE_BYTES >> 20)
    }
}

/// The channel closes at the end of input.
pub fn read_lines() -> mpsc::Receiver<Result<Vec<u8>, TooLong>> {
    let (lines, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut stdin).take(MAX_VALUE_BYTES as u64 + 1).read_until(b'\n', &mut line) else { return };
            let fits = line.len() <= MAX_VALUE_BYTES || line.ends_with(b"\n");
            let sent = lines.blocking_send(if fits { Ok(line) } else { Err(TooLong) });
            if sent.is_err() || (!fits && stdin.skip_until(b'\n').is_err()) {
                return;
            }
        }
    });
    receiver
}

/// The channel closes if the reader goes away. The second value completes when all has been written.
pub fn write_lines() -> (mpsc::Sender<Vec<u8>>, oneshot::Receiver<io::Result<()>>) {
    let (sender, mut lines) = mpsc::channel::<Vec<u8>>(QUEUED_LINES);
    let (done, finished) = oneshot::channel();
    thread::spawn(move || {
        let mut stdout = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
        let mut batch = Vec::new();
        let mut write_all = || {
            while lines.blocking_recv_many(&mut batch, QUEUED_LINES) > 0 {
                batch.drain(..).try_for_each(|line| stdout.write_all(&line))?;
                stdout.flush()?;
            }
            Ok(())
        };
        let _ = done.send(write_all());
    });
    (sender, finished)
}
