//! Tells dependencies and build output, whose saved copies are the first to be dropped, from a person's work.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

const ALWAYS: &[&str] = &[
    "node_modules",
    ".venv",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".next",
    ".nuxt",
    ".svelte-kit",
    ".turbo",
    ".parcel-cache",
];
/// People keep sources under these names too, so they count only if the `.gitignore` beside them names them.
const IF_IGNORED: &[&str] = &["target", "dist", "build", "out", "coverage", "venv"];
const MAX_IGNORE_BYTES: u64 = 64 * 1024;

pub struct Rebuildable {
    /// Only the names beneath it count, for a project may itself lie in a directory called `build`.
    project: PathBuf,
    known: HashMap<PathBuf, bool>,
}

impl Rebuildable {
    pub fn new(project: &Path) -> Self {
        Self { project: project.to_owned(), known: HashMap::new() }
    }

    /// Says whether `path` is, or is in, a directory that a tool can make again. `root` is the host's.
    pub fn holds(&mut self, root: &Dir, path: &Path) -> bool {
        let depth = path.strip_prefix(&self.project).map_or(0, |beneath| beneath.iter().count());
        path.ancestors().take(depth).any(|directory| {
            let name = directory.file_name().and_then(OsStr::to_str).unwrap_or_default();
            ALWAYS.contains(&name)
                || (IF_IGNORED.contains(&name)
                    && *self.known.entry(directory.to_owned()).or_insert_with(|| is_ignored(root, directory, name)))
        })
    }
}

fn is_ignored(root: &Dir, directory: &Path, name: &str) -> bool {
    let file = directory.with_file_name(".gitignore");
    let mut options = OpenOptions::new();
    options.read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
    let mut bytes = Vec::new();
    let opened = root.open_with(file.strip_prefix("/").unwrap_or(&file), &options);
    opened.and_then(|file| file.take(MAX_IGNORE_BYTES).read_to_end(&mut bytes)).is_ok()
        && String::from_utf8_lossy(&bytes).lines().any(|line| line.trim_matches(['/', ' ', '\u{feff}']) == name)
}
