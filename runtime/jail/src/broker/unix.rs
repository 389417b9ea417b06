//! Binds and connects commands' Unix sockets, so that they reach the run's own and none of the host's.
//!
//! Landlock does that from version 9 on. The broker binds each socket itself, and so knows for certain which are the run's.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use run_code_history::State;
use run_code_policy::{Cause, Denial, Kind, List, Refused, Remedy, Right};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::net::sockopt::socket_type;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};

use super::call::{At, New};
use super::caller::Caller;
use super::listener::Reply;
use super::locate::{Located, Place};
use super::sockets::{Connection, with_address};
use super::{Broker, Outcome, lock_spawning};

const FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();
/// Beyond this many, the oldest can no longer be reached.
const MAX_SOCKETS: usize = 512;

/// What a `sockaddr_un` names.
pub enum Name<'a> {
    Path(&'a [u8]),
    /// With no bytes, the kernel chooses.
    Abstract(&'a [u8]),
}

impl<'a> Name<'a> {
    pub fn parse(address: &'a [u8]) -> Option<Self> {
        Some(match address.strip_prefix(&FAMILY).filter(|_| address.len() <= size_of::<libc::sockaddr_un>())? {
            [] => Self::Abstract(&[]),
            [0, name @ ..] => Self::Abstract(name),
            path => Self::Path(path.split(|&byte| byte == 0).next()?),
        })
    }
}

fn at(path: &[u8], follows: bool) -> At {
    At { directory: libc::AT_FDCWD, path: Some(path.to_vec()), follows, resolve: ResolveFlags::empty() }
}

fn address_of(path: impl AsRef<OsStr>) -> Vec<u8> {
    [&FAMILY, path.as_ref().as_bytes()].concat()
}

/// The sockets that the run has bound.
#[derive(Default)]
pub struct OwnSockets {
    /// Each file is held, so that no other gets its inode number.
    files: Vec<(OwnedFd, State)>,
    names: Vec<OwnName>,
}

/// An abstract name that the run has bound.
struct OwnName {
    name: Vec<u8>,
    /// The kernel keeps the names of each type apart, so the host may have the same one for another.
    kind: SocketType,
    /// The host may take a name once the run has closed it.
    inode: u64,
}

fn add<T>(list: &mut Vec<T>, entry: T) {
    list.drain(..list.len().saturating_sub(MAX_SOCKETS - 1));
    list.push(entry);
}

fn hold(place: &Place) -> Result<(OwnedFd, State), Errno> {
    let handle = place.handle()?;
    State::of(&handle).map(|state| (handle, state)).or(Err(Errno::IO))
}

/// Says whether a path leads us to this directory. A link in `/proc` leads each process somewhere else.
fn leads_to(path: &Path, directory: &State) -> bool {
    let found =
        rustix::fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_MAGICLINKS);
    found.is_ok_and(|found| State::of(found).is_ok_and(|found| found.id == directory.id))
}

