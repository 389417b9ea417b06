//! The files of a run on a remote back end. What this machine shares with it, such as a mounted project
//! or the configured packages, is reached here behind the policy. All else is the environment's.

use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use run_code_policy::Policy;

use crate::LastLink::{Follow, Keep};
use crate::remote::RemoteFiles;
use crate::{
    Change, CopyOptions, DirEntry, FileError, FileEvent, FileSystem, LastLink, LocalFiles, Metadata, OpenFile,
    OpenFlags, Owner, Result, ScriptRunner, Supervisor, Times, VolumeUsage, Watcher,
};

const MAX_LINKS: usize = 40;

pub struct RoutedFiles {
    policy: Arc<Policy>,
    local: LocalFiles,
    remote: RemoteFiles,
    observer: Arc<dyn Fn(FileEvent) + Send + Sync>,
}

/// Where a path leads in the environment, or `None` if it stays in what is shared. This only chooses
/// the side: each side has its own wall.
fn remote_place(policy: &Policy, path: &Path, last: LastLink) -> Option<PathBuf> {
    let has_slash = path.as_os_str().as_bytes().ends_with(b"/");
    let (mut real, mut ahead, mut links) = (PathBuf::new(), path.to_owned(), 0);
    loop {
        let mut parts = ahead.components();
        match parts.next() {
            None => break,
            Some(Component::ParentDir) => drop(real.pop()),
            Some(Component::CurDir) => {}
            Some(part) => real.push(part),
        }
        let mut rest = parts.as_path().to_owned();
        let is_last = rest.as_os_str().is_empty();
        if !policy.shares(&real) && !policy.leads_to_shared(&real) {
            real.extend((!is_last).then_some(rest));
            return Some(if has_slash { real.join("") } else { real });
        }
        if policy.shares(&real)
            && (!is_last || last == Follow || has_slash)
            && let Ok(target) = real.read_link()
        {
            links += 1;
            (links <= MAX_LINKS).then_some(())?;
            real.pop();
            rest = target.join(rest);
        }
        ahead = rest;
    }
    (!policy.shares(&real)).then_some(real)
}

impl RoutedFiles {
    /// Opens the files. `observer` is told of every change and every refusal.
    ///
    /// # Errors
    /// As [`LocalFiles::new`].
    pub fn new(
        policy: Arc<Policy>,
        observer: Box<dyn Fn(FileEvent) + Send + Sync>,
        supervisor: Supervisor,
        runner: ScriptRunner,
    ) -> std::io::Result<Self> {
        let observer: Arc<dyn Fn(FileEvent) + Send + Sync> = observer.into();
        let shared = observer.clone();
        let local = LocalFiles::new(policy.clone(), Box::new(move |event| shared(event)), supervisor)?;
        Ok(Self { policy, local, remote: RemoteFiles(runner), observer })
    }

    fn place(&self, path: &Path, last: LastLink) -> Result<Option<PathBuf>> {
        let Some(there) = remote_place(&self.policy, path, last) else { return Ok(None) };
        self.policy
            .check_remote_file(&there)
            .inspect_err(|denial| (self.observer)(FileEvent::Denied(denial.clone())))?;
        Ok(Some(there))
    }

    fn look<T>(&self, path: &Path, last: LastLink, act: impl FnOnce(&dyn FileSystem, &Path) -> Result<T>) -> Result<T> {
        match self.place(path, last)? {
            Some(there) => act(&self.remote, &there),
            None => act(&self.local, path),
        }
    }

    fn change<T>(
        &self,
        (path, last): (&Path, LastLink),
        event: fn(PathBuf) -> FileEvent,
        act: impl FnOnce(&dyn FileSystem, &Path) -> Result<T>,
    ) -> Result<T> {
        match self.place(path, last)? {
            Some(there) => act(&self.remote, &there).inspect(|_| self.report(event, there)),
            None => act(&self.local, path),
        }
    }

    fn report(&self, event: fn(PathBuf) -> FileEvent, path: PathBuf) {
        if !path.starts_with("/dev") {
            (self.observer)(event(path));
        }
    }

    /// For an operation that cannot cross from one side to the other.
    fn both_places(&self, from: &Path, to: &Path) -> Result<Option<(PathBuf, PathBuf)>> {
        match (self.place(from, Keep)?, self.place(to, Keep)?) {
            (Some(from), Some(to)) => Ok(Some((from, to))),
            (None, None) => Ok(None),
            _ => self.lstat(from).and(Err(FileError::Os(libc::EXDEV))),
        }
    }

    fn copy_across(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let source = self.open_to_read_whole(from, OpenFlags::READ)?;
        let found = source.stat()?;
        if found.is_dir() || options.must_clone {
            return Err(FileError::Os(if found.is_dir() { libc::EISDIR } else { libc::EXDEV }));
        }
        let exclusive = if options.exclusive { libc::O_EXCL } else { 0 };
        // The two names may be one file, through a link in the environment.
        if !options.exclusive
            && self.stat(to).is_ok_and(|other| (other.device, other.inode) == (found.device, found.inode))
        {
            return Ok(());
        }
        let copy = self.open(to, OpenFlags::from_bits(OpenFlags::REPLACE.bits() | exclusive)?, 0o600)?;
        let mut buffer = vec![0; 1 << 20];
        while let count @ 1.. = source.read(&mut buffer, None)? {
            copy.write_all(&buffer[..count])?;
        }
        copy.set_mode(found.mode & 0o7777)
    }
}

