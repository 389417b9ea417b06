//! `pi-run-code doctor`.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::io::{self, Write};

use run_code_supervisor::Launcher;
use run_code_supervisor::doctor::{Examination, Finding, Lack, Task, Verdict, examine};

use crate::Fatal;

const WITHOUT_NAMESPACES: &str = "
Without user namespaces the broker does their work, which slows each look at a file. Commands can list your processes
and the directories above the project, and they share your /dev/shm.
";

pub fn doctor(launcher: Launcher) -> Result<u8, Fatal> {
    let Examination { kernel, findings, tasks } = examine(launcher)?;
    let yes_or_no = |has| if has { "yes" } else { "no" };
    let mut report = format!(
        "namespaces  {}\nLandlock    {}\nseccomp     {}\nbroker      {}\n\n{:<44}Wall\n",
        kernel.namespaces.as_ref().map_or_else(|why| format!("no: {why}"), |()| "yes".into()),
        if kernel.landlock_abi == 0 { "no".into() } else { format!("version {} in use", kernel.landlock_abi) },
        yes_or_no(kernel.seccomp),
        kernel.broker.as_ref().map_or_else(|why| format!("no, so undo rests on snapshots: {why}"), |()| "yes".into()),
        "Tried with no policy check",
    );
    let mut lacks = BTreeSet::new();
    for Finding { attempt, verdict, lack } in findings {
        let verdict = match verdict {
            Verdict::Holds(error) => format!("holds     {error}"),
            Verdict::Untested(error) => format!("untested  it fails outside a jail too: {error}"),
            Verdict::Watched => "untested  the kernel does not bound root, so commands are counted and killed".into(),
            Verdict::Open => {
                lacks.insert(lack);
                format!("OPEN      it needs {}", lack.name())
            }
        };
        let _ = writeln!(report, "{attempt:<44}{verdict}");
    }
    let is_closed = lacks.is_empty();
    report += "\nEveryday work\n";
    for Task { attempt, failure, lack } in tasks {
        lacks.extend(failure.is_some().then_some(lack));
        let verdict = failure.map_or("works".into(), |error| format!("FAILS     it needs {}: {error}", lack.name()));
        let _ = writeln!(report, "{attempt:<44}{verdict}");
    }
    let status = u8::from(!lacks.is_empty());
    report += match (is_closed, lacks.is_empty()) {
        (true, true) => "\nNo wall is open.\n",
        (true, false) => "\nEvery wall holds, but some everyday work fails.\n",
        (false, _) => "\nA wall is open.\n",
    };
    if kernel.namespaces.is_err() {
        lacks.insert(Lack::Namespaces);
        report += match (&kernel.broker, kernel.landlock_abi) {
            (Ok(()), _) => WITHOUT_NAMESPACES,
            (Err(_), 0) => "Commands are refused until you allow them to run unconfined.\n",
            (Err(_), _) => {
                lacks.insert(Lack::Broker);
                "A run whose deny cannot be enforced is refused. Either user namespaces or the broker would mend that.\n"
            }
        };
    }
    for lack in lacks {
        let _ = writeln!(report, "\nTo get {}:", lack.name());
        report.extend(lack.remedies().iter().map(|remedy| format!("- {remedy}\n")));
    }
    if crate::session::is_unsandboxed() {
        report += "\nPI_RUN_CODE_UNSANDBOXED is set, so runs use none of these walls.\n";
    }
    io::stdout().write_all(report.as_bytes())?;
    Ok(status)
}
