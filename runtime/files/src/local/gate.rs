//! The one checking step: from a path to a handle that the policy allows acting on.
//!
//! The policy judges a real path, and the kernel then opens that very path while refusing every
//! symlink. So whatever is swapped in between, the handle is to the place that was judged.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;
use run_code_policy::{Access, Denial, Policy};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::listings::Listings;
use super::resolve::{self, Ending};
use super::sys;
use crate::{DirEntry, FileError, FileKind, LastLink, Metadata, OpenFlags, Result};

/// What the run's receipt is told. Paths are real.
#[derive(Debug)]
pub enum FileEvent {
    Written(PathBuf),
    Removed(PathBuf),
    Denied(Box<Denial>),
}

/// Saves what is at a real path before it is changed, and with `true` all beneath it. Where the jail has a broker,
/// that does the saving instead.
pub type BeforeChange = Box<dyn Fn(&Path, bool) -> Result<()> + Send + Sync>;

pub(super) struct Gate {
    before_change: Option<BeforeChange>,
    policy: Arc<Policy>,
    observer: Box<dyn Fn(FileEvent) + Send + Sync>,
    listings: Listings,
}

/// An open file or directory that passed the check. Only a [`Gate`] makes one.
pub(super) struct Checked<'p> {
    handle: OwnedFd,
    real: Cow<'p, Path>,
}

impl Checked<'_> {
    pub fn real(&self) -> &Path {
        &self.real
    }

    pub fn into_parts(self) -> (OwnedFd, PathBuf) {
        (self.handle, self.real.into_owned())
    }
}

impl AsFd for Checked<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.handle.as_fd()
    }
}

/// A name in an open directory that passed the check; it need not exist. Only a [`Gate`] makes
/// one. What acts on it must not follow a symlink of that name.
pub(super) struct CheckedEntry<'p> {
    parent: Dir,
    real: Cow<'p, Path>,
    ending: Ending,
}

impl CheckedEntry<'_> {
    pub fn parent(&self) -> &Dir {
        &self.parent
    }

    pub fn name(&self) -> &OsStr {
        self.real.file_name().unwrap_or(OsStr::new("."))
    }

    pub fn real(&self) -> &Path {
        &self.real
    }

    pub fn ending(&self) -> Ending {
        self.ending
    }

    pub fn kind(&self) -> Result<FileKind> {
        Ok(sys::kind_at(&self.parent, self.name())?)
    }
}

impl Gate {
    pub fn new(
        policy: Arc<Policy>,
        observer: Box<dyn Fn(FileEvent) + Send + Sync>,
        before_change: Option<BeforeChange>,
    ) -> Self {
        Self { before_change, policy, observer, listings: Listings::default() }
    }

    pub fn list(&self, path: &Path) -> Result<Vec<DirEntry>> {
        self.listings.list(&self.open(path, OpenFlags::from_bits(libc::O_DIRECTORY)?, 0)?)
    }

    pub fn inspect(&self, path: &Path, last: LastLink) -> Result<Metadata> {
        if path.is_absolute()
            && Ending::of(path) == Ending::Name
            && let Some(real) = resolve::without_looking(path)
            && let Some(file) = self.listings.lstat(&real)
            && (last == LastLink::Keep || !file.is_symlink())
            && self.judge(&[Access::Inspect], &real).is_ok()
        {
            return Ok(file);
        }
        sys::metadata(self.hold(path, &[Access::Inspect], last)?.as_fd())
    }

