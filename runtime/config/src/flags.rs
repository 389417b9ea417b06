//! The last layer of the config: the command line's flags, which a program that embeds the library sets as fields.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use run_code_policy::{Front, Limits, Profile};
use serde_json::{Value, json};

use crate::settings::{self, Layer};
use crate::shape::MAX_MEMORY_MB;
use crate::{BackendKind, ConfigError, credentials};

/// The settings that override the config files. Strings are as typed.
///
/// End a literal with `..Flags::default()`, since any release may add fields.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct Flags {
    /// Where relative paths, require and $ start [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// The project [default: the nearest directory with .pi/ or .git, else --cwd]
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,

    /// What a run may do before any allow or deny [default: workspace]
    #[arg(long, help_heading = "Policy", value_parser = profiles())]
    pub profile: Option<Profile>,
    /// Trust the project's config for this call
    #[arg(long, help_heading = "Policy")]
    pub trust: bool,
    /// Treat the project's config as untrusted, even if it was trusted before
    #[arg(long, conflicts_with = "trust", help_heading = "Policy")]
    pub no_trust: bool,
    /// Allow commands
    #[arg(long, help_heading = "Policy")]
    pub allow_shell: bool,
    /// Allow reading at and beneath a path. This flag and those below can be repeated
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    pub allow_read: Vec<String>,
    /// Allow reading and writing at and beneath a path
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    pub allow_write: Vec<String>,
    /// Allow a host, *.domain or CIDR range; under workspace, allow only those listed
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Policy")]
    pub allow_net: Vec<String>,
    /// Pass on an environment variable that would be withheld
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    pub allow_env: Vec<String>,
    /// Use your login without asking: HOST for git, gh, npm and pip, ssh://HOST, or commits to sign them
    #[arg(long, value_name = "WHAT", help_heading = "Policy")]
    pub allow_login: Vec<String>,
    /// Let commands run on a kernel that has neither user namespaces nor Landlock to confine them
    #[arg(long, value_name = "commands", help_heading = "Policy")]
    pub allow_unconfined: Vec<String>,
    /// Give the run a placeholder in this variable, and put the secret in its place in requests to these hosts
    #[arg(long, value_name = "NAME=HOST[:PORT][,...]", help_heading = "Policy")]
    pub credential: Vec<String>,
    /// Hide a path. A deny wins over every allow
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    pub deny_read: Vec<String>,
    /// Make a path read-only
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    pub deny_write: Vec<String>,
    /// Refuse a host, *.domain or CIDR range
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Policy")]
    pub deny_net: Vec<String>,
    /// Withhold an environment variable, or all that match PREFIX*
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    pub deny_env: Vec<String>,

    /// Where commands run and files are [default: local]
    #[arg(long, value_name = "KIND", help_heading = "Back end")]
    pub backend: Option<BackendKind>,
    /// Use a Docker container of this image
    #[arg(long, value_name = "NAME", help_heading = "Back end")]
    pub image: Option<String>,
    /// Use this existing Docker container
    #[arg(long, value_name = "NAME", help_heading = "Back end")]
    pub container: Option<String>,
    /// Use this Sprite
    #[arg(long, value_name = "NAME", help_heading = "Back end")]
    pub sprite: Option<String>,
    /// Where runs start on the Sprite, or in the existing container [default for a Sprite: /workspace/PROJECT]
    #[arg(long, value_name = "DIR", help_heading = "Back end")]
    pub sprite_cwd: Option<String>,

    /// The snippet's memory limit.
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_MEMORY_MB as i64))]
    #[arg(help = with_default("Live heap, buffers and WebAssembly memory together", Limits::DEFAULT.memory_mb))]
    pub memory_mb: Option<u32>,
    /// The memory of all commands together [default: half of the machine's]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_MEMORY_MB as i64))]
    pub command_memory_mb: Option<u32>,
    /// The snippet's CPU limit.
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    #[arg(help = with_default("The snippet's CPU time; waiting and commands are free", Limits::DEFAULT.cpu_ms))]
    pub cpu_ms: Option<u64>,
    /// The run's wall limit.
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    #[arg(help = with_default("Wall-clock time", Limits::DEFAULT.timeout_ms))]
    pub timeout_ms: Option<u64>,

    /// The wall limit if no layer sets one.
    #[arg(skip)]
    pub default_timeout_ms: Option<u64>,
    /// Runs snippets on the `node` of the `PATH`, with no isolation. The binary sets it from
    /// `PI_RUN_CODE_UNSANDBOXED`, and from nothing else.
    #[arg(skip)]
    pub unsandboxed: bool,
    /// Whom remedies are worded for.
    #[arg(skip = Front::CommandLine)]
    pub front: Front,
}

fn with_default(help: &str, default: impl std::fmt::Display) -> String {
    format!("{help} [default: {default}]")
}

fn profiles() -> impl TypedValueParser<Value = Profile> {
    let describe = |profile: Profile| {
        PossibleValue::new(profile.name()).help(match profile {
            Profile::None => "Computation only: no files, network, commands or environment",
            Profile::ReadOnly => "Read all but hidden files, and run commands; write only to temp; no network",
            Profile::Workspace => "Also write to the project, and use the network",
            Profile::Host => "All that you may do yourself",
        })
    };
    PossibleValuesParser::new(Profile::ALL.map(describe)).try_map(|name| name.parse::<Profile>())
}

