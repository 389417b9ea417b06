//! The kernel's side of the broker: notifications come in, and replies go back. See `seccomp_unotify(2)`.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::MutexGuard;

use rustix::io::Errno;

const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const ID_VALID: u32 = 0x4008_2102;
const ADD_DESCRIPTOR: u32 = 0x4018_2103;
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: usize = 1;
const CONTINUE: u32 = 1;
const ADD_AT_NUMBER: u32 = 1;
const ADD_AND_REPLY: u32 = 2;

/// A call that a thread is waiting in.
pub struct Notification {
    pub id: u64,
    pub thread: i32,
    pub number: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Reply {
    Done,
    Value(i64),
    Error(Errno),
    /// The kernel makes the call, under the caller's own rules.
    Continue,
    /// The call's result is a descriptor for this file.
    File(Opened),
    /// Another thread will reply.
    Later,
}

pub struct Opened {
    pub file: OwnedFd,
    pub closes_on_exec: bool,
    /// A program cannot start while anybody has it open for writing, so ours is closed before the caller goes on.
    pub is_executable: bool,
    pub _spawning: Option<MutexGuard<'static, ()>>,
}

impl From<Errno> for Reply {
    fn from(errno: Errno) -> Self {
        Self::Error(errno)
    }
}

impl From<io::Error> for Reply {
    fn from(error: io::Error) -> Self {
        Self::Error(Errno::from_io_error(&error).unwrap_or(Errno::IO))
    }
}

pub struct Listener(OwnedFd);

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // SAFETY: this request takes its flags by value. Before Linux 6.6 it fails, and each call costs a little more.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    /// Makes a request.
    ///
    /// # Safety
    ///
    /// `T` must be the structure that the request reads or writes.
    unsafe fn request<T>(&self, request: u32, argument: &mut T) -> Result<i32, Errno> {
        // SAFETY: the caller vouches for the argument, which is valid for the whole call.
        match unsafe { libc::ioctl(self.0.as_raw_fd(), request as _, std::ptr::from_mut(argument)) } {
            -1 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            value => Ok(value),
        }
    }

    pub fn receive(&self) -> Result<Notification, Errno> {
        loop {
            // SAFETY: all zeroes is a valid `seccomp_notif`, and the kernel demands it.
            let mut raw: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            // SAFETY: this is the request's structure.
            match unsafe { self.request(RECEIVE, &mut raw) } {
                // The caller was killed while it waited.
                Err(Errno::INTR | Errno::NOENT) => {}
                Err(errno) => return Err(errno),
                Ok(_) => {
                    return Ok(Notification {
                        id: raw.id,
                        thread: raw.pid as i32,
                        number: raw.data.nr.into(),
                        arguments: raw.data.args,
                    });
                }
            }
        }
    }

    pub fn is_waiting(&self, mut id: u64) -> bool {
        // SAFETY: this request reads an id.
        unsafe { self.request(ID_VALID, &mut id) }.is_ok()
    }

    pub fn reply(&self, id: u64, reply: Reply) {
        let (val, error, flags) = match reply {
            Reply::Later => return,
            Reply::Done => (0, 0, 0),
            Reply::Value(value) => (value, 0, 0),
            Reply::Continue => (0, 0, CONTINUE),
            Reply::Error(errno) => (0, -errno.raw_os_error(), 0),
            Reply::File(opened) => match self.add(id, &opened) {
                Ok(_) if !opened.is_executable => return,
                Ok(number) => (number.into(), 0, 0),
                Err(errno) => (0, -errno.raw_os_error(), 0),
            },
        };
        // SAFETY: this is the request's structure. It fails only if the caller has been killed.
        let _ = unsafe { self.request(SEND, &mut libc::seccomp_notif_resp { id, val, error, flags }) };
    }

    /// Puts a file in the place of one of the caller's descriptors.
    pub fn replace(&self, id: u64, descriptor: i32, file: &OwnedFd, closes_on_exec: bool) -> Result<(), Errno> {
        let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
        let (srcfd, newfd) = (file.as_raw_fd() as u32, descriptor as u32);
        // SAFETY: this is the request's structure.
        unsafe {
            self.request(
                ADD_DESCRIPTOR,
                &mut libc::seccomp_notif_addfd { id, flags: ADD_AT_NUMBER, srcfd, newfd, newfd_flags },
            )
        }
        .map(drop)
    }

    fn add(&self, id: u64, Opened { file, closes_on_exec, is_executable, .. }: &Opened) -> Result<i32, Errno> {
        let mut order = libc::seccomp_notif_addfd {
            id,
            flags: if *is_executable { 0 } else { ADD_AND_REPLY },
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if *closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: this is the request's structure.
        unsafe { self.request(ADD_DESCRIPTOR, &mut order) }
    }
}
