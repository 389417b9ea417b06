//! Pi itself in a locked-down container.

mod attach;
mod container;
mod data;
mod env_file;
mod git;
mod image;
mod mounts;
mod own_files;
mod removal;
mod terminal;

use std::io;
use std::path::Path;
use std::pin::pin;
use std::process::Command;

use bollard::query_parameters::CreateContainerOptions;
use run_code_backends::BackendError;
use run_code_backends::docker::{Engine, Progress};
use run_code_config::credentials::Outside;
use run_code_config::{Config, Machine, Project};

use self::container::Plan;
use self::data::Data;
pub use self::data::{default_data_directory, init};
use self::removal::Watched;
pub use self::removal::watch;

type Result<T> = std::result::Result<T, BoxError>;

#[derive(Debug, thiserror::Error)]
pub enum BoxError {
    /// The place that it was started in, or the data directory, will not do.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
}

impl From<BackendError> for BoxError {
    fn from(error: BackendError) -> Self {
        Self::Failed(error.0)
    }
}

fn at(path: &Path) -> impl Fn(io::Error) -> BoxError {
    move |error| BoxError::Failed(format!("cannot use {}: {error}; check it and its permissions", path.display()))
}

pub struct Request<'r> {
    pub machine: &'r Machine,
    pub project: &'r Project,
    /// This is loaded for the `workspace` profile and the local back end, so that the policy knows git's files.
    pub settings: &'r Config,
    pub data: Option<&'r Path>,
    /// Says whether changes to Pi's config are kept.
    pub edit: bool,
    /// These are passed to Pi.
    pub arguments: &'r [String],
    /// The `pi-run-code` that the box gets.
    pub binary: &'r Path,
    /// This is given the lines of a build, and warnings.
    pub tell: Progress<'r>,
}

impl Request<'_> {
    fn outside(&self) -> Outside<'_> {
        Outside { project: self.project, policy: &self.settings.policy, machine: self.machine }
    }
}

/// Runs Pi on this process's standard streams, and gives its exit status.
///
/// `watcher` is a program that calls [`watch`] with the number that is added to its arguments.
/// `interruption` gives 128 plus the number of a signal that is to end the box.
pub async fn run(request: &Request<'_>, watcher: Command, interruption: impl Future<Output = u8>) -> Result<u8> {
    let data = Data::open(request.data, request.project)?;
    let plan = Plan::new(request, &data)?;
    request
        .settings
        .notes
        .iter()
        .for_each(|note| (request.tell)(format!("pi-run-code: {}", note.words(run_code_policy::Front::CommandLine))));
    let mut interruption = pin!(interruption);
    let preparing = async {
        let engine = Engine::connect(request.machine).await?.with_builder(&request.outside());
        if !engine.seems_local() {
            let remedy = "set DOCKER_HOST to an engine on this machine";
            return Err(BoxError::Failed(format!(
                "the engine at {} cannot mount the project; {remedy}",
                engine.host()
            )));
        }
        let image = image::provide(&engine, request, &data).await?;
        let fitting = engine.fitting(&image).await?;
        fitting.waivers().for_each(request.tell);
        let body = plan.for_engine(image, &fitting);
        fitting.check_mounts(&body)?;
        Ok((engine, body))
    };
    let (engine, body) = tokio::select! {
        prepared = preparing => prepared?,
        status = &mut interruption => return Ok(status),
    };

    let unguarded = git::Unguarded::new(&request.settings.policy, request.project.path());
    let container = Watched::start(watcher)?;
    let options = CreateContainerOptions { name: Some(container.name()), ..Default::default() };
    let outcome = match engine.client().create_container(Some(options), body).await {
        Ok(_) => attach::run(engine.client(), &container.name(), interruption).await,
        Err(error) => Err(engine.failure("create the box", &error).into()),
    };
    container.remove(&engine).await;
    unguarded.review().for_each(request.tell);
    outcome
}
