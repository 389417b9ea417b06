//! Undo where there is no broker.

use kit::kernel::Kernel;

use crate::support::{Undoable, lived_in};

const DAMAGE: &str = "rm -r src; echo new >notes.txt; mkdir -p made/deep; mv .env made/deep";

#[test]
fn without_a_listener_the_doctor_says_so_and_a_snapshot_serves() {
    let project = lived_in().on_kernel(Kernel::WITHOUT_LISTENER);
    assert!(project.cli(&["doctor"]).stdout.contains("undo rests on snapshots"));
    for _ in 0..2 {
        let run = project.assert_reversible(|project| project.shell(DAMAGE));
        assert!(run.text().contains("removed 2, changed 1, created 1"), "{}", run.text());
    }
    assert!(!project.shell("cat notes.txt").text().contains("undo("));
}

#[test]
fn the_host_profile_and_an_unsandboxed_run_have_one_too() {
    for flags in [&["--profile", "host"][..], &[]] {
        let project = lived_in();
        if flags.is_empty() {
            project.env("PI_RUN_CODE_UNSANDBOXED", "1");
        }
        project.assert_reversible(|project| project.shell_with(flags, DAMAGE));
        project.assert_reversible(|project| project.run_with(flags, "fs.rmSync('src', { recursive: true })"));
    }
}
