//! Every key of `pi-run-code.json`, each defined once: its name, description, default and shape, and its kind, which
//! says how layers add up and what needs trust. The parser, the JSON Schema and the trust prompt all follow from this.

mod backend;
mod kinds;
mod setting;

use run_code_policy::credentials::LoginRight;
use run_code_policy::{Entry, Limits, Pattern, Profile, variables};
use serde_json::Value;

use self::backend::BackendSetting;
pub use self::backend::{BackendLayer, check_docker_name, check_remote_directory, check_sprite_name};
pub use self::kinds::Listed;
use self::kinds::{Bound, Choice, ConfineTools, Denies, Grants, Hosts, Ignored, RequireJail, Shell};
use self::setting::section;
pub use self::setting::{Change, Origin, Setting};
use crate::credentials::{self, NamedCredentials};
use crate::packages::{self, Packages};
use crate::shape::{MAX_MEMORY_MB, MAX_MILLISECONDS, Shape, TEXT, check_path};

const PROFILE: Shape = Shape::Word(&["none", "read-only", "workspace", "host"], "there is no other profile");
const PATHS: Shape = Shape::List(&Shape::Text(check_path));
const HOSTS: Shape = Shape::List(&Shape::Text(|entry| Pattern::parse(entry).map(drop)));
const VARIABLES: Shape = Shape::List(&Shape::Text(variables::check_entry));
const LOGINS: Shape = Shape::List(&Shape::Text(|entry| LoginRight::parse(entry).map(drop)));
const UNCONFINED: Shape =
    Shape::List(&Shape::Text(|entry| (entry == "commands").then_some(()).ok_or_else(|| "write commands".into())));
const MEGABYTES: Shape = Shape::Integer { least: 1, most: MAX_MEMORY_MB };
const MILLISECONDS: Shape = Shape::Integer { least: 1, most: MAX_MILLISECONDS };

pub const SHAPE: Shape = Shape::Object(Settings::KEYS);

section! {
    /// The whole config, once its layers are added up.
    Settings, written as Layer {
        /// Where an editor finds this schema.
        "$schema" => schema: Ignored = Ignored, TEXT;
        /// The format of this file.
        "version" => version: Ignored = Ignored, Shape::Integer { least: 1, most: 1 };
        /// The rights to start from. The default is workspace.
        "profile" => profile: Profile = Profile::Workspace, PROFILE;
        /// Adds to the profile.
        "allow" => allow: Allow = Allow::default(), Shape::Object(Allow::KEYS);
        /// Wins over the profile and over allow.
        "deny" => deny: Deny = Deny::default(), Shape::Object(Deny::KEYS);
        /// Secrets that are added to requests for their hosts, and that no run sees.
        "credentials" => credentials: NamedCredentials = NamedCredentials::default(), credentials::SHAPE;
        /// What one run may use.
        "limits" => limits: LimitKeys = LimitKeys::default(), Shape::Object(LimitKeys::KEYS);
        /// How much is kept for undo, over all projects.
        "history" => history: HistoryKeys = HistoryKeys::default(), Shape::Object(HistoryKeys::KEYS);
        /// Refuses to run where the kernel cannot enforce the whole policy.
        "requireJail" => require_jail: RequireJail = RequireJail(false), Shape::Boolean;
        /// Runs Pi's own tools in the sandbox too.
        "confineTools" => confine_tools: ConfineTools = ConfineTools(None), Shape::Boolean;
        /// Where commands run, and where the files are.
        "backend" => backend: BackendSetting = BackendSetting::default(), backend::SHAPE;
        /// npm packages that snippets get as globals.
        "packages" => packages: Packages = Packages::default(), packages::SHAPE;
    }
}

section! {
    Allow, written as AllowLayer {
        /// Files and directories that may be read. Relative paths start from the project.
        "read" => read: Grants<Listed> = Grants::new("allow reading"), PATHS;
        /// Files and directories that may be read and written.
        "write" => write: Grants<Listed> = Grants::new("allow writing"), PATHS;
        /// Hosts that may be reached. Under workspace, any entry restricts the network to these.
        "net" => net: Hosts = Hosts::default(), HOSTS;
        /// Variables to pass on: a name, or a prefix and *.
        "env" => env: Grants<String> = Grants::new("pass on the variable"), VARIABLES;
        /// Your logins that runs may use unasked: a host, ssh:// and a host, or commits.
        "login" => login: Grants<String> = Grants::new("use, without asking, your login for"), LOGINS;
        /// With "commands", lets them run on a kernel that has no wall for them.
        "unconfined" => unconfined: Grants<String> = Grants::new("run, on a kernel that cannot confine them,"), UNCONFINED;
        /// Lets the none profile run commands.
        "shell" => shell: Shell = Shell::default(), Shape::Boolean;
        /// Pi's tools that a snippet may call. They run outside the jail.
        "tools" => tools: Grants<String> = Grants::new("allow calling, outside the jail, the tool"), Shape::List(&TEXT);
    }
}

section! {
    Deny, written as DenyLayer {
        /// Files and directories that can be neither read nor written.
        "read" => read: Denies<Listed> = Denies::NONE, PATHS;
        /// Files and directories that cannot be written.
        "write" => write: Denies<Listed> = Denies::NONE, PATHS;
        /// Hosts that cannot be reached.
        "net" => net: Denies<(Pattern, Entry)> = Denies::NONE, HOSTS;
        /// Variables to withhold: a name, or a prefix and *.
        "env" => env: Denies<Entry> = Denies::NONE, VARIABLES;
    }
}

section! {
    LimitKeys, written as LimitsLayer {
        /// The snippet's memory, in megabytes.
        "memoryMb" => memory_mb: Bound<u32> = Bound::by_default(Limits::DEFAULT.memory_mb), MEGABYTES;
        /// The memory of a run's commands together, in megabytes. The default is half of the machine's.
        "commandMemoryMb" => command_memory_mb: Bound<u32> = Bound::by_default(half_of_memory_mb()), MEGABYTES;
        /// The snippet's CPU time, in milliseconds.
        "cpuMs" => cpu_ms: Bound<u64> = Bound::by_default(Limits::DEFAULT.cpu_ms), MILLISECONDS;
        /// The whole run's time, in milliseconds.
        "timeoutMs" => timeout_ms: Bound<u64> = Bound::by_default(Limits::DEFAULT.timeout_ms), MILLISECONDS;
    }
}

section! {
    /// A lower bound drops other projects' records and a higher one fills the disk, so either needs trust.
    HistoryKeys, written as HistoryLayer {
        /// The most that saved files may take, in megabytes. With 0, no history is kept.
        "maxMb" => max_mb: Choice<u32> = Choice(2048), Shape::Integer { least: 0, most: u32::MAX as u64 };
        /// For how many days a run can be undone.
        "days" => days: Choice<u32> = Choice(7), Shape::Integer { least: 1, most: 3650 };
    }
}

fn half_of_memory_mb() -> u32 {
    let machine = rustix::system::sysinfo();
    u32::try_from(machine.totalram.saturating_mul(machine.mem_unit.into()) >> 21).unwrap_or(u32::MAX)
}

impl From<&LimitKeys> for Limits {
    fn from(LimitKeys { memory_mb, cpu_ms, timeout_ms, .. }: &LimitKeys) -> Self {
        Self { memory_mb: memory_mb.value, cpu_ms: cpu_ms.value, timeout_ms: timeout_ms.value }
    }
}

/// Gives the JSON Schema of `pi-run-code.json`.
pub fn json_schema() -> Value {
    SHAPE.json_schema("pi-run-code.json")
}
