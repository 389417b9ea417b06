//! One end of a transfer: a directory on this machine or in an environment, and the scripts that run in it.
//!
//! On this machine they run in the sandbox. So what arrives is held to the policy, and is in the history, as a run's
//! own changes are.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use run_code_backends::{Command, ProcessEvent, shell_call};
use run_code_config::credentials::Outside;
use run_code_config::{BackendKind, Flags};
use run_code_policy::{Access, Policy, RunId};
use run_code_sandbox::asking::User;
use run_code_sandbox::exec::{Exec, Start};
use run_code_sandbox::piped::{Program, Stream};
use run_code_sandbox::{Host, Receipt, SandboxError, Spec};
use tokio::io::AsyncWriteExt;

use super::meter::Meter;
use crate::open_environment::OpenEnvironment;
use crate::report::tail;
use crate::{Error, Executor, Result};

const LIBRARY: &str = concat!(include_str!("files.sh"), include_str!("commits.sh"));
/// An answer that is read into memory may be this long, which is enough for about half a million files.
const MAX_ANSWER_BYTES: u64 = 96 << 20;
const MAX_COMPLAINT_BYTES: usize = 4000;

/// This machine's sandbox, whichever back end the config selects.
pub struct Here {
    host: Host,
    pub spec: Arc<Spec>,
}

#[derive(Clone, Copy)]
enum Place<'s> {
    Here(&'s Here),
    There(&'s OpenEnvironment),
}

#[derive(Clone)]
pub struct Side<'s> {
    executor: &'s Executor,
    place: Place<'s>,
    pub directory: PathBuf,
}

/// What a script has left.
pub struct Ran {
    pub is_ok: bool,
    pub output: File,
    pub complaints: String,
    /// Its entry in the history, if it changed files on this machine.
    pub run: Option<RunId>,
}

impl Executor {
    /// Starts the sandbox. `adjust` may add grants.
    pub(crate) fn here(&self, adjust: impl FnOnce(&mut Flags)) -> Result<Here> {
        let (image, container, sprite, sprite_cwd) = (None, None, None, None);
        let backend = Some(BackendKind::Local);
        // The scripts are ours, so a profile that runs no commands is no reason to refuse them.
        let mut flags =
            Flags { backend, image, container, sprite, sprite_cwd, allow_shell: true, ..self.flags.clone() };
        adjust(&mut flags);
        let host = Host::start(flags, (self.launcher)()).map_err(|error| Error::Failed(error.to_string()))?;
        Ok(Here { spec: host.spec()?, host })
    }

    /// Makes a file with no name. It is not in `/tmp`, which is often memory.
    pub(crate) fn spool(&self) -> Result<File> {
        tempfile::tempfile_in(self.project.state_dir()).map_err(|error| self.spool_failure(&error))
    }

    pub(crate) fn spool_failure(&self, error: &io::Error) -> Error {
        let state = self.project.state_dir().display();
        Error::Failed(format!("cannot hold the data of a transfer in {state}: {error}"))
    }
}

impl<'s> Side<'s> {
    pub fn here(executor: &'s Executor, here: &'s Here) -> Self {
        Self { executor, place: Place::Here(here), directory: executor.project.path().into() }
    }

    pub fn there(executor: &'s Executor, target: &'s OpenEnvironment) -> Self {
        Self { executor, place: Place::There(target), directory: target.cwd.clone().into() }
    }

    /// Gives the same side in another directory, which may be relative to this one.
    pub fn at(&self, directory: impl AsRef<Path>) -> Self {
        Self { directory: self.directory.join(directory), ..self.clone() }
    }

