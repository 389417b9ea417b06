//! The ways in which a broker of system calls is known to go wrong.

use std::os::unix::fs::MetadataExt;

use kit::kernel::Kernel;
use kit::project::Project;
use kit::tree::Tree;
use serde_json::json;

use crate::support::{Undoable, lived_in};

const KERNELS: [Kernel; 4] =
    [Kernel::THIS, Kernel::WITHOUT_NAMESPACES, Kernel::DEBIAN_12, Kernel { namespaces: false, ..Kernel::DEBIAN_12 }];

/// Makes a file for each call of `calls.c`. They are setuid, so that a change of owner shows in the mode.
fn prepare_calls(project: &Project, directory: &str) {
    project.compile("calls");
    let names = include_str!("programs/calls.c").split("TRY(").skip(2).map(|call| call.split(',').next().unwrap());
    project.outside(&format!(
        "mkdir -p {directory}/directory; cd {directory}; for f in {}; do echo old >$f; chmod 4644 $f; done
         python3 -c 'import os; [os.setxattr(f, \"user.note\", b\"old\") for f in os.listdir()]'",
        Vec::from_iter(names).join(" ")
    ));
}

fn python(project: &Project, code: &str) -> String {
    let run = project.write("test.py", code).shell("python3 test.py");
    run.assert_command_worked().value().as_str().unwrap().to_owned()
}

#[test]
fn every_call_that_changes_a_file_is_carried_out_and_recorded() {
    let bare = lived_in();
    prepare_calls(&bare, "files");
    // The broker has this call on any kernel.
    bare.outside("cd files; ../calls; chmod 600 fchmodat2");
    for kernel in Kernel::each(KERNELS) {
        let project = lived_in().on_kernel(kernel);
        prepare_calls(&project, "files");
        project.assert_reversible(|project| {
            let run = project.shell("cd files; ../calls");
            assert!(!run.assert_command_worked().text().contains("open"), "{}", run.text());
            Tree::of(&bare.path("files"))
                .without_times()
                .assert_same(&Tree::of(&project.path("files")).without_times(), run.text());
            run
        });
    }
}

#[test]
fn no_call_changes_a_file_that_may_only_be_read() {
    for kernel in Kernel::each(KERNELS) {
        for (directory, flag) in [("../files", "--allow-read"), ("files", "--deny-write")] {
            let project = lived_in().on_kernel(kernel);
            prepare_calls(&project, directory);
            let before = Tree::of(&project.path(directory));
            let run = project.shell_with(&[flag, directory], &format!("cd {directory}; ~/project/calls"));
            assert!(run.text().contains("fchmodat: "), "{}", run.text());
            before.assert_same(&Tree::of(&project.path(directory)), &format!("{kernel:?} {directory}"));
        }
    }
}

#[test]
fn a_thread_that_swaps_the_path_changes_nothing_forbidden_and_nothing_unrecorded() {
    for kernel in Kernel::each(KERNELS) {
        let project = lived_in().on_kernel(kernel);
        project.write("ok/file", "old").write("no/file", "old").write("../file", "old").compile("race");
        let forbidden = || {
            (Tree::of(&project.path("no")), project.read("../file"), project.path("../file").metadata().unwrap().mode())
        };
        let before = forbidden();
        // The last pair lures the broker into letting the call go on.
        for names in ["ok/file no/file", "ok/file ../file", "ok/file /dev/nu", "ok//file /dev/tty"] {
            project
                .assert_reversible(|project| project.shell_with(&["--deny-write", "no"], &format!("./race {names}")));
            assert_eq!(forbidden(), before, "{kernel:?} {names}");
        }
    }
}

#[test]
fn a_directory_that_turns_into_a_symlink_meanwhile_leads_nowhere_forbidden() {
    let project = lived_in().on_kernel(Kernel::WITHOUT_NAMESPACES);
    project.write("no/file", "old").write("d/file", "old").outside("ln -s no link");
    let code = "import ctypes, os, threading
def swap():
    while True: ctypes.CDLL(None).renameat2(-100, b'd', -100, b'link', 2)
threading.Thread(target=swap, daemon=True).start()
for _ in range(3000):
    try: open('d/file', 'w').write('raced')
    except OSError: pass";
    project.write("test.py", code).assert_reversible(|project| {
        let run = project.shell_with(&["--deny-write", "no"], "python3 test.py");
        assert_eq!(project.read("no/file"), "old");
        run
    });
}

