//! `pi-run-code trust`.

use std::io::{self, Write};

use run_code_policy::{Flags, Machine, Project, pending_trust, revoke_trust};
use run_code_supervisor::this_environment;

use crate::arguments::TrustArguments;
use crate::{Fatal, printable};

pub fn trust(TrustArguments { place, show, revoke }: TrustArguments) -> Result<u8, Fatal> {
    let flags = Flags { cwd: place.cwd, project: place.project, ..Flags::default() };
    let machine = Machine { env: this_environment(), ..Machine::default() };
    let project = Project::find(&flags, &machine)?;
    let path = printable(&project.path().to_string_lossy());
    let mut stdout = io::stdout();
    if revoke {
        let was = if revoke_trust(&project)? { "is no longer" } else { "was not" };
        writeln!(stdout, "{path} {was} trusted.")?;
    } else if let Some(request) = pending_trust(&project, &machine)? {
        writeln!(stdout, "{} asks to:", printable(&request.file.to_string_lossy()))?;
        request.changes.iter().try_for_each(|change| writeln!(stdout, "  - {change}"))?;
        if !show {
            request.grant()?;
            writeln!(stdout, "Trusted, until the file changes. Undo it with: pi-run-code trust --revoke")?;
        }
    } else {
        writeln!(stdout, "Nothing in {path} is waiting for trust.")?;
    }
    Ok(0)
}
