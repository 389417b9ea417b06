//! The config's `backend`, layer over layer.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer};

use crate::project::expand;
use crate::{Backend, BackendFlags, BackendKind, ConfigError, DockerSettings, ImageSource, SpritesConfig, quote};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BackendLayer {
    kind: Option<BackendKind>,
    image: Option<String>,
    pub dockerfile: Option<PathBuf>,
    container: Option<String>,
    sprite: Option<String>,
    pub network: Option<String>,
    cwd: Option<String>,
    writable_root: Option<bool>,
    memory_mb: Option<u32>,
    processes: Option<u32>,
    idle_seconds: Option<u32>,
}

/// An image, container or network. Docker judges the rest, once this cannot pass for a part of a URL.
pub fn check_docker_name(name: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-/:@".contains(&byte);
    if name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(is_plain)
        && !name.contains("..")
    {
        return Ok(());
    }
    Err("give a name as Docker shows it, of letters, digits and _.-/:@".into())
}

pub fn check_remote_directory(path: &str) -> Result<(), String> {
    if path.starts_with('/') && !path.contains('\0') { Ok(()) } else { Err("give an absolute path".into()) }
}

pub fn check_sprite_name(name: &str) -> Result<(), String> {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=63).contains(&name.len()) && name.bytes().all(is_plain) {
        return Ok(());
    }
    Err("a Sprite's name is up to 63 lower-case letters, digits and hyphens".into())
}

