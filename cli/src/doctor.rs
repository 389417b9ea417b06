//! `pi-run-code doctor`.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{self, Write};

use run_code_supervisor::Launcher;
use run_code_supervisor::doctor::{Examination, Finding, Verdict, examine};

use crate::Fatal;

pub fn doctor(launcher: Launcher) -> Result<u8, Fatal> {
    let Examination { kernel, findings } = examine(launcher)?;
    let yes_or_no = |has| if has { "yes" } else { "no" };
    let mut report = format!(
        "namespaces  {}\nLandlock    {}\nseccomp     {}\nbroker      {}\n\n{:<38}Wall\n",
        kernel.namespaces.map_or_else(|why| format!("no: {why}"), |()| "yes".into()),
        if kernel.landlock_abi == 0 { "no".into() } else { format!("version {} in use", kernel.landlock_abi) },
        yes_or_no(kernel.seccomp),
        kernel.broker.map_or_else(|why| format!("no, so undo rests on snapshots: {why}"), |()| "yes".into()),
        "Tried with no policy check",
    );
    let mut remedies = BTreeSet::new();
    for Finding { attempt, verdict, remedy } in findings {
        let verdict = match verdict {
            Verdict::Holds(error) => format!("holds     {error}"),
            Verdict::Untested(error) => format!("untested  it fails outside a jail too: {error}"),
            Verdict::Open => {
                remedies.insert(remedy);
                format!("OPEN      {}", remedy.split(" (").next().unwrap_or(remedy))
            }
        };
        let _ = writeln!(report, "{attempt:<38}{verdict}");
    }
    report += if remedies.is_empty() { "\nNo wall is open.\n" } else { "\nTo close what is open:\n" };
    report.extend(remedies.iter().map(|remedy| format!("- {remedy}\n")));
    if crate::session::is_unsandboxed() {
        report += "\nPI_RUN_CODE_UNSANDBOXED is set, so runs use none of these walls.\n";
    }
    io::stdout().write_all(report.as_bytes())?;
    Ok(u8::from(!remedies.is_empty()))
}
