//! Files with several names.

use std::os::unix::fs::MetadataExt;

use crate::support::{Undoable, lived_in};

#[test]
fn a_file_that_is_linked_from_outside_is_copied_before_it_is_written() {
    for change in [
        "await $`echo new >>linked`",
        "fs.appendFileSync('linked', 'new')",
        "await $`chmod 700 linked`",
        "await $`touch linked`",
    ] {
        let project = lived_in();
        project.outside("ln ../outside.txt linked");
        let state = || {
            project
                .path("../outside.txt")
                .metadata()
                .map(|file| (file.mode(), file.len(), file.modified().unwrap()))
                .unwrap()
        };
        let before = state();
        project.assert_reversible(|project| {
            let run = project.run(change);
            assert_eq!(state(), before, "{change}");
            assert!(project.read("linked").starts_with("outside\n"));
            run
        });
    }
}

#[test]
fn names_inside_the_project_stay_one_file() {
    let project = lived_in();
    project.outside("ln notes.txt src/twin");
    let run = project.assert_reversible(|project| {
        let run = project.shell("echo new >notes.txt");
        assert_eq!(project.read("src/twin"), "new\n");
        run
    });
    assert!(run.text().contains("changed 2 (notes.txt, src/twin)"), "{}", run.text());
}

#[test]
fn a_link_to_a_file_that_may_only_be_read_is_no_way_to_write_it() {
    let project = lived_in().on_kernel(kit::kernel::Kernel::WITHOUT_NAMESPACES);
    project.shell("ln ../outside.txt linked; echo new >linked").assert_command_failed(&["cross-device"]);
    project.shell("ln notes.txt $TMPDIR/linked; echo new >$TMPDIR/linked").assert_command_failed(&["cross-device"]);
    assert_eq!((project.read("../outside.txt"), project.read("notes.txt")), ("outside\n".into(), "one\ntwo\n".into()));
}
