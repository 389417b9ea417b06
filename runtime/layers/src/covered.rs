//! Lists the host's entries that the kept layer covers, so that the host's win again once they change.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt as _};
use run_code_policy::tools::COVERED;

use crate::merge::is_opaque;
use crate::store::relative;

const STAGED: &str = "covered.new";

/// In the file, each path ends with a zero byte.
pub type Covered = BTreeSet<PathBuf>;

pub fn read(store: &Dir) -> Covered {
    let bytes = store.read(COVERED).unwrap_or_default();
    bytes.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| OsStr::from_bytes(path).into()).collect()
}

pub fn write(store: &Dir, covered: &Covered) -> io::Result<()> {
    let bytes = covered.iter().flat_map(|path| path.as_os_str().as_bytes().iter().chain(&[0]));
    store.write(STAGED, Vec::from_iter(bytes.copied()))?;
    store.rename(STAGED, store, COVERED)
}

/// Says whether the host has removed its entry, or has changed it since the layer's took its place.
pub fn is_outdated(kept: &Dir, path: &Path) -> bool {
    let (Ok(host), Ok(ours)) = (path.symlink_metadata(), kept.symlink_metadata(relative(path))) else { return true };
    let shows_both = || host.is_dir() && kept.open_dir(relative(path)).is_ok_and(|ours| !is_opaque(&ours));
    (host.ctime(), host.ctime_nsec()) > (ours.ctime(), ours.ctime_nsec()) && !shows_both()
}
