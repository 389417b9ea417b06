//! The warm container of a project, image and policy. Its mounts are the policy's rules.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use bollard::models::{self, ContainerCreateBody, HostConfig};
use bollard::query_parameters::{
    CreateContainerOptions, ListContainersOptions, ListVolumesOptions, RemoveContainerOptions, RemoveVolumeOptions,
};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use run_code_config::credentials::Outside;
use run_code_config::{DockerSettings, Mount, project_slug};
use run_code_policy::{Access, Reach, Right};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::engine::{cause_of, status_of};
use super::mounts::mount_list;
use super::{Engine, Progress, ROLE_LABEL};
use crate::shell::Shell;
use crate::{Backend, BackendError, Connection, Pty, Result, TerminalSize, git_identity, shell_call};

/// This label holds the path of the project whose container it is.
pub const PROJECT_LABEL: &str = "pi-run-code.project";
const SHELL: [&str; 3] = ["sh", "-c", include_str!("project_shell.sh")];
/// A container that has just stopped keeps its name until the engine has removed it.
const ATTEMPTS: usize = 50;
const BETWEEN_ATTEMPTS: Duration = Duration::from_millis(200);

pub struct ProjectContainer {
    engine: Engine,
    description: String,
    name: String,
    project: String,
    body: ContainerCreateBody,
    mounts: Vec<Mount>,
    has_host_network: bool,
    idle: Duration,
    /// This is the id of the container whose mounts have been checked.
    id: Mutex<Option<String>>,
}

pub(super) fn short_digest(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..12].to_owned()
}

fn filters<const COUNT: usize>(
    labels: [(&str, &str); COUNT],
    (name, value): (&str, &str),
) -> Option<HashMap<String, Vec<String>>> {
    let labels = labels.map(|(label, value)| format!("{label}={value}"));
    Some(HashMap::from([("label".into(), labels.into()), (name.into(), vec![value.into()])]))
}

/// The status 404 would not tell: a missing network has it too.
fn is_going_away(error: &bollard::errors::Error) -> bool {
    let cause = cause_of(error).to_lowercase();
    status_of(error) == Some(409) || cause.contains("no such container") || cause.contains("removal")
}

fn another_host(engine: &Engine) -> BackendError {
    BackendError(format!(
        "the Docker engine at {} is on another host, so it cannot mount the project. Use an engine on this \
         machine, or make an environment there with `pi-run-code env create NAME` and name it as \
         \"container\" in \"backend\" of the config",
        engine.host()
    ))
}

impl Engine {
    /// Fails if the engine is on another host, where it cannot mount this machine's files.
    pub fn check_local(&self) -> Result<()> {
        if self.seems_local() { Ok(()) } else { Err(another_host(self)) }
    }
}