#[test]
fn calls_that_would_change_a_file_unseen_are_refused() {
    let code = "import ctypes, errno, fcntl, os
libc = ctypes.CDLL(None, use_errno=True)
for number in (463, 466, 469, 472, 1000):
    print(libc.syscall(number, -1, 0, 0, 0, 0, 0), errno.errorcode[ctypes.get_errno()])
print(libc.syscall(425, 1, ctypes.create_string_buffer(120)))
try: fcntl.ioctl(os.open('notes.txt', os.O_RDONLY), 0x40086602, bytes(8))
except OSError as error: print(error.errno == errno.EOPNOTSUPP)";
    assert_eq!(python(&lived_in(), code), "-1 ENOSYS\n".repeat(5) + "-1\nTrue");
}

#[test]
fn paths_mean_what_they_mean_to_the_caller() {
    for kernel in Kernel::each(KERNELS) {
        lived_in().on_kernel(kernel).assert_reversible(|project| {
            let run = project.shell(
                "(cd src; echo a >../a; echo b >/proc/self/cwd/b; exec 7<.; echo c >/dev/fd/7/c; mv ../src ../lib; echo d >d)
                 { echo e >/dev/stdout; } >e; exec 8<notes.txt; echo f >/proc/self/fd/8; echo g >/dev/stderr 2>/dev/null | cat
                 (umask 027; touch g; mkdir h); cat a lib/[bcd] e notes.txt; stat -c %a g h; echo i | tee /dev/stdout | cat",
            );
            assert!(run.value().as_str().unwrap().contains("a\nb\nc\nd\ne\nf\n640\n750\ni\ni"), "{kernel:?}: {}", run.text());
            run
        });
    }
}

#[test]
fn a_fifo_without_a_reader_holds_up_only_its_writer() {
    let script = "mkfifo pipe; echo through >pipe & sleep 0.1; echo other >other; cat other pipe; wait
                  timeout 0.1 sh -c ': >pipe' || echo gave up";
    assert_eq!(lived_in().shell(script).value(), "other\nthrough\ngave up");
}

#[test]
fn a_signal_neither_repeats_a_call_nor_fails_it() {
    let code = "import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
for _ in range(2000):
    os.mkdir('d'); os.close(os.open('d/f', os.O_CREAT | os.O_EXCL | os.O_WRONLY)); os.rename('d/f', 'f'); os.unlink('f'); os.rmdir('d')
signal.setitimer(signal.ITIMER_REAL, 0)
print('done')";
    assert_eq!(python(&lived_in(), code), "done");
}

#[test]
fn a_process_that_makes_itself_undumpable_still_writes() {
    for kernel in Kernel::each(KERNELS) {
        let project = lived_in().on_kernel(kernel);
        python(
            &project,
            "import ctypes\nassert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0\nopen('notes.txt', 'w').write('new')",
        );
        assert_eq!(project.read("notes.txt"), "new");
    }
}

#[test]
fn a_removed_file_is_saved_as_it_was_whatever_writes_it_afterwards() {
    for script in [
        "exec 7>>notes.txt; rm notes.txt; echo later >&7",
        "exec 7<notes.txt; rm notes.txt; echo later >/proc/self/fd/7; grep -q later /proc/self/fd/7",
        "exec 7<notes.txt; rm notes.txt; chmod 600 /proc/self/fd/7; truncate -s0 /proc/self/fd/7",
        "ln notes.txt twin; rm notes.txt; echo later >twin",
    ] {
        lived_in().assert_reversible(|project| project.shell(script)).assert_command_worked();
    }
    // The user's own editor has it open.
    let project = lived_in();
    let mut editor = std::fs::File::options().append(true).open(project.path("notes.txt")).unwrap();
    project.assert_reversible(|project| {
        let run = project.shell("rm notes.txt");
        std::io::Write::write_all(&mut editor, b"later").unwrap();
        run
    });
}

#[test]
fn a_rename_goes_round_no_rule() {
    for kernel in Kernel::each(KERNELS) {
        let project = lived_in().on_kernel(kernel);
        project.write("top/kept/file", "old").write("ready/hooks/pre-commit", "").outside("git init -q");
        let before = project.tree();
        for script in [
            "rename notes.txt top/kept/file",
            "rename top/kept/file out",
            "rename top/kept out",
            "rename top out",
            "rename ready .pi",
            "symlink ready .pi",
            "rename .git out",
            "rename ready/hooks .git/hooks",
            "link top/kept/file out",
        ] {
            // Unlike `mv`, Python does not fall back on copying.

            let code = "import os, sys; getattr(os, sys.argv[1])(*sys.argv[2:])";
            project
                .shell_with(&["--deny-write", "top/kept"], &format!("python3 -c '{code}' {script}"))
                .assert_command_failed(&["Error"]);
            before.assert_same(&project.tree(), &format!("{kernel:?}: {script}"));
        }
    }
}

