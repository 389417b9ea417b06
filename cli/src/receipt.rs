//! Shows a run's notes and effects on standard error.

use std::io::{self, Write};

use run_code_policy::quote;
use run_code_supervisor::Effects;

pub fn print_notes(notes: &[String]) -> io::Result<()> {
    notes.iter().try_for_each(|note| writeln!(io::stderr(), "Note: {}", quote::plain(note)))
}

/// Says what a run has removed or overwritten, and how to take that back.
pub fn print_changes(changes: Option<&str>, id: &str) -> io::Result<()> {
    changes
        .map_or(Ok(()), |changes| writeln!(io::stderr(), "Files: {changes}. To take that back: pi-run-code undo {id}"))
}

pub fn print_effects(effects: &Effects) -> io::Result<()> {
    let commands = Vec::from_iter(effects.commands.iter().map(|command| match (command.exit_code, command.signal) {
        (Some(code), _) => format!("{} (exit {code})", command.command),
        (_, Some(signal)) => format!("{} (signal {signal})", command.command),
        _ => format!("{} (stopped)", command.command),
    }));
    let credentials = Vec::from_iter(effects.credentials.iter().map(|used| format!("{} at {}", used.name, used.host)));
    let mut stderr = io::stderr().lock();
    for (verb, entries) in [
        ("wrote", &effects.written),
        ("removed", &effects.removed),
        ("ran", &commands),
        ("reached", &effects.hosts),
        ("sent", &credentials),
        ("denied", &effects.denied),
    ] {
        entries.iter().try_for_each(|entry| writeln!(stderr, "{verb:<8} {}", quote::plain(entry)))?;
    }
    if effects.truncated {
        writeln!(stderr, "and more than the receipt keeps")?;
    }
    Ok(())
}
