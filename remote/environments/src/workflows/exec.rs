//! One command, attached.

use std::time::Duration;

use run_code_backends::{Command, DEFAULT_TERM, ProcessEvent, TerminalSize};
use run_code_protocol::command::ExitStatus;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;

use super::setup_script;
use crate::open_environment::OpenEnvironment;
use crate::report::{MAX_TEXT_BYTES, readable, tail};
use crate::{Error, Executor, Report, Result};

/// Output after the exit is awaited for this long. What the command left running may hold its output open for ever.
const LINGER: Duration = Duration::from_secs(5);
/// A shell gives this status when the reader has gone away.
const BROKEN_PIPE_STATUS: i32 = 141;

pub struct Streams<'a> {
    pub input: Option<&'a mut (dyn AsyncRead + Unpin)>,
    pub output: &'a mut (dyn AsyncWrite + Unpin),
    pub errors: &'a mut (dyn AsyncWrite + Unpin),
    /// With this, the command gets a terminal that follows this size, and all that it prints is `output`.
    pub terminal: Option<watch::Receiver<TerminalSize>>,
}

impl Executor {
    /// The report has the command's `exitCode`.
    pub async fn exec(
        &self,
        name: &str,
        argv: Vec<String>,
        streams: Streams<'_>,
        cancel: impl Future<Output = ()>,
    ) -> Report {
        let work = async {
            let Streams { input, output, errors, terminal } = streams;
            let deliver = async |is_error: bool, bytes: &[u8]| {
                let stream = if is_error { &mut *errors } else { &mut *output };
                stream.write_all(bytes).await.and(stream.flush().await).is_ok()
            };
            let status = self.attach(&self.open(name).await?, argv, input, terminal, deliver).await?;
            Ok(Report::new("").ok_if(status == 0).with("exitCode", status))
        };
        self.complete(work, cancel).await
    }

    pub(crate) async fn exec_quietly(&self, target: &OpenEnvironment, argv: Vec<String>) -> Result<Report> {
        let mut kept = [Vec::new(), Vec::new()];
        let keep = async |is_error: bool, bytes: &[u8]| {
            let kept: &mut Vec<u8> = &mut kept[usize::from(is_error)];
            kept.extend_from_slice(bytes);
            kept.drain(..kept.len().saturating_sub(MAX_TEXT_BYTES));
            true
        };
        let status = self.attach(target, argv, None, None, keep).await?;
        let [output, errors] = kept.map(|bytes| {
            let text = String::from_utf8_lossy(&bytes);
            let limit = MAX_TEXT_BYTES / 2 - 100;
            let start = text.ceil_char_boundary(text.len().saturating_sub(limit));
            format!("{}{}", if start > 0 { "[earlier output left out]\n" } else { "" }, &text[start..])
        });
        let ending = if status == 0 { String::new() } else { format!("\nThe command failed with status {status}.") };
        let report =
            Report::new(tail(&readable(&format!("{output}{errors}{ending}")), MAX_TEXT_BYTES)).ok_if(status == 0);
        Ok(report.with("exitCode", status).with("stdout", output).with("stderr", errors))
    }

    /// `deliver` says whether anybody still reads.
    async fn attach(
        &self,
        target: &OpenEnvironment,
        argv: Vec<String>,
        input: Option<&mut (dyn AsyncRead + Unpin)>,
        terminal: Option<watch::Receiver<TerminalSize>>,
        deliver: impl AsyncFnMut(bool, &[u8]) -> bool,
    ) -> Result<i32> {
        let Some(sizes) = terminal else { return self.follow(target, argv, input, None, deliver).await };
        let tag = format!("PI_RUN_CODE_TERMINAL={:x}/", fastrand::u64(..));
        let hanging_up = format!("{}\nend_tree {tag}", include_str!("../processes.sh"));
        self.running.borrow_mut().push((target.clone(), hanging_up.clone()));
        let status = self.follow(target, argv, input, Some((&tag, sizes)), deliver).await;
        let closed = target.sh("close the terminal", &hanging_up).await;
        status.and_then(|status| closed.map(|_| status))
    }

    async fn follow(
        &self,
        target: &OpenEnvironment,
        argv: Vec<String>,
        input: Option<&mut (dyn AsyncRead + Unpin)>,
        terminal: Option<(&str, watch::Receiver<TerminalSize>)>,
        mut deliver: impl AsyncFnMut(bool, &[u8]) -> bool,
    ) -> Result<i32> {
        target.sh("make the working directory", &setup_script("make_directory", &[&target.cwd])).await?;
        let mark = format!("exec-{:x}/", fastrand::u64(..));
        let mut env = target.remote.facts().await?.env.clone();
        env.extend(self.variables().cloned().chain([("PI_RUN_CODE_JOB".into(), mark.clone())]));
        env.extend([("PWD".into(), target.cwd.clone())]);
        env.extend(terminal.is_some().then(|| ("TERM".into(), DEFAULT_TERM.into())));
        let (cwd, env, has_stdin) = (Some(target.cwd.clone()), Some(env), input.is_some());
        let command = Command { argv, cwd, env, has_stdin, ..Command::default() };
        let ending = format!("{}\nend_tree PI_RUN_CODE_JOB={mark}", include_str!("../processes.sh"));
        self.running.borrow_mut().push((target.clone(), ending.clone()));
        let spawned = match &terminal {
            Some((tag, sizes)) => {
                let size = *sizes.borrow();
                target.remote.spawn_in_terminal(&command, tag, size).await?
            }
            None => target.remote.spawn(&command).await?,
        };
        let mut process = match spawned {
            Ok(process) => process,
            Err(errno) => {
                let (program, cause) = (command.argv.first(), std::io::Error::from_raw_os_error(errno));
                let complaint =
                    format!("cannot run {:?} in {}: {cause}\n", program.map_or("", |it| it), target.description);
                deliver(true, complaint.as_bytes()).await;
                return Ok(if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 });
            }
        };
        let pipes = input.zip(process.stdin.take());
        let feeding = async {
            if let Some((input, mut remote)) = pipes {
                // A command need not read all of its input.
                _ = tokio::io::copy(input, &mut remote).await;
                _ = remote.shutdown().await;
            }
            std::future::pending().await
        };
        let resizer = terminal.zip(process.resize.clone());
        let resizing = async {
            if let Some(((_, mut sizes), resize)) = resizer {
                while sizes.changed().await.is_ok() {
                    let size = *sizes.borrow();
                    resize(size).await;
                }
            }
            std::future::pending().await
        };
        let following = async {
            let mut status = None;
            loop {
                let event = match status {
                    None => process.next().await?,
                    Some(_) => tokio::time::timeout(LINGER, process.next()).await.unwrap_or_else(|_| {
                        self.note("the command left something running, whose output is not shown".into());
                        Ok(None)
                    })?,
                };
                let is_read = match event {
                    Some(ProcessEvent::Stdout(bytes)) => deliver(false, &bytes).await,
                    Some(ProcessEvent::Stderr(bytes)) => deliver(true, &bytes).await,
                    Some(ProcessEvent::Exited(exit)) => {
                        status = Some(match exit {
                            ExitStatus::Code(code) => code,
                            ExitStatus::Signal(signal) => 128 + signal,
                        });
                        true
                    }
                    None => return status.ok_or_else(|| Error::Backend("the command ended without a status".into())),
                };
                if !is_read {
                    return target.sh("end the command", &ending).await.map(|_| BROKEN_PIPE_STATUS);
                }
            }
        };
        tokio::select! {
            status = following => status,
            never = feeding => never,
            never = resizing => never,
        }
    }
}
