//! Every look that loading takes at the files, remembered so that a change is cheap to notice.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{DirEntry, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use run_code_policy::{Found, Kind};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// Well within the usual limit of 1,024 descriptors.
const MAX_HELD_FILES: usize = 200;
/// Linux's own bound on the symlinks in one path.
const MAX_LINKS: usize = 40;
/// Timestamps are coarse, up to whole seconds, so a second change this soon may not show in them.
const SETTLING: Duration = Duration::from_secs(2);

/// Tells a file from the one that replaced it, even under the same inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub found: Found,
    /// A file's ctime. A directory's changes with its entries, so for one this is the birth time,
    /// which not every file system keeps.
    since: Option<Duration>,
}

impl From<&Metadata> for Identity {
    fn from(metadata: &Metadata) -> Self {
        let born = || metadata.created().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok();
        Self { found: metadata.into(), since: if metadata.is_dir() { born() } else { Some(changed(metadata)) } }
    }
}

type Stamp = (Identity, u64, Duration);
/// Sorted by name.
pub type Listing = Arc<[(OsString, Listed)]>;

/// What a directory itself tells of an entry.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Listed {
    inode: u64,
    pub is_link: bool,
}

/// A file, link or directory whose contents were used.
#[derive(Debug)]
struct Contents {
    stamp: Option<Stamp>,
    digest: Option<u64>,
    settled: AtomicBool,
}

/// Entries of one directory that cannot change unless it does, so that one look usually serves for all.
#[derive(Debug)]
struct Group {
    /// `None` for files, whose identities change with their contents, and for an entry that is alone.
    directory: Option<PathBuf>,
    entries: Vec<(PathBuf, Option<Identity>)>,
    /// The directory as it was when the entries were last found unchanged.
    checked: Mutex<Option<Stamp>>,
}

impl Group {
    fn of(watched: &[(PathBuf, Option<Identity>)]) -> Vec<Self> {
        let mut groups = HashMap::<Option<&Path>, Vec<_>>::new();
        for entry @ (path, known) in watched {
            let follows_directory = known.is_none_or(|known| known.found.kind == Kind::Directory);
            groups.entry(path.parent().filter(|_| follows_directory)).or_default().push(entry.clone());
        }
        let group = |(directory, entries): (Option<&Path>, Vec<_>)| Self {
            directory: directory.filter(|_| entries.len() > 1).map(Path::to_owned),
            entries,
            checked: Mutex::default(),
        };
        groups.into_iter().map(group).collect()
    }

    fn is_current(&self) -> bool {
        // The stamp comes first, so that a change during the look shows later.
        let now = self.directory.as_deref().and_then(stamp).filter(|now| has_settled(Some(*now)));
        let mut checked = self.checked.lock().unwrap_or_else(PoisonError::into_inner);
        let is_current =
            (now.is_some() && *checked == now) || self.entries.iter().all(|(path, known)| identify(path) == *known);
        *checked = now.filter(|_| is_current);
        is_current
    }
}

/// Where a path leads.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub real: PathBuf,
    /// The symlinks on the way, each by its own real path.
    pub links: Vec<PathBuf>,
    pub kind: Option<Kind>,
}

/// Keyed by bytes, which hash much faster than components.
#[derive(Debug, Default)]
pub struct Survey {
    /// When the first look was taken.
    started: Duration,
    identities: HashMap<OsString, Option<Identity>>,
    contents: HashMap<OsString, Contents>,
    listings: HashMap<OsString, Listing>,
    /// The identities that no listing vouches for.
    watched: Vec<(PathBuf, Option<Identity>)>,
    /// The same by directory, once they are first checked.
    groups: OnceLock<Vec<Group>>,
    /// While a file is open, no other gets its inode number.
    held: Vec<OwnedFd>,
    /// The directories whose mode kept us from looking into them.
    barred: Vec<PathBuf>,
    /// The open table of mounts, and whether it has changed. The kernel tells of each change only once.
    mounts: Option<(File, AtomicBool)>,
}

impl Survey {
    pub fn new() -> Self {
        Self { started: now(), ..Self::default() }
    }

