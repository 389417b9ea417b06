//! The supervisor's end of the conversation with a jail's init. A task carries it on, so no caller has to poll it.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use run_code_policy::{Note, RunId};
use run_code_protocol::command::{ExitStatus, Refusal};
use run_code_protocol::init::{Created, FromInit, Overrun, ToInit};
use run_code_protocol::worker::{Event, Meter, SyncAnswer};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::AbortHandle;

use crate::asking::{User, answer_broker};
use crate::link::{self, Receiver, Sender};
use crate::network::{CommandServers, InitLinks, Offer};
use crate::place::Launch;
use crate::{Receipt, lock};

/// A number, such as a process's id, and the descriptors that came with it.
type Reply = Result<(i32, Vec<OwnedFd>), Refusal>;

struct Request {
    message: ToInit,
    descriptors: Vec<OwnedFd>,
    pending: Pending,
}

/// A request that has not been answered yet.
struct Pending {
    reply: oneshot::Sender<Reply>,
    /// For a command, its label if it has one.
    command: Option<Option<String>>,
}

/// What the init has said so far.
#[derive(Clone, Default)]
pub struct Progress {
    pub is_ready: bool,
    /// Whether a command has run, so that the init has something to clean up.
    pub has_commands: bool,
    /// Whether the broker has begun a record.
    pub is_recording: bool,
    /// Whether it has been told to end the run.
    is_closing: bool,
    /// Once it has stopped, how many processes it had to kill.
    pub killed: Option<usize>,
    pub worker_status: Option<ExitStatus>,
    /// Why it has stopped the run, with the label of the command that is to blame.
    pub overrun: Option<(Overrun, Option<String>)>,
    /// Once it has stopped, what the commands have used.
    pub used: Meter,
}

/// Dropping it ends the jail.
pub struct Init {
    handle: InitHandle,
    socket: Sender,
    progress: watch::Sender<Progress>,
    task: AbortHandle,
    /// Closes when the task ends, which it does when the init has gone.
    alive: watch::Receiver<()>,
    events: mpsc::UnboundedSender<Event>,
    created: Arc<Mutex<Vec<Created>>>,
    early_node: Mutex<Option<oneshot::Receiver<Reply>>>,
}

/// A jail's init that nobody has listened to yet.
pub struct NewInit {
    pub id: RunId,
    pub socket: UnixStream,
    /// Whether it has been told to start the Node.js engine, and owes the answer.
    pub has_node: bool,
}

/// Puts requests to an init, and does not keep it alive.
#[derive(Clone)]
pub struct InitHandle(mpsc::UnboundedSender<Request>);

impl InitHandle {
    pub async fn ask(&self, message: ToInit) -> Reply {
        self.send(message, Vec::new(), None).await
    }

    async fn send(&self, message: ToInit, descriptors: Vec<OwnedFd>, command: Option<Option<String>>) -> Reply {
        let (reply, replied) = oneshot::channel();
        // If the init has gone, the reply is dropped.
        let _ = self.0.send(Request { message, descriptors, pending: Pending { reply, command } });
        replied.await.unwrap_or(Err(Refusal::Errno(libc::EIO)))
    }
}

