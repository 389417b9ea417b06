//! Makes Unix sockets for the snippet and the supervisor. The init is behind the same walls as a command, so they reach
//! just what a command's would.

use std::ffi::OsStr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// `name` is an absolute path, or a zero byte and an abstract name. With a backlog the socket listens there.
pub fn open(name: &[u8], backlog: Option<i32>) -> Result<OwnedFd, Errno> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)
        .map_err(|errno| if errno == Errno::PERM { Errno::AFNOSUPPORT } else { errno })?;
    let path = Path::new(OsStr::from_bytes(name));
    let (address, _directory) = match name {
        [0, name @ ..] => (SocketAddrUnix::new_abstract_name(name)?, None),
        _ if let Ok(address) = SocketAddrUnix::new(path) => (address, None),
        // It was short enough while it was relative.
        _ => {
            let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
            let directory =
                rustix::fs::open(parent, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
            (
                SocketAddrUnix::new(Path::new(&format!("/proc/self/fd/{}", directory.as_raw_fd())).join(name))?,
                Some(directory),
            )
        }
    };
    match backlog {
        Some(backlog) => rustix::net::bind(&socket, &address).and_then(|()| rustix::net::listen(&socket, backlog))?,
        None => rustix::net::connect(&socket, &address)?,
    }
    Ok(socket)
}