    pub fn is_current(&self) -> bool {
        self.groups.get_or_init(|| Group::of(&self.watched)).iter().all(Group::is_current)
            && self.contents.iter().all(|(path, contents)| contents.is_current(Path::new(path)))
            && !self.have_mounts_changed()
    }

    /// Gives the text of `/proc/self/mountinfo`.
    pub fn mount_table(&mut self) -> Vec<u8> {
        let mut table = Vec::new();
        let file = File::open("/proc/self/mountinfo").and_then(|mut file| file.read_to_end(&mut table).map(|_| file));
        self.mounts = file.ok().map(|file| (file, AtomicBool::new(false)));
        table
    }

    fn have_mounts_changed(&self) -> bool {
        self.mounts.as_ref().is_some_and(|(table, has_changed)| {
            let is_news = poll(&mut [PollFd::new(table, PollFlags::PRI)], Some(&Timespec::default())) != Ok(0);
            has_changed.fetch_or(is_news, Ordering::Relaxed) || is_news
        })
    }

    pub fn identity(&mut self, path: &Path) -> Option<Identity> {
        if let Some(&known) = self.identities.get(path.as_os_str()) {
            return known;
        }
        let listing = path.parent().and_then(|parent| self.listings.get(parent.as_os_str()));
        let is_listed = |(listing, name): (&Listing, &OsStr)| {
            listing.binary_search_by(|(entry, _)| entry.as_os_str().cmp(name)).is_ok()
        };
        let identity = match listing.zip(path.file_name()).map(is_listed) {
            Some(false) => None,
            Some(true) => self.look_at(path),
            None => {
                let identity = self.look_at(path);
                self.watched.push((path.to_owned(), identity));
                identity
            }
        };
        self.identities.insert(path.into(), identity);
        identity
    }

    fn look_at(&mut self, path: &Path) -> Option<Identity> {
        let found = path.symlink_metadata();
        self.barred.extend(path.parent().filter(|_| is_barred(&found)).map(Path::to_owned));
        found.ok().as_ref().map(Identity::from)
    }

    /// What these hold has been taken for absent.
    pub fn barred_directories(&self) -> &[PathBuf] {
        &self.barred
    }

    /// An identity that no successor at this path can share. Where the time cannot see to that,
    /// because there is none or it is this very tick, the file is held open.
    pub fn lasting_identity(&mut self, path: &Path) -> Option<Identity> {
        let identity = self.identity(path)?;
        let is_telling = identity.since.is_some_and(|since| is_settled(since, self.started));
        if !is_telling && self.held.len() < MAX_HELD_FILES {
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            self.held.extend(rustix::fs::open(path, flags, Mode::empty()));
        }
        Some(identity)
    }

    pub fn kind(&mut self, path: &Path) -> Option<Kind> {
        self.identity(path).map(|identity| identity.found.kind)
    }

    /// From the first part that is absent, the rest is taken as written.
    pub fn resolve(&mut self, path: &Path) -> Resolved {
        let names = |path: &Path| Vec::from_iter(path.iter().rev().map(OsString::from));
        let (mut real, mut links, mut ahead) = (PathBuf::from("/"), Vec::new(), names(path));
        let mut kind = Some(Kind::Directory);
        while let Some(name) = ahead.pop() {
            if name == ".." {
                real.pop();
                kind = self.kind(&real);
            } else if name != "." {
                // An absolute link starts over, for its first name is the root.
                real.push(name);
                kind = if kind == Some(Kind::Directory) { self.kind(&real) } else { None };
            }
            if kind == Some(Kind::Link) {
                let target = (links.len() < MAX_LINKS).then(|| self.record(&real, Path::read_link).ok());
                let Some(target) = target.flatten() else { break };
                ahead.extend(names(&target));
                links.push(real.clone());
                real.pop();
                kind = Some(Kind::Directory);
            }
        }
        Resolved { real, links, kind }
    }

