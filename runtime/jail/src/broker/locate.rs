//! Finds the entry that a call means, as the kernel would for the caller.
//!
//! The result is a real path, and its directory opened with every symlink refused. So whatever changes meanwhile, the
//! entry that is acted on is the one that the policy judged.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_history::{State, Target};
use run_code_policy::holds;
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::call::At;
use super::caller::Caller;
use super::listener::Reply;

/// Linux's own bound on the symlinks in one path.
const MAX_LINKS: usize = 40;

pub enum Located {
    Place(Place),
    /// A pipe, a socket, a file that has been removed, or one that the jail does not show.
    Nameless(OwnedFd, State),
}

/// An entry of a directory. Neither need exist.
pub struct Place {
    pub path: PathBuf,
    pub ending: Ending,
    parent: Result<OwnedFd, Errno>,
    pub state: Option<State>,
}

/// How the caller's path ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Name,
    /// `name/`
    Slash,
    /// `.` or `..`, by which no entry can be made or removed.
    Dots,
}

/// Says whether a path is a device's or a kernel setting's. Landlock judges those, and there is nothing to save.
pub fn is_kernels(path: &Path) -> bool {
    let is_in = |top: &str| holds(Path::new(top), path);
    is_in("/proc") || is_in("/sys") || (is_in("/dev") && !is_in("/dev/shm"))
}

fn open_directory(start: impl AsFd, path: &Path) -> Result<OwnedFd, Errno> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    rustix::fs::openat2(start, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

impl Place {
    pub fn at(path: PathBuf, ending: Ending) -> Self {
        let parent = open_directory(CWD, path.parent().unwrap_or(&path));
        Self::within(parent, path, ending)
    }

    /// Finds the entry at a path from another root than the jail's.
    pub fn beneath(root: &OwnedFd, path: &Path) -> Self {
        let parent = path.parent().and_then(|parent| parent.strip_prefix("/").ok()).unwrap_or(path);
        Self::within(open_directory(root, &Path::new(".").join(parent)), path.to_owned(), Ending::Name)
    }

    fn within(parent: Result<OwnedFd, Errno>, path: PathBuf, ending: Ending) -> Self {
        let looked = parent.and_then(|parent| match State::read(&parent, path.file_name().unwrap_or_default()) {
            Ok(state) => Ok((parent, state)),
            Err(error) => Err(Errno::from_io_error(&error).unwrap_or(Errno::IO)),
        });
        match looked {
            Ok((parent, state)) => Self { path, ending, parent: Ok(parent), state },
            Err(errno) => Self { path, ending, parent: Err(errno), state: None },
        }
    }

    /// Says whether an entry could be made here.
    pub fn is_vacant(&self) -> bool {
        self.parent.is_ok() && self.state.is_none()
    }

    /// Gives the error for making an entry where none can be made. The call must not be left to the kernel: by then
    /// another thread may have made room, and Landlock would refuse it.
    pub fn why_occupied(&self) -> Errno {
        self.parent.as_ref().err().copied().unwrap_or(Errno::EXIST)
    }

    pub fn kind(&self) -> Option<FileType> {
        self.state.as_ref().map(State::kind)
    }

    /// Gives the entry, or the error with which its directory could not be reached.
    pub fn target(&self) -> Result<Target<'_>, Errno> {
        Ok(Target {
            parent: self.parent.as_ref().map_err(|errno| *errno)?.as_fd(),
            path: &self.path,
            state: self.state.clone(),
        })
    }

    /// Gives the entry, which must exist. With a slash after its name, it must be a directory.
    pub fn existing(&self) -> Result<Target<'_>, Errno> {
        match self.target()?.state {
            None => Err(Errno::NOENT),
            Some(state) if self.ending != Ending::Name && !state.is_directory() => Err(Errno::NOTDIR),
            Some(_) => self.target(),
        }
    }

    /// Gives a descriptor that only names what is there now, which is not followed.
    pub fn handle(&self) -> Result<OwnedFd, Errno> {
        let (target, flags) = (self.target()?, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC);
        rustix::fs::openat(target.parent, target.name(), flags, Mode::empty())
    }

    /// Gives the name with the caller's slash, for the calls that follow no symlink even so.
    pub fn spelled(&self) -> OsString {
        let mut name = self.path.file_name().unwrap_or_default().to_owned();
        name.push(if self.ending == Ending::Slash { "/" } else { "" });
        name
    }
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &OsStr> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")).map(OsStr::from_bytes)
}

fn ending_of(path: &[u8]) -> Ending {
    match path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()) {
        None | Some(b"." | b"..") => Ending::Dots,
        Some(_) if path.ends_with(b"/") => Ending::Slash,
        Some(_) => Ending::Name,
    }
}

