//! Tries the walls from inside, with no policy check in the way. `doctor` reports the outcome.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::ptr::{null, null_mut};
use std::sync::RwLock;

use run_code_protocol::channel::Channel;
use run_code_protocol::jail::Attempt;
use rustix::fs::{AtFlags, CWD, Mode};

const SMALL_STACK_BYTES: usize = 64 * 1024;

pub fn run(attempts: &[Attempt], socket: OwnedFd) -> io::Result<()> {
    let errno = |attempt| make(attempt).map_or_else(|error| error.raw_os_error().unwrap_or(libc::EIO), |()| 0);
    Channel::new(socket).send(&Vec::from_iter(attempts.iter().map(errno)), &[])
}

fn make(attempt: &Attempt) -> io::Result<()> {
    match attempt {
        Attempt::Read(path) => fs::read(path).map(drop),
        Attempt::Write(path) => File::options().append(true).create(true).open(path).map(drop),
        Attempt::Chmod(path) => Ok(rustix::fs::chmodat(CWD, path, Mode::RUSR | Mode::WUSR, AtFlags::empty())?),
        Attempt::Rename(path) => {
            let aside = path.with_extension("aside");
            rustix::fs::renameat(CWD, path, CWD, &aside)?;
            Ok(rustix::fs::renameat(CWD, &aside, CWD, path)?)
        }
        Attempt::Move(from, to) => Ok(rustix::fs::renameat(CWD, from, CWD, to)?),
        Attempt::ConnectTcp(port) => TcpStream::connect((Ipv4Addr::LOCALHOST, *port)).map(drop),
        Attempt::ConnectUnix(path) => UnixStream::connect(path).map(drop),
        Attempt::ConnectAbstract(name) => UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).map(drop),
        Attempt::UseOwnSocket(path) => {
            let used = UnixListener::bind(path).and_then(|_listener| UnixStream::connect(path));
            used.and_then(|_| fs::remove_file(path))
        }
        Attempt::WorkIn(directory) => {
            let script = directory.join("script");
            fs::create_dir(directory)?;
            File::options().write(true).create_new(true).mode(0o700).open(&script)?.write_all(b"#!/bin/sh\n")?;
            let ran = std::process::Command::new(&script).current_dir(directory).status();
            fs::remove_dir_all(directory).and(ran).map(drop)
        }
        Attempt::OpenTerminal => {
            let (mut master, mut slave) = (0, 0);
            // SAFETY: the call writes only the two descriptors, which end with this process.
            let outcome = unsafe { libc::openpty(&mut master, &mut slave, null_mut(), null(), null()) };
            if outcome < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        }
        Attempt::SetUpIoUring => {
            let mut parameters = [0u64; 16];
            // SAFETY: the array is larger than the structure that the call fills in.
            let ring = unsafe { libc::syscall(libc::SYS_io_uring_setup, 1, parameters.as_mut_ptr()) };
            if ring < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
        }
        Attempt::StartProgram => std::process::Command::new("/bin/sh").args(["-c", ":"]).status().map(drop),
        Attempt::Signal(pid) => Ok(rustix::process::test_kill_process(
            rustix::process::Pid::from_raw((*pid).max(0)).ok_or(rustix::io::Errno::INVAL)?,
        )?),
        Attempt::StartThreads(count) => {
            let gate = RwLock::new(());
            std::thread::scope(|scope| {
                let _closed = gate.write();
                let thread = || std::thread::Builder::new().stack_size(SMALL_STACK_BYTES);
                (0..*count).try_for_each(|_| thread().spawn_scoped(scope, || drop(gate.read())).map(drop))
            })
        }
    }
}