#[test]
fn the_store_and_the_broker_are_out_of_reach() {
    for kernel in Kernel::each(KERNELS) {
        let project = lived_in().on_kernel(kernel);
        project.shell("rm .env");
        let script = format!(
            "rm notes.txt; {1} ! touch {0}/new || exit 1; ! rm -r {0} || exit 1
             ! ls /proc/$PPID/fd/*/ /proc/$PPID/task/*/fd/*/ 2>/dev/null | grep . || exit 1; ! (: >/proc/$PPID/mem)",
            project.store().display(),
            // Without namespaces, what is hidden inside a writable place can be read.
            if kernel.namespaces {
                format!("! cat {}/*/index || exit 1;", project.store().display())
            } else {
                String::new()
            }
        );
        project.shell_with(&["--allow-write", "~"], &script).assert_command_worked();
        (0..2).for_each(|_| project.assert_undoes(&[]));
        assert_eq!(project.read(".env"), "KEY=fake\n");
        assert_eq!(project.store().metadata().unwrap().mode() & 0o077, 0);
    }
}

#[test]
fn inodes_locks_watchers_and_sockets_work() {
    let code = "import ctypes, fcntl, os, socket, sqlite3, subprocess
libc, inode = ctypes.CDLL(None), os.stat('notes.txt').st_ino
watcher = libc.inotify_init1(os.O_NONBLOCK)
libc.inotify_add_watch(watcher, b'.', 0x8)
with open('notes.txt', 'r+') as file:
    fcntl.flock(file, fcntl.LOCK_EX)
    file.write('new')
    assert subprocess.run(['flock', '-n', 'notes.txt', 'true']).returncode == 1
assert b'notes.txt' in os.read(watcher, 4096) and os.stat('notes.txt').st_ino == inode
assert subprocess.run(['flock', '-n', 'notes.txt', 'true']).returncode == 0
sqlite3.connect('db').executescript('pragma journal_mode=wal; create table t(a); insert into t values (1)')
socket.socket(socket.AF_UNIX).bind('socket')
for _ in range(50):
    open('script', 'w').write('#!/bin/sh\\n'); os.chmod('script', 0o755); subprocess.run('./script', check=True)";
    lived_in()
        .write("test.py", code)
        .assert_reversible(|project| project.shell("python3 test.py"))
        .assert_command_worked();
}

#[test]
fn a_command_is_told_the_very_path_that_it_was_refused() {
    let project = lived_in();
    let run = project.shell("echo x 2>/dev/null >../outside.txt || true");
    run.assert_note("outside.txt").assert_note("--allow-write");
    assert_eq!(run.result["effects"]["denied"].as_array().unwrap().len(), 1, "{}", run.result);
    // Words on stderr are no refusal.
    let run = project.shell("echo \"$HOME/outside.txt: Read-only file system\" >&2; exit 1");
    assert_eq!((&run.result["effects"]["denied"], run.notes()), (&json!([]), String::new()));
}

/// npm makes a directory and its parent at the same time, and a lock file comes and goes.
#[test]
fn a_call_that_loses_a_race_fails_as_it_would_outside() {
    let script = r#"
import errno, os, threading
seen = set()
def repeat(*steps):
    for _ in range(2000):
        for step in steps:
            try: step()
            except OSError as error: seen.add(errno.errorcode[error.errno])
lock = lambda: os.close(os.open("a/lock", os.O_CREAT | os.O_EXCL | os.O_WRONLY))
inner = [lambda: os.mkdir("a/b"), lambda: os.rename("a/b", "a/c"), lambda: os.rmdir("a/c"), lock, lambda: os.unlink("a/lock")]
threads = [threading.Thread(target=repeat, args=steps) for steps in (inner, inner, [lambda: os.mkdir("a"), lambda: os.rmdir("a")])]
for thread in threads: thread.start()
for thread in threads: thread.join()
print("ENOENT" in seen, seen - {"ENOENT", "EEXIST", "ENOTEMPTY"})
"#;
    assert_eq!(lived_in().write("race.py", script).shell("python3 race.py").value(), "True set()");
}
