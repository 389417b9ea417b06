//! From config, flags and the files as they are, to all that a run is started with.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use run_code_policy::variables::{VariablePolicy, without_url_users};
use run_code_policy::{ChosenLimits, HistorySettings, Limits, NetworkPolicy, Note, Policy, Profile};

use crate::credentials::{self, Credentials};
use crate::grants::{Grant, Granted};
use crate::merge::Merged;
use crate::sprites::Sprites;
use crate::survey::Survey;
use crate::{Backend, ConfigError, Flags, Machine, PackageSet, Project, SpritesConfig, backend, plan, saving, trust};

/// The outcome of the config files and the flags, for the files as they are now.
#[derive(Clone, Debug)]
pub struct Config {
    pub policy: Policy,
    pub limits: Limits,
    /// Those of the limits that the user has set.
    pub set_limits: ChosenLimits,
    pub history: HistorySettings,
    pub require_jail: bool,
    /// Whether Pi's own tools run in the sandbox too, if any layer says.
    pub confine_tools: Option<bool>,
    /// Whether commands may run where the kernel has no wall for them.
    pub allows_unconfined: bool,
    pub backend: Backend,
    /// Why no snippet can run on that back end: it has lost its trust, is not named in full, or cannot enforce the policy.
    pub backend_refusal: Option<Note>,
    /// `backend.network`, whatever the kind.
    pub docker_network: Option<String>,
    /// An invalid `sprites.json` fails only what needs it.
    pub sprites: Result<SpritesConfig, ConfigError>,
    /// What the run gets: the host's variables that pass, and those that make temp and caches private.
    /// On a remote back end, only those that `allow.env` names.
    pub environment: Vec<(String, String)>,
    /// The names of the host's variables that do not pass.
    pub withheld: Vec<String>,
    pub credentials: Credentials,
    /// From trusted config only. The global set comes first.
    pub packages: Vec<PackageSet>,
    /// `allow.tools`: the session's tools that a snippet may call.
    pub tools: Vec<String>,
    /// What was ignored, and the remedy.
    pub notes: Vec<Note>,
    /// The grants of a session or a call that this was loaded with.
    pub given: Vec<Grant>,
    survey: Arc<Survey>,
}

/// Lists the name servers that this machine is set up to ask.
fn resolvers(survey: &mut Survey) -> Vec<IpAddr> {
    let text = survey.text(Path::new("/etc/resolv.conf")).unwrap_or_default();
    let named = text.lines().filter_map(|line| line.trim_start().strip_prefix("nameserver")?.split_whitespace().next());
    // What follows a percent sign is the interface of an IPv6 address.
    named.filter_map(|address| address.split('%').next()?.parse().ok()).collect()
}

/// Finds a project's history and its bounds, without the cost of planning a policy. A config that cannot be read must not keep
/// anybody from an undo, so then nothing expires.
pub fn history_settings(project: &Project, flags: &Flags) -> HistorySettings {
    match Merged::load(project, flags, &mut saving::survey_between_saves(project)) {
        Ok(Merged { settings, .. }) => project.history(settings.history.max_mb.0, settings.history.days.0),
        Err(_) => project.history(u32::MAX, u32::MAX),
    }
}

impl Config {
    /// Reads the config and plans the policy. It starts no process, and equal situations give equal policies.
    pub fn load(project: &Project, flags: &Flags, machine: &Machine) -> Result<Self, ConfigError> {
        Self::load_with(project, flags, machine, Vec::new())
    }

