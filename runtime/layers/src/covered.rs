//! Lists the host's entries that the kept layer covers, so that the host's win again once they change.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use run_code_policy::tools::COVERED;

use crate::merge::is_opaque;
use crate::store::relative;

const STAGED: &str = "covered.new";

/// Has the [`stamp`] that each had when it was covered. In the file, an entry is the stamp, the absolute path and a zero byte.
pub type Covered = BTreeMap<PathBuf, Vec<u8>>;

/// Tells one state of a host's entry from the next. The times of the layer's own entry would not do: it may be one of several
/// links to a file, as all of a run's whiteouts are, and removing any of them moves the `ctime` of the rest.
pub fn stamp(host: &Metadata) -> Vec<u8> {
    format!("{} {}.{} ", host.ino(), host.ctime(), host.ctime_nsec()).into_bytes()
}

pub fn read(store: &Dir) -> Covered {
    let parse = |entry: &[u8]| {
        let (stamp, path) = entry.split_at(entry.iter().position(|&byte| byte == b'/')?);
        Some((OsStr::from_bytes(path).into(), stamp.to_vec()))
    };
    store.read(COVERED).unwrap_or_default().split(|&byte| byte == 0).filter_map(parse).collect()
}

pub fn write(store: &Dir, covered: &Covered) -> io::Result<()> {
    let parts = covered.iter().flat_map(|(path, stamp)| [stamp, path.as_os_str().as_bytes(), b"\0"]);
    store.write(STAGED, Vec::from_iter(parts).concat())?;
    store.rename(STAGED, store, COVERED)
}

/// Says whether the host has removed its entry, or has changed it since the layer's took its place.
pub fn is_outdated(kept: &Dir, path: &Path, then: &[u8]) -> bool {
    let (Ok(host), Ok(_)) = (path.symlink_metadata(), kept.symlink_metadata(relative(path))) else { return true };
    let shows_both = || host.is_dir() && kept.open_dir(relative(path)).is_ok_and(|ours| !is_opaque(&ours));
    stamp(&host) != then && !shows_both()
}
