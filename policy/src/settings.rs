//! From config, flags and the files as they are, to all that a run is started with.

use std::sync::Arc;

use crate::config::Merged;
use crate::config::sprites::Sprites;
use crate::survey::Survey;
use crate::variables::VariablePolicy;
use crate::{
    Backend, BackendFlags, ConfigError, Flags, LimitSettings, Machine, NetworkPolicy, PackageSet, Policy, Profile,
    Project, SpritesConfig, backend, files,
};

#[derive(Clone, Debug)]
pub struct Settings {
    pub policy: Policy,
    pub limits: LimitSettings,
    pub require_jail: bool,
    pub backend: Backend,
    /// Why no snippet can run on that back end: it is not named in full, or cannot enforce the policy.
    pub backend_refusal: Option<String>,
    /// `backend.network`, whatever the kind.
    pub docker_network: Option<String>,
    /// An invalid `sprites.json` fails only what needs it.
    pub sprites: Result<SpritesConfig, ConfigError>,
    /// What the run gets: the host's variables that pass, and those that make temp and caches private.
    /// On a remote back end, only those that `allow.env` names.
    pub environment: Vec<(String, String)>,
    /// The names of the host's variables that do not pass.
    pub withheld: Vec<String>,
    /// From trusted config only. The global set comes first.
    pub packages: Vec<PackageSet>,
    /// `allow.tools`: the session's tools that a snippet may call.
    pub tools: Vec<String>,
    /// What was ignored, and the remedy.
    pub notes: Vec<String>,
    survey: Arc<Survey>,
}

impl Settings {
    /// Starts no process. Equal situations give equal policies.
    pub fn load(project: &Project, flags: &Flags, machine: &Machine) -> Result<Self, ConfigError> {
        Self::load_on(&BackendFlags::default(), project, flags, machine)
    }

    /// As [`Self::load`], with flags for the back end.
    pub fn load_on(
        backend: &BackendFlags,
        project: &Project,
        flags: &Flags,
        machine: &Machine,
    ) -> Result<Self, ConfigError> {
        // First, because it may add an entry to a directory that is about to be listed.
        project.state.furnish()?;
        let mut survey = Survey::new();
        let config = Merged::load(project, flags, backend, &mut survey)?;
        let profile = config.profile;
        let sprites = Sprites::load(project, flags, &mut survey)?;
        let backend = config.backend.clone().settle(sprites.selects_sprite, &sprites.config)?;
        let mut policy = Policy {
            profile,
            network: NetworkPolicy::new(profile, config.allow_net.clone(), config.deny_net.clone()),
            commands: profile != Profile::None || config.allow_shell,
            remote: backend != Backend::Local,
            read_only_image: matches!(&backend, Backend::Docker(docker) if backend.mounts_project() && !docker.writable_root),
            variables: VariablePolicy {
                allowed: config.allow_env.clone(),
                denied: config.deny_env.clone(),
                tokens: sprites.token_variables,
            },
            namespaces: machine.namespaces,
            ..Policy::default()
        };
        let laid_out = files::lay_out(&mut policy, project, &config, &backend, machine, &mut survey)?;
        let (mut environment, withheld) = policy.variables.filter(profile, &machine.env);
        if backend != Backend::Local {
            environment = policy.variables.filter(Profile::None, &machine.env).0;
        }
        for (name, value) in laid_out.variables {
            let is_same = |other: &str| other == name || (name.starts_with("npm_") && other.eq_ignore_ascii_case(name));
            // A variable that `allow.env` names keeps the host's value.
            let is_kept = |allowed: &String| machine.variable(allowed).is_some() && !withheld.contains(allowed);
            if !config.allow_env.iter().any(|allowed| is_same(allowed) && is_kept(allowed)) {
                environment.retain(|(other, _)| !is_same(other));
                environment.push((name.to_owned(), value.to_string_lossy().into_owned()));
            }
        }
        let notes = project.state.note.iter().chain(&config.notes).chain(&sprites.notes).chain(&laid_out.notes);
        Ok(Self {
            notes: notes.cloned().collect(),
            backend_refusal: backend::refusal(&backend, &policy, &config, &survey.resolve(&project.home).real),
            backend,
            docker_network: config.backend.network,
            sprites: sprites.config,
            policy,
            limits: config.limits,
            require_jail: config.require_jail,
            environment,
            withheld,
            packages: config.packages,
            tools: config.allow_tools,
            survey: Arc::new(survey),
        })
    }

    /// Whether all that [`Self::load`] looked at is unchanged. If not, loading again may still give
    /// an equal policy.
    pub fn is_current(&self) -> bool {
        self.survey.is_current()
    }
}