impl Broker<'_> {
    pub(super) fn bind(&mut self, caller: &mut Caller<'_>, id: u64, descriptor: i32, address: &[u8]) -> Outcome {
        let is_ours = self.handles_unix_socket(caller, descriptor);
        match Name::parse(address) {
            Some(Name::Path(path)) => {
                if self.policy.brokered {
                    // This only judges the path and records it. Landlock would not refuse a socket at a protected one.
                    let is_left_to_kernel = |reply: &Reply| matches!(reply, Reply::Continue);
                    self.make(caller, &at(path, false), New::Socket)
                        .map_err(|reply| if is_left_to_kernel(&reply) { Errno::ACCESS.into() } else { reply })?;
                }
                if is_ours { self.bind_path(caller, id, descriptor, path) } else { Ok(Reply::Continue) }
            }
            Some(Name::Abstract(_)) if is_ours => {
                let socket = self.socket_of(caller, id, descriptor, AddressFamily::UNIX)?;
                with_address(libc::bind, &socket, address)?;
                let bound = SocketAddrUnix::try_from(rustix::net::getsockname(&socket)?)?;
                let name = bound.abstract_name().unwrap_or_default().to_vec();
                let (kind, inode) = (socket_type(&socket)?, rustix::fs::fstat(&socket)?.st_ino);
                add(&mut self.state.sockets.names, OwnName { name, kind, inode });
                Ok(Reply::Done)
            }
            _ => Ok(Reply::Continue),
        }
    }

    fn bind_path(&mut self, caller: &mut Caller<'_>, id: u64, descriptor: i32, path: &[u8]) -> Outcome {
        let (place, socket) =
            (caller.entry(&at(path, false))?, self.socket_of(caller, id, descriptor, AddressFamily::UNIX)?);
        let (target, spelled) = (place.target()?, Path::new(OsStr::from_bytes(path)));
        // What is there already must not pass for the run's own.
        if !place.is_vacant() {
            return Err(Errno::ADDRINUSE.into());
        }
        // A socket tells others its address, so that is to be the caller's own spelling if the kernel can follow it.
        let is_top = caller.redirected_entries().iter().any(|(_, private)| *private == place.path);
        let start = if spelled.is_relative() { caller.directory(libc::AT_FDCWD)? } else { "/".into() };
        let keeps_spelling = !is_top
            && (!caller.is_redirected() || self.bridge(caller).is_ok())
            && leads_to(&start.join(spelled).with_file_name(""), &State::of(target.parent)?);
        let fits = SocketAddrUnix::new(&place.path).is_ok();
        let (start, address) = match keeps_spelling {
            true => (start, address_of(spelled)),
            false if fits => ("/".into(), address_of(&place.path)),
            false => (place.path.with_file_name(""), address_of(target.name())),
        };
        // The init's threads share one working directory, and use only absolute paths.
        let _spawning = lock_spawning();
        rustix::process::chdir(start)?;
        let bound = caller.with_umask(|| with_address(libc::bind, &socket, &address));
        rustix::process::chdir("/")?;
        bound?;
        self.state.sockets.files.retain(|(handle, _)| rustix::fs::fstat(handle).is_ok_and(|now| now.st_nlink > 0));
        add(&mut self.state.sockets.files, hold(&place)?);
        Ok(Reply::Done)
    }

    /// Says whether it is for the broker to bind and connect a Unix socket.
    pub(super) fn handles_unix_socket(&self, caller: &Caller<'_>, descriptor: i32) -> bool {
        self.plan.has_unix_sockets && (self.plan.takes_sockets || caller.is_unix_stream(descriptor))
    }

    pub(super) fn connect_unix(
        &mut self,
        caller: &Caller<'_>,
        id: u64,
        descriptor: i32,
        address: &[u8],
        name: Name<'_>,
    ) -> Outcome {
        let socket = self.socket_of(caller, id, descriptor, AddressFamily::UNIX)?;
        let (address, server) = match name {
            Name::Path(path) => {
                let Located::Place(place) = caller.file(&at(path, true))? else {
                    return Err(Errno::CONNREFUSED.into());
                };
                let server = self.judge_server(&place)?;
                (address_of(format!("/proc/self/fd/{}", server.as_raw_fd())), Some(server))
            }
            Name::Abstract(name)
                if self.plan.has_own_network || self.has_bound(caller, name, socket_type(&socket)?) =>
            {
                (address.to_vec(), None)
            }
            // Whether the host has one of that name is not for the run to learn.
            Name::Abstract(_) => return Err(Errno::PERM.into()),
        };
        Connection { socket, address, _server: server }.make(self.listener, caller, id)
    }

    /// Gives a handle on a socket's file, if it is the run's own or a grant names it.
    fn judge_server(&mut self, place: &Place) -> Result<OwnedFd, Errno> {
        let (handle, file) = hold(place)?;
        if file.kind() != FileType::Socket {
            return Err(Errno::CONNREFUSED);
        }
        let rule =
            self.policy.rule_at(&place.path).filter(|rule| rule.path == place.path && rule.right == Right::Write);
        let is_granted = rule.and_then(|rule| rule.found).is_some_and(|found| found.kind == Kind::File);
        if is_granted || self.state.sockets.files.iter().any(|(_, own)| own.id == file.id) {
            return Ok(handle);
        }
        // Many programs try the system's own services, such as nscd and D-Bus, and do well without.
        if self.policy.right_at(&place.path) > Right::Hidden && !place.path.ends_with("dbus/system_bus_socket") {
            let path = place.path.to_string_lossy().into_owned();
            self.record.report(
                &place.path,
                Denial::new(
                    Refused::Socket { path: path.clone() },
                    Cause::HostSocket,
                    Remedy::Grant(List::Write, path),
                ),
            );
        }
        Err(Errno::ACCESS)
    }

    /// Says whether an abstract name is held by a socket that the run has bound to it.
    fn has_bound(&self, caller: &Caller<'_>, name: &[u8], kind: SocketType) -> bool {
        let mut inodes = self
            .state
            .sockets
            .names
            .iter()
            .filter(|own| own.name == name && own.kind == kind)
            .map(|own| own.inode.to_string())
            .peekable();
        inodes.peek().is_some()
            && caller.read_own("net/unix").is_ok_and(|table| {
                inodes.any(|inode| table.lines().any(|row| row.split_whitespace().nth(6) == Some(&inode)))
            })
    }
}
