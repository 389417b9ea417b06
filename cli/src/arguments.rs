//! The commands and their arguments. The flags that they share are those of the config crate.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use run_code_supervisor::{EngineChoice, Flags, Front};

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
    /// Run any program in the sandbox, with this terminal and these standard streams
    ///
    /// It has the policy that a snippet's commands have. There is no wall limit unless --timeout-ms sets one.
    #[command(after_help = EXEC_EXAMPLES)]
    Exec(ExecArguments),
    /// List this project's runs that changed files, newest first
    History(crate::history::HistoryArguments),
    /// Show what a run changed, as a unified diff
    Diff(crate::history::DiffArguments),
    /// Take back what a run did to files. Repeat it to go further back
    ///
    /// If a file has changed since the run, nothing is touched, and the exit status is 1. An undo can itself be undone.
    Undo(crate::history::UndoArguments),

    /// Answer line-delimited JSON-RPC 2.0 on stdio, with workers kept ready
    ///
    /// Runs overlap. The end of input cancels those that are left, and ends the server.
    #[command(verbatim_doc_comment, after_help = SERVE_METHODS)]
    Serve(ServeArguments),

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

    /// Show the sizes of the saved output, temp files and caches of all projects, and remove them if you agree
    Clean(crate::clean::CleanArguments),

    /// Let the project's .pi/pi-run-code.json loosen the policy, until that file changes
    Trust(TrustArguments),

    /// List or revoke what you have allowed this project's runs "always"
    Grants(crate::grants::GrantsArguments),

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

const EXEC_EXAMPLES: &str = "\
Examples:
  pi-run-code exec -- npm install
  pi-run-code exec --profile read-only -- bash

Exit status:
  the program's, or 128 + N after signal N   124 wall limit   126 it cannot be started
  127 there is no such program   2 bad usage or config   1 the sandbox failed";

const SERVE_METHODS: &str = r#"Methods:
  run     {code, cwd?, timeoutMs?, memoryMb?, cpuMs?, engine?, functions?, tools?, store?,
           allow?, reason?, ask?}
                                                 answered with a result, even if the snippet fails
  status                                         the profile, walls, limits and packages that a run would get
  trust   {digest}                               trusts the project's config as status showed it
  grants                                         what the user has granted and refused
  revoke  {list, entry}                          forgets one of those
  history                                        the runs that changed files, newest first
  diff    {id?, maxFiles?, maxBytes?}            what a run changed
  undo    {id?, force?, paths?}                  takes that back
  cancel  {id}                                   stops the run that was requested with that id

Sent by the server:
  log     {id, level, text}                      a notification, as output appears
  progress {id, text}                            a notification, while installing or compiling
  call    {id, name, args}                       a request, when the snippet calls one of `functions`
  ask     {id, title, body, diff?, scopes}       a request, when a run with `ask` needs the user; answer {scope}
  withdraw {id, ask}                             a notification that this request needs no answer any more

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

    /// What runs the snippet: the fast isolate, your Node.js, or with auto whichever it needs
    #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(["auto", "isolate", "node"]).map(engine_named))]
    pub engine: EngineChoice,

    #[command(flatten)]
    pub flags: Flags,

    /// Arguments for the snippet, in process.argv.slice(2)
    #[arg(last = true, value_name = "ARGS")]
    pub args: Vec<String>,
}

fn engine_named(name: String) -> EngineChoice {
    serde_json::from_value(name.into()).unwrap_or_default()
}

#[derive(Args)]
pub struct ExecArguments {
    /// Also print the receipt: files written, hosts reached, and denials
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub flags: Flags,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", help_heading = None)]
    pub command: Vec<String>,
}

#[derive(Args)]
pub struct ServeArguments {
    /// Word remedies for the users of Pi, who have no flags to pass
    #[arg(long, hide = true)]
    pub for_pi: bool,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Args)]
pub struct McpArguments {
    /// Also serve the tools for environments: checkpoints, services, bootstrap, CI and workers
    #[arg(long)]
    pub environments: bool,

    /// Also send each result as structured content, for programs. Some agents would show a model only that
    #[arg(long)]
    pub structured_content: bool,

    /// Print an entry for this client's config, with the other flags, and do not serve
    #[arg(long, value_name = "CLIENT")]
    pub setup: Option<crate::mcp::setup::Client>,

    #[command(flatten)]
    pub flags: Flags,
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

impl From<Place> for Flags {
    fn from(Place { cwd, project }: Place) -> Self {
        Self { cwd, project, front: Front::CommandLine, ..Self::default() }
    }
}
