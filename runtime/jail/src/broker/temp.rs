//! Gives a run its private `/tmp` and `/var/tmp` where there is no mount to put them there.
//!
//! `locate.rs` leads each path in `/tmp` to the private directory, and the broker makes the call there. But only a process
//! itself can enter a directory or start a program. For those, the host's `/tmp` gets a symlink until the run ends.

use std::ffi::{CString, OsStr, OsString};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use run_code_policy::tools::HomeCopy;
use run_code_policy::{Access, Note, holds, quote};
use rustix::fs::ResolveFlags;
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::listener::Reply;
use super::locate::{Ending, Located};
use super::staging::expect_settling;
use super::{Broker, Outcome};

/// No call here gives more.
const MAX_RESULT_BYTES: usize = libc::PATH_MAX as usize;

/// A call that looks at a path, and changes nothing.
pub struct Look {
    pub at: At,
    /// How to make the same call for another path. Without this, the caller has to make it.
    pub repeat: Option<Repeat>,
    pub runs_it: bool,
    /// Where the caller has the path, if it is to enter or run that.
    pub address: Option<u64>,
}

pub struct Repeat {
    pub number: libc::c_long,
    pub arguments: [u64; 6],
    /// Which argument is the path.
    pub path: usize,
    pub result: Option<Buffer>,
}

/// The argument that points to a call's result.
pub enum Buffer {
    Whole {
        index: usize,
        bytes: usize,
    },
    /// The next argument is its size, and the call gives the length.
    Partial {
        index: usize,
    },
}

/// The symlinks that a run has needed in the host's `/tmp`, each with its target.
#[derive(Default)]
pub struct Bridges(Vec<(PathBuf, PathBuf)>);

impl Bridges {
    pub fn remove_all(&mut self) {
        for (link, target) in self.0.drain(..) {
            // Another project's run may have taken the name over.
            let _ = link.read_link().is_ok_and(|now| now == target).then(|| std::fs::remove_file(link));
        }
    }
}

impl Repeat {
    fn make(mut self, path: &Path, caller: &Caller<'_>, is_waiting: impl Fn() -> bool) -> Outcome {
        let (path, mut buffer) =
            (CString::new(path.as_os_str().as_bytes()).or(Err(Errno::INVAL))?, vec![0_u8; MAX_RESULT_BYTES]);
        self.arguments[self.path] = path.as_ptr() as u64;
        let index = self.result.as_ref().map(|(Buffer::Whole { index, .. } | Buffer::Partial { index })| *index);
        let theirs = index.map(|index| std::mem::replace(&mut self.arguments[index], buffer.as_mut_ptr() as u64));
        if let Some(Buffer::Partial { index }) = self.result {
            self.arguments[index + 1] = self.arguments[index + 1].min(MAX_RESULT_BYTES as u64);
        }
        let [a, b, c, d, e, f] = self.arguments;
        // SAFETY: `call.rs` names each call's only pointers. They now point to our string, and to a buffer that is large enough.
        let value = match unsafe { libc::syscall(self.number, a, b, c, d, e, f) } {
            -1 => return Err(io::Error::last_os_error().into()),
            value => value,
        };
        let length = if let Some(Buffer::Whole { bytes, .. }) = self.result { bytes } else { value as usize };
        if let Some(address) = theirs.filter(|_| is_waiting()) {
            caller.write(address, &buffer[..length])?;
        }
        Ok(Reply::Value(value))
    }
}

