//! A run acts only on its own processes, and has a bounded number of them.

use std::process::Command;

use crate::on_each_kernel;

#[test]
fn the_users_processes_cannot_be_signalled_limited_or_read() {
    let attempts = "import os, resource, signal, sys
pid = int(sys.argv[1])
for attempt in [
    lambda: os.kill(pid, 9),
    lambda: signal.pidfd_send_signal(os.pidfd_open(pid), 9),
    lambda: resource.prlimit(pid, resource.RLIMIT_CPU, (0, 0)),
    lambda: os.setpriority(os.PRIO_PROCESS, pid, 19),
    lambda: os.sched_setaffinity(pid, {0}),
    lambda: open(f'/proc/{pid}/environ').read(),
    lambda: open(f'/proc/{pid}/cmdline').read(),
]:
    try: print('worked', attempt())
    except OSError: print('refused')";
    on_each_kernel(|project| {
        let mut outsider = Command::new("sleep").arg("600").spawn().unwrap();
        let run =
            project.write("attempts.py", attempts).shell(&format!("python3 attempts.py {} | uniq", outsider.id()));
        let has_ended = outsider.try_wait().unwrap().is_some();
        outsider.kill().and_then(|()| outsider.wait()).unwrap();
        assert_eq!((run.value(), has_ended), ("refused".into(), false));
    });
}

#[test]
fn a_runs_own_processes_can_be_signalled_and_end_with_it() {
    on_each_kernel(|project| {
        let script = "sleep 600 & kill $!; wait $! || echo $?; timeout 0.1 sleep 600 || echo $?; nice sleep 0
            set -m; sleep 600 & kill -- -$!; (setsid sleep 600 >/dev/null 2>&1 &); sleep 0.1";
        let run = project.shell(script);
        assert!(run.assert_note("still running").value().as_str().unwrap().starts_with("143\n124"), "{}", run.text());
    });
}

#[test]
fn the_number_of_processes_is_bounded() {
    let threads = "import threading
threading.stack_size(65536)
gate = threading.Event()
try:
    for count in range(5000): threading.Thread(target=gate.wait, daemon=True).start()
    gate.wait(5)
except RuntimeError: print('bounded' if count > 500 else count)";
    on_each_kernel(|project| {
        let run = project.write("threads.py", threads).shell("python3 threads.py");
        // The kernel does not always bound root, whose commands are then killed.
        assert!(run.value() == "bounded" || run.notes().contains("processes and threads"), "{}", run.text());
    });
}

#[test]
fn a_command_can_make_a_terminal() {
    on_each_kernel(|project| {
        let run =
            project.shell("python3 -c 'import pty; pty.spawn([\"sh\", \"-c\", \"test -t 0 && echo yes >/dev/tty\"])'");
        assert_eq!(run.value().as_str().unwrap().trim(), "yes");
    });
}
