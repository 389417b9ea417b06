//! This machine's files.

mod file;
mod gate;
mod listings;
mod resolve;
mod sys;
mod watcher;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::{DirBuilder, DirBuilderExt};
use run_code_policy::Access::{Inspect, Read, Remove, Write};
use run_code_policy::Policy;
use rustix::fs::AtFlags;
use rustix::io::Errno;

use self::file::LocalFile;
pub use self::gate::{BeforeChange, FileEvent, HostHas, Supervisor};
use self::gate::{CheckedEntry, Gate};
use self::resolve::Ending;
use self::watcher::LocalWatcher;
use crate::LastLink::{Follow, Keep};
use crate::{
    CopyOptions, DirEntry, FileError, FileKind, FileSystem, LastLink, Metadata, OpenFile, OpenFlags, Owner, Result,
    Times, VolumeUsage, Watcher,
};

/// This machine's files, as far as a policy allows. No symlink, `..` or rename, before a call or
/// during it, makes an operation act on a place other than the one that the policy judged.
pub struct LocalFiles {
    gate: Arc<Gate>,
}

impl LocalFiles {
    /// Opens the files. `observer` is told of every change and every refusal.
    ///
    /// # Errors
    /// If the root directory cannot be opened and examined, as under a filter that forbids the
    /// system calls which this needs.
    pub fn new(
        policy: Arc<Policy>,
        observer: Box<dyn Fn(FileEvent) + Send + Sync>,
        supervisor: Supervisor,
    ) -> io::Result<Self> {
        let (flags, mode) = (rustix::fs::OFlags::PATH, rustix::fs::Mode::empty());
        sys::metadata(sys::open_without_links(Path::new("/"), flags, mode)?.as_fd())?;
        let gate = Arc::new(Gate::new(policy, observer, supervisor));
        Ok(Self { gate })
    }

    /// Describes a descriptor that the process already holds, such as its standard input.
    pub fn stat_descriptor(descriptor: BorrowedFd<'_>) -> Result<Metadata> {
        sys::metadata(descriptor)
    }

    /// The entry for a link that is to be made.
    fn new_link<'p>(&self, path: &'p Path) -> Result<CheckedEntry<'p>> {
        let entry = self.gate.entry(path, &[Remove])?;
        if entry.ending() != Ending::Name {
            // Only a directory has such a name.
            return Err(entry.kind().err().unwrap_or(Errno::EXIST.into()));
        }
        Ok(entry)
    }
}

impl FileSystem for LocalFiles {
    fn open(&self, path: &Path, flags: OpenFlags, mode: u32) -> Result<Box<dyn OpenFile>> {
        let file = self.gate.open(path, flags, mode)?;
        if flags.writes() && !is_device(file.real(), file.as_fd()) {
            self.gate.written(file.real());
        }
        Ok(Box::new(LocalFile::new(file, flags.writes(), self.gate.clone())))
    }

    fn stat(&self, path: &Path) -> Result<Metadata> {
        self.gate.inspect(path, Follow)
    }

    fn lstat(&self, path: &Path) -> Result<Metadata> {
        self.gate.inspect(path, Keep)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf> {
        let link = self.gate.hold(path, &[Inspect], Keep)?;
        match rustix::fs::readlinkat(&link, c"", Vec::new()) {
            Ok(target) => Ok(std::ffi::OsString::from_vec(target.into_bytes()).into()),
            // With an empty path, this is how Linux says that the file is no link.
            Err(Errno::NOENT) => Err(Errno::INVAL.into()),
            Err(errno) => Err(errno.into()),
        }
    }

    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        Ok(self.gate.hold(path, &[Inspect], Follow)?.into_parts().1)
    }

    fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        self.gate.list(path)
    }

    fn access(&self, path: &Path, mode: u32) -> Result<()> {
        use rustix::fs::Access as Wanted;
        let wanted = Wanted::from_bits_retain(mode as _);
        if wanted.is_empty() {
            return self.gate.hold(path, &[Inspect], Follow).map(drop);
        }
        let entry = self.gate.existing_entry(path, &[Inspect], Follow)?;
        if wanted.contains(Wanted::READ_OK) {
            self.gate.require(&[Read], entry.real())?;
        }
        if wanted.contains(Wanted::WRITE_OK) {
            self.gate.refuse_protected(entry.real())?;
            self.gate.require(&[Write], entry.real())?;
        }
        let test = |flags| rustix::fs::accessat(entry.parent(), entry.name(), wanted, flags);
        Ok(match test(AtFlags::SYMLINK_NOFOLLOW) {
            // Linux before 5.8 takes no flags here.
            Err(Errno::NOSYS) => test(AtFlags::empty()),
            outcome => outcome,
        }?)
    }

    fn volume_usage(&self, path: &Path) -> Result<VolumeUsage> {
        let usage = rustix::fs::fstatfs(self.gate.hold(path, &[Inspect], Follow)?)?;
        Ok(VolumeUsage {
            kind: usage.f_type as u64,
            block_size: usage.f_bsize as u64,
            fragment_size: usage.f_frsize as u64,
            blocks: usage.f_blocks,
            free_blocks: usage.f_bfree,
            available_blocks: usage.f_bavail,
            files: usage.f_files,
            free_files: usage.f_ffree,
        })
    }

    fn create_dir(&self, path: &Path, mode: u32) -> Result<()> {
        let entry = match self.gate.unreported_entry(path, &[Write]) {
            // `mkdir -p` and its imitations try every ancestor, and expect to hear that it exists.
            Err(FileError::Denied(_))
                if (self.gate.unreported_entry(path, &[Inspect])).is_ok_and(|entry| entry.kind().is_ok()) =>
            {
                return Err(Errno::EXIST.into());
            }
            Err(FileError::Denied(denial)) => self.gate.reported(Err(denial.of_directory().into()))?,
            outcome => outcome?,
        };
        let mut builder = DirBuilder::new();
        builder.mode(mode & 0o7777);
        self.gate.changed(Write, entry.real(), entry.parent().create_dir_with(entry.name(), &builder))?;
        self.gate.written(entry.real());
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        let entry = self.gate.entry(path, &[Remove])?;
        match entry.ending() {
            Ending::Dots => return Err(Errno::ISDIR.into()),
            Ending::Slash if entry.kind()? != FileKind::Directory => return Err(Errno::NOTDIR.into()),
            _ => {}
        }
        self.gate.changed(Remove, entry.real(), entry.parent().remove_file(entry.name()))?;
        self.gate.settle(None, entry.real())?;
        self.gate.removed(entry.real());
        Ok(())
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        let entry = self.gate.entry(path, &[Remove])?;
        if entry.ending() == Ending::Dots {
            return Err(Errno::INVAL.into());
        }
        self.gate.changed(Remove, entry.real(), entry.parent().remove_dir(entry.name()))?;
        self.gate.removed(entry.real());
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        // Under its new name the file may be readable.
        let from = self.gate.entry(from, &[Remove, Read])?;
        // The kernel has to search the directory of each name before it looks any further.
        let search = |entry: &CheckedEntry<'_>| rustix::fs::statat(entry.parent(), ".", AtFlags::empty());
        let to = self.gate.entry(to, &[Remove]).or_else(|error| search(&from).map_err(Into::into).and(Err(error)))?;
        let endings = [from.ending(), to.ending()];
        if endings.contains(&Ending::Dots) {
            search(&from).and(search(&to))?;
            return Err(Errno::BUSY.into());
        }
        // A rename follows no symlink, even before a slash.
        let spelled = |entry: &CheckedEntry<'_>| match entry.ending() {
            Ending::Slash => Path::new(entry.name()).join(""),
            _ => entry.name().into(),
        };
        let blamed = if self.gate.is_protected(from.real()) { &from } else { &to };
        self.gate.changed(
            Remove,
            blamed.real(),
            rustix::fs::renameat(from.parent(), spelled(&from), to.parent(), spelled(&to)),
        )?;
        self.gate.removed(from.real());
        self.gate.written(to.real());
        Ok(())
    }

    fn hard_link(&self, existing: &Path, link: &Path) -> Result<()> {
        // The new name gives to the same file whatever rights its place has.
        let from = self.gate.existing_entry(existing, &[Write, Read], Keep)?;
        let to = self.new_link(link)?;
        self.gate.refuse_protected(from.real())?;
        self.gate.changed(Remove, to.real(), from.parent().hard_link(from.name(), to.parent(), to.name()))?;
        self.gate.written(to.real());
        Ok(())
    }

    fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        let entry = self.new_link(link)?;
        self.gate.changed(Remove, entry.real(), entry.parent().symlink_contents(target, entry.name()))?;
        self.gate.written(entry.real());
        Ok(())
    }

    fn copy_file(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let source = self.gate.open(from, OpenFlags::READ, 0)?;
        let original = sys::metadata(source.as_fd())?;
        if original.is_dir() {
            return Err(Errno::ISDIR.into());
        }
        // Not truncated yet: it may be the source under another name.
        let exclusive = if options.exclusive { libc::O_EXCL } else { 0 };
        let flags = OpenFlags::from_bits(libc::O_WRONLY | libc::O_CREAT | exclusive)?;
        let target = self.gate.open(to, flags, original.mode)?;
        let replaced = sys::metadata(target.as_fd())?;
        if (replaced.device, replaced.inode) == (original.device, original.inode) {
            return Ok(());
        }
        if replaced.is_file() {
            self.gate.written(target.real());
            if replaced.size > 0 {
                rustix::fs::ftruncate(&target, 0)?;
            }
            rustix::fs::fchmod(&target, sys::permissions(original.mode))?;
        }
        if options.must_clone {
            return rustix::fs::ioctl_ficlone(&target, &source).map_err(|errno| {
                // The error to report is the clone's; an empty file left behind is the lesser harm.
                _ = self.remove_file(to);
                errno.into()
            });
        }
        let (target, real) = target.into_parts();
        let [mut source, mut target] = [source.into_parts().0, target].map(File::from);
        io::copy(&mut source, &mut target)?;
        self.gate.settle(Some(target.as_fd()), &real)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        let file = self.gate.hold(path, &[Write], Follow)?;
        self.gate.changed(Write, file.real(), sys::set_mode(file.as_fd(), sys::permissions(mode)))?;
        self.gate.written(file.real());
        Ok(())
    }

    fn set_owner(&self, path: &Path, owner: Owner, last: LastLink) -> Result<()> {
        let file = self.gate.hold(path, &[Write], last)?;
        let (user, group) = sys::ids(owner);
        self.gate.changed(Write, file.real(), rustix::fs::chownat(&file, c"", user, group, AtFlags::EMPTY_PATH))?;
        self.gate.written(file.real());
        Ok(())
    }

    fn set_times(&self, path: &Path, times: Times, last: LastLink) -> Result<()> {
        let entry = self.gate.existing_entry(path, &[Write], last)?;
        let (times, flags) = (sys::timestamps(times), AtFlags::SYMLINK_NOFOLLOW);
        self.gate.changed(Write, entry.real(), rustix::fs::utimensat(entry.parent(), entry.name(), &times, flags))?;
        self.gate.written(entry.real());
        Ok(())
    }

    fn watcher(&self) -> Result<Box<dyn Watcher>> {
        Ok(Box::new(LocalWatcher::new(self.gate.clone())?))
    }
}

/// Writing to `/dev/null` or a terminal changes no file. Only `/dev` is worth the system call.
fn is_device(real: &Path, handle: BorrowedFd<'_>) -> bool {
    real.starts_with("/dev") && sys::metadata(handle).is_ok_and(|file| file.kind().is_stream())
}