    /// Opens a file to use its contents.
    pub fn open<'p>(&self, path: &'p Path, flags: OpenFlags, mode: u32) -> Result<Checked<'p>> {
        let mode = sys::permissions(if flags.creates() { mode } else { 0 });
        let bits = OFlags::from_bits_retain(flags.bits().cast_unsigned()) | OFlags::NOCTTY;
        self.open_with(path, flags.needs(), flags.last_link(), bits, mode)
    }

    /// Takes hold of a file that exists, without opening its contents.
    pub fn hold<'p>(&self, path: &'p Path, needs: &[Access], last: LastLink) -> Result<Checked<'p>> {
        let flags = match last {
            LastLink::Follow => OFlags::PATH,
            LastLink::Keep => OFlags::PATH | OFlags::NOFOLLOW,
        };
        self.open_with(path, needs, last, flags, Mode::empty())
    }

    /// Opens the directory in which `path` is an entry, to make, move or remove that entry.
    pub fn entry<'p>(&self, path: &'p Path, needs: &[Access]) -> Result<CheckedEntry<'p>> {
        self.reported(self.unreported_entry(path, needs))
    }

    /// As [`Self::entry`], but the caller passes a refusal that stands to [`Self::reported`].
    pub fn unreported_entry<'p>(&self, path: &'p Path, needs: &[Access]) -> Result<CheckedEntry<'p>> {
        let (parent, real) = self.reach(path, needs, LastLink::Keep, open_parent)?;
        let ending = Ending::of(path);
        Ok(CheckedEntry { parent, real, ending })
    }

    /// The entry of a file that exists, for the calls that take no `O_PATH` handle.
    pub fn existing_entry<'p>(&self, path: &'p Path, needs: &[Access], last: LastLink) -> Result<CheckedEntry<'p>> {
        let real = self.hold(path, needs, last)?.real;
        Ok(CheckedEntry { parent: open_parent(&real)?, real, ending: Ending::Name })
    }

    /// Asks for further rights to a place that was checked before.
    pub fn require(&self, needs: &[Access], real: &Path) -> Result<()> {
        self.reported(self.judge(needs, real)).and_then(|()| self.save(needs, real))
    }

    pub fn reported<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(FileError::Denied(denial)) = &outcome {
            (self.observer)(FileEvent::Denied(denial.clone()));
        }
        outcome
    }

    pub fn written(&self, real: &Path) {
        (self.observer)(FileEvent::Written(real.to_owned()));
    }

    pub fn removed(&self, real: &Path) {
        (self.observer)(FileEvent::Removed(real.to_owned()));
    }

    fn open_with<'p>(
        &self,
        path: &'p Path,
        needs: &[Access],
        last: LastLink,
        flags: OFlags,
        mode: Mode,
    ) -> Result<Checked<'p>> {
        let reached = match Ending::of(path) {
            Ending::Name => self.reach(path, needs, last, |real| sys::open_without_links(real, flags, mode)),
            // `link/` and `link/.` mean the directory that the link leads to.
            ending => self.reach(path, needs, LastLink::Follow, |real| {
                sys::open_without_links(
                    &real.join(if ending == Ending::Dots { "." } else { "" }),
                    flags - OFlags::NOFOLLOW,
                    mode,
                )
            }),
        };
        let (handle, real) = self.reported(reached)?;
        Ok(Checked { handle, real })
    }

    /// Calls `open`, which must refuse symlinks with `ELOOP`, only on a path that is allowed.
    fn reach<'p, T>(
        &self,
        path: &'p Path,
        needs: &[Access],
        last: LastLink,
        open: impl Fn(&Path) -> rustix::io::Result<T>,
    ) -> Result<(T, Cow<'p, Path>)> {
        if !path.is_absolute() {
            let empty = path.as_os_str().is_empty();
            return Err(if empty { Errno::NOENT } else { Errno::INVAL }.into());
        }
        if path.as_os_str().len() >= libc::PATH_MAX as usize {
            return Err(Errno::NAMETOOLONG.into());
        }
        // Most paths have no symlink, and the open that is needed anyway proves it.
        if let Some(real) = resolve::without_looking(path)
            && needs.iter().all(|&access| self.policy.allows(access, &real))
        {
            self.save(needs, &real)?;
            match open(&real) {
                Err(Errno::LOOP) => {}
                outcome => return Ok((outcome?, real)),
            }
        }
        let real = resolve::by_walking(path, last, &self.policy)?;
        self.judge(needs, &real)?;
        self.save(needs, &real)?;
        Ok((open(&real)?, Cow::Owned(real)))
    }

    fn save(&self, needs: &[Access], real: &Path) -> Result<()> {
        let is_whole = needs.contains(&Access::Remove);
        let save = self.before_change.as_ref().filter(|_| is_whole || needs.contains(&Access::Write));
        save.filter(|_| self.policy.is_recorded(real)).map_or(Ok(()), |save| save(real, is_whole))
    }

    fn judge(&self, needs: &[Access], real: &Path) -> Result<()> {
        for &access in needs {
            self.policy.check_file(access, real, Path::exists)?;
        }
        Ok(())
    }
}

fn open_parent(real: &Path) -> rustix::io::Result<Dir> {
    let parent = real.parent().unwrap_or(real);
    let handle = sys::open_without_links(parent, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?;
    Ok(Dir::from_std_file(handle.into()))
}
