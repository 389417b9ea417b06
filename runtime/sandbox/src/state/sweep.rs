//! Measures the state directory, and removes what its bounds no longer allow.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, MetadataExt};
use run_code_layers::{disk_usage, remove_tree};
use run_code_policy::MB;

use super::projects::{Area, ProjectState};
use super::{SWEPT, age, is_due, open_marker};

const HOUR: Duration = Duration::from_secs(3600);
const DAY: Duration = Duration::from_secs(24 * 3600);
const GB: u64 = 1024 * MB as u64;
const OUTPUT_BYTES: u64 = 256 * MB as u64;
/// For each area, the most that all projects may have, and how long one that is not used keeps its own.
const BOUNDS: [(Area, u64, Duration); 2] =
    [(Area::Temp, 4 * GB, DAY.saturating_mul(10)), (Area::Caches, 10 * GB, DAY.saturating_mul(30))];
/// These have bounds of their own, and are filled again as needed.
const COMPILED: [&str; 2] = ["code", "wasi"];
/// What is discarded is moved here first, so that a run waits for no removal and a sweep can be cut short.
const TRASH: &str = "trash";

pub struct StateDirectory {
    path: PathBuf,
    directory: Dir,
}

/// Sizes on disk, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    pub output: u64,
    pub temp: u64,
    pub caches: u64,
    pub compiled: u64,
    pub history: u64,
}

impl Sizes {
    /// Gives what [`StateDirectory::clean`] can remove.
    pub fn removable(&self) -> u64 {
        self.output + self.temp + self.caches + self.compiled
    }
}

impl StateDirectory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), directory: Dir::open_ambient_dir(path, cap_std::ambient_authority())? })
    }

    pub fn sizes(&self) -> Sizes {
        let (projects, usage) =
            (ProjectState::all(&self.directory), |name: &str| disk_usage(&self.directory, name.as_ref()));
        let [output, temp, caches] = Area::ALL.map(|area| projects.iter().map(|project| project.size(area)).sum());
        Sizes { output, temp, caches, compiled: COMPILED.map(usage).iter().sum(), history: usage("history") }
    }

    /// Waits for any other sweep, and gives the marker whose lock keeps the next one waiting.
    fn take_turn(&self) -> io::Result<(File, Dir)> {
        let marker = open_marker(&self.path.join(SWEPT))?;
        marker.lock()?;
        self.directory.create_dir_all(TRASH)?;
        Ok((marker, self.directory.open_dir(TRASH)?))
    }

    /// Brings the saved output within its bounds, and the rest too if that is due.
    pub fn sweep(&self) -> io::Result<()> {
        let mut projects = ProjectState::all(&self.directory);
        trim_output(&projects);
        if !is_due(&open_marker(&self.path.join(SWEPT))?) {
            return Ok(());
        }
        let (marker, trash) = self.take_turn()?;
        if !is_due(&marker) {
            return Ok(());
        }
        marker.set_modified(SystemTime::now())?;
        projects.sort_by_cached_key(|project| (project.is_deleted(), project.unused_for()));
        for (area, most, kept_for) in BOUNDS {
            let mut bytes = 0;
            for project in &projects {
                let (size, unused_for) = (project.size(area), project.unused_for());
                // Somebody may be between two calls, and counting on what the first has left.
                let is_unwanted =
                    project.is_deleted() || unused_for > kept_for || (bytes + size > most && unused_for > HOUR);
                if !(is_unwanted && project.discard(area, &trash).unwrap_or(false)) {
                    bytes += size;
                }
            }
        }
        empty(&trash)
    }

    /// Removes all that runs can do without, and says how many projects were left alone because they are in use.
    pub fn clean(&self) -> io::Result<usize> {
        let ((_turn, trash), mut in_use) = (self.take_turn()?, 0);
        for project in ProjectState::all(&self.directory) {
            let discarded =
                Area::ALL.iter().map(|area| project.discard(*area, &trash)).collect::<io::Result<Vec<_>>>()?;
            in_use += usize::from(discarded.contains(&false));
        }
        COMPILED.iter().filter_map(|name| self.directory.open_dir(name).ok()).try_for_each(|cache| empty(&cache))?;
        empty(&trash).map(|()| in_use)
    }
}

/// Goes on after a failure, and gives the first.
fn empty(directory: &Dir) -> io::Result<()> {
    let entries = Vec::from_iter(directory.entries()?.flatten());
    entries.iter().map(|entry| remove_tree(directory, entry.file_name().as_ref())).fold(Ok(()), Result::and)
}

/// Keeps the newest files that fit, of the last day, in projects that still exist.
fn trim_output(projects: &[ProjectState]) {
    let mut files = Vec::new();
    for project in projects {
        let (entries, is_deleted) =
            (project.own.read_dir("output").into_iter().flatten().flatten(), project.is_deleted());
        files.extend(entries.filter_map(|entry| {
            let found = entry.metadata().ok()?;
            Some((if is_deleted { Duration::MAX } else { age(found.modified().ok()?.into_std()) }, found.size(), entry))
        }));
    }
    files.sort_by_key(|(age, ..)| *age);
    let mut bytes = 0;
    for (age, size, entry) in files {
        bytes += size;
        if age > DAY || bytes > OUTPUT_BYTES {
            // Another sweep may have been quicker.
            let _ = entry.remove_file();
        }
    }
}
