//! Spares a walk of a tree two of the three system calls of each `stat`.
//!
//! No call both refuses symlinks and stats, so a checked `stat` opens, asks and closes. But when
//! a plain `lstat` finds an inode that a checked listing of that directory showed, and the inode
//! has not changed since before that listing, then it is the file that was listed, and its
//! metadata is what the run was already allowed to learn. Any other answer is thrown away unseen.
//! Metadata is never cached.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::time::{ClockId, clock_gettime};

use super::gate::Checked;
use super::sys;
use crate::{DirEntry, Metadata, Result, Timestamp};

/// Past this much, all is forgotten.
const MAX_BYTES: usize = 2 << 20;

struct Listing {
    device: u64,
    /// Sorted.
    inodes: Vec<u64>,
    began: Timestamp,
}

#[derive(Default)]
struct Remembered {
    by_directory: HashMap<OsString, Listing>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Listings(Mutex<Remembered>);

impl Listings {
    pub fn list(&self, directory: &Checked<'_>) -> Result<Vec<DirEntry>> {
        // No file that changes from now on is stamped earlier than this clock reads.
        let now = clock_gettime(ClockId::RealtimeCoarse);
        let began = Timestamp { seconds: now.tv_sec, nanoseconds: now.tv_nsec as u32 };
        let device = sys::metadata(directory.as_fd())?.device;
        let (entries, mut inodes) = sys::entries(directory.as_fd())?;
        inodes.sort_unstable();

        let path = directory.real().as_os_str().to_owned();
        let bytes = size_of::<(OsString, Listing)>() + path.len() + size_of_val(inodes.as_slice());
        let mut remembered = self.lock();
        if remembered.bytes + bytes > MAX_BYTES {
            *remembered = Remembered::default();
        }
        remembered.bytes += bytes;
        remembered.by_directory.insert(path, Listing { device, inodes, began });
        Ok(entries)
    }

    /// The `lstat` of a listed file that has not changed. The policy may still hide that one entry.
    pub fn lstat(&self, path: &Path) -> Option<Metadata> {
        let remembered = self.lock();
        let listing = remembered.by_directory.get(path.parent()?.as_os_str())?;
        let file = sys::ambient_lstat(path).ok()?;
        let was_listed = file.device == listing.device && listing.inodes.binary_search(&file.inode).is_ok();
        (was_listed && file.changed < listing.began).then_some(file)
    }

    fn lock(&self) -> MutexGuard<'_, Remembered> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
