//! `sprites.json` once its layers are merged, with the defaults filled in.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Machine;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpritesConfig {
    pub mode: SpritesMode,
    pub sprite: Option<String>,
    #[serde(rename = "baseURL")]
    pub base_url: String,
    pub remote_cwd: String,
    pub token_env: String,
    pub tool_activation: ToolActivation,
    pub checkpoint: CheckpointConfig,
    pub bootstrap: BootstrapConfig,
    pub policy: PolicyConfig,
    pub ci: CiConfig,
    pub workers: WorkersConfig,
    pub rpc_host: RpcHostConfig,
}

/// The first layer.
pub(super) fn defaults(project: &Path) -> serde_json::Value {
    serde_json::json!({
        "mode": "auto",
        "baseURL": "https://api.sprites.dev",
        "remoteCwd": format!("/workspace/{}", project_slug(project)),
        "tokenEnv": "SPRITES_TOKEN",
        "toolActivation": "auto",
        "checkpoint": { "mode": "risky" },
        "bootstrap": { "commands": [], "checkpoint": true, "services": [] },
        "policy": {},
        "ci": { "command": "npm test", "namePrefix": "pi-ci", "cleanup": "never" },
        "workers": { "count": 2, "namePrefix": "pi-worker", "cleanup": "never" },
        "rpcHost": { "port": 43120, "localPort": 43120, "piCommand": "pi", "secretEnv": "PI_SPRITES_RPC_SECRET" },
    })
}

impl SpritesConfig {
    pub fn token<'m>(&self, machine: &'m Machine) -> Option<&'m str> {
        let names = [self.token_env.as_str(), "SPRITES_TOKEN", "SPRITE_TOKEN"];
        names.into_iter().filter_map(|name| machine.variable(name)).map(str::trim).find(|token| !token.is_empty())
    }
}

/// Whether this program is itself running in a Sprite.
pub fn is_inside_sprite() -> bool {
    Path::new("/.sprite/api.sock").exists()
}

/// Lower-case letters and digits, with one hyphen for each run of anything else. At most 48 long.
pub fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let whole = Vec::from_iter(words).join("-");
    whole[..whole.len().min(48)].trim_end_matches('-').to_owned()
}

/// Of the directory's name; `project` if that has no letter or digit.
pub fn project_slug(project: &Path) -> String {
    let name = slug(&project.file_name().unwrap_or_default().to_string_lossy());
    if name.is_empty() { "project".into() } else { name }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpritesMode {
    Auto,
    Local,
    Remote,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolActivation {
    Auto,
    Always,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct CheckpointConfig {
    pub mode: CheckpointMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckpointMode {
    Off,
    Risky,
    Turn,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct BootstrapConfig {
    pub repository: Option<String>,
    pub branch: Option<String>,
    pub commands: Vec<String>,
    pub checkpoint: bool,
    pub services: Vec<ServiceConfig>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ServiceConfig {
    #[serde(flatten)]
    pub definition: ServiceDefinition,
    /// Its start is watched for this long, such as `5s`.
    pub duration: Option<String>,
}

/// Describes a program that an environment keeps running. Docker environments store it in this form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceDefinition {
    pub name: String,
    pub cmd: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub dir: Option<String>,
    pub needs: Vec<String>,
    /// A Sprite's URL leads to this port.
    pub http_port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct PolicyConfig {
    pub network: Option<NetworkConfig>,
    pub privileges: Option<PrivilegesConfig>,
    pub resources: Option<ResourcesConfig>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct NetworkConfig {
    pub rules: Vec<NetworkRuleConfig>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct NetworkRuleConfig {
    pub domain: Option<String>,
    /// `allow` or `deny`.
    pub action: Option<String>,
    pub include: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PrivilegesConfig {
    pub profile: Option<String>,
    pub devices: Option<Vec<String>>,
    pub no_new_privileges: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ResourcesConfig {
    pub memory: Option<MemoryConfig>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct MemoryConfig {
    #[serde(rename = "limitMB")]
    pub limit_mb: u32,
    pub autoscale: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cleanup {
    Never,
    OnSuccess,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CiConfig {
    pub command: String,
    pub name_prefix: String,
    pub cleanup: Cleanup,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkersConfig {
    pub count: u8,
    pub name_prefix: String,
    pub agent_command: Option<String>,
    pub cleanup: Cleanup,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RpcHostConfig {
    pub port: u16,
    /// 0 picks one.
    pub local_port: u16,
    pub http_port: Option<u16>,
    pub pi_command: String,
    pub secret_env: String,
}
