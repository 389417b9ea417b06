//! The files of compiled programs.
//!
//! Beside each is a stamp, with its digest and what `stat` said of it. Hashing tens of megabytes would double a start,
//! and every write moves a file's `ctime`. So an entry is read only if that has moved, or if it was last read long
//! enough ago to have come from the disk since.

use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use run_code_policy::{Policy, Right, holds};
use run_code_protocol::MB;
use run_code_protocol::code::Digest;
use run_code_protocol::jail::landlock_abi;
use run_code_sandbox::Host;
use rustix::fs::{MemfdFlags, SealFlags, StatVfsMountFlags};

use crate::code_cache::store::salt;

pub const MAX_BYTES: u64 = 1024 * MB as u64;
const FORMAT: u32 = 2;
const CHECK_INTERVAL: Duration = Duration::from_secs(600);
const STAMP: &str = "stamp";
const MEMO: &str = "memo";
const CLAIM_INTERVAL: Duration = Duration::from_millis(20);

pub struct ProgramStore {
    directory: PathBuf,
    salt: blake3::Hasher,
    /// Whether the kernel keeps a jail from opening a file again, for writing, through `/proc/self/fd`.
    has_landlock: bool,
}

/// The right to compile one program, which other runs and other supervisors wait for.
pub struct Claim {
    entry: PathBuf,
    /// The stamp, locked.
    lock: File,
}

/// A file in memory.
pub struct Unsealed(pub File);

