//! The places that are fixed at start-up.

use std::path::{Path, PathBuf};

use run_code_policy::{HistorySettings, accounts, expand};

use crate::state::State;
use crate::{ConfigError, Flags, Machine};

#[derive(Clone, Debug)]
pub struct Project {
    path: PathBuf,
    cwd: PathBuf,
    agent_dir: PathBuf,
    /// `$HOME` as it is spelled.
    pub(crate) home: PathBuf,
    real_home: PathBuf,
    /// `--cwd` and `--project` as they were spelled, made absolute.
    pub(crate) spellings: Vec<PathBuf>,
    pub(crate) choice: Choice,
    pub(crate) state: State,
}

/// What made this directory the project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Flag,
    Marker,
    Cwd,
}

pub(crate) const MARKERS: [&str; 2] = [".pi", ".git"];

impl Project {
    /// `--project`, else the nearest directory at or above `--cwd` that holds `.pi/` or `.git`,
    /// stopping short of home, else `--cwd`. Creates our state directory.
    pub fn find(flags: &Flags, machine: &Machine) -> Result<Self, ConfigError> {
        let home = machine.path("HOME").map(Path::to_owned).or_else(home_in_passwd).ok_or(ConfigError::NoHome)?;
        let real_home = home.canonicalize().unwrap_or_else(|_| home.clone());
        let (spelled_cwd, cwd) =
            directory("--cwd", Path::new(""), flags.cwd.as_deref().unwrap_or(Path::new(".")), &home)?;
        let mut spellings = vec![spelled_cwd.clone()];
        let (path, choice) = if let Some(named) = &flags.project {
            let (spelled, real) = directory("--project", &spelled_cwd, named, &home)?;
            spellings.push(spelled);
            (real, Choice::Flag)
        } else {
            let mut candidates = cwd.ancestors().take_while(|directory| !real_home.starts_with(directory));
            let is_marked = |place: &&Path| place.join(".pi").is_dir() || place.join(".git").symlink_metadata().is_ok();
            candidates.find(is_marked).map_or((cwd.clone(), Choice::Cwd), |marked| (marked.to_owned(), Choice::Marker))
        };
        let agent_dir = match machine.variable("PI_CODING_AGENT_DIR") {
            Some(named) => {
                let named = expand(Path::new(named), Path::new(""), &home);
                std::path::absolute(&named).unwrap_or_else(|_| cwd.join(named))
            }
            None => home.join(".pi/agent"),
        };
        let state = State::open(&path, &home, machine)?;
        Ok(Self { path, cwd, agent_dir, home, real_home, spellings, choice, state })
    }

    /// Real and absolute.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Real and absolute.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Ours, for all projects. No run can read or write what is added to it.
    pub fn state_dir(&self) -> &Path {
        &self.state.directory
    }

    /// Gives this project's own part of the state directory.
    pub fn own_state(&self) -> PathBuf {
        self.state.record_of(self.path())
    }

    /// Where this project's long output is kept. Its runs can read it.
    pub fn saved_output(&self) -> &Path {
        &self.state.output
    }

    /// Gives the file that lists the packages for which this project's runs have needed Node.js.
    pub fn node_packages_file(&self) -> PathBuf {
        self.own_state().join("node-packages.json")
    }

    /// `$HOME` as it is spelled.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Says where this project's history is, and gives it these bounds.
    pub(crate) fn history(&self, max_mb: u32, days: u32) -> HistorySettings {
        HistorySettings {
            state: self.state.directory.clone(),
            project: self.path.clone(),
            max_mb,
            days,
            is_for_job: false,
        }
    }

    pub fn agent_dir(&self) -> &Path {
        &self.agent_dir
    }

    pub(crate) fn is_home_or_above(&self, real: &Path) -> bool {
        self.real_home.starts_with(real)
    }

    /// The directories above the project that could be projects themselves.
    pub(crate) fn enclosing(&self) -> impl Iterator<Item = &Path> {
        self.path.ancestors().skip(1).take_while(|directory| !self.is_home_or_above(directory))
    }
}

/// The absolute spelling and the real path.
fn directory(flag: &'static str, base: &Path, named: &Path, home: &Path) -> Result<(PathBuf, PathBuf), ConfigError> {
    let found = std::path::absolute(expand(named, base, home)).and_then(|spelled| {
        let real = spelled.join(".").canonicalize()?;
        Ok((spelled, real))
    });
    let problem = match found {
        Ok((spelled, real)) if real.to_str().is_some() => return Ok((spelled, real)),
        Ok(_) => "its path is not UTF-8, so a snippet could not name it; rename it".into(),
        Err(error) => format!("{error}; give an existing directory"),
    };
    Err(ConfigError::Flag { flag, value: named.to_string_lossy().into_owned(), problem })
}

/// Without `$HOME`, the user's dot-entries must still be hidden.
fn home_in_passwd() -> Option<PathBuf> {
    let (user, text) = (rustix::process::geteuid().as_raw(), std::fs::read_to_string(accounts::FILE).ok()?);
    let account = accounts::listed(&text).find(|account| account.uid == user)?;
    Some(PathBuf::from(account.home)).filter(|home| home.is_absolute())
}
