//! The keys of `backend`. A layer that chooses another place drops what earlier layers said about theirs.

use serde::Deserialize;

use super::kinds::{Choice, Listed, Named};
use super::setting::section;
use super::{Change, Origin, Setting};
use crate::shape::{MAX_MEMORY_MB, Shape, check_path};
use crate::{Backend, BackendKind, ConfigError, DockerSettings, ImageSource, SpritesConfig};

const KIND: Shape = Shape::Word(&["local", "docker", "sprite"], "there is no other back end");
const DOCKER_NAME: Shape = Shape::Text(check_docker_name);
pub const SHAPE: Shape = Shape::TextOr(&KIND, &Shape::Object(BackendKeys::KEYS));

section! {
    BackendKeys, written as WrittenKeys {
        /// The kind of back end. An image, Dockerfile, container or Sprite implies it.
        "kind" => kind: Kind = Kind(None), KIND;
        /// The image of the project's container. It is pulled if it is missing.
        "image" => image: Named<String> = Named::new("use the image"), DOCKER_NAME;
        /// A Dockerfile to build that image from.
        "dockerfile" => dockerfile: Named<Listed> = Named::new("build and use the Dockerfile"), Shape::Text(check_path);
        /// A container that exists already, used as it is.
        "container" => container: Named<String> = Named::new("use the container"), DOCKER_NAME;
        /// The Sprite. The default is that of sprites.json.
        "sprite" => sprite: Named<String> = Named::new("use the Sprite"), Shape::Text(check_sprite_name);
        /// Docker's network mode, such as none, host or bridge.
        "network" => network: Named<String> = Named::new("give containers the network"), DOCKER_NAME;
        /// Where runs start in an existing container or a Sprite.
        "cwd" => cwd: Named<String> = Named::new("start runs in"), Shape::Text(check_remote_directory);
        /// Lets commands change the image's files, until the container stops.
        "writableRoot" => writable_root: Choice<bool> = Choice(false), Shape::Boolean;
        /// The container's memory. The default is 4096.
        "memoryMb" => memory_mb: Choice<u32> = Choice(4096), Shape::Integer { least: 16, most: MAX_MEMORY_MB };
        /// The container's processes. The default is 1024.
        "processes" => processes: Choice<u32> = Choice(1024), Shape::Integer { least: 32, most: 1 << 22 };
        /// When it stops by itself. The default is 600.
        "idleSeconds" => idle_seconds: Choice<u32> = Choice(600), Shape::Integer { least: 1, most: 1 << 22 };
    }
}

/// Checks the name of an image, container or network. Docker judges the rest, once this cannot pass for a part of a URL.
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

/// The kind that a layer has chosen, if one has.
#[derive(Clone, Debug)]
pub struct Kind(Option<BackendKind>);

impl Setting for Kind {
    type Written = BackendKind;

    fn apply(&mut self, kind: &BackendKind, _: Origin<'_>) {
        self.0 = Some(*kind);
    }

    fn restrict(&mut self, _: &BackendKind, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, kind: &BackendKind) -> Vec<Change> {
        vec![Change::Place(*kind)]
    }
}

/// What one layer says about the back end. Its kind is filled in where another key implies it.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WordOrKeys")]
pub struct BackendLayer(WrittenKeys);

#[derive(Deserialize)]
#[serde(untagged)]
enum WordOrKeys {
    Word(BackendKind),
    Keys(WrittenKeys),
}

impl From<WordOrKeys> for BackendLayer {
    fn from(written: WordOrKeys) -> Self {
        let mut layer = Self(match written {
            WordOrKeys::Word(kind) => WrittenKeys { kind: Some(kind), ..WrittenKeys::default() },
            WordOrKeys::Keys(keys) => keys,
        });
        let docker = (layer.docker_sources() > 0).then_some(BackendKind::Docker);
        layer.0.kind = layer.0.kind.or(docker).or(layer.0.sprite.as_ref().map(|_| BackendKind::Sprite));
        layer
    }
}

impl BackendLayer {
    fn docker_sources(&self) -> usize {
        [&self.0.image, &self.0.dockerfile, &self.0.container].into_iter().flatten().count()
    }

    pub fn dockerfile(&self) -> Option<&str> {
        self.0.dockerfile.as_deref()
    }

    /// Finds a key that would otherwise be ignored.
    pub fn contradiction(&self) -> Option<&'static str> {
        if self.docker_sources() > 1 {
            Some("an image, a Dockerfile and a container are alternatives; give one of them")
        } else if self.docker_sources() > 0 && self.0.kind != Some(BackendKind::Docker) {
            Some("an image, Dockerfile or container needs the back end docker; drop one or the other")
        } else if self.0.sprite.is_some() && self.0.kind != Some(BackendKind::Sprite) {
            Some("a Sprite needs the back end sprite; drop one or the other")
        } else {
            None
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct BackendSetting {
    pub keys: BackendKeys,
    /// Whether a `sprites.json` selects a Sprite. That holds unless a layer chooses a kind.
    pub selects_sprite: bool,
}

impl Setting for BackendSetting {
    type Written = BackendLayer;

    /// A file that chooses a back end starts afresh. A flag changes only what it names.
    fn apply(&mut self, BackendLayer(later): &BackendLayer, origin: Origin<'_>) {
        let keys = &mut self.keys;
        if origin.file.is_some() && later.kind.is_some() {
            *keys = BackendKeys::default();
        }
        if later.image.is_some() || later.dockerfile.is_some() {
            (keys.image.value, keys.dockerfile.value, keys.container.value) = (None, None, None);
        }
        if later.kind.zip(keys.kind.0).is_some_and(|(later, earlier)| later != earlier) {
            keys.cwd.value = None;
        }
        keys.apply(later, origin);
    }

    fn restrict(&mut self, BackendLayer(later): &BackendLayer, origin: Origin<'_>) {
        self.keys.restrict(later, origin);
    }

    fn loosened_by(&self, key: &str, BackendLayer(later): &BackendLayer) -> Vec<Change> {
        let mut changes = self.keys.loosened_by(key, later);
        changes.retain(|change| self.kind() != BackendKind::Local || *change != Change::Place(BackendKind::Local));
        changes
    }
}

impl BackendSetting {
    fn kind(&self) -> BackendKind {
        self.keys.kind.0.unwrap_or(if self.selects_sprite { BackendKind::Sprite } else { BackendKind::Local })
    }

    /// Gives the back end that the layers add up to. An invalid `sprites` matters only to a Sprite.
    pub fn resolve(&self, sprites: &Result<SpritesConfig, ConfigError>) -> Result<Backend, ConfigError> {
        let keys = self.keys.clone();
        let dockerfile = keys.dockerfile.value.map(|file| ImageSource::Dockerfile(file.path));
        Ok(match self.kind() {
            BackendKind::Local => Backend::Local,
            BackendKind::Docker => Backend::Docker(DockerSettings {
                image: keys.image.value.map(ImageSource::Name).or(dockerfile),
                container: keys.container.value,
                network: keys.network.value,
                cwd: keys.cwd.value,
                writable_root: keys.writable_root.0,
                memory_mb: keys.memory_mb.0,
                processes: keys.processes.0,
                idle_seconds: keys.idle_seconds.0,
            }),
            BackendKind::Sprite => {
                let sprites = sprites.as_ref().map_err(Clone::clone)?;
                Backend::Sprite {
                    name: keys.sprite.value.or_else(|| sprites.sprite.clone()),
                    cwd: keys.cwd.value.unwrap_or_else(|| sprites.remote_cwd.clone()),
                }
            }
        })
    }
}
