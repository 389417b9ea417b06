//! What a box needs of ours for `run_code`: the binary, its libraries and the Pi extension.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use run_code_policy::normalize;

use super::data::create_private;
use super::mounts::Mounts;
use super::{Result, at};

pub const BINARY: &str = "/opt/pi-run-code/bin/pi-run-code";
pub const EXTENSION: &str = "/opt/pi-run-code/package/pi-run-code.js";
const PACKAGE: &str = "/opt/pi-run-code/package";
const ENTRY: (&str, &str) = ("pi-run-code.js", include_str!("extension.js"));
const PACKAGE_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/extension.rs"));

pub fn add(mounts: &mut Mounts, binary: &Path, state: &Path) -> Result<()> {
    mounts.read_only(&unpack_extension(state)?, PACKAGE);
    mounts.read_only(binary, BINARY);
    for directory in library_directories(binary) {
        // The binary looks for them beside itself, or at a fixed place.
        let beside = binary.parent().and_then(|parent| directory.strip_prefix(parent).ok());
        let target = beside.map_or_else(|| directory.clone(), |way| Path::new(BINARY).with_file_name(way));
        mounts.read_only(&directory, normalize(&target));
    }
    Ok(())
}

/// Lists the libraries' directories as the loader spells them, less the system's, which must be the image's.
fn library_directories(binary: &Path) -> BTreeSet<PathBuf> {
    let listing = Command::new(binary).env_clear().env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output();
    let listing = listing.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let libraries = Vec::from_iter(listing.lines().filter_map(|line| {
        let (name, rest) = line.trim().split_once(" => ")?;
        Some((name, Path::new(rest.rsplit_once(" (")?.0).parent()?))
    }));
    let system =
        libraries.iter().find(|(name, _)| name.starts_with("libc.so")).and_then(|(_, at)| at.canonicalize().ok());
    libraries.into_iter().filter(|(_, at)| at.canonicalize().ok() != system).map(|(_, at)| at.to_owned()).collect()
}

/// Writes whatever is missing or damaged.
fn unpack_extension(state: &Path) -> Result<PathBuf> {
    let files = || PACKAGE_FILES.iter().chain([&ENTRY]);
    let mut digest = blake3::Hasher::new();
    for (name, content) in files() {
        digest.update(name.as_bytes()).update(content.as_bytes());
    }
    let directory = state.join("box").join(&digest.finalize().to_hex()[..16]);
    for (name, content) in files() {
        let file = directory.join(name);
        if fs::read(&file).is_ok_and(|found| found == content.as_bytes()) {
            continue;
        }
        create_private(file.parent().unwrap_or(&directory))?;
        // Another box may be reading it.
        let staged = file.with_added_extension(std::process::id().to_string());
        fs::write(&staged, content).and_then(|()| fs::rename(&staged, &file)).map_err(at(&file))?;
    }
    Ok(directory)
}
