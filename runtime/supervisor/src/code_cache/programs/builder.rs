//! Has one program compiled in a jail of its own, under limits of its own.

use std::fs::File;
use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use run_code_protocol::MB;
use run_code_protocol::code::Bytes;
use run_code_protocol::wasi::CHUNK_BYTES;
use run_code_protocol::worker::{FromWorker, ToWorker};

use super::store::{MAX_BYTES, Unsealed};
use crate::watchdog::{Exceeded, Watchdog};
use run_code_sandbox::Jail;
use run_code_sandbox::link;

/// Many times what CRuby or esbuild takes.
const MAX_CPU_MINUTES: u64 = 10;
const MAX_RESIDENT_MB: u64 = 4096;

/// The inner error is worded to follow the program's name.
pub async fn build(jail: Jail, program: Vec<u8>) -> io::Result<Result<File, String>> {
    let Jail { init, worker, mut crash_log, .. } = jail;
    let built = supervise(worker, program).await;
    // Either way this drops the init's socket, which ends the builder.
    match built {
        Err(error) => {
            let cause = match error.kind() {
                UnexpectedEof | BrokenPipe | ConnectionReset => {
                    "the compiler ended early, as it does when the machine runs out of memory; try again.".into()
                }
                _ => error.to_string(),
            };
            Err(io::Error::other(format!("{cause} {}", crash_log.read_when_closed(init).await).trim_end()))
        }
        built => built,
    }
}

async fn supervise(worker: UnixStream, program: Vec<u8>) -> io::Result<Result<File, String>> {
    let (to_builder, mut from_builder) = link::split(worker)?;
    let (ours, theirs) = UnixStream::pair()?;
    to_builder.send(&ToWorker::BuildProgram, &[theirs.as_fd()]).await?;
    drop(theirs);
    let (FromWorker::Ready(idle), lane) = from_builder.receive().await? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let watchdog = Watchdog::new(lane.first().ok_or(io::ErrorKind::InvalidData)?, idle)?;
    tokio::select! {
        built = exchange(ours, program) => built,
        exceeded = watchdog.until_past(MAX_CPU_MINUTES * 60_000, MAX_RESIDENT_MB * MB as u64) => {
            let limit = match exceeded {
                Exceeded::Cpu => format!("{MAX_CPU_MINUTES} minutes of CPU"),
                Exceeded::Memory => format!("{MAX_RESIDENT_MB} MB"),
            };
            Ok(Err(format!("needs more than {limit} to compile, the compiler's limit; use a smaller or optimised build")))
        }
    }
}

async fn exchange(socket: UnixStream, program: Vec<u8>) -> io::Result<Result<File, String>> {
    let (to_builder, mut from_builder) = link::split(socket)?;
    for chunk in program.chunks(CHUNK_BYTES).chain([&[][..]]) {
        to_builder.send(&Bytes(chunk.to_vec()), &[]).await?;
    }
    drop(program);
    if let (Err::<(), String>(reason), _) = from_builder.receive().await? {
        return Ok(Err(reason));
    }
    let (mut code, mut size) = (Unsealed::new()?, 0);
    loop {
        let (Bytes(chunk), _) = from_builder.receive().await?;
        size += chunk.len() as u64;
        if size > MAX_BYTES {
            return Ok(Err(format!("compiles to more than {} MB of code; use a smaller build", MAX_BYTES / MB as u64)));
        }
        if chunk.is_empty() {
            return code.seal().map(Ok);
        }
        code.0.write_all(&chunk)?;
    }
}