impl Init {
    /// Starts listening to an init. The exits of commands go to `events`.
    pub(crate) fn connect(
        NewInit { socket, has_node, .. }: NewInit,
        receipt: Receipt,
        events: mpsc::UnboundedSender<Event>,
        user: User,
    ) -> io::Result<(Self, InitLinks)> {
        let ((proxy, proxy_socket), (offers, offered)) = (oneshot::channel(), mpsc::unbounded_channel());
        let servers = CommandServers::default();
        let (to_init, from_init) = link::split(socket)?;
        let ((requests, queue), (running, alive)) = (mpsc::unbounded_channel(), watch::channel(()));
        let (progress, created) = (
            watch::Sender::new(Progress { has_commands: has_node, ..Progress::default() }),
            Arc::<Mutex<_>>::default(),
        );
        let (reply, early_node) = has_node.then(oneshot::channel).unzip();
        let pending = Mutex::new(VecDeque::from_iter(reply.map(|reply| Pending { reply, command: Some(None) })));
        let listener = Listener {
            receipt,
            events: events.clone(),
            progress: progress.clone(),
            proxy: Some(proxy),
            offers,
            servers: servers.clone(),
            user,
            created: created.clone(),
        };
        let socket = to_init.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = listener.listen(from_init, &pending) => drop(running),
                // What the init said before it went is still to be read.
                Some(()) = async { send_all(queue, &to_init, &pending).await.ok() } => {}
            }
        });
        let handle = InitHandle(requests);
        let links = InitLinks { handle: handle.clone(), proxy: proxy_socket, offers: offered, servers };
        let (task, early_node) = (task.abort_handle(), early_node.into());
        Ok((Self { handle, socket, progress, task, alive, events, created, early_node }, links))
    }

    /// Gives the channel on which the exits of commands are told.
    pub(crate) fn events(&self) -> mpsc::UnboundedSender<Event> {
        self.events.clone()
    }

    pub(crate) async fn ask(&self, message: ToInit) -> Reply {
        self.handle.ask(message).await
    }

    pub(crate) async fn spawn(&self, Launch { command, label, stdio }: Launch) -> SyncAnswer {
        self.progress.send_modify(|progress| progress.has_commands = true);
        Ok(self.handle.send(ToInit::Spawn(command), stdio, Some(label)).await?.0)
    }

    /// Gives the id of the Node.js that was started ahead of the run, once.
    pub(crate) async fn take_early_node(&self) -> Option<i32> {
        let reply = lock(&self.early_node).take()?;
        Some(reply.await.ok()?.ok()?.0)
    }

    /// Tells the init that commands elsewhere are about to have the run's files, so that it looks at what they
    /// created even if we are killed.
    pub(crate) async fn expect_changes(&self) {
        if !self.progress().has_commands {
            self.progress.send_modify(|progress| progress.has_commands = true);
            // If the init has gone, so has the worker, and the run is about to end.
            let _ = self.ask(ToInit::ExpectChanges).await;
        }
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress.borrow().clone()
    }

    /// Says whether the init may have more to tell of the run. If not, nothing needs to wait for it to stop.
    pub(crate) fn has_more_to_tell(&self) -> bool {
        // The broker speaks before it lets the worker go on, but we may not have listened yet.
        self.socket.has_unread_input() || self.progress().has_commands || self.progress().is_recording
    }

    /// Waits until the init has come so far, or has gone.
    pub(crate) async fn until(&self, has_come: impl Fn(&Progress) -> bool) -> Progress {
        let (mut progress, mut alive) = (self.progress.subscribe(), self.alive.clone());
        tokio::select! {
            _ = progress.wait_for(has_come) => {}
            _ = alive.changed() => {}
        }
        self.progress()
    }

    /// Takes the protected paths that have appeared during the run.
    pub(crate) fn take_created(&self) -> Vec<Created> {
        std::mem::take(&mut lock(&self.created))
    }

    /// Tells the init to end every process.
    pub(crate) fn close(&self) {
        self.progress.send_modify(|progress| progress.is_closing = true);
        self.socket.close();
    }
}

impl Drop for Init {
    fn drop(&mut self) {
        // The task holds the socket until the executor gets round to it, and our caller may block the executor.
        self.close();
        self.task.abort();
    }
}

async fn send_all(
    mut queue: mpsc::UnboundedReceiver<Request>,
    to_init: &Sender,
    waiting: &Mutex<VecDeque<Pending>>,
) -> io::Result<()> {
    while let Some(Request { message, descriptors, pending }) = queue.recv().await {
        lock(waiting).push_back(pending);
        let sent = to_init.send(&message, &Vec::from_iter(descriptors.iter().map(AsFd::as_fd))).await;
        sent.inspect_err(|_| drop(lock(waiting).pop_back()))?;
    }
    Ok(())
}

