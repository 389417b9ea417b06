//! The user's consent to a project's config, stored outside the project.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{ConfigFile, Merged};
use crate::survey::Survey;
use crate::{ConfigError, Machine, Project, state};

/// What is trusted: this project, with these contents in these files.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    version: u32,
    project: String,
    /// The SHA-256 of the config and of each file that it refers to; `None` for one that is absent.
    files: BTreeMap<String, Option<String>>,
}

impl Record {
    fn of(project: &Project, config: &ConfigFile, survey: &mut Survey) -> Result<Self, ConfigError> {
        let mut files = BTreeMap::from([(config.path.to_string_lossy().into_owned(), Some(config.sha256.clone()))]);
        for file in config.referred_files(project, survey)? {
            let sha256 = survey.sha256(&file).map_err(|error| ConfigError::unreadable(&file, error))?;
            files.insert(file.to_string_lossy().into_owned(), sha256);
        }
        Ok(Self { version: 1, project: project.path().to_string_lossy().into_owned(), files })
    }

    /// A damaged record is no record.
    fn stored(project: &Project, survey: &mut Survey) -> Option<Self> {
        serde_json::from_slice(&survey.read(&project.state.trust).ok()??).ok()
    }
}

pub(crate) fn is_trusted(project: &Project, config: &ConfigFile, survey: &mut Survey) -> bool {
    Record::stored(project, survey).is_some_and(|stored| Record::of(project, config, survey) == Ok(stored))
}

/// A question for the user.
#[derive(Debug)]
pub struct TrustRequest {
    pub file: PathBuf,
    /// What the file loosens or installs, in words that are safe to print.
    pub changes: Vec<String>,
    /// The file only lists hosts for a network that is otherwise open. That applies without trust, so
    /// there is no need to ask; trust would matter beside flags that restrict the network.
    pub only_narrows: bool,
    record: Record,
    destination: PathBuf,
}

impl TrustRequest {
    /// Differs if the files do, or what they would change.
    pub fn digest(&self) -> String {
        state::sha256(format!("{:?}", (&self.record, &self.changes)).as_bytes())
    }

    /// Trusts the contents that `changes` describes, whatever the file holds by now.
    pub fn grant(self) -> Result<(), ConfigError> {
        let text = serde_json::to_vec_pretty(&self.record);
        state::store(&self.destination, &text.map_err(|error| state::failure(&self.destination, &error.into()))?)
    }
}

/// `None` if the project's config is absent, only tightens, or is trusted already.
pub fn pending_trust(project: &Project, _: &Machine) -> Result<Option<TrustRequest>, ConfigError> {
    let survey = &mut Survey::new();
    let Some(config) = ConfigFile::of_project(project.path(), survey)? else { return Ok(None) };
    let before = Merged::before_project(project, survey)?;
    let changes = before.loosened_by(&config.layer);
    if changes.is_empty() || is_trusted(project, &config, survey) {
        return Ok(None);
    }
    let record = Record::of(project, &config, survey)?;
    let only_narrows = before.only_narrowed_by(&config, project);
    let changes = changes.into_iter().map(|change| change.text).collect();
    Ok(Some(TrustRequest {
        file: config.path,
        changes,
        only_narrows,
        record,
        destination: project.state.trust.clone(),
    }))
}

/// Says whether there was any.
pub fn revoke_trust(project: &Project) -> Result<bool, ConfigError> {
    match std::fs::remove_file(&project.state.trust) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(state::failure(&project.state.trust, &error)),
    }
}
