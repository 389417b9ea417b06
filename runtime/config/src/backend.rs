//! Where a run's commands and files are.

use std::path::{Path, PathBuf};

use run_code_policy::{FileRule, Kind, Location, Note, Policy, Profile, Reach, Remedy, Right, holds, quote};
use serde::{Deserialize, Serialize};

use crate::settings::{Listed, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum BackendKind {
    /// This machine, in a jail
    Local,
    /// A container, on the engine at DOCKER_HOST
    Docker,
    /// A Fly.io Sprite, with the token in SPRITES_TOKEN
    Sprite,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Local,
    Docker(DockerSettings),
    /// A run needs the name. Listing and creating do not.
    Sprite {
        name: Option<String>,
        cwd: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DockerSettings {
    /// What new containers are made from.
    pub image: Option<ImageSource>,
    /// A container that exists already. Runs use it in preference to `image`.
    pub container: Option<String>,
    /// Docker's network mode.
    pub network: Option<String>,
    /// Where runs start in `container`.
    pub cwd: Option<String>,
    pub writable_root: bool,
    pub memory_mb: u32,
    pub processes: u32,
    pub idle_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ImageSource {
    Name(String),
    /// Absolute.
    Dockerfile(PathBuf),
}

/// A place of the host that a project's container has at the same path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mount {
    pub path: PathBuf,
    /// What is hidden is covered with something empty.
    pub right: Right,
    pub is_directory: bool,
    pub inode: u64,
    /// What is mounted there: the path itself, or a copy without credentials.
    pub source: PathBuf,
}

impl Backend {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Docker(_) => "docker",
            Self::Sprite { .. } => "sprite",
        }
    }

    pub(crate) fn location(&self) -> Location {
        match self {
            Self::Local => Location::Local,
            Self::Docker(docker) => Location::Remote { is_read_only: self.mounts_project() && !docker.writable_root },
            Self::Sprite { .. } => Location::Remote { is_read_only: false },
        }
    }

    /// Says whether the project is this machine's, mounted in a container of ours.
    pub fn mounts_project(&self) -> bool {
        matches!(self, Self::Docker(DockerSettings { container: None, .. }))
    }

    /// Names it as in a sentence: `the Sprite dev`.
    pub fn describe(&self) -> String {
        match self {
            Self::Local => "this machine".into(),
            Self::Sprite { name: Some(name), .. } => format!("the Sprite {}", quote::plain(name)),
            Self::Sprite { name: None, .. } => "a Sprite".into(),
            Self::Docker(DockerSettings { container: Some(name), .. }) => {
                format!("the Docker container {}", quote::plain(name))
            }
            Self::Docker(DockerSettings { image: Some(ImageSource::Name(image)), .. }) => {
                format!("a Docker container of {}", quote::plain(image))
            }
            Self::Docker(DockerSettings { image: Some(ImageSource::Dockerfile(file)), .. }) => {
                format!("a Docker container built from {}", quote::path(file))
            }
            Self::Docker(_) => "a Docker container".into(),
        }
    }
}

/// Gives a policy's rules as the mounts of a container, parents first.
pub fn mounts(policy: &Policy) -> Vec<Mount> {
    let mount = |rule: &FileRule| {
        let found = rule.found.filter(|found| found.kind != Kind::Link && policy.shares(&rule.path))?;
        let is_directory = found.kind == Kind::Directory;
        Some(Mount {
            path: rule.path.clone(),
            right: rule.right,
            is_directory,
            inode: found.inode,
            source: policy.host_path(&rule.path),
        })
    };
    policy.files.iter().filter_map(mount).collect()
}

/// Refuses a run that would come to this machine only because the file that sends it elsewhere has changed.
pub(crate) fn lapse(file: &Path) -> Note {
    let fact = format!(
        "{} chooses a container or a Sprite, but has changed since it was trusted. So nothing was run, there or on this machine.",
        quote::path(file)
    );
    Note::config(fact).with(Remedy::TrustProject)
}

/// Finds why a run under this policy cannot be had on this back end.
pub(crate) fn refusal(backend: &Backend, policy: &Policy, settings: &Settings, home: &Path) -> Option<Note> {
    match backend {
        Backend::Local => None,
        Backend::Sprite { name: None, .. } => {
            Some(Note::config("the Sprite back end needs a Sprite.").with(Remedy::NameSprite))
        }
        Backend::Docker(DockerSettings { image: None, container: None, .. }) => {
            Some(Note::config("the Docker back end needs an image.").with(Remedy::NameImage))
        }
        Backend::Docker(docker) if backend.mounts_project() => beyond_mounts(docker, policy, home).map(Note::config),
        _ => {
            let (rule, remedy) = beyond_one_wall(policy, settings)?;
            let place = backend.describe();
            Some(Note::config(format!(
                "{rule} cannot be enforced in {place}, which is itself the only wall. {remedy}, or use the local back end"
            )))
        }
    }
}

fn beyond_one_wall(policy: &Policy, settings: &Settings) -> Option<(String, &'static str)> {
    if policy.profile < Profile::Workspace {
        return Some((format!("the {} profile", policy.profile), "Use the workspace or host profile"));
    }
    let lists = [
        ("allow.read", &settings.allow.read.entries),
        ("allow.write", &settings.allow.write.entries),
        ("deny.read", &settings.deny.read.entries),
        ("deny.write", &settings.deny.write.entries),
    ];
    let entry = |(name, list): (&str, &Vec<Listed>)| {
        list.first().map(|listed| (format!("{name} {}", quote::json(&listed.entry.text)), "Remove the entry"))
    };
    let filter = || ("allow.net or deny.net".into(), "Remove the entries (a Sprite has a network policy of its own)");
    lists.into_iter().find_map(entry).or_else(|| (policy.network.reach() != Reach::Open).then(filter))
}

fn beyond_mounts(docker: &DockerSettings, policy: &Policy, home: &Path) -> Option<String> {
    let refuse =
        |rule: String, remedy: &str| Some(format!("Docker cannot enforce {rule}. {remedy}, or use the local back end"));
    if policy.commands && policy.network.reach() == Reach::Filtered && docker.network.as_deref() != Some("none") {
        let remedy = "Remove the entries, set \"network\": \"none\" in \"backend\" so that only the snippet connects";
        return refuse("allow.net or deny.net for commands".into(), remedy);
    }
    // What is in the host's home and is not mounted is out of reach already.
    let is_in_image = |path| !policy.shares(path) && !holds(home, path) && !policy.leads_to_shared(path);
    if let Some(denied) = policy.ceilings.iter().find(|ceiling| ceiling.is_deny() && is_in_image(&ceiling.path)) {
        let rule = format!("the deny of {}, which is outside what it mounts", quote::path(&denied.path));
        return refuse(rule, "Remove the entry");
    }
    if let Some(rule) = policy.files.iter().find(|rule| rule.is_shown() && rule.path.parent().is_none()) {
        return refuse(format!("a project or grant at {}", quote::path(&rule.path)), "Name a directory beneath it");
    }
    // A mount follows a link, so it cannot keep one in place.
    let is_loose_link = |rule: &&FileRule| {
        let is_in_writable_place = rule.path.parent().is_some_and(|parent| policy.right_at(parent) == Right::Write);
        policy.commands && is_in_writable_place && rule.found.is_some_and(|found| found.kind == Kind::Link)
    };
    let link = policy.files.iter().find(is_loose_link)?;
    let rule = format!("that the symlink {} stays as it is", quote::path(&link.path));
    refuse(rule, "Put what it leads to in its place, use the host profile")
}
