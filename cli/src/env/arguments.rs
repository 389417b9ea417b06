use clap::{Args, Subcommand, value_parser};

use run_code_config::Flags;

pub const AFTER_HELP: &str = "\
NAME is an environment, or . for the one that --sprite, --container or the config selects.
Put -- before words that begin with a hyphen.

Examples:
  pi-run-code env create dev --image node:22
  pi-run-code env --backend docker service dev create web -- npm run dev
  pi-run-code env push dev
  pi-run-code env ci --local 'npm test'
  pi-run-code env workers shell 'npm test' 'npm run lint'

Exit status:
  0 success   1 failed, or not confirmed   2 bad usage or config   N from exec";

#[derive(Args)]
#[command(mut_args = shared)]
pub struct EnvArguments {
    #[command(subcommand)]
    pub command: EnvCommand,

    /// Print lines of JSON: progress, then one result
    #[arg(long)]
    pub json: bool,

    /// Confirm what would be asked: to destroy, restore, delete, loosen a policy or expose a service
    #[arg(short, long)]
    pub yes: bool,

    /// Let bootstrap, ci and workers go on in the background after this long; how long a poll waits
    #[arg(long, value_name = "SECONDS")]
    pub wait: Option<u64>,

    /// Word remedies for the users of Pi, who have no flags to pass
    #[arg(long)]
    pub for_pi: bool,

    /// Word remedies for the users of an MCP client
    #[arg(long)]
    pub for_mcp: bool,

    /// The model's tools are in an environment that the user chose
    #[arg(long)]
    pub users_choice: bool,

    #[command(flatten)]
    pub flags: Flags,
}

/// The flags of `run` may stand anywhere. Those that mean nothing here are taken, and left out of the help.
fn shared(argument: clap::Arg) -> clap::Arg {
    let unused = ["allow_shell", "memory_mb", "command_memory_mb", "cpu_ms", "timeout_ms"];
    let is_unused = unused.contains(&argument.get_id().as_str());
    let is_for_fronts = ["for_pi", "for_mcp", "users_choice"].contains(&argument.get_id().as_str());
    argument.global(true).hide(is_unused || is_for_fronts)
}

#[derive(Subcommand)]
pub enum EnvCommand {
    /// Check the connection, and change nothing
    Status,

    /// List the environments, and the project's containers
    List {
        /// Only those whose names begin so
        #[arg(long, default_value = "", hide_default_value = true)]
        prefix: String,
    },

    /// Make a Sprite, or a container that keeps its own files
    Create { name: String },

    /// Say whether an environment exists
    Get { name: String },

    /// Run a command in the working directory
    Exec {
        name: String,
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },

    /// Send the working tree and its commits, without ignored or denied files
    Push { name: String },

    /// Bring changes and commits back, under the policy and in the history
    Pull { name: String },

    /// Copy a file or a tree. One of the two is NAME:PATH
    Cp { source: String, destination: String },

    /// Stop a container, which may be the project's
    Stop { name: String },

    /// Remove an environment, with its files and checkpoints
    Destroy { name: String },

    /// List, create and run a command, to try the whole way
    Smoke {
        name: Option<String>,
        /// Destroy what it made
        #[arg(long)]
        cleanup: bool,
    },

    /// List the commands that clients have started, or end one
    Sessions {
        name: String,
        #[arg(value_name = "kill ID")]
        words: Vec<String>,
    },

    /// Save the files, and print the checkpoint's id
    Checkpoint { name: String, comment: Vec<String> },

    /// List the checkpoints, newest first, or compare or delete them
    Checkpoints {
        name: String,
        /// ID | diff ID [ID] | delete ID
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
    },

    /// Go back to a checkpoint
    Restore { name: String, id: String },

    /// List the services
    Services { name: String },

    /// Manage a program that is kept running
    Service {
        name: String,
        /// list | get SERVICE | create SERVICE PROGRAM [ARGS...] | start SERVICE | stop SERVICE | restart SERVICE |
        /// logs SERVICE [LINES] | delete SERVICE | reconcile
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
        #[command(flatten)]
        options: ServiceOptions,
    },

    /// Open a port of the environment on 127.0.0.1, until interrupted
    Proxy {
        name: String,
        #[arg(value_parser = value_parser!(u16).range(1..))]
        remote: u16,
        /// 0 picks one [default: the remote port]
        local: Option<u16>,
    },

    /// Show or change a Sprite's network, privilege and memory policy
    Policy {
        name: String,
        /// show | allow DOMAIN | deny DOMAIN | defaults | apply | unrestricted
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
    },

    /// Create, clone, set up, apply the policy, start the services and take a checkpoint
    Bootstrap {
        name: Option<String>,
        /// Send the working tree in place of a clone
        #[arg(long)]
        local: bool,
    },

    /// Run a command on the current branch's pushed head, in that branch's environment
    Ci {
        /// Another name for the environment
        #[arg(long)]
        name: Option<String>,
        /// Test the working tree in place of the pushed head
        #[arg(long)]
        local: bool,
        /// For a shell [default: ci.command]
        command: Vec<String>,
    },

    /// Run tasks at once on a pool of environments
    Workers {
        /// status | shell TASK... | agent PROMPT... | pull ID [BRANCH]
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
        /// How many workers [default: workers.count]
        #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=16))]
        count: Option<u8>,
        /// Give them the working tree in place of the pushed head
        #[arg(long)]
        local: bool,
    },

    /// Keep a Pi running behind HTTP
    Rpc {
        name: String,
        /// status | install | proxy [LOCAL-PORT] | remove
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
    },

    /// Run a command detached, with its log in the environment
    Job {
        name: String,
        /// list | start COMMAND... | poll ID | cancel ID
        #[arg(value_name = "ACTION")]
        words: Vec<String>,
    },

    /// Wait for a run that went on in the background
    Poll { id: String },

    /// End a run that went on in the background
    Cancel { id: String },

    /// For fronts: list the tools for models
    Tools,

    /// For fronts: carry out a model's call of a tool
    Tool {
        tool: String,
        /// A JSON object, or - for a line of standard input
        #[arg(default_value = "{}")]
        parameters: String,
    },

    /// For fronts: take a checkpoint if this call of any tool needs one first
    AutoCheckpoint {
        tool: String,
        #[arg(default_value = "{}")]
        parameters: String,
    },

    /// Say whether the config files speak of environments, even if they are invalid or untrusted
    #[command(hide = true)]
    Mentions,

    /// The process of a background run
    #[command(hide = true)]
    Perform,
}

#[derive(Args)]
pub struct ServiceOptions {
    /// Where it runs [default: the working directory]
    #[arg(long, value_name = "DIR")]
    pub dir: Option<String>,

    /// A variable for it. This flag and the next can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub env: Vec<(String, String)>,

    /// A service to start before it
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    pub needs: Vec<String>,

    /// Route the Sprite's URL to this port
    #[arg(long, value_name = "PORT")]
    pub http_port: Option<u16>,

    /// How long its start is watched for a crash [default: 5s]
    #[arg(long)]
    pub duration: Option<String>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write NAME=VALUE")
}
