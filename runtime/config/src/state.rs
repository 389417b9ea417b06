//! Our own directory: trust, grants, and each project's temp, caches and saved output.
//!
//! Runs can write inside a project's `tmp`, `var-tmp` and `cache`, so nothing here follows a symlink in those.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use run_code_policy::{Note, quote};
use sha2::{Digest, Sha256};

use crate::survey::read_file;
use crate::{ConfigError, Machine};

const FORMAT: &str = "v1";
pub const CARGO_CONFIG: &str = "cargo.toml";

#[derive(Clone, Debug)]
pub struct State {
    /// The usual place and the one under temp, as spelled. Both are guarded, whichever is in use.
    pub roots: [PathBuf; 2],
    /// Real, like the paths below.
    pub directory: PathBuf,
    pub output: PathBuf,
    pub temp: PathBuf,
    pub var_temp: PathBuf,
    pub cache: PathBuf,
    /// What runs have written over the homes of the user's tools.
    pub layers: PathBuf,
    /// Copies of tools' config, without credentials.
    pub config: PathBuf,
    /// What the commands of each run in progress need in order to use credentials.
    pub runs: PathBuf,
    pub trust: PathBuf,
    pub grants: PathBuf,
    pub note: Option<Note>,
}

impl State {
    pub fn open(project: &Path, home: &Path, machine: &Machine) -> Result<Self, ConfigError> {
        let base = machine.path("XDG_STATE_HOME").map_or_else(|| home.join(".local/state"), Path::to_owned);
        let user = rustix::process::geteuid().as_raw();
        let temp = machine.path("TMPDIR").unwrap_or(Path::new("/tmp"));
        let roots = [base.join("pi-run-code"), temp.join(format!("pi-run-code-{user}"))];
        let [usual, spare] = &roots;
        let (directory, note) = match prepare(usual, project) {
            Ok(directory) => (directory, None),
            Err(cause) => {
                let prepared = claim_private(spare, user).and_then(|()| prepare(spare, project));
                let note = format!(
                    "{} cannot be written ({cause}), so trust, temp files and caches are kept in {}. \
                     Set XDG_STATE_HOME to choose another place.",
                    quote::path(usual),
                    quote::path(spare),
                );
                (prepared.map_err(|error| failure(spare, &error))?, Some(Note::config(note)))
            }
        };
        let own = project_directory(&directory, project);
        Ok(Self {
            output: own.join("output"),
            temp: own.join("tmp"),
            var_temp: own.join("var-tmp"),
            cache: own.join("cache"),
            layers: own.join("layers/v1"),
            config: own.join("config"),
            runs: own.join("runs"),
            trust: directory.join("trust").join(key(project) + ".json"),
            grants: directory.join("grants").join(key(project) + ".json"),
            roots,
            directory,
            note,
        })
    }

    /// Gives a path that exists if `directory` has been a project, so that runs may have written in it.
    pub fn record_of(&self, directory: &Path) -> PathBuf {
        project_directory(&self.directory, directory)
    }

    /// Makes the directories that runs are given.
    pub fn create_directories(&self) -> Result<(), ConfigError> {
        for directory in [&self.output, &self.temp, &self.var_temp, &self.layers, &self.config, &self.runs] {
            create_private(directory).map_err(|error| failure(directory, &error))?;
        }
        if self.cache.is_dir() {
            return Ok(());
        }
        // Cargo takes its config only from its home. The link is made before any run can get there.
        let staged = staging_name(&self.cache);
        let made = create_private(&staged.join("cargo"))
            .and_then(|()| std::os::unix::fs::symlink(self.config.join(CARGO_CONFIG), staged.join("cargo/config.toml")))
            .and_then(|()| fs::rename(&staged, &self.cache));
        made.or_else(|error| {
            _ = fs::remove_dir_all(&staged);
            // Another process may have been first.
            if self.cache.is_dir() { Ok(()) } else { Err(failure(&self.cache, &error)) }
        })
    }

    /// Gives a directory in the project's cache, and makes it if need be. A run may have left something else in its place.
    pub fn private_home(&self, name: &str) -> Option<PathBuf> {
        let directory = self.cache.join(name);
        let is_ready = || directory.symlink_metadata().is_ok_and(|found| found.is_dir());
        let make = || {
            let _ = fs::remove_file(&directory);
            // Another process may have been first.
            fs::create_dir(&directory).is_ok() || is_ready()
        };
        (is_ready() || make()).then_some(directory)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Names a project. It is short, since a socket's path under the private temp must fit in 108 bytes.
fn key(project: &Path) -> String {
    sha256(project.as_os_str().as_bytes())[..20].to_owned()
}

fn project_directory(state: &Path, project: &Path) -> PathBuf {
    state.join("projects").join(key(project))
}

fn prepare(root: &Path, project: &Path) -> io::Result<PathBuf> {
    let directory = root.join(FORMAT);
    let own = project_directory(&directory, project);
    create_private(&own)?;
    rustix::fs::access(&own, rustix::fs::Access::WRITE_OK)?;
    replace(&own.join("path"), project.as_os_str().as_bytes())?;
    directory.canonicalize()
}

/// Makes sure that the directory is ours, since anyone can make a name in the system's temp directory.
fn claim_private(directory: &Path, user: u32) -> io::Result<()> {
    create_private(directory)?;
    let found = directory.symlink_metadata()?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(io::Error::other("it is not a private directory of this user"))
}

fn create_private(directory: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory)
}

fn staging_name(path: &Path) -> PathBuf {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    path.with_extension(format!("{}-{}.new", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)))
}

/// Replaces a file, so that readers see the old contents or the new. A file that has them already is left alone.
fn replace(file: &Path, contents: &[u8]) -> io::Result<()> {
    if read_file(file).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    file.parent().map_or(Ok(()), create_private)?;
    let staged = staging_name(file);
    let opened = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&staged);
    let written = opened.and_then(|mut new| new.write_all(contents)).and_then(|()| fs::rename(&staged, file));
    written.inspect_err(|_| _ = fs::remove_file(&staged))
}

/// Replaces a file in the state directory, whole or not at all.
pub fn store(file: &Path, contents: &[u8]) -> Result<(), ConfigError> {
    replace(file, contents).map_err(|error| failure(file, &error))
}

pub fn failure(path: &Path, error: &io::Error) -> ConfigError {
    ConfigError::State { path: path.to_owned(), cause: error.to_string() }
}
