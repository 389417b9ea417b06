//! The files of a container or a Sprite. Each operation is one shell script, and so one round trip.

mod file;
mod script;
mod status;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use self::file::RemoteFile;
pub use self::script::ScriptRunner;
use self::status::{FILE_FORMAT, VOLUME_FORMAT};
use crate::{
    CopyOptions, DirEntry, FileError, FileKind, FileSystem, LastLink, Metadata, OpenFile, OpenFlags, Owner, Result,
    Times, Timestamp, VolumeUsage, Watcher,
};

/// No policy is asked: the environment is its own wall.
#[derive(Clone)]
pub(crate) struct RemoteFiles(pub ScriptRunner);

/// Gives this process's umask, which is the one that a snippet sets.
fn umask() -> u32 {
    // It is read by setting it, and WASI programs have threads of their own.
    static READING: Mutex<()> = Mutex::new(());
    let _turn = READING.lock();
    let mask = rustix::process::umask(rustix::fs::Mode::from_bits_retain(0o077));
    rustix::process::umask(mask);
    mask.bits()
}

/// Gives the umask under which a new directory gets this mode.
fn umask_for(mode: u32) -> String {
    format!("{:o}", (!mode | umask()) & 0o777)
}

fn path_of(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn link_option(last: LastLink) -> &'static str {
    if last == LastLink::Keep { "-h" } else { "" }
}

impl RemoteFiles {
    /// Calls a function of `paths.sh`, and gives its output.
    fn ask(&self, function: &str, paths: &[&Path], words: &[&str]) -> Result<Vec<u8>> {
        script::call(&self.0, include_str!("paths.sh"), function, paths, words)
    }

    fn act(&self, function: &str, paths: &[&Path], words: &[&str]) -> Result<()> {
        self.ask(function, paths, words).map(drop)
    }

    /// Runs a tool whose last argument is the path.
    fn run_tool(&self, tool: &str, path: &Path) -> Result<Vec<u8>> {
        script::call(&self.0, "", tool, &[path], &[])
    }

    pub fn write_whole(&self, path: &Path, flags: OpenFlags, mode: u32, contents: &[u8]) -> Result<()> {
        RemoteFile::write_whole(self, path, flags, mode, contents)
    }
}

impl FileSystem for RemoteFiles {
    fn open(&self, path: &Path, flags: OpenFlags, mode: u32) -> Result<Box<dyn OpenFile>> {
        Ok(Box::new(RemoteFile::open(self, path, flags, mode)?))
    }

    fn open_to_read_whole(&self, path: &Path, flags: OpenFlags) -> Result<Box<dyn OpenFile>> {
        if flags.writes() { self.open(path, flags, 0o666) } else { Ok(Box::new(RemoteFile::fetch(self, path, flags)?)) }
    }

    fn stat(&self, path: &Path) -> Result<Metadata> {
        status::metadata(&self.run_tool(&format!("stat -L -c '{FILE_FORMAT}'"), path)?)
    }

    fn lstat(&self, path: &Path) -> Result<Metadata> {
        status::metadata(&self.run_tool(&format!("stat -c '{FILE_FORMAT}'"), path)?)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf> {
        self.ask("read_link", &[path], &[]).map(path_of)
    }

    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.ask("real_path", &[path], &[]).map(path_of)
    }

    fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let entry = |record: &[u8]| {
            let (kind, name) = record.split_first()?;
            let kind = match kind {
                b'L' => FileKind::Symlink,
                b'f' => FileKind::File,
                b'd' => FileKind::Directory,
                b'p' => FileKind::Fifo,
                b'S' => FileKind::Socket,
                b'c' => FileKind::CharacterDevice,
                _ => FileKind::BlockDevice,
            };
            Some(DirEntry { name: OsStr::from_bytes(name).to_owned(), kind })
        };
        Ok(self.ask("read_dir", &[path], &[])?.split(|&byte| byte == 0).filter_map(entry).collect())
    }

    fn access(&self, path: &Path, mode: u32) -> Result<()> {
        let wanted = [(4, "-r"), (2, "-w"), (1, "-x")].into_iter().filter(|(bit, _)| mode & bit != 0);
        self.act("check_access", &[path], &Vec::from_iter(wanted.map(|(_, test)| test)))
    }

    fn volume_usage(&self, path: &Path) -> Result<VolumeUsage> {
        status::volume_usage(&self.run_tool(&format!("stat -f -c '{VOLUME_FORMAT}'"), path)?)
    }

    fn create_dir(&self, path: &Path, mode: u32) -> Result<()> {
        self.act("create_dir", &[path], &[&umask_for(mode)])
    }

    fn create_dir_all(&self, path: &Path, mode: u32) -> Result<Option<PathBuf>> {
        let first = self.ask("create_dir_all", &[path], &[&umask_for(mode)])?;
        Ok(Some(first).filter(|first| !first.is_empty()).map(path_of))
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.act("remove_file", &[path], &[])
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.act("remove_dir", &[path], &[])
    }

    fn remove_dir_all(&self, path: &Path) -> Result<()> {
        self.act("remove_dir_all", &[path], &[])
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        self.act("rename_path", &[from, to], &[])
    }

    fn hard_link(&self, existing: &Path, link: &Path) -> Result<()> {
        self.act("hard_link", &[existing, link], &[])
    }

    fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        self.act("symbolic_link", &[target, link], &[])
    }

    fn copy_file(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        if options.must_clone {
            return Err(FileError::Os(libc::ENOTSUP));
        }
        self.act("copy_file", &[from, to], &[if options.exclusive { "exclusive" } else { "replace" }])
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        self.act("set_mode", &[path], &[&format!("{:05o}", mode & 0o7777)])
    }

    fn set_owner(&self, path: &Path, Owner { user, group }: Owner, last: LastLink) -> Result<()> {
        let owner = String::from_iter(
            user.map(|user| user.to_string()).into_iter().chain(group.map(|group| format!(":{group}"))),
        );
        if owner.is_empty() {
            return self.lstat(path).map(drop);
        }
        self.run_tool(&format!("chown {} {owner}", link_option(last)), path).map(drop)
    }

    fn set_times(&self, path: &Path, times: Times, last: LastLink) -> Result<()> {
        let [accessed, modified] = [times.accessed, times.modified]
            .map(|Timestamp { seconds, nanoseconds }| format!("{seconds}.{nanoseconds:09}"));
        self.act("set_times", &[path], &[&accessed, &modified, link_option(last)])
    }

    fn watcher(&self) -> Result<Box<dyn Watcher>> {
        Err(FileError::Os(libc::ENOSYS))
    }
}
