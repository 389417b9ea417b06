//! From the flags, the config and a name to an open environment.

use run_code_backends::docker::Engine;
use run_code_backends::sprite::Client;
use run_code_config::Backend;
use run_code_config::credentials::Outside;

use crate::docker::Docker;
use crate::hint::Hint;
use crate::open_environment::OpenEnvironment;
use crate::provider::{Provider, Summary};
use crate::sprite::Sprites;
use crate::{Error, Executor, Result, SELECTED, names};

impl Executor {
    pub(crate) async fn provider(&self) -> Result<&dyn Provider> {
        let connect = async {
            Ok::<Box<dyn Provider>, Error>(match &self.settings.backend {
                Backend::Docker(settings) => Box::new(Docker {
                    engine: Engine::connect(&self.machine).await?.with_builder(&Outside {
                        project: &self.project,
                        policy: &self.settings.policy,
                        machine: &self.machine,
                    }),
                    settings: settings.clone(),
                    reach: self.settings.policy.network.reach(),
                    default_cwd: self.config.remote_cwd.clone(),
                    state: self.project.state_dir().into(),
                    front: self.front,
                }),
                _ => {
                    let token = self.config.token(&self.machine).ok_or_else(|| {
                        Error::Backend(format!(
                            "Sprites needs a token: set {}. {}",
                            self.config.token_env,
                            Hint::UseDocker.words(self.front)
                        ))
                    })?;
                    Box::new(Sprites { client: Client::new(&self.config.base_url, token)?, cwd: self.cwd().into() })
                }
            })
        };
        Ok(&**self.provider.get_or_try_init(|| connect).await?)
    }

    /// Says where the project is in a new environment.
    pub(crate) fn cwd(&self) -> &str {
        match &self.settings.backend {
            Backend::Sprite { cwd, .. } => cwd,
            Backend::Docker(docker) => docker.cwd.as_ref().unwrap_or(&self.config.remote_cwd),
            Backend::Local => &self.config.remote_cwd,
        }
    }

    pub(crate) fn is_inside(&self) -> bool {
        self.inside.is_some()
    }

    pub(crate) fn selected(&self) -> Option<&str> {
        match &self.settings.backend {
            Backend::Sprite { name, .. } if !self.is_inside() => name.as_deref(),
            Backend::Docker(docker) => docker.container.as_deref(),
            _ => None,
        }
    }

    pub(crate) async fn find(&self, name: &str) -> Result<Summary> {
        let name = match self.selected() {
            _ if name != SELECTED => name,
            Some(selected) => selected,
            None => return Err(self.nothing_selected()),
        };
        let provider = self.provider().await?;
        let is_exact = names::check("a name", name).is_ok() && (!provider.is_hosted() || !name.contains(is_unusual));
        if is_exact && let Some(found) = provider.get(name).await? {
            return Ok(found);
        }
        // As `create` would have named it.
        let fitted = names::fitted(name)?;
        let found = if is_exact && fitted == name { None } else { provider.get(&fitted).await? };
        found.ok_or_else(|| {
            Error::NotFound(format!(
                "{} does not exist. {} list shows those that do, and env create {fitted} makes it",
                provider.describe(&fitted),
                self.command()
            ))
        })
    }

    fn nothing_selected(&self) -> Error {
        match self.settings.backend {
            Backend::Docker(_) => Error::Refused(format!(
                "the project's container has no checkpoints, services or jobs: its files are this machine's, and it \
                 stops when idle. {}",
                Hint::MakeEnvironment.words(self.front)
            )),
            _ => Error::Usage(format!("no environment is selected. {}", Hint::SelectEnvironment.words(self.front))),
        }
    }

    pub(crate) async fn open(&self, name: &str) -> Result<OpenEnvironment> {
        match &self.inside {
            Some(inside) if name == SELECTED => Ok(OpenEnvironment::new(
                SELECTED.into(),
                "this Sprite".into(),
                self.cwd().into(),
                true,
                Box::new(inside.clone()),
            )),
            _ => self.enter(self.find(name).await?).await,
        }
    }

    pub(crate) async fn enter(&self, Summary { name, cwd, .. }: Summary) -> Result<OpenEnvironment> {
        let provider = self.provider().await?;
        let (description, environment) = (provider.describe(&name), provider.open(&name).await?);
        Ok(OpenEnvironment::new(name, description, cwd, provider.is_hosted(), environment))
    }

    /// Says whether it is known that the environment no longer exists.
    pub(crate) async fn is_gone(&self, target: &OpenEnvironment) -> bool {
        target.name != SELECTED && matches!(self.find(&target.name).await, Err(Error::NotFound(_)))
    }
}

/// Says whether a Sprite's name cannot have this character.
fn is_unusual(character: char) -> bool {
    character.is_ascii_uppercase() || "_.".contains(character)
}
