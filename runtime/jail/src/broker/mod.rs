//! The broker: a thread of the init to which the kernel sends each call that could change a file.
//!
//! Landlock lets neither the worker nor a command change any file. The broker judges the path, has what is there
//! saved, and makes the call itself, on the very entry that it judged. It lets a call go on only where the kernel will
//! refuse it or where it changes nothing, so a process that swaps the path meanwhile gains nothing.
//!
//! It stands in for the walls that a kernel lacks in the same way: for namespaces, and for a newer Landlock.

mod arrivals;
mod attributes;
mod call;
mod caller;
mod connections;
mod entries;
mod filter;
mod hard_links;
mod landing;
mod listener;
mod locate;
mod open;
mod processes;
mod reading;
mod record;
mod rollback;
mod sockets;
mod staging;
mod temp;
mod terminals;
mod unix;

use std::cell::RefCell;
use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use run_code_history::repositories::Repositories;
use run_code_policy::{Access, Policy, Reach};
use run_code_protocol::jail::{KernelSupport, landlock_abi};
use run_code_protocol::sockets::{SocketWalls, UnixSockets};
use rustix::fs::{AtFlags, FileType};
use rustix::io::Errno;

use self::call::Call;
use self::caller::Caller;
use self::filter::Traps;
pub use self::filter::{refuse_marked_opens, try_out};
use self::hard_links::HardLinks;
use self::listener::{Listener, Notification, Reply};
use self::locate::Place;
pub use self::locate::is_kernels;
pub use self::record::Record;
use self::rollback::GitCommands;
use self::staging::Staging;
pub use self::staging::settle;
use self::temp::Bridges;
use self::terminals::Terminals;
use self::unix::OwnSockets;

/// Moving a deep tree takes a few frames for each level.
const STACK_BYTES: usize = 16 << 20;

/// The init's threads share one umask and one table of descriptors. This is held while the broker has another's mask or
/// a file that is open for writing, and while a command starts, which must inherit neither.
static SPAWNING: Mutex<()> = Mutex::new(());

pub fn lock_spawning() -> MutexGuard<'static, ()> {
    SPAWNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The reply to a call. The error is one too, which lets `?` end the work early.
type Outcome = Result<Reply, Reply>;

/// What the broker has to do on this kernel.
#[derive(Clone, Copy)]
pub struct Plan {
    /// Whether Landlock refuses to truncate, without which an `open` that only reads is not safe to let through.
    guards_truncation: bool,
    guards_reads: bool,
    sockets: SocketWalls,
    has_unix_sockets: bool,
    landlock_holds_unix: bool,
    takes_sockets: bool,
    has_own_network: bool,
    proxy: Option<SocketAddr>,
}

impl Plan {
    pub fn new(policy: &Policy, kernel: &KernelSupport, proxy: Option<SocketAddr>) -> Self {
        let sockets = SocketWalls::new(policy, kernel);
        Self {
            guards_truncation: kernel.landlock_abi >= landlock_abi::TRUNCATE,
            guards_reads: policy.guards_reads(),
            sockets,
            has_unix_sockets: sockets.unix == UnixSockets::ByBroker,
            landlock_holds_unix: kernel.landlock_abi >= landlock_abi::UNIX_SOCKETS,
            takes_sockets: kernel.takes_sockets,
            has_own_network: policy.namespaces && policy.network.reach() != Reach::Open,
            proxy,
        }
    }
}

/// What the broker remembers between calls.
#[derive(Default)]
struct State {
    git: GitCommands,
    /// The file that the present call has been refused.
    refused: Option<PathBuf>,
    sockets: OwnSockets,
    bridges: Bridges,
    terminals: Terminals,
    /// Whether a process may be in the host's `/tmp` or in a tool's home, where a relative path needs our help too.
    has_entered_private: bool,
}

struct Broker<'b> {
    policy: &'b Policy,
    plan: Plan,
    listener: &'b Arc<Listener>,
    record: &'b mut Record,
    hard_links: &'b mut HardLinks,
    repositories: &'b mut Repositories,
    staging: &'b mut Staging,
    state: &'b mut State,
}

/// A broker that is waiting for its listener.
pub struct Waiting(mpsc::Sender<Listener>, Traps);

/// Starts the broker's thread, with the rights that this thread has now. `processes` is the jail's `/proc`.
pub fn start(policy: Policy, plan: Plan, processes: OwnedFd, record: Arc<Mutex<Record>>) -> io::Result<Waiting> {
    let ((sender, receiver), traps) = (mpsc::channel::<Listener>(), Traps::new(&policy, plan.sockets));
    let serve = move || {
        let Ok(listener) = receiver.recv().map(Arc::new) else { return };
        let (mut hard_links, mut status, mut state) = (HardLinks::default(), None, State::default());
        let (mut repositories, mut staging, copies) = (Repositories::default(), Staging::default(), RefCell::default());
        let (init, is_mountless) = (rustix::process::getpid().as_raw_pid(), !policy.namespaces);
        // If this ends, the listener closes, and every change fails.
        while let Ok(notification) = listener.receive() {
            // The init reads every process's `stat`, and signals only its own.
            if is_mountless && notification.thread == init && call::is_inits_own_business(&notification) {
                listener.reply(notification.id, Reply::Continue);
                continue;
            }
            let record = &mut *record.lock().unwrap_or_else(PoisonError::into_inner);
            let mut broker = Broker {
                policy: &policy,
                plan,
                listener: &listener,
                record,
                hard_links: &mut hard_links,
                repositories: &mut repositories,
                staging: &mut staging,
                state: &mut state,
            };
            broker.answer(&notification, Caller::new(notification.thread, &processes, &policy, &copies, &mut status));
        }
    };
    std::thread::Builder::new().name("prc-broker".into()).stack_size(STACK_BYTES).spawn(serve)?;
    Ok(Waiting(sender, traps))
}

