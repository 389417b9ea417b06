//! Acts on what a worker sends. Nothing in it is believed further than the run's own result.

use run_code_config::Project;
use run_code_protocol::worker::{self, FromWorker, JOBS_FUNCTION, Meter, Outcome, UNDO_FUNCTION};
use run_code_protocol::{Level, MAX_KEPT_OUTPUT_BYTES};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::ending::Stop;
use super::engine;
use crate::code_cache::{Programs, RunCode};
use crate::history;
use crate::jobs::RunJobs;
use crate::output::Transcript;
use crate::report::one_line_of_json;
use crate::request::{Answer, Event, OutputMode, RunRequest};
use run_code_policy::Note;
use run_code_sandbox::Receipt;
use run_code_sandbox::link::Receiver;
use run_code_sandbox::{Network, Spec};

/// A snippet could otherwise make us hold any amount of its arguments.
const MAX_JOB_CALLS: usize = 64;

pub struct Listener<'run> {
    pub network: &'run Network,
    pub code: RunCode<'run>,
    pub spec: &'run Spec,
    pub project: &'run Project,
    pub request: &'run RunRequest,
    pub caller: mpsc::Sender<Event>,
    pub worker: mpsc::UnboundedSender<worker::Event>,
    pub receipt: &'run Receipt,
    pub transcript: &'run mut Transcript,
    pub kept_bytes: usize,
    pub jobs: RunJobs,
    /// Each has a task, since the snippet goes on while it waits for a job.
    pub job_calls: JoinSet<()>,
}

impl Listener<'_> {
    /// Listens until the worker has an outcome. It fails with no reason of ours when the channel ends, or makes no sense.
    pub async fn listen(mut self, mut channel: Receiver) -> Result<(Outcome, Meter), Option<Stop>> {
        let mut programs = Programs::new(self.code, self.request.program.clone(), self.caller.clone(), self.receipt);
        loop {
            let (message, mut descriptors) = channel.receive().await.map_err(|_| None)?;
            match message {
                FromWorker::Output { level, bytes } => self.output(level, bytes).await?,
                FromWorker::Image(bytes) => self.receipt.attach(bytes),
                FromWorker::Note(note) => self.receipt.note(note),
                FromWorker::Written(path) => self.receipt.written(path),
                FromWorker::Removed(path) => self.receipt.removed(path),
                FromWorker::Contacted(host) => self.receipt.contacted(host),
                FromWorker::CommandStarted { id, label } => self.receipt.command_started(id, label),
                FromWorker::CommandExited { id, status } => self.receipt.command_exited(id, status),
                FromWorker::Denied(denial) => self.receipt.denied(&denial),
                FromWorker::Call { id, name, args } => self.call(id, name, args).await,
                FromWorker::Fetch { id, request } => self.network.fetch(id, request, descriptors.pop().ok_or(None)?),
                FromWorker::NeedNode(packages) => engine::remember(&self.project.node_packages_file(), packages),
                FromWorker::Uncached(source) => self.code.offer(source),
                FromWorker::Program => programs.serve(descriptors.pop().ok_or(None)?),
                FromWorker::Finished(outcome, meter) => {
                    if matches!(outcome, Outcome::Value { .. } | Outcome::Nothing) && self.network.is_listening() {
                        self.receipt
                            .note(Note::run("a server was still listening when the run ended, and was stopped."));
                    }
                    self.network.flush().await;
                    return Ok((outcome, meter));
                }
                FromWorker::Ready(_) | FromWorker::Built(_) => return Err(None),
            }
        }
    }

    async fn tell(&mut self, event: Event) {
        // A caller need not listen.
        let _ = self.caller.send(event).await;
    }

    async fn output(&mut self, level: Level, bytes: &[u8]) -> Result<(), Stop> {
        if self.request.output == OutputMode::Streamed {
            self.tell(Event::Bytes { level, bytes: bytes.to_vec() }).await;
            return Ok(());
        }
        self.kept_bytes += bytes.len();
        if self.kept_bytes > MAX_KEPT_OUTPUT_BYTES {
            return Err(Stop::TooMuchOutput);
        }
        let mut text = self.transcript.write(level, bytes);
        if !text.is_empty() {
            let partial = !text.ends_with('\n');
            text.truncate(text.len() - usize::from(!partial));
            self.tell(Event::Log { level, text, partial }).await;
        }
        Ok(())
    }

    async fn call(&mut self, id: u32, name: String, args: String) {
        let answer = Answer::new(id, self.worker.clone());
        match one_line_of_json(args).filter(|args| args.get().starts_with('[')) {
            Some(args) if name == UNDO_FUNCTION => {
                let undone = history::undo_for_snippet(self.spec, self.receipt, &args).await;
                answer.send(undone.as_deref().map_err(String::as_str));
            }
            Some(args) if name == JOBS_FUNCTION => {
                while self.job_calls.try_join_next().is_some() {}
                if self.job_calls.len() >= MAX_JOB_CALLS {
                    return answer.send(Err("too many calls of `jobs` are in progress; await some first"));
                }
                let jobs = self.jobs.clone();
                self.job_calls
                    .spawn(async move { answer.send(jobs.answer(&args).await.as_deref().map_err(String::as_str)) });
            }
            _ if !self.request.offers(&name) => answer.send(Err("the client offers no such function")),
            Some(args) => self.tell(Event::Call { name, args, answer }).await,
            None => answer.send(Err("the arguments are not a JSON array on one line")),
        }
    }
}