impl ProjectContainer {
    /// Starts nothing yet. `image` is an id, and `description` is for [`Backend::describe`].
    pub async fn new(
        engine: Engine,
        image: &str,
        description: String,
        outside: &Outside<'_>,
        settings: &DockerSettings,
        progress: Progress<'_>,
    ) -> Result<Self> {
        engine.check_local()?;
        let Outside { project, policy, .. } = *outside;
        let fitting = engine.fitting(image).await?;
        let network = if policy.network.reach() == Reach::Open { settings.network.as_deref() } else { Some("none") };
        let mounts = run_code_config::mounts(policy);
        let ((listed, tmpfs), project) = (mount_list(project, settings, &mounts, &fitting)?, project.path());
        let step = (settings.idle_seconds / 10).clamp(1, 10);
        let keeper = ["sh", "-c", include_str!("keeper.sh"), "keeper"].map(String::from).into_iter();
        let memory = i64::from(settings.memory_mb) << 20;
        let labels = [(ROLE_LABEL, "project".into()), (PROJECT_LABEL, project.to_string_lossy())];
        let caches = ["XDG_CACHE_HOME=/tmp/.cache", "npm_config_cache=/tmp/.cache/npm"].map(String::from);
        // A run that may not read the project has nothing to commit, and need not know who the user is.
        let author = if policy.allows(Access::Read, project) { git_identity(outside) } else { Vec::new() };
        let author = author.into_iter().map(|(name, value)| format!("{name}={value}"));
        let body = ContainerCreateBody {
            image: Some(image.to_owned()),
            entrypoint: Some(
                keeper.chain([settings.idle_seconds.div_ceil(step), step].map(|n| n.to_string())).collect(),
            ),
            cmd: Some(Vec::new()),
            user: Some(fitting.user()),
            working_dir: Some("/".into()),
            env: Some(caches.into_iter().filter(|_| !settings.writable_root).chain(author).collect()),
            labels: Some(labels.into_iter().map(|(name, value)| (name.to_owned(), value.into_owned())).collect()),
            healthcheck: Some(models::HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            host_config: Some(HostConfig {
                auto_remove: Some(true),
                init: Some(false),
                readonly_rootfs: Some(!settings.writable_root),
                memory: Some(memory),
                memory_swap: Some(memory),
                pids_limit: Some(settings.processes.into()),
                network_mode: network.map(str::to_owned),
                mounts: Some(listed),
                tmpfs: Some(tmpfs),
                ..fitting.host_config()
            }),
            ..ContainerCreateBody::default()
        };
        fitting.check_mounts(&body)?;
        let identity = format!(
            "{project:?} {image} {settings:?} {network:?} {mounts:?} {fitting:?} {:?} {}",
            body.env, policy.digest
        );
        let name = format!("pi-run-code-{}-{}", project_slug(project), short_digest(&identity));
        // They are told once for each container, and not for each run.
        if fitting.waivers().next().is_some() && engine.client().inspect_container(&name, None).await.is_err() {
            fitting.waivers().for_each(progress);
        }
        Ok(Self {
            name,
            project: project.to_string_lossy().into_owned(),
            has_host_network: network == Some("host"),
            idle: Duration::from_secs(settings.idle_seconds.into()),
            id: Mutex::default(),
            engine,
            description,
            body,
            mounts,
        })
    }

    /// Gives the running container's id, or `None` if one of this name is on its way out.
    async fn find_or_start(&self) -> Result<Option<String>> {
        let client = self.engine.client();
        let id = match client.inspect_container(&self.name, None).await {
            Ok(found) if found.state.as_ref().is_some_and(|state| state.paused == Some(true)) => {
                let name = &self.name;
                return Err(BackendError(format!(
                    "the project's container is paused; `docker unpause {name}` resumes it"
                )));
            }
            Ok(found) if found.state.as_ref().is_some_and(|state| state.running == Some(true)) => return Ok(found.id),
            Ok(found) => found.id.unwrap_or_default(),
            Err(error) if status_of(&error) == Some(404) => {
                self.remove_leftovers().await;
                let options = CreateContainerOptions { name: Some(self.name.clone()), ..Default::default() };
                match client.create_container(Some(options), self.body.clone()).await {
                    Ok(created) => created.id,
                    Err(error) if status_of(&error) == Some(409) => return Ok(None),
                    Err(error) if error.to_string().contains("bind source path does not exist") => {
                        return Err(self.unseen_mount());
                    }
                    Err(error) => return Err(self.engine.failure("create the project's container", &error)),
                }
            }
            Err(error) => return Err(self.engine.failure("look for the project's container", &error)),
        };
        match client.start_container(&id, None).await {
            Ok(()) => Ok(Some(id)),
            Err(error) if is_going_away(&error) => Ok(None),
            Err(error) => {
                self.remove(&id).await;
                let BackendError(failure) = self.engine.failure("start the project's container", &error);
                Err(BackendError(format!(
                    "{failure}. The image needs a POSIX `sh`, and `backend.network` a network that exists"
                )))
            }
        }
    }

    async fn remove(&self, id: &str) {
        let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
        // The engine may have done it already.
        let _ = self.engine.client().remove_container(id, Some(options)).await;
    }

    /// A container whose run was cancelled before it had started, which would never stop. And unused
    /// volumes, which hold nothing, since a tmpfs ends with its last container.
    async fn remove_leftovers(&self) {
        let filters = filters([(PROJECT_LABEL, &self.project), (ROLE_LABEL, "project")], ("status", "created"));
        let options = ListContainersOptions { all: true, filters, ..Default::default() };
        for unstarted in self.engine.client().list_containers(Some(options)).await.into_iter().flatten() {
            // Without force, since somebody may have started it meanwhile. Who was about to makes another.
            let options = RemoveContainerOptions { v: true, ..Default::default() };
            let _ = self.engine.client().remove_container(&unstarted.id.unwrap_or_default(), Some(options)).await;
        }
        let filters = self::filters([(ROLE_LABEL, "temp")], ("dangling", "true"));
        let listing = self.engine.client().list_volumes(Some(ListVolumesOptions { filters })).await;
        for volume in listing.into_iter().flat_map(|listing| listing.volumes).flatten() {
            let _ = self.engine.client().remove_volume(&volume.name, None::<RemoveVolumeOptions>).await;
        }
    }

    fn unseen_mount(&self) -> BackendError {
        use std::os::unix::fs::MetadataExt;
        let has_changed = |mount: &&Mount| !mount.path.symlink_metadata().is_ok_and(|found| found.ino() == mount.inode);
        match self.mounts.iter().find(has_changed) {
            Some(mount) => {
                BackendError(format!("{} changed while the container was starting; try again", mount.path.display()))
            }
            None => another_host(&self.engine),
        }
    }

    /// The engine mounts by path, so a link put there meanwhile, or another machine's files, would pass unnoticed.
    async fn has_right_mounts(&self, shell: &mut Shell) -> Result<bool> {
        let shown = Vec::from_iter(self.mounts.iter().filter(|mount| mount.right > Right::Hidden));
        let paths = Vec::from_iter(shown.iter().map(|mount| mount.path.to_string_lossy()));
        let script = shell_call("stat -c %i /", &paths) + "; cat /proc/self/mountinfo";
        let output = shell.capture("", script.as_bytes()).await?;
        let text = String::from_utf8_lossy(&output.stdout);
        let unescaped = |path: &str| {
            let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
            PathBuf::from(escapes.iter().fold(path.to_owned(), |path, (escape, plain)| path.replace(escape, plain)))
        };
        let points =
            HashSet::<PathBuf>::from_iter(text.lines().filter_map(|line| line.split(' ').nth(4)).map(unescaped));
        let inodes = text.lines().skip(1).take(shown.len()).map(|line| line.parse().ok());
        Ok(inodes.eq(shown.iter().map(|mount| Some(mount.inode)))
            && self.mounts.iter().all(|mount| points.contains(&mount.path)))
    }

    /// Gives the id of a container whose mounts are right, or `None` if it has gone again.
    async fn checked_container(&self) -> Result<Option<String>> {
        let mut known = self.id.lock().await;
        if known.is_none()
            && let Some(id) = self.find_or_start().await?
            && let Ok(connection) = self.engine.exec(&id, &SHELL).await
            && let Ok(is_right) = self.has_right_mounts(&mut Shell::over(connection, self.describe())?).await
        {
            if !is_right {
                self.remove(&id).await;
                return Err(self.unseen_mount());
            }
            *known = Some(id);
        }
        Ok(known.clone())
    }
}

impl Backend for ProjectContainer {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn start_shell(&self) -> BoxFuture<'_, Result<Connection>> {
        async move {
            for _ in 0..ATTEMPTS {
                if let Some(id) = self.checked_container().await? {
                    match self.engine.exec(&id, &SHELL).await {
                        Ok(connection) => return Ok(connection),
                        Err(_) => drop(self.id.lock().await.take_if(|known| *known == id)),
                    }
                }
                tokio::time::sleep(BETWEEN_ATTEMPTS).await;
            }
            Err(BackendError(format!(
                "{} does not stay up. The image needs a POSIX `sh` and `sleep`; if the container {} is stuck, remove it",
                self.description, self.name
            )))
        }
        .boxed()
    }

    fn start_terminal<'b>(&'b self, argv: &'b [&'b str], _: TerminalSize) -> BoxFuture<'b, Result<Pty>> {
        async move {
            let gone = || BackendError(format!("{} has just stopped; try again", self.description));
            self.engine.exec_in_terminal(&self.checked_container().await?.ok_or_else(gone)?, argv).await
        }
        .boxed()
    }

    fn connect(&self, port: u16) -> Option<BoxFuture<'_, Result<Option<Connection>>>> {
        let connecting = async move {
            let stream = TcpStream::connect(("localhost", port)).await.ok();
            Ok(stream.filter(|stream| stream.set_nodelay(true).is_ok()).map(|stream| Box::new(stream) as Connection))
        };
        self.has_host_network.then(|| connecting.boxed())
    }

    fn only_serves_runs(&self) -> bool {
        true
    }

    fn keeps_shells_for(&self) -> Duration {
        (self.idle / 2).min(Duration::from_secs(120))
    }
}
