//! `pi-run-code trust`.

use std::io::{self, Write};

use run_code_config::{Flags, Machine, Project, pending_trust, revoke_trust};

use crate::Fatal;
use crate::arguments::TrustArguments;
use run_code_policy::quote;

pub fn trust(TrustArguments { place, show, revoke }: TrustArguments) -> Result<u8, Fatal> {
    let flags = Flags::from(place);
    let machine = Machine::of_this_process();
    let project = Project::find(&flags, &machine)?;
    let path = quote::plain(&project.path().to_string_lossy());
    let mut stdout = io::stdout();
    if revoke {
        let was = if revoke_trust(&project)? { "is no longer" } else { "was not" };
        writeln!(stdout, "{path} {was} trusted.")?;
    } else if let Some(request) = pending_trust(&project)? {
        writeln!(stdout, "{} asks to:", quote::plain(&request.file.to_string_lossy()))?;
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