impl Unsealed {
    pub fn new() -> io::Result<Self> {
        Ok(Self(rustix::fs::memfd_create("wasi-code", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?.into()))
    }

    /// From now on nobody can change it.
    pub fn seal(self) -> io::Result<File> {
        rustix::fs::fcntl_add_seals(&self.0, SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL)?;
        Ok(self.0)
    }
}

fn stamp(file: &Metadata, digest: &str) -> String {
    format!("{FORMAT} {} {} {}.{} {digest}", file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

fn digest_of(mut code: &File) -> io::Result<String> {
    code.rewind()?;
    Ok(blake3::Hasher::new().update_reader(code)?.finalize().to_string())
}

/// The stamp's own time is that of the last check, and also decides what is dropped first.
fn is_whole(code: &File, stamp_path: &Path) -> io::Result<bool> {
    let (found, stamp_file) = (code.metadata()?, File::open(stamp_path)?);
    let recorded = io::read_to_string(&stamp_file)?;
    let digest = recorded.rsplit(' ').next().unwrap_or_default();
    let is_recent = stamp_file.metadata()?.modified()?.elapsed().is_ok_and(|age| age < CHECK_INTERVAL);
    if is_recent && recorded == stamp(&found, digest) {
        return Ok(true);
    }
    let is_whole = digest_of(code)? == digest;
    if is_whole {
        // A failure only means that the next run checks it again.
        let _ = fs::write(stamp_path, stamp(&found, digest));
    }
    Ok(is_whole)
}

/// With a check, by which a memo that is damaged or of another format is passed over.
fn memo_contents(digest: &Digest) -> Vec<u8> {
    let check = blake3::Hasher::new().update(&FORMAT.to_le_bytes()).update(digest).finalize();
    [*digest, check.into()].concat()
}

impl ProgramStore {
    pub fn new(host: &Host) -> Self {
        let has_landlock = host.kernel.landlock_abi >= landlock_abi::TRUNCATE;
        Self { directory: host.project.state_dir().join("wasi"), salt: salt(host), has_landlock }
    }

    fn entry(&self, digest: &Digest) -> PathBuf {
        self.directory.join(self.salt.clone().update(digest).finalize().to_string())
    }

    fn memo(&self, identity: &str) -> PathBuf {
        self.entry(blake3::hash(identity.as_bytes()).as_bytes()).with_extension(MEMO)
    }

    /// The digest that we took of the file that `identity` describes.
    pub fn recall(&self, identity: &str) -> Option<Digest> {
        let memo = fs::read(self.memo(identity)).ok()?;
        let digest = *memo.first_chunk()?;
        (memo == memo_contents(&digest)).then_some(digest)
    }

    pub fn remember(&self, identity: &str, digest: &Digest) -> io::Result<()> {
        fs::create_dir_all(&self.directory)?;
        fs::write(self.memo(identity), memo_contents(digest))?;
        trim(&self.directory, MAX_BYTES)
    }

    /// The code, in a file that a run under `policy` can map and cannot change. `None` if it is missing or damaged.
    pub fn lend(&self, digest: &Digest, policy: &Policy) -> Option<File> {
        let entry = self.entry(digest);
        let mut code = File::open(&entry).ok()?;
        is_whole(&code, &entry.with_extension(STAMP)).ok()?.then_some(())?;
        let can_be_mapped = !rustix::fs::fstatvfs(&code).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        if can_be_mapped && self.is_beyond_reach(policy) {
            return Some(code);
        }
        let mut copy = Unsealed::new().ok()?;
        code.rewind().ok()?;
        io::copy(&mut code, &mut copy.0).ok()?;
        copy.seal().ok()
    }

    /// A descriptor of ours leads past the jail's mounts, and Landlock cannot exempt the cache from a grant above it.
    fn is_beyond_reach(&self, policy: &Policy) -> bool {
        let Ok(real) = self.directory.canonicalize() else { return false };
        self.has_landlock && !policy.files.iter().any(|rule| rule.right == Right::Write && holds(&rule.path, &real))
    }

    pub async fn claim(&self, digest: &Digest) -> io::Result<Claim> {
        fs::create_dir_all(&self.directory)?;
        let entry = self.entry(digest);
        let lock = File::options().create(true).append(true).open(entry.with_extension(STAMP))?;
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            tokio::time::sleep(CLAIM_INTERVAL).await;
        }
        Ok(Claim { entry, lock })
    }
}

impl Claim {
    pub fn fill(self, mut code: &File) -> io::Result<()> {
        let directory = self.entry.parent().ok_or(io::ErrorKind::NotFound)?;
        let mut staged = tempfile::NamedTempFile::new_in(directory)?;
        let digest = digest_of(code)?;
        code.rewind()?;
        io::copy(&mut code, staged.as_file_mut())?;
        staged.as_file().sync_all()?;
        let stored = staged.persist(&self.entry)?;
        fs::write(self.entry.with_extension(STAMP), stamp(&stored.metadata()?, &digest))?;
        trim(directory, MAX_BYTES)
    }
}

impl Drop for Claim {
    /// A program that did not compile leaves nothing.
    fn drop(&mut self) {
        if self.lock.metadata().is_ok_and(|stamp| stamp.len() == 0 && stamp.nlink() > 0) {
            let _ = fs::remove_file(self.entry.with_extension(STAMP));
        }
    }
}

/// Drops what was used longest ago.
fn trim(directory: &Path, max_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let (path, file) = (entry.path(), entry.metadata().ok()?);
        let used = path.with_extension(STAMP).metadata().unwrap_or_else(|_| file.clone()).modified().ok()?;
        Some((std::cmp::Reverse(used), path, file.len().next_multiple_of(file.blksize().max(1))))
    };
    let mut files = Vec::from_iter(fs::read_dir(directory)?.flatten().filter_map(describe));
    files.sort();
    let mut total = 0;
    for (_, path, size) in files {
        total += size;
        if total > max_bytes {
            // Another supervisor may have been first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::time::SystemTime;

    use super::*;

    async fn store_with(directory: &Path, digests: &[Digest]) -> ProgramStore {
        let store = ProgramStore { directory: directory.into(), salt: blake3::Hasher::new(), has_landlock: true };
        let mut code = Unsealed::new().unwrap();
        code.0.write_all(&vec![7; MB]).unwrap();
        for digest in digests {
            store.claim(digest).await.unwrap().fill(&code.0).unwrap();
        }
        store
    }

    fn block_on<T>(work: impl Future<Output = T>) -> T {
        tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(work)
    }

    #[test]
    fn what_was_used_longest_ago_is_dropped_first() {
        let directory = tempfile::tempdir().unwrap();
        let digests @ [used_again, ..] = [[1; 32], [2; 32], [3; 32]];
        let store = block_on(store_with(directory.path(), &digests));
        for (age, digest) in [30, 20, 10].into_iter().zip(&digests) {
            let stamp = File::open(store.entry(digest).with_extension(STAMP)).unwrap();
            stamp.set_modified(SystemTime::now() - CHECK_INTERVAL * age).unwrap();
        }
        let is_there = |digest| store.lend(&digest, &Policy::default()).is_some();
        assert!(is_there(used_again));
        trim(directory.path(), 3 * MB as u64).unwrap();
        assert_eq!(digests.map(is_there), [true, false, true]);
    }

    #[test]
    fn a_run_that_may_write_above_the_cache_gets_a_sealed_copy() {
        let directory = tempfile::tempdir().unwrap();
        let (real, digest) = (directory.path().canonicalize().unwrap(), [1; 32]);
        let store = block_on(store_with(&real.join("cache"), &[digest]));
        let lent_under = |grant: PathBuf| store.lend(&digest, &Policy::with_files([(grant, Right::Write)])).unwrap();
        let inode = store.entry(&digest).metadata().unwrap().ino();
        assert_eq!(lent_under(real.join("project")).metadata().unwrap().ino(), inode);
        let copy = lent_under(real.clone());
        let path = format!("/proc/self/fd/{}", copy.as_raw_fd());
        assert_eq!(fs::write(&path, "x").unwrap_err().kind(), io::ErrorKind::PermissionDenied);
        assert_eq!(fs::read(&path).unwrap(), vec![7; MB]);
    }
}
