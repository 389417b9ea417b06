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

/// This process's, which is the one that a snippet sets.
fn umask() -> u32 {
    // It is read by setting it, and WASI programs have threads of their own.
    static READING: Mutex<()> = Mutex::new(());
    let _turn = READING.lock();
    let mask = rustix::process::umask(rustix::fs::Mode::from_bits_retain(0o077));
    rustix::process::umask(mask);
    mask.bits()
}

fn path_of(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

fn link_option(last: LastLink) -> &'static str {
    if last == LastLink::Keep { "-h" } else { "" }
}

impl RemoteFiles {
    fn run(&self, paths: &[&Path], script: &str) -> Result<Vec<u8>> {
        script::run(&self.0, paths, script)
    }

    fn act(&self, paths: &[&Path], script: &str) -> Result<()> {
        self.run(paths, script).map(drop)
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
        status::metadata(&self.run(&[path], &format!(r#"stat -L -c {FILE_FORMAT} "$a""#))?)
    }

    fn lstat(&self, path: &Path) -> Result<Metadata> {
        status::metadata(&self.run(&[path], &format!(r#"stat -c {FILE_FORMAT} "$a""#))?)
    }

    fn read_link(&self, path: &Path) -> Result<PathBuf> {
        self.run(&[path], r#"[ -L "$a" ] || { stat "$a"; fail 22; }; readlink -n "$a""#).map(path_of)
    }

    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.run(&[path], r#"[ -e "$a" ] || stat -L "$a"; readlink -fn "$a""#).map(path_of)
    }

    fn read_dir(&self, path: &Path) -> Result<Vec<DirEntry>> {
        let script = r#"[ -d "$a" ] || { stat -L "$a"; fail 20; }; [ -r "$a" ] && cd -P "$a" || fail 13
for name in .* *; do
  case $name in . | ..) continue ;; esac
  for kind in L f d p S c b; do
    if [ -$kind "./$name" ]; then printf '%s%s\000' $kind "$name"; break; fi
  done
done"#;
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
        Ok(self.run(&[path], script)?.split(|&byte| byte == 0).filter_map(entry).collect())
    }

    fn access(&self, path: &Path, mode: u32) -> Result<()> {
        let wanted = [(4, 'r'), (2, 'w'), (1, 'x')].into_iter().filter(|(bit, _)| mode & bit != 0);
        let tests = String::from_iter(wanted.map(|(_, letter)| format!(r#"; [ -{letter} "$a" ] || fail 13"#)));
        self.act(&[path], &format!(r#"[ -e "$a" ] || stat -L "$a"{tests}"#))
    }

    fn volume_usage(&self, path: &Path) -> Result<VolumeUsage> {
        status::volume_usage(&self.run(&[path], &format!(r#"stat -f -c {VOLUME_FORMAT} "$a""#))?)
    }

    fn create_dir(&self, path: &Path, mode: u32) -> Result<()> {
        self.act(&[path], &format!(r#"umask {:o}; mkdir "$a""#, (!mode | umask()) & 0o777))
    }

    fn create_dir_all(&self, path: &Path, mode: u32) -> Result<Option<PathBuf>> {
        let script = format!(
            r#"first= at=$a; while [ -n "$at" ] && [ ! -e "$at" ]; do first=$at at=${{at%/*}}; done
if [ ! -d "${{at:-/}}" ]; then [ -n "$first" ] || fail 17; fail 20; fi
umask {:o}; mkdir -p "$a"; printf %s "$first""#,
            (!mode | umask()) & 0o777
        );
        Ok(Some(self.run(&[path], &script)?).filter(|first| !first.is_empty()).map(path_of))
    }

    fn remove_file(&self, path: &Path) -> Result<()> {
        self.act(&[path], r#"[ -L "$a" ] || [ ! -d "$a" ] || fail 21; rm "$a""#)
    }

    fn remove_dir(&self, path: &Path) -> Result<()> {
        self.act(&[path], r#"[ ! -L "$a" ] || fail 20; rmdir "$a""#)
    }

    fn remove_dir_all(&self, path: &Path) -> Result<()> {
        self.act(&[path], r#"[ ! -L "$a" ] || fail 20; [ -d "$a" ] || rmdir "$a"; rm -rf "$a""#)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        // These are the cases that `mv` words in its own way.
        let script = r#"[ -e "$a" ] || [ -L "$a" ] || stat "$a"
if [ ! -L "$a" ] && [ ! -L "$b" ] && [ "$a" -ef "$b" ]; then exit; fi
if [ -d "$a" ] && [ ! -L "$a" ]; then
  case $b in "${a%/}"/*) fail 22 ;; esac
  if [ -L "$b" ] || { [ -e "$b" ] && [ ! -d "$b" ]; }; then fail 20; fi
  [ ! -d "$b" ] || [ -z "$(ls -A "$b")" ] || fail 39
elif [ -d "$b" ] && [ ! -L "$b" ]; then fail 21
fi
mv -fT "$a" "$b""#;
        self.act(&[from, to], script)
    }

    fn hard_link(&self, existing: &Path, link: &Path) -> Result<()> {
        self.act(
            &[existing, link],
            r#"[ -L "$a" ] || [ ! -d "$a" ] || fail 1; [ ! -e "$b" ] || fail 17; ln -n "$a" "$b""#,
        )
    }

    fn symlink(&self, target: &Path, link: &Path) -> Result<()> {
        self.act(&[target, link], r#"[ ! -e "$b" ] || fail 17; ln -sn -- "$a" "$b""#)
    }

    fn copy_file(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        if options.must_clone {
            return Err(FileError::Os(libc::ENOTSUP));
        }
        let exclusive = if options.exclusive { r#"if [ -e "$b" ] || [ -L "$b" ]; then fail 17; fi"# } else { "" };
        let script = format!(
            r#"mode=$(stat -L -c %a "$a"); [ ! -d "$a" ] || fail 21; [ ! -p "$a" ] || fail 95
{exclusive}
[ "$a" -ef "$b" ] || {{ umask 77; dd if="$a" of="$b" bs=65536 status=none; chmod "$mode" "$b"; }}"#
        );
        self.act(&[from, to], &script)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        self.act(&[path], &format!(r#"[ -e "$a" ] || stat -L "$a"; chmod {:05o} "$a""#, mode & 0o7777))
    }

    fn set_owner(&self, path: &Path, Owner { user, group }: Owner, last: LastLink) -> Result<()> {
        let owner = String::from_iter(
            user.map(|user| user.to_string()).into_iter().chain(group.map(|group| format!(":{group}"))),
        );
        if owner.is_empty() {
            return self.lstat(path).map(drop);
        }
        self.act(&[path], &format!(r#"chown {} {owner} "$a""#, link_option(last)))
    }

    fn set_times(&self, path: &Path, times: Times, last: LastLink) -> Result<()> {
        // Busybox takes whole seconds only.
        let touch = |which: char, Timestamp { seconds, nanoseconds }| {
            let start = format!("touch -c {} -{which} -d @{seconds}", link_option(last));
            format!(r#"{start}.{nanoseconds:09} "$a" 2>/dev/null || {start} "$a""#)
        };
        let follows = if last == LastLink::Follow { "-L" } else { "" };
        self.act(
            &[path],
            &format!("stat {follows} \"$a\"\n{}\n{}", touch('a', times.accessed), touch('m', times.modified)),
        )
    }

    fn watcher(&self) -> Result<Box<dyn Watcher>> {
        Err(FileError::Os(libc::ENOSYS))
    }
}
