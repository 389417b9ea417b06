//! The layers of the config: the global file, the project's file, and the flags.

mod backend;
mod merge;
mod packages;
mod parse;
mod shape;
pub(crate) mod sprites;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};

use self::backend::BackendLayer;
pub use self::backend::{check_docker_name, check_sprite_name};
pub(crate) use self::merge::{Listed, Merged};
use self::packages::Wanted;
pub use self::packages::{Package, PackageSet, Scope};
pub use self::shape::json_schema;
use crate::network::Pattern;
use crate::project::expand;
use crate::state::sha256;
use crate::survey::Survey;
use crate::{BackendFlags, ConfigError, Flags, Kind, Profile, Project, variables};

pub(crate) const FILE_NAME: &str = "pi-run-code.json";
/// Beside each config file, this directory holds its packages.
pub(crate) const PACKAGES: &str = "pi-run-code";
const MAX_PACKAGE_ENTRIES: usize = 2000;

/// `None` leaves the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LimitSettings {
    pub memory_mb: Option<u32>,
    pub cpu_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
}

/// One layer, with every entry checked.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Layer {
    #[serde(deserialize_with = "profile_by_name")]
    profile: Option<Profile>,
    allow: Allow,
    deny: Deny,
    limits: LimitSettings,
    require_jail: Option<bool>,
    packages: BTreeMap<String, Wanted>,
    #[serde(deserialize_with = "BackendLayer::from_word_or_object")]
    backend: BackendLayer,
    // These two have nothing to say beyond passing the check of their shape.
    #[serde(rename = "$schema")]
    _schema: IgnoredAny,
    #[serde(rename = "version")]
    _version: IgnoredAny,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Allow {
    read: Vec<String>,
    write: Vec<String>,
    net: Vec<String>,
    env: Vec<String>,
    shell: Option<bool>,
    tools: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Deny {
    read: Vec<String>,
    write: Vec<String>,
    net: Vec<String>,
    env: Vec<String>,
}

fn profile_by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Profile>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(D::Error::custom)
}

impl Layer {
    fn of_flags(flags: &Flags, backend: &BackendFlags) -> Result<Self, ConfigError> {
        let checked = |flag: &'static str, entries: &[String], check: shape::Check| {
            let each = |value: &String| match check(value) {
                Ok(()) => Ok(value.clone()),
                Err(problem) => Err(ConfigError::Flag { flag, value: value.clone(), problem }),
            };
            entries.iter().map(each).collect::<Result<Vec<_>, _>>()
        };
        let check_host: shape::Check = |entry| Pattern::parse(entry).map(drop);
        Ok(Self {
            profile: flags.profile,
            allow: Allow {
                read: checked("--allow-read", &flags.allow_read, shape::check_path)?,
                write: checked("--allow-write", &flags.allow_write, shape::check_path)?,
                net: checked("--allow-net", &flags.allow_net, check_host)?,
                env: checked("--allow-env", &flags.allow_env, variables::check_entry)?,
                shell: flags.allow_shell.then_some(true),
                tools: Vec::new(),
            },
            deny: Deny {
                read: checked("--deny-read", &flags.deny_read, shape::check_path)?,
                write: checked("--deny-write", &flags.deny_write, shape::check_path)?,
                net: checked("--deny-net", &flags.deny_net, check_host)?,
                env: checked("--deny-env", &flags.deny_env, variables::check_entry)?,
            },
            limits: LimitSettings { memory_mb: flags.memory_mb, cpu_ms: flags.cpu_ms, timeout_ms: flags.timeout_ms },
            backend: BackendLayer::of_flags(backend)?,
            ..Self::default()
        })
    }

    fn packages(&self) -> impl Iterator<Item = Package> {
        self.packages.iter().map(|(name, wanted)| Package::new(name, wanted))
    }
}

pub(crate) struct ConfigFile {
    pub path: PathBuf,
    pub layer: Layer,
    /// Of the very bytes that `layer` was made from.
    pub sha256: String,
}

impl ConfigFile {
    pub fn of_project(project: &Path, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        Self::read(project.join(".pi").join(FILE_NAME), survey)
    }

    fn read(path: PathBuf, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        let Some(bytes) = contents(&path, survey)? else { return Ok(None) };
        let layer = serde_json::from_value(parse::parse(&path, &bytes)?);
        let layer = layer.map_err(|error| ConfigError::unreadable(&path, error))?;
        Ok(Some(Self { sha256: sha256(&bytes), layer, path }))
    }

    pub fn dockerfile(&self, project: &Project) -> Option<PathBuf> {
        self.layer.backend.dockerfile.as_deref().map(|file| expand(file, project.path(), &project.home))
    }

    /// The Dockerfile, and the files of local packages that decide what an install does.
    pub fn referred_files(&self, project: &Project, survey: &mut Survey) -> Result<Vec<PathBuf>, ConfigError> {
        let mut files = Vec::from_iter(self.dockerfile(project));
        for package in self.layer.packages() {
            let Some(local) = package.local_path() else { continue };
            let path = expand(Path::new(local), project.path(), &project.home);
            if package.scripts {
                // They run outside the jail, and may load any file of the package.
                files.extend(files_beneath(&path, survey)?);
            } else if survey.resolve(&path).kind == Some(Kind::Directory) {
                files.push(path.join("package.json"));
            } else {
                files.push(path);
            }
        }
        Ok(files)
    }
}

/// `top` itself, unless it is a directory.
fn files_beneath(top: &Path, survey: &mut Survey) -> Result<Vec<PathBuf>, ConfigError> {
    let (mut files, mut ahead) = (Vec::new(), vec![top.to_owned()]);
    for _ in 0..MAX_PACKAGE_ENTRIES {
        let Some(path) = ahead.pop() else { return Ok(files) };
        let resolved = survey.resolve(&path);
        if resolved.kind == Some(Kind::Directory) {
            ahead.extend(survey.list(&resolved.real).iter().map(|(name, _)| path.join(name)));
        } else {
            files.push(path);
        }
    }
    Err(ConfigError::LargePackage { directory: top.to_owned(), most: MAX_PACKAGE_ENTRIES })
}

/// `None` if there is no such file. Passing over a broken link would drop the file's restrictions.
fn contents(file: &Path, survey: &mut Survey) -> Result<Option<Vec<u8>>, ConfigError> {
    match survey.read(file) {
        Ok(None) if file.is_symlink() => Err(ConfigError::unreadable(file, "it is a symlink to nothing")),
        read => read.map_err(|error| ConfigError::unreadable(file, error)),
    }
}
