//! What a run would get right now, for the user and for the model.

mod description;

use std::fmt::Display;

use run_code_config::{
    Backend, CheckpointMode, ConfigError, Scope, SpritesMode, ToolActivation, TrustRequest, is_inside_sprite,
    pending_trust,
};
use run_code_policy::{Note, Profile, Reach, Reason, Right};
use run_code_sandbox::{Gap, Walls};
use serde::{Serialize, Serializer};

use crate::Runtime;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    pub version: &'static str,
    pub project: String,
    #[serde(serialize_with = "by_name")]
    pub profile: Profile,
    pub backend: &'static str,
    /// Where commands and files are, unless that is this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<EnvironmentStatus>,
    /// Absent if a `sprites.json` is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sprites: Option<SpritesStatus>,
    pub limits: RunLimits,
    /// Whether a run may change files outside its private temp.
    #[serde(skip)]
    pub can_write: bool,
    #[serde(skip)]
    pub has_network: bool,
    pub walls: Walls,
    /// What the policy asks for and this kernel cannot enforce, each with its remedy.
    pub gaps: Vec<String>,
    pub packages: Vec<ConfiguredPackage>,
    /// `allow.tools`.
    pub tools: Vec<String>,
    /// Every tool is granted, whatever `tools` lists.
    #[serde(rename = "allTools")]
    pub all_tools: bool,
    /// The real paths that `deny.read` covers.
    #[serde(rename = "deniedReads")]
    pub denied_reads: Vec<String>,
    /// `confineTools`, if the config says.
    #[serde(rename = "confineTools", skip_serializing_if = "Option::is_none")]
    pub confine_tools: Option<bool>,
    /// Snippets run on Node.js, and neither profile nor walls apply.
    pub unsandboxed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trust: Option<PendingTrust>,
    /// What was ignored in the config, and the remedy.
    pub notes: Vec<String>,
    /// Of the `run_code` tool, for a model.
    pub description: String,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunLimits {
    pub memory_mb: u32,
    pub cpu_ms: u64,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EnvironmentStatus {
    /// Of a Sprite or an existing container. The project's own container has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// As in a sentence: `the Sprite dev`.
    pub description: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SpritesStatus {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sprite: Option<String>,
    pub mode: SpritesMode,
    pub tool_activation: ToolActivation,
    pub checkpoint_mode: CheckpointMode,
    /// This program is itself in a Sprite.
    pub inside: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct ConfiguredPackage {
    pub name: String,
    pub version: String,
    pub global: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// `global` or `project`: the config file that names it.
    pub scope: &'static str,
}

/// A project config that waits for the user's consent.
#[derive(Clone, Debug, Serialize)]
pub struct PendingTrust {
    pub file: String,
    /// What it would loosen or install, in words that are safe to print.
    pub changes: Vec<String>,
    /// For [`Runtime::trust`].
    pub digest: String,
}

fn by_name<S: Serializer>(value: &impl Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

impl Runtime {
    /// Describes what a run would get right now.
    ///
    /// # Errors
    ///
    /// If a config file or a flag is invalid, as things stand.
    pub fn status(&self) -> Result<Status, ConfigError> {
        let spec = self.host.spec()?;
        let (config, limits, flags) = (&spec.config, spec.config.limits, &self.host.flags);
        let packages = config.packages.iter().flat_map(|set| {
            set.packages.iter().map(|package| ConfiguredPackage {
                name: package.name.clone(),
                version: package.version.clone(),
                global: package.variable.clone(),
                description: package.description.clone(),
                scope: if set.scope == Scope::Global { "global" } else { "project" },
            })
        });
        let mut status = Status {
            version: run_code_protocol::VERSION,
            project: self.project().path().to_string_lossy().into_owned(),
            profile: spec.policy.profile,
            backend: config.backend.name(),
            environment: match &config.backend {
                Backend::Local => None,
                Backend::Docker(docker) => Some(docker.container.clone()),
                Backend::Sprite { name, .. } => Some(name.clone()),
            }
            .map(|name| EnvironmentStatus { name, description: config.backend.describe() }),
            sprites: config.sprites.as_ref().ok().map(|sprites| SpritesStatus {
                sprite: sprites.sprite.clone(),
                mode: sprites.mode,
                tool_activation: sprites.tool_activation,
                checkpoint_mode: sprites.checkpoint.mode,
                inside: is_inside_sprite(),
            }),
            limits: RunLimits { memory_mb: limits.memory_mb, cpu_ms: limits.cpu_ms, timeout_ms: limits.timeout_ms },
            can_write: (spec.policy.files.iter())
                .any(|rule| rule.right == Right::Write && !rule.reason.is_private() && rule.reason != Reason::System)
                || (config.backend != Backend::Local && !config.backend.mounts_project()),
            has_network: spec.policy.network.reach() != Reach::None,
            walls: spec.walls,
            gaps: spec.gaps.iter().map(Gap::to_string).collect(),
            packages: packages.collect(),
            tools: config.tools.clone(),
            all_tools: crate::request::grants_all_tools(config),
            denied_reads: (spec.policy.ceilings.iter())
                .filter(|ceiling| ceiling.is_deny() && ceiling.right == Right::Hidden)
                .map(|ceiling| ceiling.path.to_string_lossy().into_owned())
                .collect(),
            confine_tools: config.confine_tools,
            unsandboxed: flags.unsandboxed,
            trust: self.trust_request()?.map(|request| PendingTrust {
                digest: request.digest(),
                file: request.file.to_string_lossy().into_owned(),
                changes: request.changes,
            }),
            notes: config
                .notes
                .iter()
                .chain(&config.backend_refusal)
                .map(|note: &Note| note.words(flags.front))
                .collect(),
            description: String::new(),
        };
        status.description = description::describe(&status, config);
        Ok(status)
    }

    /// Trusts the project's config, but only if it is still what [`Status::trust`] showed. Says whether it did.
    ///
    /// # Errors
    ///
    /// If the config is invalid, or the trust cannot be stored.
    pub fn trust(&self, digest: &str) -> Result<bool, ConfigError> {
        let shown = self.trust_request()?.filter(|request| request.digest() == digest);
        Ok(shown.map(TrustRequest::grant).transpose()?.is_some())
    }

    fn trust_request(&self) -> Result<Option<TrustRequest>, ConfigError> {
        let flags = &self.host.flags;
        if flags.trust || flags.no_trust {
            return Ok(None);
        }
        Ok(pending_trust(self.project())?.filter(|request| !request.only_narrows))
    }
}