    /// Loads with grants that the user has given for a session or a call.
    pub fn load_with(
        project: &Project,
        flags: &Flags,
        machine: &Machine,
        given: Vec<Grant>,
    ) -> Result<Self, ConfigError> {
        // First, because it may add an entry to a directory that is about to be listed.
        project.state.create_directories()?;
        let mut survey = saving::survey_between_saves(project);
        let Merged { mut settings, mut notes, ignored_backend } = Merged::load(project, flags, &mut survey)?;
        let sprites = Sprites::load(project, flags, &mut survey)?;
        settings.backend.selects_sprite = sprites.selects_sprite;
        let backend = settings.backend.resolve(&sprites.config)?;
        let is_chosen = flags.choose_backend() || flags.no_trust || backend != Backend::Local;
        let lapsed = ignored_backend
            .or(sprites.ignored_backend)
            .filter(|_| !is_chosen && trust::was_trusted(project, &mut survey));
        let mut granted = Granted::load(&given, project, &backend, &mut survey);
        granted.add_to(&mut settings, project, machine, &mut survey);
        let (profile, allow, deny) = (settings.profile, &settings.allow, &settings.deny);
        let mut policy = Policy {
            profile,
            network: NetworkPolicy::new(profile, allow.net.entries.clone(), deny.net.entries.clone()),
            commands: profile != Profile::None || allow.shell.is_allowed,
            command_memory_mb: (!flags.unsandboxed).then_some(settings.limits.command_memory_mb.value),
            location: backend.location(),
            variables: VariablePolicy {
                allowed: allow.env.entries.clone(),
                denied: deny.env.entries.clone(),
                tokens: sprites.token_variables,
                credentials: Vec::new(),
            },
            namespaces: machine.namespaces,
            // Under `host` a command may gain privileges, as through sudo, which no process with a seccomp filter can.
            brokered: machine.broker && backend == Backend::Local && profile != Profile::Host,
            ..Policy::default()
        };
        granted.widen(&mut policy.network);
        let named = settings.credentials.resolve(&policy.variables, machine, &project.home, &mut notes);
        policy.variables.credentials = credentials::variables(&settings.credentials, &named, machine);
        let planned = plan::plan_files(&mut policy, project, &settings, &backend, machine, named, &mut survey)?;
        policy.diverted = planned.credentials.diverted();
        policy.network.resolvers = resolvers(&mut survey);
        let history = project.history(settings.history.max_mb.0, settings.history.days.0);
        policy.history = (history.max_mb > 0 && policy.recorded_places().next().is_some()).then(|| history.clone());

        let (mut environment, mut withheld) = policy.variables.filter(profile, &machine.env);
        if backend != Backend::Local {
            environment = policy.variables.filter(Profile::None, &machine.env).0;
        }
        // These get placeholders.
        withheld.retain(|name| settings.credentials.names().all(|credential| credential != name));
        // An installer that got no index at all would ask the public one for private names.
        withheld.retain(|name| {
            let is_index = backend == Backend::Local && plan::INDEX_VARIABLES.contains(&name.as_str());
            let bare = machine.variable(name).filter(|_| is_index).map(without_url_users);
            let bare = bare.filter(|bare| policy.variables.passes(profile, name, bare));
            bare.map(|bare| environment.push((name.clone(), bare))).is_none()
        });
        for (name, value) in planned.variables {
            let is_same = |other: &str| other == name || (name.starts_with("npm_") && other.eq_ignore_ascii_case(name));
            // A variable that `allow.env` names keeps the host's value.
            let is_kept = |allowed: &String| machine.variable(allowed).is_some() && !withheld.contains(allowed);
            if !allow.env.entries.iter().any(|allowed| is_same(allowed) && is_kept(allowed)) {
                environment.retain(|(other, _)| !is_same(other));
                environment.push((name.to_owned(), value.to_string_lossy().into_owned()));
            }
        }
        let notes = project.state.note.iter().chain(&notes).chain(&sprites.notes).chain(&planned.notes);
        Ok(Self {
            notes: notes.chain(&granted.notes).cloned().collect(),
            backend_refusal: (lapsed.as_deref().map(backend::lapse))
                .or_else(|| backend::refusal(&backend, &policy, &settings, &survey.resolve(&project.home).real))
                .or_else(|| credentials::refusal(&settings.credentials, profile, &backend)),
            backend,
            docker_network: settings.backend.keys.network.value,
            sprites: sprites.config,
            policy,
            limits: Limits::from(&settings.limits),
            set_limits: ChosenLimits {
                memory_mb: settings.limits.memory_mb.if_set(),
                cpu_ms: settings.limits.cpu_ms.if_set(),
            },
            history,
            allows_unconfined: !settings.allow.unconfined.entries.is_empty(),
            require_jail: settings.require_jail.0,
            confine_tools: settings.confine_tools.0,
            environment,
            withheld,
            credentials: planned.credentials,
            packages: settings.packages.0,
            tools: settings.allow.tools.entries,
            given,
            survey: Arc::new(survey),
        })
    }

    /// Says whether all that [`Self::load`] looked at is unchanged. If not, loading again may still give
    /// an equal policy.
    pub fn is_current(&self) -> bool {
        self.survey.is_current()
    }
}