impl Caller<'_> {
    /// Finds an entry that is to be made, moved or removed. The kernel refuses each of those for `.` and `..`.
    pub fn entry(&self, at: &At) -> Result<Place, Reply> {
        match self.locate(at) {
            Ok(Located::Place(place)) if place.ending != Ending::Dots => Ok(place),
            Err(Errno::NAMETOOLONG) => Err(Errno::NAMETOOLONG.into()),
            _ => Err(Reply::Continue),
        }
    }

    /// Finds a file. As for `stat`, a slash at the end follows a symlink there.
    pub fn file(&self, at: &At) -> Result<Located, Errno> {
        let follows = at.follows || at.path.as_deref().is_some_and(|path| ending_of(path) != Ending::Name);
        self.locate(&At { follows, path: at.path.clone(), ..*at })
    }

    fn locate(&self, at: &At) -> Result<Located, Errno> {
        self.forget_redirects();
        let Some(path) = &at.path else { return self.behind(&self.link_to(at.directory)) };
        let is_confined = at.resolve.intersects(ResolveFlags::BENEATH | ResolveFlags::IN_ROOT);
        let start =
            if path.starts_with(b"/") && !is_confined { PathBuf::from("/") } else { self.directory(at.directory)? };
        // Most paths have no symlink, and opening their directory proves it.
        if !is_confined && names(path).all(|name| name != "..") {
            let mut whole = start.clone();
            whole.extend(names(path));
            let place = Place::at(self.redirect(whole, true), ending_of(path));
            let meets_link =
                matches!(place.parent, Err(Errno::LOOP)) || (at.follows && place.kind() == Some(FileType::Symlink));
            if !meets_link {
                return Ok(Located::Place(place));
            }
        }
        self.walk(start, path, at)
    }

    pub fn directory(&self, descriptor: i32) -> Result<PathBuf, Errno> {
        let link = self.link_to(descriptor);
        let path = self.read_link(&link)?;
        let is_removed = || {
            rustix::fs::statat(self.processes, &link, rustix::fs::AtFlags::empty())
                .is_ok_and(|found| found.st_nlink == 0)
        };
        match path.as_os_str().as_bytes() {
            [b'/', ..] if path.as_os_str().as_bytes().ends_with(b" (deleted)") && is_removed() => Err(Errno::NOENT),
            [b'/', ..] => Ok(path),
            _ => Err(Errno::NOTDIR),
        }
    }

    /// Finds what a link in `/proc` stands for. Its text is believed only if the same file is at that path.
    fn behind(&self, link: &str) -> Result<Located, Errno> {
        let path = self.read_link(link)?;
        let handle = rustix::fs::openat(self.processes, link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let state = State::of(&handle).or(Err(Errno::BADF))?;
        // A handle can be to the host's `/tmp`, while the policy's rule for that path is about the private one.
        let is_shown = path.is_absolute() && self.policy.redirect(&path).is_none();
        let place = is_shown.then(|| Place::at(path, Ending::Name));
        let place = place.filter(|place| place.state.as_ref().is_some_and(|there| there.id == state.id));
        Ok(place.map_or(Located::Nameless(handle, state), Located::Place))
    }

    fn walk(&self, start: PathBuf, path: &[u8], at: &At) -> Result<Located, Errno> {
        let (is_beneath, is_in_root) =
            (at.resolve.contains(ResolveFlags::BENEATH), at.resolve.contains(ResolveFlags::IN_ROOT));
        let root = if is_beneath || is_in_root { start.clone() } else { PathBuf::from("/") };
        let (mut real, mut ending, mut links) = (start, ending_of(path), 0);
        let mut ahead = Vec::from_iter(names(path).rev().map(OsStr::to_owned));
        if is_beneath && path.starts_with(b"/") {
            return Err(Errno::XDEV);
        }
        while let Some(name) = ahead.pop() {
            if name == ".." {
                rustix::fs::stat(real.join("."))?;
                match real == root {
                    true if is_beneath => return Err(Errno::XDEV),
                    true => {}
                    false => _ = real.pop(),
                }
                continue;
            }
            real.push(name);
            real = self.redirect(real, ahead.is_empty());
            if ahead.is_empty() && !at.follows {
                break;
            }
            let Ok(target) = real.read_link() else { continue };
            links += 1;
            if links > MAX_LINKS || at.resolve.contains(ResolveFlags::NO_SYMLINKS) {
                return Err(Errno::LOOP);
            }
            let in_processes = real.strip_prefix("/proc").ok().and_then(Path::to_str);
            let target = match in_processes {
                Some("self") => PathBuf::from(self.process().unwrap_or(self.thread).to_string()),
                Some("thread-self") => PathBuf::from(self.thread.to_string()),
                // The init holds the history, and the host's root.
                Some(link)
                    if link.split('/').next().and_then(|id| id.parse().ok()).is_some_and(|id| self.is_inits(id)) =>
                {
                    return Err(Errno::ACCESS);
                }
                Some(_) if at.resolve.contains(ResolveFlags::NO_MAGICLINKS) => return Err(Errno::LOOP),
                Some(link) if ahead.is_empty() => return self.behind(link),
                _ => target,
            };
            let target = target.as_os_str().as_bytes();
            real.pop();
            match target.starts_with(b"/") {
                true if is_beneath => return Err(Errno::XDEV),
                true => real.clone_from(&root),
                false => {}
            }
            if ahead.is_empty() && ending == Ending::Name {
                ending = ending_of(target);
            }
            ahead.extend(names(target).rev().map(OsStr::to_owned));
        }
        Ok(Located::Place(Place::at(self.redirect(real, true), ending)))
    }
}
