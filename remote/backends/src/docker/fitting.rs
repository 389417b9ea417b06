//! What a container must ask for, or cannot have, because of how its engine is set up.

use std::pin::pin;
use std::time::Duration;

use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig, SystemInfo, SystemVersion};
use bollard::query_parameters::{AttachContainerOptions, RemoveContainerOptions};
use futures_util::StreamExt;

use super::{Engine, ROLE_LABEL};
use crate::{BackendError, Result};

const TRIAL_PATIENCE: Duration = Duration::from_secs(20);

/// How a container that mounts the user's files is made on one engine.
#[derive(Debug)]
pub struct Fitting {
    /// The ids whose files, in a mount, are the calling user's. Under a rootless engine they are root's.
    uid: u32,
    gid: u32,
    pub(super) is_podman: bool,
    has_labels: bool,
    remaps_users: bool,
}

impl Fitting {
    /// Gives `uid:gid`.
    pub fn user(&self) -> String {
        format!("{}:{}", self.uid, self.gid)
    }

    /// Says whether the image's `/root` is the user's. An engine that remaps users stores it under another id.
    pub fn owns_image(&self) -> bool {
        self.uid == 0 && !self.remaps_users
    }

    /// Gives a config with no capabilities and no way to gain any, in which mounts can be used.
    pub fn host_config(&self) -> HostConfig {
        let options = ["no-new-privileges"].into_iter().chain(self.has_labels.then_some("label=disable"));
        HostConfig {
            cap_drop: Some(vec!["ALL".into()]),
            security_opt: Some(options.map(String::from).collect()),
            userns_mode: self.remaps_users.then(|| "host".into()),
            ..HostConfig::default()
        }
    }

    /// Podman joins the parts of a mount into one line and splits that again, so a path could set other options.
    pub fn check_mounts(&self, body: &ContainerCreateBody) -> Result<()> {
        let Some(config) = body.host_config.as_ref().filter(|_| self.is_podman) else { return Ok(()) };
        let bound = config.mounts.iter().flatten().flat_map(|mount| [&mount.source, &mount.target]).flatten();
        let covered = config.tmpfs.iter().flat_map(|tmpfs| tmpfs.keys()).filter(|path| path.contains(':'));
        match bound.filter(|path| path.contains([',', '"', '\r', '\n'])).chain(covered).next() {
            Some(path) => Err(BackendError(format!(
                "Podman cannot mount {path:?}, since it takes a mark in the name for a separator; rename it, or use Docker"
            ))),
            None => Ok(()),
        }
    }

    /// Words, for the user, each of the engine's own defences that [`Self::host_config`] goes without.
    pub fn waivers(&self) -> impl Iterator<Item = String> {
        let labels = "this container runs without an SELinux label, which would keep it from the project's files. \
                      Your files keep their labels";
        let users = "this container runs as you and not as a remapped user (userns-remap), \
                     who could not write the project's files";
        let waived = [self.has_labels.then_some(labels), self.remaps_users.then_some(users)];
        waived.into_iter().flatten().map(|words| format!("note: {words}."))
    }

    /// Gives the options of a tmpfs that hides a directory. Podman would fill it with a copy of what it hides.
    pub fn cover_options(&self) -> String {
        if self.is_podman { "ro,notmpcopyup" } else { "ro" }.into()
    }

    /// Gives the options of an empty tmpfs that is the user's alone. Podman refuses `uid`, and has `U` for it.
    pub fn scratch_options(&self) -> String {
        match self.is_podman {
            true => "exec,mode=700,U,notmpcopyup".into(),
            false => format!("exec,mode=700,uid={},gid={}", self.uid, self.gid),
        }
    }
}

pub(super) fn is_podman(version: &SystemVersion) -> bool {
    version.components.iter().flatten().any(|component| component.name.contains("Podman"))
}

fn has_option(info: &SystemInfo, name: &str) -> bool {
    let mut fields = info.security_options.iter().flatten().flat_map(|option| option.split(','));
    fields.any(|field| field.strip_prefix("name=") == Some(name))
}

impl Engine {
    /// Asks the engine how to mount the user's files. It fails if `image` cannot be run there with our walls.
    pub async fn fitting(&self, image: &str) -> Result<Fitting> {
        let described = tokio::try_join!(self.client().info(), self.client().version());
        let (info, version) = described.map_err(|error| self.failure("describe itself", &error))?;
        self.check_snap(&info, image).await?;
        let (uid, gid) = match has_option(&info, "rootless") {
            true => (0, 0),
            false => (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()),
        };
        let (has_labels, remaps_users) = (has_option(&info, "selinux"), has_option(&info, "userns"));
        Ok(Fitting { uid, gid, is_podman: is_podman(&version), has_labels, remaps_users })
    }

    /// Fails if a container with no mounts cannot be run with our walls. It keeps the engine's label and remapping.
    pub async fn check_unmounted(&self, image: &str, network: Option<&str>) -> Result<()> {
        let info = self.client().info().await.map_err(|error| self.failure("describe itself", &error))?;
        if network == Some("host") && has_option(&info, "userns") {
            return Err(BackendError(
                "this Docker engine remaps users (userns-remap), so an environment cannot have the network \"host\". \
                 Choose another \"network\" in \"backend\" of the config"
                    .into(),
            ));
        }
        self.check_snap(&info, image).await
    }

    /// The snap's AppArmor profile lets no program start under `no-new-privileges`, which looks like a broken image.
    /// That depends on the machine, so it is tried.
    async fn check_snap(&self, info: &SystemInfo, image: &str) -> Result<()> {
        let is_snap = info.docker_root_dir.as_ref().is_some_and(|root| root.starts_with("/var/snap/"))
            || info.operating_system.as_ref().is_some_and(|system| system.starts_with("Ubuntu Core"));
        // Any other failure will strike the real container too, and is worded there.
        if !is_snap || !self.trial(image).await.is_ok_and(|said| said.contains("operation not permitted")) {
            return Ok(());
        }
        Err(BackendError(format!(
            "the Docker engine at {} is from the snap, whose AppArmor profile lets no program start with \
             no-new-privileges. pi-run-code does not run without that. The image is not at fault: install Docker \
             from your distribution's or Docker's own packages, or set DOCKER_HOST to another engine",
            self.host()
        )))
    }

    /// Starts a shell that does nothing, and gives what the engine printed instead.
    async fn trial(&self, image: &str) -> std::result::Result<String, Error> {
        let body = ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some(["sh", "-c", ":"].map(String::from).into()),
            cmd: Some(Vec::new()),
            labels: Some([(ROLE_LABEL.into(), "trial".into())].into()),
            host_config: Some(HostConfig {
                auto_remove: Some(true),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(vec!["no-new-privileges".into()]),
                network_mode: Some("none".into()),
                ..HostConfig::default()
            }),
            ..ContainerCreateBody::default()
        };
        let id = self.client().create_container(None, body).await?.id;
        let listening = async {
            let options = AttachContainerOptions { stream: true, stdout: true, stderr: true, ..Default::default() };
            let attached = self.client().attach_container(&id, Some(options)).await?;
            self.client().start_container(&id, None).await?;
            let first = pin!(attached.output).next().await;
            Ok(first.transpose()?.map(|chunk| chunk.to_string()).unwrap_or_default())
        };
        let said = tokio::time::timeout(TRIAL_PATIENCE, listening).await.unwrap_or(Ok(String::new()));
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        // The engine may have done it already.
        let _ = self.client().remove_container(&id, Some(options)).await;
        said
    }
}
