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
use run_code_policy::{Access, Denial, Policy, SETTLE, git};
use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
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
    /// A change of a protected file, which the history lists if it lands.
    Staged,
}

/// Saves what is at a real path before it is changed, and with `true` all beneath it. Where the jail has a broker,
/// that does the saving instead.
pub type BeforeChange = Box<dyn Fn(&Path, bool) -> Result<()> + Send + Sync>;

/// Says whether the host has something at a path that the jail does not show.
pub type HostHas = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// What only the supervisor can do for the files.
#[derive(Default)]
pub struct Supervisor {
    pub before_change: Option<BeforeChange>,
    /// Without it, every hidden path is refused, whether it exists or not.
    pub host_has: Option<HostHas>,
}

pub(super) struct Gate {
    supervisor: Supervisor,
    policy: Arc<Policy>,
    observer: Box<dyn Fn(FileEvent) + Send + Sync>,
    traps_reads: bool,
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
    pub fn new(policy: Arc<Policy>, observer: Box<dyn Fn(FileEvent) + Send + Sync>, supervisor: Supervisor) -> Self {
        Self { supervisor, traps_reads: policy.traps_reads(), policy, observer, listings: Listings::default() }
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
        if ending == Ending::Dots {
            // The dots are looked up in that directory, which must be there and may be searched.
            rustix::fs::stat(real.join("."))?;
        }
        Ok(CheckedEntry { parent, real, ending })
    }

    /// The entry of a file that exists, for the calls that take no `O_PATH` handle.
    pub fn existing_entry<'p>(&self, path: &'p Path, needs: &[Access], last: LastLink) -> Result<CheckedEntry<'p>> {
        let real = self.hold(path, needs, last)?.real;
        Ok(CheckedEntry { parent: open_parent(&self.kernels_path(&real))?, real, ending: Ending::Name })
    }

    /// Asks for further rights to a place that was checked before.
    pub fn require(&self, needs: &[Access], real: &Path) -> Result<()> {
        self.reported(self.judge(needs, real)).and_then(|()| self.save(needs, real))
    }

    pub fn is_protected(&self, real: &Path) -> bool {
        self.policy.is_left_to_broker(real)
    }

    /// Refuses a protected file, for a use that the broker could not stage.
    pub fn refuse_protected(&self, real: &Path) -> Result<()> {
        let refusal = self.is_protected(real).then(|| self.policy.check_file(Access::Write, real, Path::exists));
        self.reported(refusal.unwrap_or(Ok(())).map_err(Into::into))
    }

    pub fn reported<T>(&self, outcome: Result<T>) -> Result<T> {
        if let Err(FileError::Denied(denial)) = &outcome {
            (self.observer)(FileEvent::Denied(denial.clone()));
        }
        outcome
    }

    pub fn written(&self, real: &Path) {
        (self.observer)(if self.is_protected(real) { FileEvent::Staged } else { FileEvent::Written(real.to_owned()) });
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
            Ending::Name => self.reach(path, needs, last, |real| {
                let is_redacted =
                    self.traps_reads && !flags.contains(OFlags::PATH) && self.policy.copy_shown_at(real).is_some();
                if is_redacted {
                    sys::open_through_broker(real, flags, mode)
                } else {
                    sys::open_without_links(real, flags, mode)
                }
            }),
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
        let open = |real: &Path| open(&self.kernels_path(real));
        // Most paths have no symlink, and the open that is needed anyway proves it.
        if let Some(real) = resolve::without_looking(path)
            && needs.iter().all(|&access| self.policy.allows(access, &real))
        {
            self.save(needs, &real)?;
            match open(&real) {
                Err(Errno::LOOP) => {}
                outcome => return Ok((self.changed(Access::Write, &real, outcome)?, real)),
            }
        }
        let real = resolve::by_walking(path, last, &self.policy)?;
        self.judge(needs, &real)?;
        self.save(needs, &real)?;
        Ok((self.changed(Access::Write, &real, open(&real))?, Cow::Owned(real)))
    }

    /// Gives the path at which the kernel has a file. It differs for the private `/tmp`, where there are no mounts.
    fn kernels_path<'p>(&self, real: &'p Path) -> Cow<'p, Path> {
        self.policy.redirect(real).map_or(Cow::Borrowed(real), Cow::Owned)
    }

    fn save(&self, needs: &[Access], real: &Path) -> Result<()> {
        let is_whole = needs.contains(&Access::Remove);
        let save = self.supervisor.before_change.as_ref().filter(|_| is_whole || needs.contains(&Access::Write));
        save.filter(|_| self.policy.is_recorded(real)).map_or(Ok(()), |save| save(real, is_whole))
    }

    fn judge(&self, needs: &[Access], real: &Path) -> Result<()> {
        for &access in needs.iter().filter(|&&access| !self.policy.allows(access, real)) {
            match access {
                // Tools look for their config in each directory up to the root, and expect not to find it.
                Access::Inspect | Access::Read if needs.len() == 1 && self.is_known_absent(real) => {
                    return Err(Errno::NOENT.into());
                }
                Access::Write | Access::Remove if self.policy.is_left_to_broker(real) => {}
                _ => self.policy.check_file(access, real, |path| self.exists(path))?,
            }
        }
        Ok(())
    }

    fn is_known_absent(&self, real: &Path) -> bool {
        self.supervisor.host_has.as_ref().is_some_and(|has| self.policy.may_tell_absence(real) && !has(real))
    }

    fn exists(&self, real: &Path) -> bool {
        if self.policy.allows(Access::Inspect, real) { real.exists() } else { !self.is_known_absent(real) }
    }

    /// Passes on the outcome of a change. The broker refuses one of a protected file with `EROFS`, which says too little.
    pub fn changed<T>(
        &self,
        access: Access,
        real: &Path,
        outcome: std::result::Result<T, impl Into<FileError>>,
    ) -> Result<T> {
        let is_refusal = || {
            let volume = rustix::fs::statvfs(real.parent().unwrap_or(real));
            self.policy.brokered && !volume.is_ok_and(|volume| volume.f_flag.contains(StatVfsMountFlags::RDONLY))
        };
        match outcome.map_err(Into::into) {
            Err(FileError::Os(libc::EROFS)) if self.policy.is_left_to_broker(real) || is_refusal() => {
                let by_rule = self.policy.check_file(access, real, Path::exists).err();
                Err(by_rule
                    .unwrap_or_else(|| self.policy.refuse_git_control(access, real, git::guarded_part(real)))
                    .into())
            }
            outcome => outcome,
        }
    }

    /// Has the broker judge a file that it has staged, or with `None` a removal. It asks the user, and we wait.
    pub fn settle(&self, file: Option<BorrowedFd<'_>>, real: &Path) -> Result<()> {
        // A staged file is in memory, and has no name.
        let is_staged = match file {
            Some(file) => self.policy.brokered && rustix::fs::fstat(file).is_ok_and(|found| found.st_nlink == 0),
            None => self.policy.is_left_to_broker(real),
        };
        match is_staged.then(|| rustix::fs::ftruncate(file.unwrap_or(rustix::fs::CWD), SETTLE)) {
            None | Some(Err(Errno::INVAL)) => Ok(()),
            Some(outcome) => self.changed(if file.is_some() { Access::Write } else { Access::Remove }, real, outcome),
        }
    }
}

fn open_parent(real: &Path) -> rustix::io::Result<Dir> {
    let parent = real.parent().unwrap_or(real);
    let handle = sys::open_without_links(parent, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?;
    Ok(Dir::from_std_file(handle.into()))
}
