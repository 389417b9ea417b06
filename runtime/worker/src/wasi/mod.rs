//! WASI programs: each runs on a thread of this process, and so under its limits.

mod code;
mod host;

use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use run_code_files::{FileError, FileSystem};
use run_code_policy::{Denial, Policy};
use run_code_wasi::{Input, Invocation, View};
use serde::{Deserialize, Serialize};

pub use code::{Source, build};
pub use host::ProgramHost;

use crate::link::Link;

/// `shims/wasi/index.ts` has the other side.
#[derive(Deserialize)]
pub struct Job {
    /// Beginning with the program's name.
    args: Vec<String>,
    env: Vec<(String, String)>,
    cwd: PathBuf,
    preopens: Option<Vec<(String, PathBuf)>>,
    streams: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Ending {
    Exited(u32),
    /// Worded to follow the program's name.
    Failed(String),
    Unreadable {
        errno: i32,
        denial: Option<Box<Denial>>,
    },
}

impl From<FileError> for Ending {
    fn from(error: FileError) -> Self {
        let errno = error.errno();
        Self::Unreadable { errno, denial: if let FileError::Denied(denial) = error { Some(denial) } else { None } }
    }
}

impl From<std::io::Error> for Ending {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("cannot be started: {error}"))
    }
}

pub struct Services {
    pub link: Arc<Link>,
    pub files: Arc<dyn FileSystem>,
    pub policy: Arc<Policy>,
}

pub struct Running {
    pub host: Arc<ProgramHost>,
    pub thread: JoinHandle<Ending>,
}

/// A byte on `bell` asks the event loop for a turn, and its end says that the program has ended.
/// Without `stdin` the program reads the run's own.
pub fn start(
    Job { args, env, cwd, preopens, streams }: Job,
    source: Source,
    stdin: Option<Vec<u8>>,
    bell: UnixStream,
    Services { link, files, policy }: Services,
) -> std::io::Result<Running> {
    let host = Arc::new(ProgramHost::new(link.clone(), bell, streams)?);
    run_code_wasi::Host::grow(&*host, stdin.as_ref().map_or(0, Vec::len));
    let view = preopens.map_or(View::Real { cwd }, View::Preopens);
    let stdin = stdin.map_or(Input::Inherited, Input::of);
    let invocation = Invocation { args, env, view, stdin, files, policy, host: host.clone() };
    let ends = host.clone().ring_when_dropped();
    let thread = std::thread::Builder::new().name("wasi".into()).spawn(move || {
        let _ends = ends;
        let name = invocation.args.first().and_then(|name| Path::new(name).file_name()).unwrap_or_default();
        match code::obtain(&link, &*invocation.files, source, &name.to_string_lossy()) {
            Ok(program) => {
                program.run(invocation).map_or_else(|failure| Ending::Failed(failure.to_string()), Ending::Exited)
            }
            Err(ending) => ending,
        }
    })?;
    Ok(Running { host, thread })
}
