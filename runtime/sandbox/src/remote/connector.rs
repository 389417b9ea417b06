//! Reaches the configured back end, and keeps it open for the next run.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use run_code_backends::docker::{Engine, ProjectContainer};
use run_code_backends::{BackendError, Remote, RunScope, shell_call, sprite};
use run_code_config::credentials::Outside;
use run_code_config::{Backend, Config, DockerSettings, ImageSource, Project};
use run_code_policy::{Note, Policy, Profile, Remedy};
use tokio::sync::Mutex;

use super::RemotePlace;
use crate::{Entry, Host, SandboxError, Spec};

const IMAGE_TRUSTED_FOR: Duration = Duration::from_secs(1);
const IMAGE_PATIENCE: Duration = Duration::from_secs(5);

/// All that decides which environment a run gets.
#[derive(PartialEq)]
struct Target {
    backend: Backend,
    /// The rules are the mounts of a project's container.
    policy: Option<Arc<Policy>>,
    dockerfile: Option<Vec<u8>>,
    /// Its address, and the name of its token.
    service: Option<(String, String)>,
}

impl Target {
    fn of(Spec { config, policy, .. }: &Spec) -> Self {
        let backend = config.backend.clone();
        let dockerfile = match &backend {
            Backend::Docker(DockerSettings { image: Some(ImageSource::Dockerfile(file)), .. }) => {
                std::fs::read(file).ok()
            }
            _ => None,
        };
        let service = config.sprites.as_ref().ok().map(|config| (config.base_url.clone(), config.token_env.clone()));
        Self { policy: backend.mounts_project().then(|| policy.clone()), backend, dockerfile, service }
    }
}

/// What an image's name stood for. The user may build or pull it anew while we run.
struct NamedImage {
    engine: Engine,
    name: String,
    id: String,
    checked: Instant,
}

impl NamedImage {
    async fn is_outdated(&mut self) -> bool {
        if self.checked.elapsed() < IMAGE_TRUSTED_FOR {
            return false;
        }
        self.checked = Instant::now();
        let found = tokio::time::timeout(IMAGE_PATIENCE, self.engine.image_id(&self.name)).await;
        !matches!(found, Ok(Ok(Some(id))) if id == self.id)
    }
}

struct Connected {
    target: Target,
    remote: Remote,
    image: Option<NamedImage>,
}

#[derive(Default)]
pub struct Connector(Mutex<Option<Connected>>);

impl Connector {
    /// Connects, or reuses the last connection, and finds the directory to start in.
    pub(super) async fn enter(&self, spec: &Spec, entry: Entry<'_>) -> Result<RemotePlace, SandboxError> {
        let config = &spec.config;
        let script = entering(&entry.host.project, config, entry.cwd);
        let begun = async { RunScope::begin(self.remote(spec, entry).await?, &script).await };
        let (scope, output) = match begun.await {
            Ok(begun) => begun,
            Err(error) => {
                *self.0.lock().await = None;
                return Err(error.into());
            }
        };
        let found = String::from_utf8_lossy(&output.stdout);
        let Some(found) = found.strip_suffix('\n').filter(|_| output.status == 0) else {
            let (place, why) = (scope.remote().describe(), String::from_utf8_lossy(&output.stderr));
            let remedy = match config.backend.mounts_project() {
                true => Remedy::Advice("Give a cwd that is in the project, in a grant or in the image".into()),
                false => Remedy::NameRemoteDirectory,
            };
            return Err(SandboxError::config(
                Note::config(format!("cannot run in {place}: {}.", why.trim())).with(remedy),
            ));
        };
        Ok(RemotePlace::new(scope, found.to_owned(), spec, entry.receipt.clone()))
    }

    async fn remote(&self, spec: &Spec, entry: Entry<'_>) -> Result<Remote, BackendError> {
        let (target, mut kept) = (Target::of(spec), self.0.lock().await);
        if let Some(Connected { remote, image, .. }) = kept.as_mut().filter(|kept| kept.target == target) {
            let is_outdated = if let Some(image) = image { image.is_outdated().await } else { false };
            if !is_outdated {
                return Ok(remote.clone());
            }
        }
        *kept = None;
        Ok(kept.insert(connect(entry.host, &spec.config, target, entry.progress).await?).remote.clone())
    }
}

async fn connect(
    host: &Host,
    config: &Config,
    target: Target,
    progress: &(dyn Fn(String) + Send + Sync),
) -> Result<Connected, BackendError> {
    let mut named = None;
    let backend: Arc<dyn run_code_backends::Backend> = match (&config.backend, &config.sprites) {
        (Backend::Docker(DockerSettings { container: Some(name), .. }), _) => {
            Arc::new(Engine::connect(&host.machine).await?.container(name))
        }
        (Backend::Docker(docker @ DockerSettings { image: Some(source), .. }), _) => {
            let outside = Outside { project: &host.project, policy: &config.policy, machine: &host.machine };
            let engine = Engine::connect(&host.machine).await?.with_builder(&outside);
            engine.check_local()?;

            let image = engine.provide_image(source, docker.network.as_deref(), progress).await?;
            if let ImageSource::Name(name) = source {
                let (engine, name, id) = (engine.clone(), name.clone(), image.clone());
                named = Some(NamedImage { engine, name, id, checked: Instant::now() });
            }
            let description = config.backend.describe();
            Arc::new(ProjectContainer::new(engine, &image, description, &outside, docker, progress).await?)
        }
        (Backend::Sprite { name: Some(name), .. }, Ok(config)) => {
            let missing = format!("there is no Sprites token; set {} to one from sprites.dev", config.token_env);
            let token = config.token(&host.machine).ok_or(BackendError(missing))?;
            Arc::new(sprite::Client::new(&config.base_url, token)?.sprite(name))
        }
        _ => {
            return Err(BackendError("no container or Sprite is selected".into()));
        }
    };
    Ok(Connected { target, remote: Remote::new(backend), image: named })
}

/// Writes a script that prints the run's directory.
fn entering(project: &Project, config: &Config, asked: &Path) -> String {
    let call = |function: &str, paths: &[&Path]| {
        let words = Vec::from_iter(paths.iter().map(|path| path.to_string_lossy()));
        format!("{}{}", include_str!("enter.sh"), shell_call(function, &words))
    };
    // Our own directory stands for the environment's.
    let inner = Path::new(".").join(asked.strip_prefix(project.cwd()).unwrap_or(asked));
    match &config.backend {
        Backend::Sprite { cwd, .. } => call("enter_sprite", &[Path::new(cwd), &inner]),
        Backend::Docker(DockerSettings { container: Some(_), cwd: Some(cwd), .. }) => {
            call("enter_beneath", &[Path::new(cwd), &inner])
        }
        Backend::Docker(DockerSettings { container: Some(_), .. }) => call("enter_container", &[project.cwd(), &inner]),
        _ => {
            let spelled = project.cwd().join(asked);
            let directory = spelled.canonicalize().unwrap_or(spelled);
            // Under `none` the project is not mounted, but relative paths still mean its files.
            let function = if config.policy.profile == Profile::None { "printf '%s\\n'" } else { "enter_directory" };
            call(function, &[&directory])
        }
    }
}
