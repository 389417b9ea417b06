use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};
use run_code_supervisor::{BackendFlags, BackendKind, Flags, Profile};

/// Runs a few lines of TypeScript with Node's modules, npm packages and a zx shell, confined by the kernel.
#[derive(Parser)]
#[command(version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one snippet and print its result
    ///
    /// A snippet is the body of an async function, in TypeScript or JavaScript. It may import and
    /// export. Its result is what it returns, or else its last expression if it printed nothing.
    /// Besides Node's globals it has require, print, and zx's $, cd, within, nothrow, quiet, retry,
    /// sleep, chalk, which, quote, glob, os, path and fs. wasi.run() runs a WASI program.
    #[command(verbatim_doc_comment, after_help = RUN_EXAMPLES)]
    Run(RunArguments),

    /// Answer line-delimited JSON-RPC 2.0 on stdio, with workers kept ready
    ///
    /// Runs overlap. The end of input cancels those that are left, and ends the server.
    #[command(verbatim_doc_comment, after_help = SERVE_METHODS)]
    Serve(Settings),

    /// Serve the run_code tool to an MCP client on stdio
    ///
    /// The wall limit is 280 s unless a flag, the config or a call sets another.
    Mcp(McpArguments),

    /// Work in Sprites or Docker containers: checkpoints, services, bootstrap, CI and workers
    #[command(after_help = crate::env::AFTER_HELP)]
    Env(crate::env::EnvArguments),

    /// Run Pi itself in a locked-down Docker container, on this project
    #[command(after_help = crate::pi_box::EXAMPLES)]
    Box(crate::pi_box::BoxArguments),

    /// Try each of the kernel's walls for real, and say how to close any that is open
    Doctor,

    /// Let the project's .pi/pi-run-code.json loosen the policy, until that file changes
    Trust(TrustArguments),

    /// Install the configured npm packages now, and try again those that failed
    Install(InstallArguments),
}

const RUN_EXAMPLES: &str = "\
Examples:
  pi-run-code run -e 'return (await glob(\"**/*.md\")).length'
  pi-run-code run -e 'await $`git log --oneline -3`'
  pi-run-code run report.ts --json -- 2026 draft
  pi-run-code run esbuild.wasm -- app.ts --bundle

Exit status:
  0 success   1 failed run   2 bad usage or config   124 CPU or wall limit
  130 interrupted   137 memory limit   N after process.exit(N)";

const SERVE_METHODS: &str = r#"Methods:
  run     {code, cwd?, timeoutMs?, functions?}   answered with a result, even if the snippet fails
  status                                         the profile, walls, limits and packages that a run would get
  trust   {digest}                               trusts the project's config as status showed it
  cancel  {id}                                   stops the run that was requested with that id

Sent by the server:
  log     {id, level, text}                      a notification, as output appears
  progress {id, text}                            a notification, while installing or compiling
  call    {id, name, args}                       a request, when the snippet calls one of `functions`

Example:
  {"jsonrpc":"2.0","id":1,"method":"run","params":{"code":"return 6 * 7"}}"#;

#[derive(Args)]
pub struct RunArguments {
    /// The snippet's file, a WASI program, or - for standard input
    #[arg(value_name = "FILE", conflicts_with = "eval")]
    pub file: Option<PathBuf>,

    /// The snippet itself
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    pub eval: Option<String>,

    /// Print one JSON result instead of streaming the output
    #[arg(long)]
    pub json: bool,

    /// Also print the receipt: files written, commands run, hosts reached, and denials
    #[arg(short, long)]
    pub verbose: bool,

    #[command(flatten)]
    pub settings: Settings,

    /// Arguments for the snippet, in process.argv.slice(2)
    #[arg(last = true, value_name = "ARGS")]
    pub args: Vec<String>,
}

#[derive(Args)]
pub struct McpArguments {
    /// Also serve the tools for environments: checkpoints, services, bootstrap, CI and workers
    #[arg(long)]
    pub environments: bool,

    #[command(flatten)]
    pub settings: Settings,
}

#[derive(Args)]
pub struct TrustArguments {
    #[command(flatten)]
    pub place: Place,

    /// Only show what the file asks for
    #[arg(long)]
    pub show: bool,

    /// Take the trust back
    #[arg(long, conflicts_with = "show")]
    pub revoke: bool,
}

#[derive(Args)]
pub struct InstallArguments {
    #[command(flatten)]
    pub place: Place,

    /// Trust the project's config for this call
    #[arg(long)]
    pub trust: bool,

    /// Install all afresh, at the newest versions that the config allows
    #[arg(long)]
    pub update: bool,
}

