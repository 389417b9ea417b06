//! A program's output, memory and refusals, on their way to the run.

use std::io::{self, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use run_code_policy::{Denial, Note};
use run_code_protocol::Level;
use run_code_protocol::worker::FromWorker;
use run_code_wasi::{Host, Output};

use crate::link::Link;
use crate::memory;
use crate::ops::run::send_output;

/// The receipt has the rest.
const MAX_NOTED_DENIALS: usize = 3;
/// What a piece of output costs besides its bytes, here and as a buffer in V8.
const PIECE_BYTES: usize = 256;

pub struct ProgramHost {
    link: Arc<Link>,
    bell: UnixStream,
    streams: bool,
    /// In order, with a new piece at each change of stream.
    output: Mutex<Vec<(Output, Vec<u8>)>>,
    charged: AtomicUsize,
    noted: Mutex<Vec<Note>>,
}

/// Rings even if the program's thread panics.
pub struct LastRing(Arc<ProgramHost>);

impl Drop for LastRing {
    fn drop(&mut self) {
        // Fails only if nobody is listening.
        let _ = self.0.bell.shutdown(Shutdown::Write);
    }
}

impl ProgramHost {
    pub fn new(link: Arc<Link>, bell: UnixStream, streams: bool) -> io::Result<Self> {
        bell.set_nonblocking(true)?;
        Ok(Self { link, bell, streams, output: Mutex::default(), charged: 0.into(), noted: Mutex::default() })
    }

    pub fn ring_when_dropped(self: Arc<Self>) -> LastRing {
        LastRing(self)
    }

    fn output(&self) -> MutexGuard<'_, Vec<(Output, Vec<u8>)>> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take_output(&self) -> Vec<(Output, Vec<u8>)> {
        std::mem::take(&mut self.output())
    }
}

impl Drop for ProgramHost {
    fn drop(&mut self) {
        memory::refund_program(*self.charged.get_mut());
    }
}

impl Host for ProgramHost {
    fn write(&self, output: Output, bytes: &[u8]) {
        if self.streams {
            return send_output(&self.link, if output == Output::Stdout { Level::Log } else { Level::Error }, bytes);
        }
        self.grow(bytes.len());
        let mut pieces = self.output();
        match pieces.last_mut() {
            Some((last, piece)) if *last == output => piece.extend_from_slice(bytes),
            _ => {
                self.grow(PIECE_BYTES);
                pieces.push((output, bytes.to_vec()));
            }
        }
    }

    fn grow(&self, bytes: usize) {
        self.charged.fetch_add(bytes, Relaxed);
        if memory::charge_program(bytes) {
            // If the socket is full, the bell is ringing already.
            let _ = (&self.bell).write(&[0]);
        }
    }

    fn denied(&self, denial: &Denial) {
        let mut noted = self.noted.lock().unwrap_or_else(PoisonError::into_inner);
        let note = Note::of_denial("The sandbox stood in a WASI program's way", denial.clone());
        if noted.len() < MAX_NOTED_DENIALS && !noted.contains(&note) {
            noted.push(note.clone());
            self.link.send(&FromWorker::Note(note), &[]);
        }
    }
}