impl FileSystem for RoutedFiles {
    fn open(&self, path: &Path, flags: OpenFlags, mode: u32) -> Result<Box<dyn OpenFile>> {
        let open = |files: &dyn FileSystem, path: &Path| files.open(path, flags, mode);
        match flags.writes() {
            true => self.change((path, flags.last_link()), FileEvent::Written, open),
            false => self.look(path, flags.last_link(), open),
        }
    }

    fn open_to_read_whole(&self, path: &Path, flags: OpenFlags) -> Result<Box<dyn OpenFile>> {
        match flags.writes() {
            true => self.open(path, flags, 0o666),
            false => self.look(path, flags.last_link(), |files, path| files.open_to_read_whole(path, flags)),
        }
    }

    fn write_at_once(
        &self,
        path: &Path,
        flags: OpenFlags,
        mode: u32,
        contents: &dyn Fn() -> Vec<u8>,
    ) -> Option<Result<()>> {
        let there = self.place(path, flags.last_link()).transpose().filter(|_| flags.bits() & libc::O_ACCMODE != 0)?;
        Some(there.and_then(|there| {
            self.remote.write_whole(&there, flags, mode, &contents()).map(|()| self.report(FileEvent::Written, there))
        }))
    }

    fn stat(&self, path: &Path) -> Result<Metadata> {
        self.look(path, Follow, |files, path| files.stat(path))
    }

    fn lstat(&self, path: &Path) -> Result<Metadata> {
        self.look(path, Keep, |files, path| files.lstat(path))
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf> {
        self.look(path, Keep, |files, path| files.read_link(path))
    }

    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.look(path, Follow, |files, path| files.real_path(path))
    }

    fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        self.look(path, Follow, |files, path| files.read_dir(path))
    }

    fn access(&self, path: &Path, mode: u32) -> Result<()> {
        self.look(path, Follow, |files, path| files.access(path, mode))
    }

    fn volume_usage(&self, path: &Path) -> Result<VolumeUsage> {
        self.look(path, Follow, |files, path| files.volume_usage(path))
    }

    fn create_dir(&self, path: &Path, mode: u32) -> Result<()> {
        self.change((path, Keep), FileEvent::Written, |files, path| files.create_dir(path, mode))
    }

    fn create_dir_all(&self, path: &Path, mode: u32) -> Result<Option<PathBuf>> {
        let Some(there) = self.place(path, Follow)? else { return self.local.create_dir_all(path, mode) };
        let first = self.remote.create_dir_all(&there, mode)?;
        first.iter().for_each(|_| self.report(FileEvent::Written, there.clone()));
        Ok(first)
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.change((path, Keep), FileEvent::Removed, |files, path| files.remove_file(path))
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.change((path, Keep), FileEvent::Removed, |files, path| files.remove_dir(path))
    }

    fn remove_dir_all(&self, path: &Path) -> Result<()> {
        self.change((path, Keep), FileEvent::Removed, |files, path| files.remove_dir_all(path))
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        let Some((from, to)) = self.both_places(from, to)? else { return self.local.rename(from, to) };
        self.remote.rename(&from, &to)?;
        self.report(FileEvent::Removed, from);
        self.report(FileEvent::Written, to);
        Ok(())
    }

    fn hard_link(&self, existing: &Path, link: &Path) -> Result<()> {
        let Some((existing, link)) = self.both_places(existing, link)? else {
            return self.local.hard_link(existing, link);
        };
        self.remote.hard_link(&existing, &link).map(|()| self.report(FileEvent::Written, link))
    }

    fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        self.change((link, Keep), FileEvent::Written, |files, link| files.symlink(target, link))
    }

    fn copy_file(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        match (self.place(from, Follow)?, self.place(to, if options.exclusive { Keep } else { Follow })?) {
            (None, None) => self.local.copy_file(from, to, options),
            (Some(from), Some(to)) => {
                self.remote.copy_file(&from, &to, options).map(|()| self.report(FileEvent::Written, to))
            }
            _ => self.copy_across(from, to, options),
        }
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        self.change((path, Follow), FileEvent::Written, |files, path| files.set_mode(path, mode))
    }

    fn set_owner(&self, path: &Path, owner: Owner, last: LastLink) -> Result<()> {
        self.change((path, last), FileEvent::Written, |files, path| files.set_owner(path, owner, last))
    }

    fn set_times(&self, path: &Path, times: Times, last: LastLink) -> Result<()> {
        self.change((path, last), FileEvent::Written, |files, path| files.set_times(path, times, last))
    }

    fn watcher(&self) -> Result<Box<dyn Watcher>> {
        Ok(Box::new(SharedWatcher { policy: self.policy.clone(), local: self.local.watcher()? }))
    }
}

/// The environment's own files cannot be watched from here.
struct SharedWatcher {
    policy: Arc<Policy>,
    local: Box<dyn Watcher>,
}

impl Watcher for SharedWatcher {
    fn add(&mut self, path: &Path) -> Result<i32> {
        match remote_place(&self.policy, path, Follow) {
            Some(_) => Err(FileError::Os(libc::ENOSYS)),
            None => self.local.add(path),
        }
    }

    fn remove(&mut self, id: i32) {
        self.local.remove(id);
    }

    fn take_changes(&mut self) -> Result<Vec<Change>> {
        self.local.take_changes()
    }

    fn as_fd(&self) -> BorrowedFd<'_> {
        self.local.as_fd()
    }
}