impl Waiting {
    /// Sends the changes of this thread, and of all that it starts, to the broker.
    pub fn trap_this_thread(self) -> io::Result<()> {
        self.0.send(Listener::new(filter::install(self.1)?)).map_err(|_| io::Error::other("the broker has ended"))
    }
}

/// Says whether the broker can take a copy of a command's socket, which a container's own filter may forbid.
pub fn can_take_sockets() -> bool {
    sockets::take_descriptor(rustix::process::getpid().as_raw_pid(), -1).err() == Some(Errno::BADF)
}

impl Broker<'_> {
    fn answer(&mut self, notification: &Notification, mut caller: Caller<'_>) {
        self.remove_stand_ins();
        self.settle_finished(&caller);
        self.forget_ended_git(&caller);
        let reply = match Call::read(notification, &caller) {
            // The id may be another process's by now, and what was read would be that one's.
            _ if !self.listener.is_waiting(notification.id) => return,
            Ok(call) => self.carry_out_whole(call, notification.id, &mut caller).unwrap_or_else(|reply| reply),
            Err(errno) => Reply::Error(errno),
        };
        self.show_stand_ins();
        // The flags of `openat2` are in memory, so its caller could still add `O_TRUNC`. Programs fall back on `openat`.
        let may_truncate = !self.plan.guards_truncation && call::may_truncate_unseen(notification);
        let is_unsafe = matches!(reply, Reply::Continue)
            && (may_truncate || (self.plan.guards_reads && call::may_read(notification)));
        // Nothing may keep a process from exiting.
        let reply = if notification.number == libc::SYS_exit_group { Reply::Continue } else { reply };
        let errno = if notification.number == libc::SYS_openat2 { Errno::NOSYS } else { Errno::ACCESS };
        self.listener.reply(notification.id, if is_unsafe { Reply::Error(errno) } else { reply });
    }

    /// Carries out a call. If it is git's and is refused, all of that git's work is rolled back.
    fn carry_out_whole(&mut self, call: Call, id: u64, caller: &mut Caller<'_>) -> Outcome {
        let Some(git) = self.before_git_call(&call, caller) else { return self.carry_out(call, id, caller) };
        if let Call::Remove { at, flags: AtFlags::REMOVEDIR } = &call {
            // Git tries this on each directory above what it has removed, so a refusal is no failure.
            let place = caller.entry(at)?;
            return if self.stage_directory_removal(&place)? {
                Ok(Reply::Done)
            } else {
                self.carry_out(call, id, caller)
            };
        }
        self.state.refused = None;
        let outcome = self.carry_out(call, id, caller);
        self.state.refused.take().into_iter().for_each(|path| self.after_refusal(git, &path));
        outcome
    }

    fn carry_out(&mut self, call: Call, id: u64, caller: &mut Caller<'_>) -> Outcome {
        match call {
            Call::Harmless => Ok(Reply::Continue),
            Call::Read { at, flags } => self.read(caller, id, &at, flags),
            Call::Look(look) => self.look(caller, id, look),
            Call::WorkingDirectory { address, size } => self.working_directory(caller, id, address, size),
            Call::ActOn(target) => Ok(target.judge()),
            Call::Bind { descriptor, address } => self.bind(caller, id, descriptor, &address),
            Call::Listen { descriptor, backlog } => self.listen(caller, descriptor, backlog),
            Call::Open { at, flags, mode } => self.open(caller, id, &at, flags, mode),
            Call::Make { at, new } => self.make(caller, &at, new),
            Call::Link { from, to } => self.link(caller, &from, &to),
            Call::Remove { at, flags } => self.remove(caller, &at, flags),
            Call::Rename { from, to, flags } => self.rename(caller, &from, &to, flags),
            Call::Set { at, attribute } => self.set(caller, &at, &attribute),
            Call::Settle { file, marker } => self.settle_now(caller, file.as_ref(), marker),
            Call::Exit => self.settle_at_exit(caller),
            Call::Connect { descriptor, address } => self.connect(caller, id, descriptor, address),
            Call::Send(address) => self.judge_address(&address).map(|()| Reply::Continue),
            Call::Shorten { at, length } => self.shorten(caller, &at, length),
        }
    }

    /// Asks the policy. A refusal is reported, unless the call would have failed by itself, and is left to the kernel.
    fn judge(&mut self, access: Access, place: &Place, would_work: bool) -> Result<(), Reply> {
        self.judge_entry(access, place, would_work, false)
    }

    fn judge_entry(
        &mut self,
        access: Access,
        place: &Place,
        would_work: bool,
        makes_directory: bool,
    ) -> Result<(), Reply> {
        if self.policy.allows(access, &place.path) {
            return if is_kernels(&place.path) { Err(Reply::Continue) } else { Ok(()) };
        }
        if place.kind() == Some(FileType::CharacterDevice) {
            return Err(Reply::Continue);
        }
        let is_hidden = !self.policy.allows(Access::Inspect, &place.path);
        if would_work || is_hidden {
            self.record.report_refusal(self.policy, access, &place.path, makes_directory);
            self.state.refused = Some(place.path.clone());
        }
        // The kernel would call it absent.
        let is_there = |path: &Path| self.record.is_on_host(self.policy, path);
        let is_masked =
            || is_there(&place.path) || (place.target().is_err() && place.path.parent().is_some_and(is_there));
        Err(if is_hidden && place.state.is_none() && is_masked() { Errno::ACCESS.into() } else { Reply::Continue })
    }
}
