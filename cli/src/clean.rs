//! `pi-run-code clean`.

use std::io::{self, IsTerminal, Write};

use clap::Args;
use run_code_config::{Flags, Machine, Project};
use run_code_policy::{MB, quote};
use run_code_sandbox::state::StateDirectory;

use crate::Fatal;

#[derive(Args)]
pub struct CleanArguments {
    /// Remove without asking
    #[arg(short, long)]
    yes: bool,
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / MB as f64)
}

pub fn clean(CleanArguments { yes }: CleanArguments) -> Result<u8, Fatal> {
    let (project, mut out) = (Project::find(&Flags::default(), &Machine::of_this_process())?, io::stdout());
    let state = StateDirectory::open(project.state_dir())?;
    let sizes = state.sizes();
    writeln!(out, "In {}, over all projects:", quote::path(project.state_dir()))?;
    for (bytes, what) in [
        (sizes.output, "saved output"),
        (sizes.temp, "temp files, in each project's /tmp and /var/tmp"),
        (sizes.caches, "caches, with all that runs have installed in the homes of your tools"),
        (sizes.compiled, "compiled code"),
        (sizes.history, "undo history, which is kept"),
    ] {
        writeln!(out, "{:>12}  {what}", megabytes(bytes))?;
    }
    let removable = megabytes(sizes.removable());
    if !yes && !io::stdin().is_terminal() {
        writeln!(out, "Nothing was removed. To remove {removable}, pass --yes.")?;
        return Ok(0);
    }
    if !yes {
        write!(out, "Remove {removable}? [y/N] ").and(out.flush())?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            writeln!(out, "Nothing was removed.")?;
            return Ok(0);
        }
    }
    let in_use = state.clean()?;
    writeln!(out, "Removed {}.", megabytes(sizes.removable().saturating_sub(state.sizes().removable())))?;
    if in_use > 0 {
        writeln!(out, "Projects that were left alone, because a run or a job is in progress: {in_use}.")?;
    }
    Ok(0)
}