impl BackendLayer {
    pub fn from_word_or_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Word(BackendKind),
            Object(BackendLayer),
        }
        Ok(match Written::deserialize(deserializer)? {
            Written::Word(kind) => Self { kind: Some(kind), ..Self::default() },
            Written::Object(layer) => layer,
        })
    }

    pub fn of_flags(flags: &BackendFlags) -> Result<Self, ConfigError> {
        let checked = |flag: &'static str, value: &Option<String>, check: super::shape::Check| match value {
            Some(value) if let Err(problem) = check(value) => {
                Err(ConfigError::Flag { flag, value: value.clone(), problem })
            }
            _ => Ok(value.clone()),
        };
        let layer = Self {
            kind: flags.kind,
            image: checked("--image", &flags.image, check_docker_name)?,
            container: checked("--container", &flags.container, check_docker_name)?,
            sprite: checked("--sprite", &flags.sprite, check_sprite_name)?,
            cwd: checked("--sprite-cwd", &flags.cwd, check_remote_directory)?,
            ..Self::default()
        };
        let (flag, value) = match (&layer.sprite, &layer.image, &layer.container) {
            (Some(name), ..) => ("--sprite", name),
            (_, Some(name), _) => ("--image", name),
            (.., Some(name)) => ("--container", name),
            _ => return Ok(layer),
        };
        match layer.contradiction() {
            Some(problem) => Err(ConfigError::Flag { flag, value: value.clone(), problem: problem.into() }),
            None => Ok(layer),
        }
    }

    fn docker_sources(&self) -> usize {
        [self.image.is_some(), self.dockerfile.is_some(), self.container.is_some()].into_iter().map(usize::from).sum()
    }

    /// A key that would otherwise be ignored.
    pub fn contradiction(&self) -> Option<&'static str> {
        let kind = self.kind();
        if self.docker_sources() > 1 {
            Some("an image, a Dockerfile and a container are alternatives; give one of them")
        } else if self.docker_sources() > 0 && kind != Some(BackendKind::Docker) {
            Some("an image, Dockerfile or container needs the back end docker; drop one or the other")
        } else if self.sprite.is_some() && kind != Some(BackendKind::Sprite) {
            Some("a Sprite needs the back end sprite; drop one or the other")
        } else {
            None
        }
    }

    pub fn kind(&self) -> Option<BackendKind> {
        let docker = (self.docker_sources() > 0).then_some(BackendKind::Docker);
        self.kind.or(docker).or(self.sprite.as_ref().map(|_| BackendKind::Sprite))
    }

    /// A file that chooses a back end starts afresh.
    pub fn add_file(&mut self, later: &Self, project: &Path, home: &Path) {
        if later.kind().is_some() {
            *self = Self::default();
        }
        let dockerfile = later.dockerfile.as_deref().map(|file| expand(file, project, home));
        self.add(Self { dockerfile, ..later.clone() });
    }

    /// Changes only what `later` names.
    pub fn add(&mut self, later: Self) {
        let mut earlier = std::mem::take(self);
        if later.image.is_some() || later.dockerfile.is_some() {
            (earlier.image, earlier.dockerfile, earlier.container) = (None, None, None);
        }
        if later.kind().is_some_and(|kind| earlier.kind.is_some_and(|before| before != kind)) {
            earlier.cwd = None;
        }
        *self = Self {
            kind: later.kind().or(earlier.kind),
            image: later.image.or(earlier.image),
            dockerfile: later.dockerfile.or(earlier.dockerfile),
            container: later.container.or(earlier.container),
            sprite: later.sprite.or(earlier.sprite),
            network: later.network.or(earlier.network),
            cwd: later.cwd.or(earlier.cwd),
            writable_root: later.writable_root.or(earlier.writable_root),
            memory_mb: later.memory_mb.or(earlier.memory_mb),
            processes: later.processes.or(earlier.processes),
            idle_seconds: later.idle_seconds.or(earlier.idle_seconds),
        };
    }

    /// What `later` would change, as the ends of "It would ...".
    pub fn changed_by(&self, later: &Self, selects_sprite: bool) -> Vec<String> {
        let is_local = self.kind.map_or(!selects_sprite, |kind| kind == BackendKind::Local);
        let place = match later.kind() {
            None => None,
            Some(BackendKind::Local) => (!is_local).then(|| "run commands on this machine".to_owned()),
            Some(BackendKind::Docker) => Some("run commands in Docker".to_owned()),
            Some(BackendKind::Sprite) => Some("run commands on a Sprite".to_owned()),
        };
        let dockerfile = later.dockerfile.as_ref().map(|file| file.to_string_lossy().into_owned());
        let texts = [
            ("use the image", &later.image),
            ("build and use the Dockerfile", &dockerfile),
            ("use the container", &later.container),
            ("use the Sprite", &later.sprite),
            ("give containers the network", &later.network),
            ("start runs in", &later.cwd),
        ];
        let texts =
            texts.into_iter().filter_map(|(words, text)| Some(format!("{words} {}", quote::json(text.as_ref()?))));
        let numbers =
            [("memoryMb", later.memory_mb), ("processes", later.processes), ("idleSeconds", later.idle_seconds)];
        let numbers = numbers.into_iter().filter_map(|(key, number)| Some(format!("set backend.{key} to {}", number?)));
        let root = later.writable_root.map(|is_writable| format!("set backend.writableRoot to {is_writable}"));
        place.into_iter().chain(texts).chain(numbers).chain(root).collect()
    }

    /// `sprites` is asked only for a Sprite.
    pub fn settle(
        self,
        selects_sprite: bool,
        sprites: &Result<SpritesConfig, ConfigError>,
    ) -> Result<Backend, ConfigError> {
        let otherwise = if selects_sprite { BackendKind::Sprite } else { BackendKind::Local };
        Ok(match self.kind.unwrap_or(otherwise) {
            BackendKind::Local => Backend::Local,
            BackendKind::Docker => Backend::Docker(DockerSettings {
                image: self.image.map(ImageSource::Name).or(self.dockerfile.map(ImageSource::Dockerfile)),
                container: self.container,
                network: self.network,
                cwd: self.cwd,
                writable_root: self.writable_root.unwrap_or(false),
                memory_mb: self.memory_mb.unwrap_or(4096),
                processes: self.processes.unwrap_or(1024),
                idle_seconds: self.idle_seconds.unwrap_or(600),
            }),
            BackendKind::Sprite => {
                let sprites = sprites.as_ref().map_err(Clone::clone)?;
                Backend::Sprite {
                    name: self.sprite.or_else(|| sprites.sprite.clone()),
                    cwd: self.cwd.unwrap_or_else(|| sprites.remote_cwd.clone()),
                }
            }
        })
    }
}
