use crate::*;
use serde::{Deserialize, Serialize};
use std::net::IpAddr;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub env: Vec<(String, String)>,
    pub namespaces: bool,
    pub own_files: Vec<PathBuf>,
}
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub cwd: Option<PathBuf>,
    pub project: Option<PathBuf>,
    pub trust: bool,
    pub profile: Option<Profile>,
    pub allow_shell: bool,
    pub allow_read: Vec<String>,
    pub allow_write: Vec<String>,
    pub allow_net: Vec<String>,
    pub allow_env: Vec<String>,
    pub deny_read: Vec<String>,
    pub deny_write: Vec<String>,
    pub deny_net: Vec<String>,
    pub memory_mb: Option<u32>,
    pub cpu_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
}
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);
#[derive(Clone, Debug)]
pub struct Project {
    path: PathBuf,
    cwd: PathBuf,
    state_dir: PathBuf,
    saved_output: PathBuf,
    agent_dir: PathBuf,
}
impl Project {
    pub fn find(flags: &Flags, machine: &Machine) -> Result<Self, ConfigError> {
        let real = |path: &Path| {
            path.join(".").canonicalize().map_err(|error| ConfigError(format!("{}: {error}", path.display())))
        };
        let cwd = real(flags.cwd.as_deref().unwrap_or(Path::new(".")))?;
        let path = real(flags.project.as_deref().unwrap_or(&cwd))?;
        let home = Path::new(machine.env.iter().find(|(name, _)| name == "HOME").map_or("/tmp", |(_, value)| value));
        let state_dir = home.join(".local/state/pi-run-code");
        Ok(Self { path, cwd, saved_output: state_dir.join("output"), state_dir, agent_dir: home.join(".pi/agent") })
    }
    pub fn path(&self) -> &Path {
        &self.path
    }
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }
    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }
    pub fn saved_output(&self) -> &Path {
        &self.saved_output
    }
    pub fn agent_dir(&self) -> &Path {
        &self.agent_dir
    }
}
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LimitSettings {
    pub memory_mb: Option<u32>,
    pub cpu_ms: Option<u64>,
    pub timeout_ms: Option<u64>,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    Project,
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub variable: String,
    pub description: Option<String>,
    pub scripts: bool,
}
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSet {
    pub scope: Scope,
    pub directory: PathBuf,
    pub packages: Vec<Package>,
}
#[derive(Debug)]
pub struct Settings {
    pub policy: Policy,
    pub limits: LimitSettings,
    pub require_jail: bool,
    pub environment: Vec<(String, String)>,
    pub withheld: Vec<String>,
    pub packages: Vec<PackageSet>,
    pub tools: Vec<String>,
    pub notes: Vec<String>,
}
impl Settings {
    /// Reads no config yet: every run gets the `host` profile.
    pub fn load(_: &Project, flags: &Flags, machine: &Machine) -> Result<Self, ConfigError> {
        let policy = Policy::unconfined();
        let environment = machine.env.iter().filter(|(name, _)| policy.passes_variable(name)).cloned().collect();
        let limits = LimitSettings { memory_mb: flags.memory_mb, cpu_ms: flags.cpu_ms, timeout_ms: flags.timeout_ms };
        Ok(Self {
            policy,
            limits,
            require_jail: false,
            environment,
            withheld: vec![],
            packages: vec![],
            tools: vec![],
            notes: vec![],
        })
    }
    pub fn is_current(&self) -> bool {
        true
    }
}
#[derive(Debug)]
pub struct TrustRequest {
    pub file: PathBuf,
    pub changes: Vec<String>,
}
impl TrustRequest {
    pub fn grant(self) -> Result<(), ConfigError> {
        Err(ConfigError("trust is not stored yet".into()))
    }
}
pub fn pending_trust(_: &Project, _: &Machine) -> Result<Option<TrustRequest>, ConfigError> {
    Ok(None)
}
/// Says whether there was any.
pub fn revoke_trust(_: &Project) -> Result<bool, ConfigError> {
    Ok(false)
}
pub fn variable_note(name: &str) -> String {
    format!("The variable {name} is withheld.")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    None,
    Filtered,
    Open,
}
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkPolicy {
    open: bool,
}
impl NetworkPolicy {
    pub fn reach(&self) -> Reach {
        if self.open { Reach::Open } else { Reach::None }
    }
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Denial> {
        self.open.then_some(()).ok_or_else(|| Denial::Host { host: host.to_owned(), port })
    }
    pub fn check_address(&self, host: &str, _: IpAddr, port: u16) -> Result<(), Denial> {
        self.check_host(host, port)
    }
    pub fn check_listen(&self, address: IpAddr) -> Result<(), Denial> {
        self.check_host(&address.to_string(), 0)
    }
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Inspect,
    Read,
    Write,
    Remove,
}
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub profile: Profile,
    pub files: Vec<FileRule>,
    pub network: NetworkPolicy,
    pub commands: bool,
}
impl Policy {
    pub fn unconfined() -> Self {
        Self {
            profile: Profile::Host,
            network: NetworkPolicy { open: true },
            commands: true,
            ..Self::with_files([("/".into(), Right::Write)])
        }
    }
    pub fn with_files(rights: impl IntoIterator<Item = (PathBuf, Right)>) -> Self {
        let rule = |(path, right): (PathBuf, Right)| {
            let found = path.symlink_metadata().ok().as_ref().map(Found::from);
            FileRule { path, right, source: Source::Host, found, reason: Reason::Granted }
        };
        let rights = std::collections::BTreeMap::from_iter([("/".into(), Right::Hidden)].into_iter().chain(rights));
        Self { files: rights.into_iter().map(rule).collect(), ..Self::default() }
    }
    pub fn needs_jail(&self) -> bool {
        self.profile != Profile::Host
    }
    pub fn check_file(&self, access: Access, real: &Path) -> Result<(), Denial> {
        let right =
            self.files.iter().rfind(|rule| real.starts_with(&rule.path)).map_or(Right::Hidden, |rule| rule.right);
        let path = || real.to_string_lossy().into_owned();
        match access {
            Access::Inspect
                if self.files.iter().any(|rule| rule.right > Right::Hidden && rule.path.starts_with(real)) =>
            {
                Ok(())
            }
            Access::Inspect | Access::Read if right == Right::Hidden => Err(Denial::Read { path: path() }),
            Access::Write | Access::Remove if right != Right::Write => Err(Denial::Write { path: path() }),
            _ => Ok(()),
        }
    }
    pub fn explain(&self, access: Access, path: &Path) -> Option<String> {
        self.check_file(access, path).err().map(|denial| denial.to_string())
    }
    pub fn host_path(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
    pub fn check_command(&self, program: &str) -> Result<(), Denial> {
        self.commands.then_some(()).ok_or_else(|| Denial::Command { program: program.to_owned() })
    }
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Denial> {
        self.network.check_host(host, port)
    }
    pub fn check_address(&self, host: &str, address: IpAddr, port: u16) -> Result<(), Denial> {
        self.network.check_address(host, address, port)
    }
    pub fn check_listen(&self, address: IpAddr) -> Result<(), Denial> {
        self.network.check_listen(address)
    }
    pub fn passes_variable(&self, name: &str) -> bool {
        self.profile == Profile::Host && !["SPRITES_TOKEN", "SPRITE_TOKEN"].contains(&name)
    }
}