#[derive(Args)]
pub struct Place {
    /// Where relative paths, require and $ start [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    /// The project [default: the nearest directory with .pi/ or .git, else --cwd]
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ProfileName {
    /// Computation only: no files, network, commands or environment
    None,
    /// Read all but hidden files, and run commands; write only to temp; no network
    ReadOnly,
    /// Also write to the project, and use the network
    Workspace,
    /// All that you may do yourself
    Host,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendName {
    /// This machine, in a jail
    Local,
    /// A container, on the engine at DOCKER_HOST
    Docker,
    /// A Fly.io Sprite, with the token in SPRITES_TOKEN
    Sprite,
}

#[derive(Args)]
pub struct BackendArguments {
    /// Where commands run and files are [default: local]
    #[arg(long, global = true, value_name = "KIND", help_heading = "Back end")]
    backend: Option<BackendName>,

    /// Use a Docker container of this image
    #[arg(long, global = true, value_name = "NAME", help_heading = "Back end")]
    image: Option<String>,

    /// Use this existing Docker container
    #[arg(long, global = true, value_name = "NAME", help_heading = "Back end")]
    container: Option<String>,

    /// Use this Sprite
    #[arg(long, global = true, value_name = "NAME", help_heading = "Back end")]
    sprite: Option<String>,

    /// Where runs start on the Sprite, or in the existing container [default for a Sprite: /workspace/PROJECT]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Back end")]
    sprite_cwd: Option<String>,
}

impl From<BackendArguments> for BackendFlags {
    fn from(BackendArguments { backend, image, container, sprite, sprite_cwd }: BackendArguments) -> Self {
        let kind = backend.map(|name| match name {
            BackendName::Local => BackendKind::Local,
            BackendName::Docker => BackendKind::Docker,
            BackendName::Sprite => BackendKind::Sprite,
        });
        Self { kind, image, container, sprite, cwd: sprite_cwd }
    }
}

#[derive(Args)]
pub struct Settings {
    #[command(flatten)]
    place: Place,

    /// What a run may do before any allow or deny [default: workspace]
    #[arg(long, help_heading = "Policy")]
    profile: Option<ProfileName>,

    /// Trust the project's config for this call
    #[arg(long, help_heading = "Policy")]
    trust: bool,

    /// Treat the project's config as untrusted, even if it was trusted before
    #[arg(long, conflicts_with = "trust", help_heading = "Policy")]
    no_trust: bool,

    /// Allow commands
    #[arg(long, help_heading = "Policy")]
    allow_shell: bool,

    /// Allow reading at and beneath a path. This flag and those below can be repeated
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    allow_read: Vec<String>,

    /// Allow reading and writing at and beneath a path
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    allow_write: Vec<String>,

    /// Allow a host, *.domain or CIDR range; under workspace, allow only those listed
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Policy")]
    allow_net: Vec<String>,

    /// Pass on an environment variable that would be withheld
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    allow_env: Vec<String>,

    /// Hide a path. A deny wins over every allow
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    deny_read: Vec<String>,

    /// Make a path read-only
    #[arg(long, value_name = "PATH", help_heading = "Policy")]
    deny_write: Vec<String>,

    /// Refuse a host, *.domain or CIDR range
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Policy")]
    deny_net: Vec<String>,

    /// Withhold an environment variable, or all that match PREFIX*
    #[arg(long, value_name = "NAME", help_heading = "Policy")]
    deny_env: Vec<String>,

    #[command(flatten)]
    backend: BackendArguments,

    /// Live heap, buffers and WebAssembly memory together [default: 128]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u32).range(1..=1_048_576))]
    memory_mb: Option<u32>,

    /// The snippet's CPU time; waiting and commands are free [default: 15000]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    cpu_ms: Option<u64>,

    /// Wall-clock time [default: 300000]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
}

impl Settings {
    pub fn into_flags(self) -> (Flags, BackendFlags) {
        let profile = self.profile.map(|name| match name {
            ProfileName::None => Profile::None,
            ProfileName::ReadOnly => Profile::ReadOnly,
            ProfileName::Workspace => Profile::Workspace,
            ProfileName::Host => Profile::Host,
        });
        let flags = Flags {
            cwd: self.place.cwd,
            project: self.place.project,
            profile,
            trust: self.trust,
            no_trust: self.no_trust,
            allow_shell: self.allow_shell,
            allow_read: self.allow_read,
            allow_write: self.allow_write,
            allow_net: self.allow_net,
            allow_env: self.allow_env,
            deny_read: self.deny_read,
            deny_write: self.deny_write,
            deny_net: self.deny_net,
            deny_env: self.deny_env,
            memory_mb: self.memory_mb,
            cpu_ms: self.cpu_ms,
            timeout_ms: self.timeout_ms,
            ..Flags::default()
        };
        (flags, self.backend.into())
    }
}
