//! Machine code for WASI programs.
//!
//! As with JavaScript, a worker can only offer a program's bytes, a builder compiles them, and we take the digest
//! that the result is stored under. But here the worker waits, since it has no compiler to fall back on.

mod builder;
mod source;
mod store;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use run_code_policy::Note;
use run_code_protocol::MB;
use run_code_protocol::code::{Bytes, Digest};
use run_code_protocol::jail::Occupant;
use run_code_protocol::wasi::{CodeReply, MAX_PROGRAM_BYTES, Origin, Wanted, too_large};
use run_code_protocol::worker::Preparation;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_blocking};

use super::{CodeCache, RunCode};
use crate::request::Event;
use run_code_sandbox::Receipt;
use run_code_sandbox::link::{self, Receiver, Sender};

pub use store::ProgramStore;

/// A small program is compiled in silence.
const FIRST_PROGRESS_AFTER: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(3);
const MAX_NAME_BYTES: usize = 100;

/// Serves one run, one program at a time. Dropping it ends the builder.
pub struct Programs {
    supply: Supply,
    receipt: Receipt,
    task: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Clone)]
struct Supply {
    cache: Arc<CodeCache>,
    preparation: Arc<Preparation>,
    given: Option<Arc<File>>,
    caller: mpsc::Sender<Event>,
    /// The name of what is being compiled.
    compiling: watch::Sender<Option<String>>,
}

impl Programs {
    pub fn new(code: RunCode<'_>, given: Option<Arc<File>>, caller: mpsc::Sender<Event>, receipt: &Receipt) -> Self {
        let (cache, preparation) = (code.cache.clone(), code.preparation.clone());
        let supply = Supply { cache, preparation, given, caller, compiling: watch::Sender::new(None) };
        Self { supply, receipt: receipt.clone(), task: None }
    }

    /// A worker takes turns by itself, so whatever came before has been answered.
    pub fn serve(&mut self, socket: OwnedFd) {
        if let Some(earlier) = self.task.replace(tokio::spawn(self.supply.clone().converse(socket))) {
            earlier.abort();
        }
    }
}

impl Drop for Programs {
    fn drop(&mut self) {
        self.task.iter().for_each(JoinHandle::abort);
        if let Some(name) = &*self.supply.compiling.borrow() {
            self.receipt.note(Note::run(format!(
                "{name} was still being compiled, and that work is lost. It is needed only once, and can take a minute: \
                 give one run a timeout that is long enough."
)));
        }
    }
}

impl Supply {
    async fn converse(self, socket: OwnedFd) -> io::Result<()> {
        let (to_worker, mut from_worker) = link::split(socket.into())?;
        let (wanted, mut descriptors) = from_worker.receive().await?;
        let code = self.obtain(wanted, descriptors.pop(), &to_worker, &mut from_worker).await;
        match code.unwrap_or_else(|error| Err(format!("could not be compiled: {error}"))) {
            Ok(code) => to_worker.send(&CodeReply::Code, &[code.as_fd()]).await,
            Err(reason) => to_worker.send(&CodeReply::Refused(reason), &[]).await,
        }
    }

    async fn obtain(
        &self,
        Wanted { mut name, origin, afresh }: Wanted,
        attached: Option<OwnedFd>,
        to_worker: &Sender,
        from_worker: &mut Receiver,
    ) -> io::Result<Result<File, String>> {
        let file = match origin {
            Origin::Request => self.given.clone(),
            Origin::Attached => attached.map(|file| Arc::new(file.into())),
            Origin::Worker(_) => None,
        };
        if file.as_ref().is_some_and(|file| file.metadata().is_ok_and(|found| found.len() > MAX_PROGRAM_BYTES as u64)) {
            return Ok(Err(too_large()));
        }
        let (cache, preparation, opened) = (self.cache.clone(), self.preparation.clone(), file.clone());
        let find = move || {
            let digest = match origin {
                Origin::Worker(digest) => digest,
                _ => source::digest(&*opened.ok_or(io::ErrorKind::InvalidData)?, &cache.programs)?,
            };
            io::Result::Ok(cache.programs.lend(&digest, &preparation.policy).filter(|_| !afresh))
        };
        if let Some(code) = spawn_blocking(find).await?? {
            return Ok(Ok(code));
        }
        let program = match file {
            Some(file) => spawn_blocking(move || source::read(&file)).await??,
            None => {
                to_worker.send(&CodeReply::SendProgram, &[]).await?;
                receive_program(from_worker).await?
            }
        };
        if program.len() > MAX_PROGRAM_BYTES {
            return Ok(Err(too_large()));
        }
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        let name = run_code_policy::quote::plain(&name);
        self.compiling.send_replace(Some(name.clone()));
        let size = program.len();
        let code = tokio::select! {
            code = self.compile(program, afresh) => code,
            never = self.show_progress(&name, size) => match never {},
        };
        self.compiling.send_replace(None);
        code
    }

    async fn find(&self, digest: Digest) -> io::Result<Option<File>> {
        let (cache, preparation) = (self.cache.clone(), self.preparation.clone());
        Ok(spawn_blocking(move || cache.programs.lend(&digest, &preparation.policy)).await?)
    }

    async fn compile(&self, program: Vec<u8>, afresh: bool) -> io::Result<Result<File, String>> {
        let (digest, program): (Digest, _) = spawn_blocking(|| (blake3::hash(&program).into(), program)).await?;
        let claim = self.cache.programs.claim(&digest).await;
        // Whoever had the claim before us may have compiled it.
        if !afresh && let Some(code) = self.find(digest).await? {
            return Ok(Ok(code));
        }
        let built =
            builder::build(self.cache.host.new_jail(&self.preparation.policy, Occupant::Worker)?, program).await?;
        if let (Ok(code), Ok(claim)) = (&built, claim) {
            let code = code.try_clone()?;
            // A failure only means that the next run compiles it again.
            let _ = spawn_blocking(move || claim.fill(&code)).await;
        }
        Ok(built)
    }

    async fn show_progress(&self, name: &str, size: usize) -> std::convert::Infallible {
        let began = Instant::now();
        tokio::time::sleep(FIRST_PROGRESS_AFTER).await;
        let mut text = format!("compiling {name} ({:.1} MB), once for this project", size as f64 / MB as f64);
        loop {
            // A caller need not listen.
            let _ = self.caller.send(Event::Progress { text }).await;
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            text = format!("still compiling {name}, after {} s", began.elapsed().as_secs());
        }
    }
}

/// Stops once it has more than a program may be.
async fn receive_program(source: &mut Receiver) -> io::Result<Vec<u8>> {
    let mut program = Vec::new();
    loop {
        let (Bytes(chunk), _) = source.receive().await?;
        program.extend_from_slice(&chunk);
        if chunk.is_empty() || program.len() > MAX_PROGRAM_BYTES {
            return Ok(program);
        }
    }
}
