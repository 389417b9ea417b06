//! Reaches the configured back end, and keeps it open for the next run.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use run_code_backends::docker::{Engine, ProjectContainer};
use run_code_backends::{BackendError, Remote, RunScope, quote, sprite};
use run_code_policy::{Backend, DockerSettings, ImageSource, Policy, Profile, Project, Settings};
use run_code_protocol::{ErrorKind, RunError};
use tokio::sync::{Mutex, mpsc};

use super::RemoteRun;
use crate::conditions::{Conditions, Ground};
use crate::receipt::Receipt;
use crate::{Event, Runtime};

const IMAGE_TRUSTED_FOR: Duration = Duration::from_secs(1);
const IMAGE_PATIENCE: Duration = Duration::from_secs(5);

/// All that decides which environment a run gets.
#[derive(PartialEq)]
struct Wanted {
    backend: Backend,
    /// The rules are the mounts of a project's container.
    policy: Option<Arc<Policy>>,
    dockerfile: Option<Vec<u8>>,
    /// Its address, and the name of its token.
    service: Option<(String, String)>,
}

impl Wanted {
    fn by(Conditions { settings, policy, .. }: &Conditions) -> Self {
        let backend = settings.backend.clone();
        let dockerfile = match &backend {
            Backend::Docker(DockerSettings { image: Some(ImageSource::Dockerfile(file)), .. }) => {
                std::fs::read(file).ok()
            }
            _ => None,
        };
        let service = settings.sprites.as_ref().ok().map(|config| (config.base_url.clone(), config.token_env.clone()));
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

struct Kept {
    wanted: Wanted,
    remote: Remote,
    image: Option<NamedImage>,
}

#[derive(Default)]
pub struct Connector(Mutex<Option<Kept>>);

impl Connector {
    /// `None` on the local back end. `cwd` is the request's.
    pub async fn enter(
        &self,
        runtime: &Runtime,
        conditions: &Conditions,
        cwd: &Path,
        events: &mpsc::Sender<Event>,
        receipt: &Receipt,
    ) -> Result<Option<RemoteRun>, RunError> {
        let settings = &conditions.settings;
        if !settings.policy.remote {
            return Ok(None);
        }
        if let Some(refusal) = &settings.backend_refusal {
            return Err(RunError::new(ErrorKind::Config, refusal));
        }
        let script = entering(runtime.project(), settings, cwd);
        // Boxed, so that a local run does not carry the state of all this.
        let begun =
            Box::pin(async { RunScope::begin(self.remote(&runtime.ground, conditions, events).await?, &script).await });
        let (scope, output) = match begun.await {
            Ok(begun) => begun,
            Err(BackendError(message)) => {
                *self.0.lock().await = None;
                return Err(RunError::new(ErrorKind::Backend, message));
            }
        };
        let found = String::from_utf8_lossy(&output.stdout);
        let Some(found) = found.strip_suffix('\n').filter(|_| output.status == 0) else {
            let (place, why) = (scope.remote().describe(), String::from_utf8_lossy(&output.stderr));
            let remedy = match settings.backend.mounts_project() {
                true => "give a cwd that is in the project, in a grant or in the image",
                false => "give a directory that exists there, with --sprite-cwd or the call's cwd",
            };
            return Err(RunError::new(ErrorKind::Config, format!("cannot run in {place}: {}; {remedy}", why.trim())));
        };
        Ok(Some(RemoteRun::new(scope, found.to_owned(), conditions, receipt.clone())))
    }

    async fn remote(
        &self,
        ground: &Ground,
        conditions: &Conditions,
        events: &mpsc::Sender<Event>,
    ) -> Result<Remote, BackendError> {
        let (wanted, mut kept) = (Wanted::by(conditions), self.0.lock().await);
        if let Some(Kept { remote, image, .. }) = kept.as_mut().filter(|kept| kept.wanted == wanted) {
            let is_outdated = if let Some(image) = image { image.is_outdated().await } else { false };
            if !is_outdated {
                return Ok(remote.clone());
            }
        }
        *kept = None;
        Ok(kept.insert(connect(ground, &conditions.settings, wanted, events).await?).remote.clone())
    }
}

async fn connect(
    ground: &Ground,
    settings: &Settings,
    wanted: Wanted,
    events: &mpsc::Sender<Event>,
) -> Result<Kept, BackendError> {
    let mut named = None;
    let backend: Arc<dyn run_code_backends::Backend> = match (&settings.backend, &settings.sprites) {
        (Backend::Docker(DockerSettings { container: Some(name), .. }), _) => {
            Arc::new(Engine::connect(&ground.machine).await?.container(name))
        }
        (Backend::Docker(docker @ DockerSettings { image: Some(source), .. }), _) => {
            let engine = Engine::connect(&ground.machine).await?;
            engine.check_local()?;
            // A caller that is not listening does not hold up a pull.
            let progress = |text| _ = events.try_send(Event::Progress { text });
            let image = engine.provide_image(source, docker.network.as_deref(), &progress).await?;
            if let ImageSource::Name(name) = source {
                let (engine, name, id) = (engine.clone(), name.clone(), image.clone());
                named = Some(NamedImage { engine, name, id, checked: Instant::now() });
            }
            let (description, project) = (settings.backend.describe(), &ground.project);
            Arc::new(ProjectContainer::new(engine, &image, description, project, docker, &settings.policy).await?)
        }
        (Backend::Sprite { name: Some(name), .. }, Ok(config)) => {
            let missing = format!("there is no Sprites token; set {} to one from sprites.dev", config.token_env);
            let token = config.token(&ground.machine).ok_or(BackendError(missing))?;
            Arc::new(sprite::Client::new(&config.base_url, token)?.sprite(name))
        }
        _ => {
            return Err(BackendError(
                "no container or Sprite is selected; pass --image, --container or --sprite".into(),
            ));
        }
    };
    Ok(Kept { wanted, remote: Remote::new(backend), image: named })
}

/// A script that prints the run's directory.
fn entering(project: &Project, settings: &Settings, asked: &Path) -> String {
    let word = |path: &Path| quote(&path.to_string_lossy());
    let start = match &settings.backend {
        Backend::Sprite { cwd, .. } => {
            let as_root = r#"sudo -n mkdir -p "$top" && sudo -n chown "$(id -u):$(id -g)" "$top""#;
            format!(
                r#"top={}; [ -d "$top" ] || mkdir -p "$top" || {{ {as_root}; }} 2>/dev/null; cd "$top""#,
                quote(cwd)
            )
        }
        Backend::Docker(DockerSettings { container: Some(_), cwd: Some(cwd), .. }) => format!("cd {}", quote(cwd)),
        // A container that names no directory may have the project mounted at its own path.
        Backend::Docker(DockerSettings { container: Some(_), .. }) => {
            format!(r#"{{ [ "$PWD" != / ] || cd {} 2>/dev/null || :; }}"#, word(project.cwd()))
        }
        _ => {
            let spelled = project.cwd().join(asked);
            let directory = spelled.canonicalize().unwrap_or(spelled);
            return match settings.policy.profile {
                // The project is not mounted, but relative paths still mean its files.
                Profile::None => format!("printf '%s\\n' {}", word(&directory)),
                _ => format!("cd -P {} && pwd", word(&directory)),
            };
        }
    };
    // Our own directory stands for the environment's.
    format!(
        "{start} && cd -P {} && pwd",
        word(&Path::new(".").join(asked.strip_prefix(project.cwd()).unwrap_or(asked)))
    )
}