struct Listener {
    receipt: Receipt,
    events: mpsc::UnboundedSender<Event>,
    progress: watch::Sender<Progress>,
    proxy: Option<oneshot::Sender<TcpListener>>,
    offers: mpsc::UnboundedSender<Offer>,
    servers: CommandServers,
    user: User,
    created: Arc<Mutex<Vec<Created>>>,
}

impl Listener {
    async fn listen(mut self, mut from_init: Receiver, waiting: &Mutex<VecDeque<Pending>>) -> io::Result<()> {
        let (mut unlisted, mut remedies) = (HashSet::new(), Vec::new());
        loop {
            let (message, mut descriptors) = from_init.receive().await?;
            match message {
                FromInit::Ready => {
                    // Only the first message can bring it, since nothing else is in the jail yet when that is sent.
                    drop(self.proxy.take().zip(descriptors.pop()).map(|(proxy, socket)| proxy.send(socket.into())));
                    self.progress.send_modify(|progress| progress.is_ready = true);
                }
                FromInit::Answer(answer) => {
                    let Pending { reply, command } = lock(waiting).pop_front().ok_or(io::ErrorKind::InvalidData)?;
                    match (answer, command) {
                        (Ok(pid), Some(Some(label))) => self.receipt.command_started(pid, label),
                        (Ok(pid), Some(None)) => _ = unlisted.insert(pid),
                        _ => {}
                    }
                    // Whoever asked may have given up.
                    drop(reply.send(answer.map(|number| (number, descriptors)).map_err(Refusal::Errno)));
                }
                FromInit::CommandExited { pid, status } => {
                    tracing::debug!(pid, ?status, "a command has exited");
                    if !unlisted.remove(&pid) {
                        self.receipt.command_exited(pid, status);
                    }
                    // The worker may have finished.
                    let _ = self.events.send(Event::Exited { pid, status });
                }
                FromInit::Recording => self.progress.send_modify(|progress| progress.is_recording = true),
                FromInit::Ask => {
                    let socket = descriptors.pop().ok_or(io::ErrorKind::InvalidData)?;
                    let (answer, mut progress) = (answer_broker(socket, self.user.clone()), self.progress.subscribe());
                    tokio::spawn(async move {
                        // The init cannot end while its broker waits.
                        tokio::select! {
                            biased;
                            _ = progress.wait_for(|progress| progress.is_closing) => {}
                            _ = answer => {}
                        }
                    });
                }
                // If nobody takes the offer, its socket closes.
                FromInit::Offer { to, client } => {
                    drop(descriptors.pop().map(|broker| self.offers.send(Offer { to, client, broker })))
                }
                FromInit::Listening { at, inode } => self.servers.add(at, inode),
                FromInit::Warning(note) => self.receipt.warn(note),
                FromInit::Denied(denial) => {
                    self.receipt.denied(&denial);
                    // One note for each remedy is enough, however many files are behind it.
                    if !remedies.contains(&denial.remedy) {
                        remedies.push(denial.remedy.clone());
                        self.receipt.note(Note::of_denial("The sandbox stood in the way", *denial));
                    }
                }
                FromInit::WorkerExited(status) => {
                    self.progress.send_modify(|progress| progress.worker_status = Some(status));
                }
                FromInit::Overrun(overrun) => {
                    let label = match overrun {
                        Overrun::CommandMemory { pid: Some(pid) } if unlisted.contains(&pid) => Some("Node.js".into()),
                        Overrun::CommandMemory { pid: Some(pid) } => self.receipt.label_of(pid),
                        _ => None,
                    };
                    self.progress.send_modify(|progress| progress.overrun = Some((overrun, label)));
                }
                FromInit::Stopped { processes, created, used } => {
                    *lock(&self.created) = created;
                    let killed = Some(processes.saturating_sub(unlisted.len()));
                    self.progress.send_modify(|progress| (progress.killed, progress.used) = (killed, used));
                }
            }
        }
    }
}