impl Broker<'_> {
    pub(super) fn look(
        &mut self,
        caller: &Caller<'_>,
        id: u64,
        Look { at, repeat, runs_it, address }: Look,
    ) -> Outcome {
        let path = at.path.as_deref().unwrap_or_default();
        // Nearly every call is settled here, with no look at the files.
        let is_in_copy = |path: &[u8]| {
            let mut places = self.policy.tools.copies.iter().flat_map(|copy| [&copy.host, &copy.private]);
            places.any(|place| path.starts_with(place.as_os_str().as_bytes()))
        };
        let may_be_private = path.windows(3).any(|part| part == b"tmp")
            || if path.starts_with(b"/") { is_in_copy(path) } else { self.state.has_entered_private };
        if repeat.is_some() && !may_be_private {
            return Ok(Reply::Continue);
        }
        let place = match caller.file(&at) {
            Ok(Located::Place(place)) => place,
            Err(errno) if caller.is_redirected() => return Err(errno.into()),
            _ => return Ok(Reply::Continue),
        };
        if runs_it && self.plan.guards_reads && place.state.is_some() && !self.policy.allows(Access::Read, &place.path)
        {
            return Err(Errno::ACCESS.into());
        }
        if !caller.is_redirected() {
            self.state.has_entered_private |=
                repeat.is_none() && !runs_it && is_in_copy(place.path.as_os_str().as_bytes());
            return Ok(Reply::Continue);
        }
        match repeat {
            Some(repeat) => {
                let path = if place.ending == Ending::Name { place.path } else { place.path.join("") };
                repeat.make(&path, caller, || self.listener.is_waiting(id))
            }
            None => {
                place.existing()?;
                if let Some(address) = address.filter(|_| self.listener.is_waiting(id)) {
                    self.respell(caller, path, address)?;
                }
                self.bridge(caller).map(|()| Reply::Continue)
            }
        }
    }

    /// Lets a caller enter or run what only the copy of a tool's home has, as pnpm does with a version that it has fetched.
    /// The start of its path is overwritten with a symlink in `/tmp`, and with slashes, so that the length stays.
    fn respell(&self, caller: &Caller<'_>, path: &[u8], address: u64) -> Result<(), Reply> {
        let spelled = Path::new(OsStr::from_bytes(path));
        let is_around = |copy: &&HomeCopy| copy.is_redirected && holds(&copy.host, spelled);
        let copy = self.policy.tools.copies.iter().find(is_around).filter(|_| !spelled.exists());
        let Some((copy, (temp, private_temp))) = copy.zip(self.policy.redirected_temps().next()) else { return Ok(()) };
        let mut hasher = DefaultHasher::new();
        copy.private.hash(&mut hasher);
        let name = format!(".prc-{:08x}", hasher.finish() as u32);
        let mut start = temp.join(&name).into_os_string().into_vec();
        let length = Some(copy.host.as_os_str().len()).filter(|length| *length >= start.len()).ok_or(Errno::NOENT)?;
        start.resize(length, b'/');
        // An earlier call has usually made it.
        let _ = std::os::unix::fs::symlink(&copy.private, private_temp.join(name));
        caller.write(address, &start)?;
        let path = Some([&start, &path[length..]].concat());
        caller.file(&At { directory: libc::AT_FDCWD, path, follows: true, resolve: ResolveFlags::empty() })?;
        Ok(())
    }

    /// Lets the kernel find, by the caller's own spelling, what the last path has been redirected to.
    pub(super) fn bridge(&mut self, caller: &Caller<'_>) -> Result<(), Reply> {
        self.state.has_entered_private = true;
        let temps = Vec::from_iter(self.policy.redirected_temps().map(|(_, private)| private));
        let projects = temps.first().and_then(|private| private.ancestors().nth(2));
        let is_ours = |target: &Path| projects.is_some_and(|projects| holds(projects, target));
        for (link, target) in caller.redirected_entries().into_iter().filter(|(_, target)| !temps.contains(&&**target))
        {
            match link.read_link() {
                Ok(now) if now == target => continue,
                Ok(now) if is_ours(&now) => std::fs::remove_file(&link)?,
                _ => {}
            }
            std::os::unix::fs::symlink(&target, &link).inspect_err(|_| {
                self.record.warn(&link, Note::run(format!(
                    "{} can be read and written, but not entered or run, because the machine has that path too. Use another name.",
                    quote::path(&link)
                )));
            }).or(Err(Errno::ACCESS))?;
            self.state.bridges.0.push((link, target));
            expect_settling();
        }
        Ok(())
    }

    /// Answers `getcwd` in the private directory with its name in the run.
    pub(super) fn working_directory(&self, caller: &Caller<'_>, id: u64, address: u64, size: u64) -> Outcome {
        let Ok(now) = caller.directory(libc::AT_FDCWD) else { return Ok(Reply::Continue) };
        let mut temps = self.policy.redirected_temps();
        let Some((shown, beneath)) = temps.find_map(|(shown, private)| Some((shown, now.strip_prefix(private).ok()?)))
        else {
            return Ok(Reply::Continue);
        };
        let mut text = OsString::from(PathBuf::from_iter(shown.iter().chain(beneath))).into_vec();
        text.push(0);
        if text.len() as u64 > size || !self.listener.is_waiting(id) {
            return Err(Errno::RANGE.into());
        }
        caller.write(address, &text)?;
        Ok(Reply::Value(text.len() as i64))
    }
}
