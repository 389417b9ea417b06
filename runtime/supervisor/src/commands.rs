//! Carries the worker's requests about commands past the policy to the run's init, or to its back end.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use run_code_policy::Policy;
use run_code_protocol::command::{ExitStatus, Refusal};
use run_code_protocol::init::{Created, FromInit, ToInit};
use run_code_protocol::worker::{Event, Question, SyncAnswer, SyncRequest};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::code_cache::RunCode;
use crate::link::{self, Receiver, Sender};
use crate::network::{Network, SocketOrder};
use crate::receipt::Receipt;
use crate::remote::RemoteRun;

/// A process in uninterruptible sleep can outlast SIGKILL; the result does not wait for it.
const STOP_PATIENCE: Duration = Duration::from_secs(2);
const SERVICE_ADVICE: &str = "A server that is to live between calls belongs in a service of an environment: \
    the sprite_service tool, or `pi-run-code env service`.";

pub struct Commands<'run> {
    policy: &'run Policy,
    receipt: &'run Receipt,
    worker: UnboundedSender<Event>,
    to_init: Sender,
    from_init: Receiver,
    proxy: Option<oneshot::Sender<TcpListener>>,
    /// What came with the last answer.
    delivered: Option<OwnedFd>,
    /// With one, the init starts no command.
    pub remote: Option<&'run RemoteRun>,
    /// The one command is the Node.js that runs the snippet, and not one of the snippet's own.
    pub hosts_node: bool,
    /// What the note about processes that had to be stopped advises.
    pub advice: &'static str,
    pub started_any: bool,
    stopped: bool,
    worker_status: Option<ExitStatus>,
}

impl<'run> Commands<'run> {
    pub fn new(
        init: UnixStream,
        policy: &'run Policy,
        receipt: &'run Receipt,
        worker: UnboundedSender<Event>,
        proxy: oneshot::Sender<TcpListener>,
    ) -> io::Result<Self> {
        let (to_init, from_init) = link::split(init)?;
        Ok(Self {
            policy,
            receipt,
            worker,
            to_init,
            from_init,
            proxy: Some(proxy),
            delivered: None,
            remote: None,
            hosts_node: false,
            advice: "Await each command that should finish.",
            started_any: false,
            stopped: false,
            worker_status: None,
        })
    }

    /// Serves the synchronous lane until the worker or the init is gone.
    pub async fn serve(&mut self, lane: UnixStream, network: &Network, code: RunCode<'_>) -> io::Result<()> {
        let (answers, mut requests) = link::split(lane)?;
        loop {
            tokio::select! {
                question = requests.receive() => match question? {
                    (Question::Request(request), stdio) => {
                        answers.send(&self.answer(request, stdio, network).await?, &[]).await?;
                    }
                    (Question::CachedCode(digest), _) => answers.send(&code.find(&digest), &[]).await?,
                    (Question::RemoteScript(script), _) => {
                        // It can do all that a command can.
                        let remote = self.remote.filter(|_| self.policy.commands).ok_or(io::ErrorKind::InvalidData)?;
                        self.expect_changes().await?;
                        answers.send(&remote.run_script(&script.0).await, &[]).await?;
                    }
                },
                Some(order) = network.next_order() => self.fill(order).await?,
                heard = self.hear() => drop(heard?),
            }
        }
    }

    async fn answer(&mut self, request: SyncRequest, stdio: Vec<OwnedFd>, network: &Network) -> io::Result<SyncAnswer> {
        match request {
            SyncRequest::Socket { id, request } => {
                let mut answering = std::pin::pin!(network.answer(id, request, stdio));
                loop {
                    tokio::select! {
                        biased;
                        answer = &mut answering => return Ok(answer),
                        Some(order) = network.next_order() => self.fill(order).await?,
                    }
                }
            }
            SyncRequest::Signal(signal) if let Some(remote) = self.remote => Ok(remote.signal(signal).await),
            SyncRequest::Signal(signal) => self.ask(&ToInit::Signal(signal), Vec::new()).await,
            SyncRequest::Spawn { command, label } => {
                if let Err(denial) = self.policy.check_command(&command.program) {
                    self.receipt.denied(denial.to_string());
                    return Ok(Err(Refusal::Denied(denial.to_string())));
                }
                self.expect_changes().await?;
                if let Some(remote) = self.remote {
                    return Ok(remote.spawn(command, label, stdio, self.worker.clone()).await);
                }
                let answer = self.ask(&ToInit::Spawn(command), stdio).await?;
                if let (Ok(pid), false) = (answer.as_ref(), self.hosts_node) {
                    self.receipt.command_started(*pid, label);
                }
                Ok(answer)
            }
        }
    }