    /// `None` if there is no such file.
    pub fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.look_into(path, read_file)
    }

    /// Of a file of any size; `None` if there is none.
    pub fn sha256(&mut self, path: &Path) -> io::Result<Option<String>> {
        self.look_into(path, |real| {
            let mut hasher = Sha256::new();
            io::copy(&mut open_file(real)?, &mut hasher)?;
            Ok(format!("{:x}", hasher.finalize()))
        })
    }

    fn look_into<T: Hash>(&mut self, path: &Path, look: impl Fn(&Path) -> io::Result<T>) -> io::Result<Option<T>> {
        let resolved = self.resolve(path);
        if resolved.kind.is_none() {
            // Being unable to look is not the same as finding nothing.
            let barred = resolved.real.symlink_metadata().err();
            return barred.filter(|error| error.kind() == io::ErrorKind::PermissionDenied).map_or(Ok(None), Err);
        }
        self.record(&resolved.real, look).map(Some)
    }

    /// For files of other tools, which are passed over if they cannot be read.
    pub fn text(&mut self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read(path).ok()??).into_owned())
    }

    /// Empty for all but a real directory that can be read.
    pub fn list(&mut self, real: &Path) -> Listing {
        if let Some(listing) = self.listings.get(real.as_os_str()) {
            return listing.clone();
        }
        if self.kind(real) != Some(Kind::Directory) {
            return Listing::default();
        }
        let listed = self.record(real, list_directory);
        self.barred.extend(is_barred(&listed).then(|| real.to_owned()));
        let Ok(listing) = listed else { return Listing::default() };
        self.listings.insert(real.into(), listing.clone());
        listing
    }

    fn record<T: Hash>(&mut self, path: &Path, look: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        // The stamp comes first, so that a change during the look shows later.
        let stamp = stamp(path);
        let settled = AtomicBool::new(has_settled(stamp));
        let outcome = look(path);
        let digest = outcome.as_ref().ok().map(digest);
        self.contents.entry(path.into()).or_insert(Contents { stamp, digest, settled });
        outcome
    }
}

impl Contents {
    fn is_current(&self, path: &Path) -> bool {
        if stamp(path) != self.stamp {
            return false;
        }
        if self.settled.load(Ordering::Relaxed) {
            return true;
        }
        let settled = has_settled(self.stamp);
        let now = match self.stamp.map(|(identity, ..)| identity.found.kind) {
            Some(Kind::Directory) => list_directory(path).ok().as_ref().map(digest),
            Some(Kind::Link) => path.read_link().ok().as_ref().map(digest),
            Some(Kind::File) | None => read_file(path).ok().as_ref().map(digest),
        };
        self.settled.store(settled && now == self.digest, Ordering::Relaxed);
        now == self.digest
    }
}

fn is_barred<T>(outcome: &io::Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

fn identify(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().as_ref().map(Identity::from)
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    Some((Identity::from(&metadata), metadata.len(), changed(&metadata)))
}

fn changed(metadata: &Metadata) -> Duration {
    Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec().try_into().unwrap_or(0))
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Whether whatever happens from `moment` on gets another timestamp than this one.
fn is_settled(timestamp: Duration, moment: Duration) -> bool {
    // A file system that keeps fractions of a second is behind by one tick of the kernel at most.
    let margin = if timestamp.subsec_nanos() == 0 { SETTLING } else { Duration::from_millis(20) };
    moment.saturating_sub(timestamp) > margin
}

fn has_settled(stamp: Option<Stamp>) -> bool {
    stamp.is_none_or(|(.., changed)| is_settled(changed, now()))
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Says whether a file can be run. No survey remembers this look.
pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}

/// Never waits for a pipe.
fn open_file(real: &Path) -> io::Result<File> {
    if !real.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(real, flags, Mode::empty())?.into())
}

pub fn read_file(real: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(4096);
    if open_file(real)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than 4 MB"));
    }
    Ok(bytes)
}

fn list_directory(real: &Path) -> io::Result<Listing> {
    let describe = |entry: DirEntry| {
        let is_link = entry.file_type().is_ok_and(|kind| kind.is_symlink());
        (entry.file_name(), Listed { inode: entry.ino(), is_link })
    };
    let entries = real.read_dir()?.map(|entry| entry.map(describe));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable();
    Ok(entries.into())
}
