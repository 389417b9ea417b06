//! Runs a program whose output the supervisor reads, and explains what it complains of.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use run_code_policy::complaints::Output;
use run_code_policy::{Access, Note, normalize, quote};
use run_code_protocol::ErrorKind;
use run_code_protocol::command::{ExitStatus, Refusal};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio_util::sync::CancellationToken;

use crate::exec::Exec;
use crate::{SandboxError, lock};

const CHUNK_BYTES: usize = 64 * 1024;
/// How long what a program has left running may go on writing, as `tee` does in `make > >(tee log)`.
const LAST_OUTPUT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, Default)]
pub struct Program {
    pub argv: Vec<String>,
    /// Its name in the receipt and the history. By default that is `argv`.
    pub label: Option<String>,
    /// Added to the sandbox's own variables.
    pub env: Vec<(String, String)>,
    /// Without one, its standard input is empty.
    pub stdin: Option<OwnedFd>,
    /// Sends its standard error to its standard output, which keeps the two in order.
    pub merges_output: bool,
}

/// A program that has started.
pub struct Piped {
    pub pid: i32,
    outputs: Outputs,
}

type Outputs = Vec<(Stream, pipe::Receiver)>;

fn output_pipe() -> io::Result<(pipe::Receiver, OwnedFd)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer.into()))
}

/// Makes the pipes for a program's output, and gives its ends of them.
fn output_pipes(is_merged: bool) -> io::Result<(Outputs, [OwnedFd; 2])> {
    let (stdout, its_stdout) = output_pipe()?;
    if is_merged {
        return Ok((vec![(Stream::Stdout, stdout)], [its_stdout.try_clone()?, its_stdout]));
    }
    let (stderr, its_stderr) = output_pipe()?;
    Ok((vec![(Stream::Stdout, stdout), (Stream::Stderr, stderr)], [its_stdout, its_stderr]))
}

impl Exec {
    pub async fn spawn_piped(&self, program: Program) -> Result<Piped, SandboxError> {
        let Program { argv, label, env, stdin, merges_output } = program;
        let (outputs, [stdout, stderr]) = output_pipes(merges_output).map_err(SandboxError::no_jail)?;
        let (name, line) = (quote::plain(argv.first().map_or("", String::as_str)), argv.join("\n"));
        let (mut command, own_label) = self.command(argv, vec![stdin.is_some(), true, true]);
        if merges_output && self.sandbox.place().context().is_some() {
            // A back end sends the two streams apart, so only a merge at the source keeps their order.
            command.argv.splice(..0, ["sh", "-c", r#"exec "$@" 2>&1"#, "sh"].map(str::to_owned));
            command.program = "sh".to_owned();
        }
        command.env.retain(|(name, _)| env.iter().all(|(added, _)| added != name));
        command.env.extend(env);
        let stdio = stdin.into_iter().chain([stdout, stderr]).collect();
        let spawned = tokio::select! {
            spawned = self.sandbox.spawn(command, label.or(Some(own_label)), stdio) => spawned,
            Some(lost) = self.sandbox.until_lost() => return Err(lost),
        };
        let pid = spawned.map_err(|refusal| match refusal {
            Refusal::Errno(errno) => SandboxError::new(
                ErrorKind::Runtime,
                format!("cannot start {name} in the sandbox: {}", io::Error::from_raw_os_error(errno)),
            ),
            Refusal::Denied(denial) => {
                SandboxError { kind: ErrorKind::Denied, note: Note::of_denial("nothing ran", *denial) }
            }
        })?;
        self.explain_command_line(&line);
        Ok(Piped { pid, outputs })
    }

    /// Passes on the program's output until it exits or `interrupt` completes, and then finishes the sandbox.
    ///
    /// `advice` is for the note about what it has left running.
    pub async fn relay<Sent: Future<Output = ()>>(
        &self,
        Piped { outputs, .. }: Piped,
        send: impl Fn(Stream, Vec<u8>) -> Sent,
        interrupt: impl Future<Output = SandboxError>,
        advice: &str,
    ) -> Result<ExitStatus, SandboxError> {
        let (finished, drained, complaints) = (CancellationToken::new(), CancellationToken::new(), Mutex::new(0));
        // A program with two streams has data on the first, which may be about errors without being one.
        let complaining = outputs.last().map(|(stream, _)| *stream);
        let read = |(stream, mut pipe): (Stream, pipe::Receiver)| {
            let (send, finished, complaints) = (&send, &finished, &complaints);
            let mut output = Output::new(self.sandbox.place().cwd().into());
            async move {
                loop {
                    let mut chunk = Vec::with_capacity(CHUNK_BYTES);
                    // A failure leaves the chunk empty, which is the end.
                    if finished.run_until_cancelled(pipe.read_buf(&mut chunk)).await.is_none() {
                        let _ = rustix::io::read(&pipe, rustix::buffer::spare_capacity(&mut chunk));
                    }
                    if Some(stream) == complaining && self.spec.policy.needs_jail() {
                        let found = output.read(&chunk, &mut lock(complaints));
                        let explain = |accesses: &[Access], path: &Path| self.explain_path(accesses, path);
                        let notes = found.iter().filter_map(|each| each.explain(&self.spec.policy, &explain));
                        notes.for_each(|note| self.receipt.note(note));
                    }
                    if chunk.is_empty() {
                        break;
                    }
                    send(stream, chunk).await;
                }
            }
        };
        let reading = async {
            join_all(outputs.into_iter().map(read)).await;
            drained.cancel();
        };
        let ending = async {
            let ended = tokio::select! {
                biased;
                ended = self.wait() => ended,
                error = interrupt => Err(error),
            };
            if ended.is_ok() {
                let _ = tokio::time::timeout(LAST_OUTPUT_PATIENCE, drained.cancelled()).await;
                self.sandbox.finish(advice).await;
            } else {
                self.sandbox.finish_quietly().await;
            }
            finished.cancel();
            ended
        };
        tokio::join!(ending, reading).0
    }

    fn explain_path(&self, accesses: &[Access], path: &Path) -> Option<Note> {
        let policy = &self.spec.policy;
        let exists = |path: &Path| self.sandbox.host_has(path) && path.exists();
        let explain = |path: &Path| accesses.iter().find_map(|access| policy.explain(*access, path, exists));
        let path = normalize(path);
        explain(&path).or_else(|| explain(&path.canonicalize().ok().filter(|_| !policy.is_remote(&path))?))
    }

    fn explain_command_line(&self, line: &str) {
        let (policy, directory) = (&self.spec.policy, Path::new(self.sandbox.place().cwd()));
        let names = line.split('$').skip(1).filter_map(|rest| {
            rest.trim_start_matches('{').split(|each: char| !each.is_ascii_alphanumeric() && each != '_').next()
        });
        let withheld = names.filter(|name| self.spec.config.withheld.iter().any(|withheld| withheld == name));
        let notes = policy.explain_command_line(line, directory, &|accesses, path| self.explain_path(accesses, path));
        withheld.map(|name| policy.variable_note(name)).chain(notes).for_each(|note| self.receipt.note(note));
    }
}