    /// The init is told first, so that it looks at what was created even if we are killed.
    async fn expect_changes(&mut self) -> io::Result<()> {
        if !std::mem::replace(&mut self.started_any, true) && self.remote.is_some() {
            self.to_init.send(&ToInit::ExpectChanges, &[]).await?;
        }
        Ok(())
    }

    async fn fill(&mut self, SocketOrder { ipv6, deliver }: SocketOrder) -> io::Result<()> {
        let answer = self.ask(&ToInit::MakeSocket { ipv6 }, Vec::new()).await?;
        // Whoever ordered it may have given up.
        drop(answer.ok().and(self.delivered.take()).map(|socket| deliver.send(socket)));
        Ok(())
    }

    async fn ask(&mut self, request: &ToInit, descriptors: Vec<OwnedFd>) -> io::Result<SyncAnswer> {
        self.to_init.send(request, &Vec::from_iter(descriptors.iter().map(AsFd::as_fd))).await?;
        drop(descriptors);
        loop {
            if let Some(answer) = self.hear().await? {
                return Ok(answer.map_err(Refusal::Errno));
            }
        }
    }

    /// Takes one message from the init, and gives it back if it answers a request.
    async fn hear(&mut self) -> io::Result<Option<Result<i32, i32>>> {
        let (message, mut descriptors) = self.from_init.receive().await?;
        // Only the first message can be that, since nothing else is in the jail yet when it is sent.
        let proxy = self.proxy.take();
        match message {
            FromInit::Proxy => drop(proxy.zip(descriptors.pop()).map(|(proxy, socket)| proxy.send(socket.into()))),
            FromInit::Answer(answer) => {
                self.delivered = descriptors.pop();
                return Ok(Some(answer));
            }
            FromInit::CommandExited { pid, status } => {
                if !std::mem::take(&mut self.hosts_node) {
                    self.receipt.command_exited(pid, status);
                }
                // The worker may have finished.
                let _ = self.worker.send(Event::Exited { pid, status });
            }
            FromInit::WorkerExited(status) => self.worker_status = Some(status),
            FromInit::Stopped { processes, created } => {
                self.stopped = true;
                created.into_iter().for_each(|created| self.receipt.warn(describe_creation(created)));
                self.note_stopped(processes.saturating_sub(self.hosts_node.into()));
            }
        }
        Ok(None)
    }

    fn note_stopped(&self, processes: usize) {
        if processes > 0 {
            let what = if processes == 1 { "1 process was".into() } else { format!("{processes} processes were") };
            let fact = format!("{what} still running and had to be stopped: no process outlives its run.");
            let service = if self.remote.is_some() { SERVICE_ADVICE } else { "" };
            self.receipt.note(format!("{} {service}", format!("{fact} {}", self.advice).trim_end()).trim_end().into());
        }
    }

    async fn stop_remote(&mut self) {
        let Some(remote) = self.remote else { return };
        self.note_stopped(remote.end().await);
        self.remote = None;
    }

    async fn stop_and_wait(&mut self, is_done: fn(&Self) -> bool) {
        self.stop_remote().await;
        self.to_init.close();
        let waiting = async { while !is_done(self) && self.hear().await.is_ok() {} };
        let _ = tokio::time::timeout(STOP_PATIENCE, waiting).await;
    }

    /// Returns when no command is left. If there never was one, the init has not been told, and
    /// ends the worker when the socket that this gives is closed.
    pub async fn stop_commands(&mut self) -> Option<OwnedFd> {
        if !self.started_any {
            self.stop_remote().await;
            return self.to_init.duplicate().ok();
        }
        self.stop_and_wait(|this| this.stopped).await;
        None
    }

    /// Returns when the worker is gone too, and tells how it ended.
    pub async fn stop_everything(&mut self) -> Option<ExitStatus> {
        self.stop_and_wait(|this| this.stopped && this.worker_status.is_some()).await;
        self.worker_status
    }
}

fn describe_creation(Created { path, moved_to }: Created) -> String {
    let created = format!("a command created {}, which runs may not write", path.display());
    match moved_to {
        Some(aside) => format!("{created}. It has been renamed to {}, so that nothing loads it.", aside.display()),
        None => format!("{created}. It is still there, and other tools may act on it: the user should review it."),
    }
}