impl Flags {
    /// Lists each flag that is given and stands for a key of the config, with that key and its value.
    fn keys(&self) -> impl Iterator<Item = (&'static str, &'static str, Value)> {
        // With no `..`, a new flag does not compile until it is given its key here, or is set aside.
        let Self {
            cwd: _,
            project: _,
            trust: _,
            no_trust: _,
            default_timeout_ms: _,
            unsandboxed: _,
            front: _,
            profile,
            allow_shell,
            allow_read,
            allow_write,
            allow_net,
            allow_env,
            allow_login,
            allow_unconfined,
            credential,
            deny_read,
            deny_write,
            deny_net,
            deny_env,
            backend,
            image,
            container,
            sprite,
            sprite_cwd,
            memory_mb,
            command_memory_mb,
            cpu_ms,
            timeout_ms,
        } = self;
        let keys = [
            ("--profile", "profile", json!(profile.map(Profile::name))),
            ("--allow-shell", "allow.shell", json!(allow_shell.then_some(true))),
            ("--allow-read", "allow.read", json!(allow_read)),
            ("--allow-write", "allow.write", json!(allow_write)),
            ("--allow-net", "allow.net", json!(allow_net)),
            ("--allow-env", "allow.env", json!(allow_env)),
            ("--allow-login", "allow.login", json!(allow_login)),
            ("--allow-unconfined", "allow.unconfined", json!(allow_unconfined)),
            ("--credential", "credentials", json!(credential)),
            ("--deny-read", "deny.read", json!(deny_read)),
            ("--deny-write", "deny.write", json!(deny_write)),
            ("--deny-net", "deny.net", json!(deny_net)),
            ("--deny-env", "deny.env", json!(deny_env)),
            ("--backend", "backend.kind", json!(backend)),
            ("--image", "backend.image", json!(image)),
            ("--container", "backend.container", json!(container)),
            ("--sprite", "backend.sprite", json!(sprite)),
            ("--sprite-cwd", "backend.cwd", json!(sprite_cwd)),
            ("--memory-mb", "limits.memoryMb", json!(memory_mb)),
            ("--command-memory-mb", "limits.commandMemoryMb", json!(command_memory_mb)),
            ("--cpu-ms", "limits.cpuMs", json!(cpu_ms)),
            ("--timeout-ms", "limits.timeoutMs", json!(timeout_ms)),
        ];
        keys.into_iter().filter(|(.., value)| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
    }

    /// Says whether a flag chooses the back end, so that the config files do not.
    pub fn choose_backend(&self) -> bool {
        self.backend.is_some() || [&self.image, &self.container, &self.sprite].iter().any(|name| name.is_some())
    }

    /// Spells these flags as a command line, for another process of the binary.
    pub fn to_arguments(&self) -> Vec<OsString> {
        let switches = [("--trust", self.trust), ("--no-trust", self.no_trust)];
        let mut arguments =
            Vec::from_iter(switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| flag.into()));
        for (flag, path) in [("--cwd", &self.cwd), ("--project", &self.project)] {
            arguments.extend(path.iter().map(|path| [flag.as_ref(), path.as_os_str()].join("=".as_ref())));
        }
        for (flag, _, value) in self.keys() {
            arguments.extend(each(&value).iter().map(|value| match value {
                Value::Bool(_) => OsString::from(flag),
                Value::String(text) => format!("{flag}={text}").into(),
                number => format!("{flag}={number}").into(),
            }));
        }
        arguments
    }

    /// Checks the flags as the keys of a file are checked, and gives them as a layer.
    pub(crate) fn layer(&self) -> Result<Layer, ConfigError> {
        let mut whole = json!({});
        for (flag, key, value) in self.keys() {
            for text in each(&value).iter().filter_map(Value::as_str) {
                let checked = settings::SHAPE.check_text_at(key, text);
                checked.map_err(|problem| ConfigError::Flag { flag, value: text.to_owned(), problem })?;
            }
            let value = if key == "credentials" { credentials_of(&self.credential)? } else { value };
            *key.split('.').fold(&mut whole, |object, name| &mut object[name]) = value;
        }
        let layer: Layer =
            serde_json::from_value(whole).map_err(|error| ConfigError::unreadable("flags".as_ref(), error))?;
        let places = [("--sprite", &self.sprite), ("--image", &self.image), ("--container", &self.container)];
        let named = places.into_iter().find_map(|(flag, name)| Some((flag, name.clone()?)));
        match named.zip(layer.backend.as_ref().and_then(|backend| backend.contradiction())) {
            Some(((flag, value), problem)) => Err(ConfigError::Flag { flag, value, problem: problem.into() }),
            None => Ok(layer),
        }
    }
}

/// Writes the flags as the key `credentials`. A name that comes twice gets the hosts of both.
fn credentials_of(flags: &[String]) -> Result<Value, ConfigError> {
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    for text in flags {
        // Whoever wrote the secret in place of the hosts should not find it in a log.
        let value = format!("{}=...", text.split_once('=').map_or("", |(name, _)| name));
        let parsed =
            credentials::parse_flag(text).map_err(|problem| ConfigError::Flag { flag: "--credential", value, problem });
        parsed.map(|(name, more)| hosts.entry(name).or_default().extend(more))?;
    }
    Ok(Value::from_iter(hosts.into_iter().map(|(name, hosts)| (name, json!({ "hosts": hosts })))))
}

/// Gives the entries of a list, or else the value itself.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
