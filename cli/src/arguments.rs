use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

/// Runs a few lines of TypeScript with Node's modules, npm packages and a zx shell.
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
    /// sleep, chalk, which, quote, glob, os, path and fs.
    #[command(verbatim_doc_comment, after_help = RUN_EXAMPLES)]
    Run(RunArguments),

    /// Answer line-delimited JSON-RPC 2.0 on stdio, with workers kept ready
    ///
    /// Runs overlap. The end of input cancels those that are left, and ends the server.
    #[command(verbatim_doc_comment, after_help = SERVE_METHODS)]
    Serve(Settings),
}

const RUN_EXAMPLES: &str = "\
Examples:
  pi-run-code run -e 'return (await glob(\"**/*.md\")).length'
  pi-run-code run -e 'await $`git log --oneline -3`'
  pi-run-code run report.ts --json -- 2026 draft

Exit status:
  0 success   1 failed run   2 bad usage or config   124 CPU or wall limit
  130 interrupted   137 memory limit   N after process.exit(N)";

const SERVE_METHODS: &str = r#"Methods:
  run     {code, cwd?, timeoutMs?, functions?}   answered with a result, even if the snippet fails
  cancel  {id}                                   stops the run that was requested with that id

Sent by the server:
  log     {id, level, text}                      a notification, as output appears
  call    {id, name, args}                       a request, when the snippet calls one of `functions`

Example:
  {"jsonrpc":"2.0","id":1,"method":"run","params":{"code":"return 6 * 7"}}"#;

#[derive(Args)]
pub struct RunArguments {
    /// The snippet's file, or - for standard input
    #[arg(value_name = "FILE", conflicts_with = "eval")]
    pub file: Option<PathBuf>,

    /// The snippet itself
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    pub eval: Option<String>,

    /// Print one JSON result instead of streaming the output
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub settings: Settings,

    /// Arguments for the snippet, in process.argv.slice(2)
    #[arg(last = true, value_name = "ARGS")]
    pub args: Vec<String>,
}

#[derive(Args)]
pub struct Settings {
    /// Where relative paths, require and $ start [default: the current directory]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,

    /// The project [default: the nearest directory with .pi/ or .git, else --cwd]
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,

    /// Live heap, buffers and WebAssembly memory together [default: 128]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u32).range(1..=1_048_576))]
    pub memory_mb: Option<u32>,

    /// The snippet's CPU time; waiting and commands are free [default: 15000]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    pub cpu_ms: Option<u64>,

    /// Wall-clock time [default: 300000]
    #[arg(long, value_name = "N", help_heading = "Limits", value_parser = value_parser!(u64).range(1..))]
    pub timeout_ms: Option<u64>,
}
