//! The worker's end of the channel.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use run_code_protocol::channel::Channel;
use run_code_protocol::code::{Bytes, Digest};
use run_code_protocol::command::Command;
use run_code_protocol::worker::{
    AdoptedNode, Context, Event, FromWorker, LaneRequest, Meter, Outcome, ScriptAnswer, SyncAnswer, SyncRequest,
    ToWorker,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};
use serde::de::DeserializeOwned;

use crate::engine::note_effect;
use crate::fatal;

const PRETENDED_PID: i32 = 1;
const LONGEST_WAIT_FOR_END: Duration = Duration::from_millis(20);

pub struct Link {
    events: Mutex<Channel>,
    /// The same socket, to wait on without the lock.
    socket: OwnedFd,
    sync_lane: Mutex<Channel>,
    /// The supervisor's end, until it is sent. We make the pair, so the kernel tells it our process id.
    unsent_lane: Mutex<Option<UnixStream>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker has nothing left to do once the supervisor is out of reach.
fn or_exit<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("the channel to the supervisor failed: {error}");
        fatal::exit(1)
    })
}

impl Link {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        Ok(Self {
            events: Mutex::new(Channel::new(socket.try_clone()?)),
            socket,
            sync_lane: Mutex::new(Channel::new(ours)),
            unsent_lane: Mutex::new(Some(theirs)),
        })
    }

    pub fn announce_ready(&self) -> io::Result<()> {
        let lane = lock(&self.unsent_lane).take().ok_or(io::ErrorKind::NotConnected)?;
        lock(&self.events).send(&FromWorker::Ready(meter()), &[lane.as_fd()])
    }

    /// Until the worker is ready, what it would say belongs to a rehearsal.
    pub fn is_mute(&self) -> bool {
        lock(&self.unsent_lane).is_some()
    }

    /// Returns once the message is in the supervisor's socket.
    pub fn send(&self, message: &FromWorker<'_>, descriptors: &[BorrowedFd<'_>]) {
        use FromWorker::{Call, Fetch, Image, Program, Removed, Written};
        if !self.is_mute() {
            if matches!(message, Call { .. } | Fetch { .. } | Image(_) | Program | Removed(_) | Written(_)) {
                note_effect();
            }
            or_exit(lock(&self.events).send(message, descriptors));
        }
    }

    pub fn receive(&self) -> io::Result<(ToWorker, Vec<OwnedFd>)> {
        lock(&self.events).receive()
    }

    /// Waits for the word to start the snippet, which may come with its standard input.
    pub fn receive_context(&self) -> io::Result<(Context, Option<OwnedFd>)> {
        match self.receive()? {
            (ToWorker::Run(context), mut stdin) => Ok((*context, stdin.pop())),
            _ => Err(io::Error::other("the supervisor did not start the run")),
        }
    }

    pub fn has_input_within(&self, wait: Duration) -> bool {
        lock(&self.events).holds_input()
            || poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], Timespec::try_from(wait).ok().as_ref()) == Ok(1)
    }

    pub fn next_event(&self) -> Option<Event> {
        if self.is_mute() {
            return None;
        }
        match or_exit(lock(&self.events).try_receive())? {
            (ToWorker::Event(event), _) => Some(event),
            _ => or_exit(Err(io::Error::other("a second job"))),
        }
    }

    /// Blocks until the supervisor answers.
    pub fn ask(&self, request: SyncRequest, descriptors: &[BorrowedFd<'_>]) -> io::Result<SyncAnswer> {
        if self.is_mute() {
            // So that the rehearsal has output to read. These are its own pipes.
            descriptors.iter().for_each(|output| _ = rustix::io::write(output, b"rehearsal\n"));
            return Ok(Ok(PRETENDED_PID));
        }
        note_effect();
        self.put_question(&LaneRequest::Request(request), descriptors)
    }

    /// Tells the supervisor that the snippet is to run on Node.js.
    pub fn use_node(&self) {
        or_exit(self.put_question(&LaneRequest::UseNode, &[]))
    }

    pub fn adopt_node(&self, command: Command) -> AdoptedNode {
        or_exit(self.put_question(&LaneRequest::AdoptNode(command), &[]))
    }

    pub fn cached_code(&self, digest: Digest) -> Option<Vec<u8>> {
        or_exit(self.put_question::<Option<Bytes>>(&LaneRequest::CachedCode(digest), &[])).map(|Bytes(code)| code)
    }

    pub fn run_remotely(&self, script: Vec<u8>) -> io::Result<Result<Vec<u8>, Vec<u8>>> {
        let answer: ScriptAnswer = self.put_question(&LaneRequest::RemoteScript(Bytes(script)), &[])?;
        Ok(answer.map(|Bytes(output)| output).map_err(|Bytes(complaint)| complaint))
    }

    /// Has the supervisor save what is at a path. It fails with an errno.
    pub fn before_change(&self, path: &std::path::Path, is_whole: bool) -> Result<(), i32> {
        or_exit(self.put_question(&LaneRequest::BeforeChange { path: path.to_owned(), is_whole }, &[]))
    }

    /// Says whether the host has something at a path that the jail does not show.
    pub fn host_has(&self, path: &std::path::Path) -> bool {
        or_exit(self.put_question(&LaneRequest::HostHas(path.to_owned()), &[]))
    }

    /// Has the init make a Unix socket. It fails with an errno.
    pub fn unix_socket(&self, name: Vec<u8>, backlog: Option<i32>) -> Result<OwnedFd, i32> {
        note_effect();
        let mut lane = lock(&self.sync_lane);
        or_exit(lane.send(&LaneRequest::UnixSocket { name, backlog }, &[]));
        let (outcome, mut sockets) = or_exit(lane.receive::<Result<(), i32>>());
        outcome.and_then(|()| sockets.pop().ok_or(libc::EMFILE))
    }

    fn put_question<T: DeserializeOwned>(
        &self,
        question: &LaneRequest,
        descriptors: &[BorrowedFd<'_>],
    ) -> io::Result<T> {
        let mut lane = lock(&self.sync_lane);
        lane.send(question, descriptors)?;
        Ok(lane.receive()?.0)
    }

    /// The init ends us. To exit now would hold up the supervisor, which may be waiting for this core.
    pub fn finish(&self, outcome: Outcome) -> ! {
        self.send(&FromWorker::Finished(outcome, meter()), &[]);
        std::thread::sleep(LONGEST_WAIT_FOR_END);
        fatal::exit(0)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub fn resource_usage() -> libc::rusage {
    // SAFETY: all zeroes is a valid `rusage`, and the call writes only to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    }
}

fn meter() -> Meter {
    Meter {
        cpu: clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default(),
        peak_resident_bytes: resource_usage().ru_maxrss.unsigned_abs() * 1024,
    }
}
