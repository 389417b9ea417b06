//! `pi-run-code box`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;

use clap::{Args, Subcommand};
use run_code_box::{BoxError, Request};
use run_code_config::{BackendKind, Config, Flags, Machine, Project};
use run_code_policy::{Profile, quote};

use crate::Fatal;
use crate::session::{block_on, interruption};

pub const EXAMPLES: &str = "\
Examples:
  pi-run-code box init
  pi-run-code box -- --continue
  git diff | pi-run-code box -- -p 'Review this'
  pi-run-code box --edit -- install npm:NAME

The exit status is Pi's, or 1 if the box did not start, or 2 for bad usage or data.";

#[derive(Args)]
#[command(disable_help_subcommand = true)]
pub struct BoxArguments {
    #[command(subcommand)]
    action: Option<Action>,

    /// The Dockerfile, .env, Pi's config and the sessions [default: ~/.pi/agent/pi-run-code-box]
    #[arg(long, value_name = "DIR", global = true)]
    data: Option<PathBuf>,

    /// Let Pi change the data directory's config/, for good
    #[arg(long)]
    edit: bool,

    /// The project [default: the nearest directory with .pi/ or .git, else the current one]
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,

    /// Trust the project's config, which can choose the network, for this call
    #[arg(long)]
    trust: bool,

    /// Arguments for Pi
    #[arg(last = true, value_name = "PI ARGS")]
    arguments: Vec<String>,
}

#[derive(Subcommand)]
enum Action {
    /// Write a data directory, or what one lacks
    Init,

    #[command(hide = true)]
    Watch { id: u64 },
}

impl From<BoxError> for Fatal {
    fn from(error: BoxError) -> Self {
        match error {
            BoxError::Usage(message) => Self::Usage(quote::plain(&message)),
            BoxError::Failed(message) => Self::System(io::Error::other(quote::plain(&message))),
        }
    }
}

pub fn pi_box(BoxArguments { action, data, edit, project, trust, arguments }: BoxArguments) -> Result<u8, Fatal> {
    let machine = Machine::of_this_process();
    if let Some(Action::Watch { id }) = action {
        return block_on(async { Ok(run_code_box::watch(&machine, id).await.map(|()| 0)?) });
    }
    let flags = Flags { project, trust, profile: Some(Profile::Workspace), ..Flags::default() };
    let project = Project::find(&flags, &machine)?;
    if let Some(Action::Init) = action {
        return init(data.unwrap_or_else(|| run_code_box::default_data_directory(&project)));
    }

    let binary = std::env::current_exe()?;
    let settings = Config::load(&project, &Flags { backend: Some(BackendKind::Local), ..flags }, &machine)?;
    let mut watcher = Command::new(&binary);
    watcher.args(["box", "watch"]);
    let request = Request {
        machine: &machine,
        project: &project,
        settings: &settings,
        data: data.as_deref(),
        edit,
        arguments: &arguments,
        binary: &binary,
        tell: &|line| _ = writeln!(io::stderr(), "{}", quote::plain(&line)),
    };
    block_on(async { Ok(run_code_box::run(&request, watcher, interruption()?).await?) })
}

fn init(directory: PathBuf) -> Result<u8, Fatal> {
    let written = run_code_box::init(&directory)?;
    let shown = quote::plain(&directory.to_string_lossy());
    if written.is_empty() {
        writeln!(io::stdout(), "{shown} lacks nothing.")?;
    } else {
        writeln!(io::stdout(), "Wrote {} in {shown}.", written.join(", "))?;
        writeln!(io::stdout(), "Put your API keys in .env, and start the box from a project.")?;
    }
    Ok(0)
}
