//! Every look that loading takes at the files, remembered so that a change is cheap to notice.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use rustix::fs::{Mode, OFlags};

use crate::{Found, Kind};

const MAX_FILE_BYTES: u64 = 4 << 20;
/// Linux's own bound on the symlinks in one path.
const MAX_LINKS: usize = 40;
/// Timestamps are coarse, up to whole seconds, so a second change this soon may not show in them.
const SETTLING: Duration = Duration::from_secs(2);

/// Tells a file from the one that replaced it, even under the same inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub found: Found,
    born: Option<SystemTime>,
}

impl From<&Metadata> for Identity {
    fn from(metadata: &Metadata) -> Self {
        Self { found: metadata.into(), born: metadata.created().ok() }
    }
}

type Stamp = (Identity, u64, Duration);
/// Sorted names, with their inodes.
pub type Listing = Arc<[(OsString, u64)]>;

/// A file, link or directory whose contents were used.
#[derive(Debug)]
struct Contents {
    stamp: Option<Stamp>,
    digest: Option<u64>,
    settled: AtomicBool,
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
    identities: HashMap<OsString, Option<Identity>>,
    contents: HashMap<OsString, Contents>,
    listings: HashMap<OsString, Listing>,
    /// The identities that no listing vouches for.
    watched: Vec<(PathBuf, Option<Identity>)>,
}

impl Survey {
    pub fn is_current(&self) -> bool {
        self.watched.iter().all(|(path, known)| identify(path) == *known)
            && self.contents.iter().all(|(path, contents)| contents.is_current(Path::new(path)))
    }

    pub fn identity(&mut self, path: &Path) -> Option<Identity> {
        if let Some(&known) = self.identities.get(path.as_os_str()) {
            return known;
        }
        let listing = path.parent().and_then(|parent| self.listings.get(parent.as_os_str()));
        let identity = match listing.zip(path.file_name()) {
            Some((listing, name)) => {
                listing.binary_search_by(|(entry, _)| entry.as_os_str().cmp(name)).ok().and_then(|_| identify(path))
            }
            None => {
                let identity = identify(path);
                self.watched.push((path.to_owned(), identity));
                identity
            }
        };
        self.identities.insert(path.into(), identity);
        identity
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
        let resolved = self.resolve(path);
        if resolved.kind.is_none() {
            // Being unable to look is not the same as finding nothing.
            let barred = resolved.real.symlink_metadata().err();
            return barred.filter(|error| error.kind() == io::ErrorKind::PermissionDenied).map_or(Ok(None), Err);
        }
        self.record(&resolved.real, read_file).map(Some)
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
        let Ok(listing) = self.record(real, list_directory) else { return Listing::default() };
        self.listings.insert(real.into(), listing.clone());
        listing
    }

    fn record<T: Hash>(&mut self, path: &Path, look: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
        // The stamp comes first, so that a change during the look shows later.
        let stamp = stamp(path);
        let settled = AtomicBool::new(is_settled(stamp));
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
        let settled = is_settled(self.stamp);
        let now = match self.stamp.map(|(identity, ..)| identity.found.kind) {
            Some(Kind::Directory) => list_directory(path).ok().as_ref().map(digest),
            Some(Kind::Link) => path.read_link().ok().as_ref().map(digest),
            Some(Kind::File) | None => read_file(path).ok().as_ref().map(digest),
        };
        self.settled.store(settled && now == self.digest, Ordering::Relaxed);
        now == self.digest
    }
}

fn identify(path: &Path) -> Option<Identity> {
    path.symlink_metadata().ok().as_ref().map(Identity::from)
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.symlink_metadata().ok()?;
    let changed =
        Duration::new(metadata.ctime().try_into().unwrap_or(0), metadata.ctime_nsec().try_into().unwrap_or(0));
    Some((Identity::from(&metadata), metadata.len(), changed))
}

fn is_settled(stamp: Option<Stamp>) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    stamp.is_none_or(|(.., changed)| {
        // A file system that keeps fractions of a second is behind by one tick of the kernel at most.
        let margin = if changed.subsec_nanos() == 0 { SETTLING } else { Duration::from_millis(20) };
        now.saturating_sub(changed) > margin
    })
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Neither waits for a pipe nor reads without end.
pub fn read_file(real: &Path) -> io::Result<Vec<u8>> {
    if !real.symlink_metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(real, flags, Mode::empty())?);
    let mut bytes = Vec::with_capacity(4096);
    if file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other("it is larger than 4 MB"));
    }
    Ok(bytes)
}

fn list_directory(real: &Path) -> io::Result<Listing> {
    let entries = real.read_dir()?.map(|entry| entry.map(|entry| (entry.file_name(), entry.ino())));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort_unstable();
    Ok(entries.into())
}
