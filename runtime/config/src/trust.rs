//! The user's consent to a project's config, stored outside the project.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::file::ConfigFile;
use crate::merge::Merged;
use crate::settings::Setting;
use crate::sprites::SpritesFile;
use crate::survey::Survey;
use crate::{ConfigError, Project, state};

/// What is trusted: this project, with these contents in these files.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    version: u32,
    project: String,
    /// The SHA-256 of the config and of each file that it refers to; `None` for one that is absent.
    files: Digests,
    /// The project's `sprites.json` files. They stand apart, so that neither's change costs the other its trust.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    sprites: Digests,
}

type Digests = BTreeMap<String, Option<String>>;

fn config_digests(project: &Project, config: &ConfigFile, survey: &mut Survey) -> Result<Digests, ConfigError> {
    let mut files = BTreeMap::from([(config.path.to_string_lossy().into_owned(), Some(config.sha256.clone()))]);
    for file in config.referred_files(project, survey)? {
        let sha256 = survey.sha256(&file).map_err(|error| ConfigError::unreadable(&file, error))?;
        files.insert(file.to_string_lossy().into_owned(), sha256);
    }
    Ok(files)
}

fn sprites_digests(files: &[SpritesFile]) -> Digests {
    files.iter().map(|file| (file.path.to_string_lossy().into_owned(), Some(file.sha256.clone()))).collect()
}

impl Record {
    /// A damaged record is no record.
    fn stored(project: &Project, survey: &mut Survey) -> Option<Self> {
        let record: Self = serde_json::from_slice(&survey.read(&project.state.trust).ok()??).ok()?;
        (record.version == 1 && record.project == project.path().to_string_lossy()).then_some(record)
    }
}

pub(crate) fn is_trusted(project: &Project, config: &ConfigFile, survey: &mut Survey) -> bool {
    Record::stored(project, survey).is_some_and(|stored| config_digests(project, config, survey) == Ok(stored.files))
}

/// Says whether the config and its Dockerfile are as they were trusted. A run can change a local package, and that
/// must not bring the next run out of its container.
pub(crate) fn is_backend_trusted(project: &Project, config: &ConfigFile, survey: &mut Survey) -> bool {
    let Some(stored) = Record::stored(project, survey) else { return false };
    let is_stored = |file: &Path, sha256: Option<String>| stored.files.get(&*file.to_string_lossy()) == Some(&sha256);
    is_stored(&config.path, Some(config.sha256.clone()))
        && config.dockerfile(project).is_none_or(|file| survey.sha256(&file).is_ok_and(|now| is_stored(&file, now)))
}

pub(crate) fn are_sprites_trusted(project: &Project, files: &[SpritesFile], survey: &mut Survey) -> bool {
    Record::stored(project, survey).is_some_and(|stored| stored.sprites == sprites_digests(files))
}

/// Says whether the user has trusted the project's files in some form, and has not taken that back.
pub(crate) fn was_trusted(project: &Project, survey: &mut Survey) -> bool {
    Record::stored(project, survey).is_some()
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

/// Finds what waits for trust. It gives `None` if the project's config is absent, only tightens, or is trusted already.
pub fn pending_trust(project: &Project) -> Result<Option<TrustRequest>, ConfigError> {
    let survey = &mut Survey::new();
    let sprites = SpritesFile::of_project(project, survey)?;
    let (mut file, mut changes, mut only_narrows, mut files) = (None, Vec::new(), true, Digests::new());
    if let Some(config) = ConfigFile::of_project(project.path(), survey)? {
        let before = Merged::before_project(project, None, survey)?;
        let loosened = before.settings.loosened_by("", &config.layer);
        let is_trusted = is_trusted(project, &config, survey);
        if is_trusted || !loosened.is_empty() {
            files = config_digests(project, &config, survey)?;
        }
        if !is_trusted && !loosened.is_empty() {
            only_narrows = before.only_narrowed_by(&config, project);
            changes.extend(loosened.iter().map(ToString::to_string));
            file = Some(config.path);
        }
    }
    if !are_sprites_trusted(project, &sprites, survey) {
        for asking in sprites.iter().filter(|each| !each.changes().is_empty()) {
            let name = asking.path.file_name().unwrap_or_default().to_string_lossy();
            let is_first = *file.get_or_insert_with(|| asking.path.clone()) == asking.path;
            let source = if is_first { String::new() } else { format!(" (in {name})") };
            changes.extend(asking.changes().into_iter().map(|change| change + &source));
            only_narrows = false;
        }
    }
    let project_path = project.path().to_string_lossy().into_owned();
    let record = Record { version: 1, project: project_path, files, sprites: sprites_digests(&sprites) };
    Ok(file.map(|file| TrustRequest { file, changes, only_narrows, record, destination: project.state.trust.clone() }))
}

/// Takes the project's trust back, and says whether there was any.
pub fn revoke_trust(project: &Project) -> Result<bool, ConfigError> {
    match std::fs::remove_file(&project.state.trust) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(state::failure(&project.state.trust, &error)),
    }
}
