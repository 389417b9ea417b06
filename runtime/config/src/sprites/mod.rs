//! The layers of `sprites.json`: the global file, and the project's two once they are trusted.

mod settings;
mod shape;

use std::path::PathBuf;

use run_code_policy::{Note, quote};
use serde_json::Value;

pub use self::settings::*;
use crate::file::contents;
use crate::merge::trust_note;
use crate::state::sha256;
use crate::survey::Survey;
use crate::{ConfigError, Flags, Project, parse, trust};

pub(crate) const GLOBAL_NAME: &str = "sprites.json";
pub(crate) const PROJECT_NAMES: [&str; 2] = [GLOBAL_NAME, "sprites.local.json"];

pub(crate) struct SpritesFile {
    pub path: PathBuf,
    pub sha256: String,
    /// A fault in a value matters only to those who use Sprites or environments.
    checked: Result<Value, ConfigError>,
    token_env: Option<String>,
    sprite: Option<String>,
    mode: Option<String>,
}

impl SpritesFile {
    fn read(path: PathBuf, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        let Some(bytes) = contents(&path, survey)? else { return Ok(None) };
        // A misspelt key at the top may be meant to choose a Sprite or to hide a token, which matters to every run.
        parse::check_top_keys(&path, &bytes, &shape::SPRITES)?;
        let text_at = |key| parse::string_in(&path, &bytes, key);
        Ok(Some(Self {
            sha256: sha256(&bytes),
            checked: parse::parse_as(&path, &bytes, &shape::SPRITES),
            token_env: text_at("tokenEnv")?,
            sprite: text_at("sprite").unwrap_or_else(|_| Some(String::new())),
            mode: text_at("mode").unwrap_or_default(),
            path,
        }))
    }

    pub fn global(project: &Project, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        Self::read(project.agent_dir().join(GLOBAL_NAME), survey)
    }

    pub fn of_project(project: &Project, survey: &mut Survey) -> Result<Vec<Self>, ConfigError> {
        let names = PROJECT_NAMES.into_iter();
        names.filter_map(|name| Self::read(project.path().join(".pi").join(name), survey).transpose()).collect()
    }

    /// Each setting, as the end of "It would ...".
    pub fn changes(&self) -> Vec<String> {
        fn describe(at: &str, value: &Value, changes: &mut Vec<String>) {
            let shown = quote::plain(&value.to_string());
            match (at, value) {
                (_, Value::Object(object)) => object.iter().for_each(|(key, inner)| {
                    describe(format!("{at}.{}", quote::plain(key)).trim_start_matches('.'), inner, changes);
                }),
                ("$schema", _) => {}
                ("sprite", _) => changes.push(format!("run commands on the Sprite {shown}")),
                ("baseURL", _) => changes.push(format!("send the Sprites token to {shown}")),
                ("tokenEnv", _) => changes.push(format!("use the variable {shown} as the Sprites token")),
                ("rpcHost.secretEnv", _) => changes.push(format!("send the variable {shown} to the RPC host")),
                _ => changes.push(format!("set {at} to {shown} for environments")),
            }
        }
        let mut changes = Vec::new();
        match &self.checked {
            Ok(value) => describe("", value, &mut changes),
            Err(error) => changes.push(format!("use a file that is invalid ({error})")),
        }
        changes
    }
}

/// Whether these layers make a Sprite the back end, where nothing else chooses one.
pub(crate) fn selects_sprite(files: &[SpritesFile]) -> bool {
    let mode = files.iter().rev().find_map(|file| file.mode.as_deref());
    files.iter().any(|file| file.sprite.is_some())
        && mode != Some("local")
        && (mode == Some("remote") || !is_inside_sprite())
}

pub(crate) struct Sprites {
    pub config: Result<SpritesConfig, ConfigError>,
    pub selects_sprite: bool,
    /// A file of the project's that names a Sprite, and is ignored.
    pub ignored_backend: Option<PathBuf>,
    /// The `tokenEnv` of each file. Withholding one more variable needs no trust.
    pub token_variables: Vec<String>,
    pub notes: Vec<Note>,
}

impl Sprites {
    pub fn load(project: &Project, flags: &Flags, survey: &mut Survey) -> Result<Self, ConfigError> {
        let mut files = Vec::from_iter(SpritesFile::global(project, survey)?);
        let own = SpritesFile::of_project(project, survey)?;
        let token_variables = files.iter().chain(&own).filter_map(|file| file.token_env.clone()).collect();
        let (mut notes, mut ignored_backend) = (Vec::new(), None);
        if own.is_empty() || (!flags.no_trust && (flags.trust || trust::are_sprites_trusted(project, &own, survey))) {
            files.extend(own);
        } else {
            // A file that only names the token's variable has had its effect on a local run.
            let matters = |file: &&SpritesFile| file.changes().len() > usize::from(file.token_env.is_some());
            let note = |file: &SpritesFile| {
                trust_note(format!("{} is not trusted, so it is ignored.", quote::path(&file.path)), flags)
            };
            notes.extend(own.iter().filter(matters).map(note));
            let naming = own.iter().find(|file| file.sprite.is_some()).filter(|_| selects_sprite(&own));
            ignored_backend = naming.map(|file| file.path.clone());
        }
        let faults = files.iter().filter_map(|file| file.checked.as_ref().err());
        notes.extend(faults.map(|fault| Note::config(format!("No Sprite or environment can be used: {fault}"))));
        Ok(Self {
            config: merged(project, &files),
            selects_sprite: selects_sprite(&files),
            ignored_backend,
            token_variables,
            notes,
        })
    }
}

fn merged(project: &Project, files: &[SpritesFile]) -> Result<SpritesConfig, ConfigError> {
    fn add(earlier: &mut Value, later: Value) {
        match (earlier, later) {
            (Value::Object(earlier), Value::Object(later)) => {
                later.into_iter().for_each(|(key, value)| add(earlier.entry(key).or_insert(Value::Null), value));
            }
            (earlier, later) => *earlier = later,
        }
    }
    let mut whole = settings::defaults(project.path());
    for file in files {
        add(&mut whole, file.checked.clone()?);
    }
    serde_json::from_value(whole).map_err(|error| ConfigError::unreadable("sprites.json".as_ref(), error))
}