    pub fn policy(&self) -> Option<&'s Policy> {
        match self.place {
            Place::Here(here) => Some(&here.spec.policy),
            Place::There(_) => None,
        }
    }

    pub fn is_here(&self) -> bool {
        self.policy().is_some()
    }

    pub fn description(&self) -> &str {
        match self.place {
            Place::Here(_) => "this machine",
            Place::There(target) => &target.description,
        }
    }

    /// Says why the policy refuses a use of a path, if it does.
    pub fn refusal(&self, access: Access, name: &Path) -> Option<String> {
        let denial = self.policy()?.check_file(access, &self.directory.join(name), Path::exists).err()?;
        Some(denial.words(self.executor.front))
    }

    /// Gives the output of a call that must succeed. `doing` completes "could not ...".
    pub async fn ask(&self, doing: &str, call: &str, input: &[u8]) -> Result<Vec<u8>> {
        self.read_answer(doing, self.fetch(doing, call, input).await?)
    }

    pub async fn ask_text(&self, doing: &str, call: &str, input: &[u8]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.ask(doing, call, input).await?).into_owned())
    }

    /// Does as [`Self::ask`] does, for an output of any length.
    pub async fn fetch(&self, doing: &str, call: &str, input: &[u8]) -> Result<File> {
        let ran = self.run(doing, call, self.spooled(input)?).await?;
        if ran.is_ok { Ok(ran.output) } else { Err(self.failure(doing, &ran.complaints)) }
    }

    /// Asks git which files it ignores. On this machine that is done outside the sandbox, where an ignore file may be
    /// hidden. The call must make git run none of the project's helpers.
    pub async fn ask_unconfined(&self, doing: &str, call: &str, input: &[u8]) -> Result<Vec<u8>> {
        let Place::Here(Here { host, spec }) = self.place else { return self.ask(doing, call, input).await };
        let outside = Outside { project: &host.project, policy: &spec.policy, machine: &host.machine };
        let mut shell = outside.command(&["sh".into()]).map_err(|why| self.failure(doing, &why))?;
        shell.arg("-c").arg(self.script(call)?).stdin(self.spooled(input)?);
        let output = tokio::process::Command::from(shell).kill_on_drop(true).output().await;
        match output.map_err(|error| self.failure(doing, &error.to_string()))? {
            output if output.status.success() => Ok(output.stdout),
            output => Err(self.failure(doing, &String::from_utf8_lossy(&output.stderr))),
        }
    }

    pub fn failure(&self, doing: &str, why: &str) -> Error {
        let why = tail(why.trim(), MAX_COMPLAINT_BYTES);
        Error::Failed(format!("could not {doing} on {}: {why}", self.description()))
    }

    pub fn read_answer(&self, doing: &str, output: File) -> Result<Vec<u8>> {
        let mut answer = Vec::new();
        let read = output.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut answer);
        match read.map_err(|error| self.executor.spool_failure(&error))? as u64 {
            0..=MAX_ANSWER_BYTES => Ok(answer),
            _ => Err(self.failure(doing, "there are too many files; list what need not travel in .gitignore")),
        }
    }

    pub fn spooled(&self, bytes: &[u8]) -> Result<File> {
        let mut file = self.executor.spool()?;
        file.write_all(bytes).and(file.rewind()).map_err(|error| self.executor.spool_failure(&error))?;
        Ok(file)
    }

    fn script(&self, call: &str) -> Result<String> {
        let not_text = || Error::Usage(format!("{:?} is not UTF-8; rename it", self.directory));
        Ok(format!("{LIBRARY}\n{} || exit\n{call}", shell_call("cd", &[self.directory.to_str().ok_or_else(not_text)?])))
    }

    /// Runs a call to its end. On this machine, `label` names it in the history.
    pub async fn run(&self, label: &str, call: &str, input: File) -> Result<Ran> {
        let sink = RefCell::new(Sink::new(self.executor)?);
        let (is_ok, run) = match self.place {
            Place::Here(here) => self.run_here(here, label, self.script(call)?, input, &sink).await?,
            Place::There(target) => (self.run_there(target, &self.script(call)?, input, &sink).await?, None),
        };
        let Sink { mut output, complaints, failure, .. } = sink.into_inner();
        failure.map_or_else(|| output.rewind(), Err).map_err(|error| self.executor.spool_failure(&error))?;
        Ok(Ran { is_ok, output, complaints: String::from_utf8_lossy(&complaints).into_owned(), run })
    }

    async fn run_here(
        &self,
        Here { host, .. }: &Here,
        label: &str,
        script: String,
        input: File,
        sink: &RefCell<Sink>,
    ) -> Result<(bool, Option<RunId>)> {
        let (receipt, user, cwd) = (Receipt::new(self.executor.front), User::nobody(), host.project.path());
        let running = async {
            let start = Start { cwd, spec: &|| host.spec(), user: &user, receipt: &receipt, progress: &|_| {} };
            let exec = Exec::start(host, start).await?;
            let (argv, stdin) = (vec!["sh".into(), "-c".into(), script], Some(input.into()));
            let piped =
                exec.spawn_piped(Program { argv, label: Some(label.into()), stdin, ..Program::default() }).await?;
            let take = async |stream, bytes: Vec<u8>| sink.borrow_mut().take(stream, &bytes);
            exec.relay(piped, take, std::future::pending(), "").await
        };
        let status =
            running.await.map_err(|error: SandboxError| Error::Refused(error.note.words(self.executor.front)))?;
        let has_changes = receipt.describe_changes(true, cwd).is_some();
        let is_ok = status.as_in_shell() == 0;
        if !is_ok {
            receipt.take_notes().iter().for_each(|note| sink.borrow_mut().take(Stream::Stderr, note.as_bytes()));
        }
        Ok((is_ok, has_changes.then(|| receipt.id())))
    }

    async fn run_there(
        &self,
        target: &OpenEnvironment,
        script: &str,
        input: File,
        sink: &RefCell<Sink>,
    ) -> Result<bool> {
        let size = input.metadata().map_or(0, |found| found.len());
        let command = Command { has_stdin: size > 0, ..Command::shell(script) };
        let unstarted = |errno| self.failure("start sh", &io::Error::from_raw_os_error(errno).to_string());
        let mut process = target.remote.spawn(&command).await?.map_err(unstarted)?;
        let stdin = process.stdin.take();
        let sending = async {
            if let Some(mut stdin) = stdin {
                let (mut meter, mut chunk) = (Meter::sending(&target.name, size), vec![0; 64 << 10]);
                // The script finds out for itself if its input is cut short.
                while let Ok(count @ 1..) = (&input).read(&mut chunk)
                    && stdin.write_all(&chunk[..count]).await.is_ok()
                {
                    meter.add(count, self.executor);
                }
                _ = stdin.shutdown().await;
            }
            std::future::pending().await
        };
        let receiving = async {
            let (mut meter, mut is_ok) = (Meter::receiving(&target.name), false);
            while sink.borrow().failure.is_none()
                && let Some(event) = process.next().await?
            {
                match event {
                    ProcessEvent::Stdout(bytes) => {
                        sink.borrow_mut().take(Stream::Stdout, &bytes);
                        meter.add(bytes.len(), self.executor);
                    }
                    ProcessEvent::Stderr(bytes) => sink.borrow_mut().take(Stream::Stderr, &bytes),
                    ProcessEvent::Exited(status) => is_ok = status.as_in_shell() == 0,
                }
            }
            Ok(is_ok)
        };
        tokio::select! {
            is_ok = receiving => is_ok,
            never = sending => never,
        }
    }
}

/// Keeps a script's output on disk, and the start of its complaints in memory.
struct Sink {
    output: File,
    /// The data is held up to three times on its way, and an environment could send without end.
    room: u64,
    complaints: Vec<u8>,
    failure: Option<io::Error>,
}

impl Sink {
    fn new(executor: &Executor) -> Result<Self> {
        let output = executor.spool()?;
        let volume = rustix::fs::fstatvfs(&output).map_err(|errno| executor.spool_failure(&errno.into()))?;
        Ok(Self { output, room: volume.f_bavail * volume.f_frsize / 4, complaints: Vec::new(), failure: None })
    }

    fn take(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr {
            self.complaints.extend(bytes.iter().take(MAX_COMPLAINT_BYTES - self.complaints.len()));
        } else if let Some(room) = self.room.checked_sub(bytes.len() as u64) {
            self.room = room;
            self.failure = self.failure.take().or(self.output.write_all(bytes).err());
        } else {
            self.failure = Some(io::Error::other("it is over a quarter of the free space; make room, or send less"));
        }
    }
}
