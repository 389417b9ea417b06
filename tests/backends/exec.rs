//! The part of the contract that is about `pi-run-code exec`.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use kit::project::eventually;
use kit::server::signal;
use kit::terminal::Terminal;
use rustix::process::Signal;

use crate::place::{Kind, Place};
use crate::{Cases, named};

pub const CASES: Cases<fn(&Place)> = named![
    exec_passes_streams_and_statuses,
    exec_delivers_all_output_to_a_slow_reader,
    exec_waits_for_neither_leftovers_nor_its_input,
    exec_passes_a_signal_on,
    exec_in_a_terminal_has_a_size_job_control_and_ctrl_c,
    exec_in_a_terminal_gives_all_output_and_the_status,
    exec_in_a_terminal_leaves_nothing_running,
];

fn exec(place: &Place, words: &[&str]) -> Command {
    let mut command = place.project.command();
    command.arg("exec").args(words);
    command
}

fn piped(place: &Place, script: &str) -> Child {
    let mut command = exec(place, &["sh", "-c", script]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Waits for the exit, and leaves standard input open meanwhile.
fn status(child: &mut Child) -> Option<i32> {
    eventually("exec ended", || child.try_wait().unwrap().is_some());
    child.wait().unwrap().code()
}

fn text(stream: Option<impl Read>) -> String {
    std::io::read_to_string(stream.unwrap()).unwrap()
}

/// Gives a number of seconds that no other test sleeps for.
fn mark() -> u32 {
    1_000_000 + fastrand::u32(..9_000_000)
}

fn sleepers(place: &Place, mark: u32) -> usize {
    let listing = match place.kind {
        Kind::Live => place.project.cli(&["exec", "sh", "-c", "cat /proc/[0-9]*/cmdline"]).stdout,
        // The processes of the stand-in and of containers are this machine's too.
        _ => (std::fs::read_dir("/proc").unwrap().flatten())
            .filter_map(|entry| std::fs::read_to_string(entry.path().join("cmdline")).ok())
            .collect(),
    };
    listing.matches(&format!("sleep\0{mark}")).count()
}

fn exec_passes_streams_and_statuses(place: &Place) {
    let script = r#"cat; printf '[%s]' "$@"; echo complaint >&2; exit 7"#;
    let finished = place.project.cli_with_input(&["exec", "--", "sh", "-c", script, "sh", "a b", "", "'$x"], b"in\n");
    assert_eq!((&*finished.stdout, &*finished.stderr, finished.status), ("in\n[a b][]['$x]", "complaint\n", Some(7)));
    for (words, status) in [
        (&["no-such-program"][..], 127),
        (&["/dev/null"], 126),
        (&["sh", "-c", "kill -TERM $$"], 143),
        (&["--timeout-ms", "200", "sleep", "600"], 124),
    ] {
        let finished = place.project.cli(&[&["exec"], words].concat());
        assert_eq!(finished.status, Some(status), "{words:?}: {finished:?}");
    }
}

fn exec_delivers_all_output_to_a_slow_reader(place: &Place) {
    const LENGTH: usize = 50_000_000;
    let mut child = piped(place, &format!("sleep 600 & head -c {LENGTH} /dev/zero; printf end"));
    let mut output = child.stdout.take().unwrap();
    let (mut start, mut rest) = (vec![1; LENGTH - 300_000], Vec::new());
    output.read_exact(&mut start).unwrap();
    // A remote program exits meanwhile. The pause is longer than exec waits for output that does not come.
    std::thread::sleep(Duration::from_secs(7));
    output.read_to_end(&mut rest).unwrap();
    assert_eq!((rest.len(), status(&mut child)), (300_003, Some(0)));
    assert!(start.iter().chain(rest.strip_suffix(b"end").unwrap()).all(|byte| *byte == 0));
}

fn exec_waits_for_neither_leftovers_nor_its_input(place: &Place) {
    let mark = mark();
    let mut child = piped(place, &format!("sleep {mark} & echo done; exit 3"));
    assert_eq!((status(&mut child), text(child.stdout.take())), (Some(3), "done\n".into()));
    assert!(text(child.stderr.take()).contains("1 process was still running"));
    assert_eq!(sleepers(place, mark), 0);

    // This one has shed its parent, its session and its variables, so no sweep on a Sprite finds it.
    let escape = "(env -i $(command -v setsid) sh -c 'touch up; while echo tick; do sleep 0.1; done' &)";
    let mut child = piped(place, &format!("{escape}; until [ -e up ]; do sleep 0.01; done; exit 4"));
    assert_eq!(status(&mut child), Some(4));
}

fn exec_passes_a_signal_on(place: &Place) {
    let mut child = piped(place, "trap 'exit 9' TERM; sleep 600 & printf r; wait");
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    signal(child.id(), Signal::TERM);
    assert_eq!(status(&mut child), Some(9));
}

fn exec_in_a_terminal_has_a_size_job_control_and_ctrl_c(place: &Place) {
    place.project.env("PS1", "ready>");
    let mut terminal = Terminal::start(exec(place, &["--allow-env", "PS1", "sh"]));
    terminal.expect("ready>").press("stty size </dev/tty; echo $TERM\r").expect("30 100").expect("xterm");
    let waiting = "until [ \"$(stty size)\" = '40 120' ]; do sleep 0.01; done; echo re''sized\r";
    terminal.resize(40, 120).press(waiting).expect("resized");
    terminal.press("sh -c 'echo sle\"\"eping; exec sleep 600'\r").expect("sleeping").press("\x03").expect("^C");
    terminal.press("echo status $?\r").expect("status 130");
    // Docker would hold back Ctrl-P, which begins its keys for detaching.
    terminal.press("stty raw; echo r''aw; head -c 1 | od -An -tx1; stty -raw\r").expect("raw\n");
    terminal.press("\x10").expect(" 10\n").press("exit 5\n");
    assert_eq!(terminal.status(), Some(5));
    let screen = terminal.screen();
    assert!(!screen.contains("job control") && !screen.contains("still running"), "{screen}");
}

fn exec_in_a_terminal_gives_all_output_and_the_status(place: &Place) {
    // It is longer than a terminal's line, and has bytes that a terminal acts on.
    let value = format!("{}\x03\r\x04", kit::shell::SECRET.repeat(1000));
    place.project.env("LONG", &value);
    // Podman sends a terminal's output bare, so that the client takes this byte for the start of a frame.
    let first = if crate::place::is_engine("podman") { '>' } else { '\x01' };
    let script = format!(r#"printf '{first}%s,' "${{#LONG}}"; test -t 0 -a -t 1 -a -t 2 && seq 20000 >&2; exit 7"#);
    let mut terminal = Terminal::start(exec(place, &["--allow-env", "LONG", "sh", "-c", &script]));
    assert_eq!(terminal.expect("\r\n20000\r\n").status(), Some(7));
    let lines = String::from_iter((1..=20000).map(|number| format!("{number}\r\n")));
    assert!(terminal.screen() == format!("{first}{},{lines}", value.len()), "{:.300}", terminal.screen());
    if place.kind == Kind::StandIn {
        let requests = place.stand_in().requests();
        assert!(requests.iter().any(|request| request.contains("tty=true")));
        assert!(requests.iter().all(|request| !request.contains(kit::shell::SECRET) && !request.contains("LONG")));
    }

    assert_eq!(Terminal::start(exec(place, &["no-such-program"])).expect("no such program").status(), Some(127));
    let mut terminal = Terminal::start(exec(place, &["sh", "-c", "echo up; exec sleep 600"]));
    assert_eq!(terminal.expect("up").press("\x03").status(), Some(130));
}

fn exec_in_a_terminal_leaves_nothing_running(place: &Place) {
    for is_killed in [false, true] {
        let mark = mark();
        let script = format!("trap '' HUP; (env -i sleep {mark} &); sleep {mark} & read -r line");
        let mut terminal = Terminal::start(exec(place, &["sh", "-c", &script]));
        eventually("both were up", || sleepers(place, mark) == 2);
        if is_killed {
            signal(terminal.child.id(), Signal::KILL);
            eventually("they ended with exec", || sleepers(place, mark) == 0);
        } else {
            assert_eq!(terminal.press("\r").expect("2 processes were still running").status(), Some(0));
            assert_eq!(sleepers(place, mark), 0);
        }
    }
}
