//! `pi-run-code exec`.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use run_code_policy::quote;
use run_code_protocol::ErrorKind;
use run_code_protocol::command::Refusal;
use run_code_sandbox::asking::User;
use run_code_sandbox::exec::{Exec, Start};
use run_code_sandbox::{Host, Launcher, Receipt, SandboxError};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use crate::Fatal;
use crate::arguments::ExecArguments;
use crate::install::show_progress;
use crate::receipt::{print_changes, print_effects, print_notes};
use crate::session::{block_on, with_environment};
use crate::terminal::UserTerminal;

const TIMED_OUT: u8 = 124;
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED: u8 = 137;
/// The program gets these in our place, and decides for itself whether to end.
const PASSED_ON: [i32; 6] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGUSR1, libc::SIGUSR2];

pub fn exec(ExecArguments { verbose, flags, command }: ExecArguments, launcher: Launcher) -> Result<u8, Fatal> {
    let host = Host::start(with_environment(flags), launcher)?;
    let receipt = Receipt::new(host.flags.front);
    let status = block_on(async {
        let progress = &|text: String| show_progress(&text);
        let user = &User::nobody();
        let start = Start { cwd: "".as_ref(), spec: &|| host.spec(), user, receipt: &receipt, progress };
        // Pulling an image is not the program's time.
        let starting = user.clock.pause();
        let exec = Exec::start(&host, start).await.map_err(fatal)?;
        drop(starting);
        host.note_spec(&exec.spec, &receipt);
        print_notes(&receipt.take_notes())?;
        let status = run(&exec, command, host.flags.timeout_ms, user, &receipt).await;
        exec.finish().await;
        status
    });
    // A script that reads the program's standard error gets only that.
    let is_read_by_person = verbose || rustix::termios::isatty(io::stderr());
    let changes = receipt.describe_changes(!matches!(status, Ok(0)), host.project.path()).filter(|_| is_read_by_person);
    let (id, (effects, notes)) = (receipt.id().to_string(), receipt.close());
    // The program's status matters more than a reader who has gone.
    let _ = print_changes(changes.as_deref(), &id)
        .and(print_notes(&notes))
        .and_then(|()| if verbose { print_effects(&effects) } else { Ok(()) });
    status
}

fn fatal(error: SandboxError) -> Fatal {
    let words = error.note.words(run_code_policy::Front::CommandLine);
    if error.kind == ErrorKind::Config { Fatal::Usage(words) } else { Fatal::System(io::Error::other(words)) }
}

async fn run(
    exec: &Exec,
    argv: Vec<String>,
    timeout_ms: Option<u64>,
    user: &User,
    receipt: &Receipt,
) -> Result<u8, Fatal> {
    let mut signals = catch(PASSED_ON.into_iter().chain([libc::SIGWINCH]))?;
    let program = quote::plain(&argv[0]);
    let terminal = UserTerminal::find(exec.sandbox.place().mixes_terminal_with_pipes())?;
    let stdio = standard_streams(terminal.is_some())?;
    let spawned = tokio::select! {
        spawned = exec.spawn(argv, stdio, terminal.as_ref().map(UserTerminal::describe)) => spawned,
        Some(lost) = exec.sandbox.until_lost() => return Err(fatal(lost)),
    };
    let (pid, pty) = match spawned {
        Ok(spawned) => spawned,
        Err(refusal) => {
            let (status, why) = match refusal {
                Refusal::Errno(libc::ENOENT) => {
                    (NOT_FOUND, format!("{program}: there is no such program in the sandbox"))
                }
                Refusal::Errno(errno) => (CANNOT_START, format!("{program}: {}", io::Error::from_raw_os_error(errno))),
                Refusal::Denied(denial) => (CANNOT_START, receipt.words(&denial)),
            };
            eprintln!("pi-run-code: {why}");
            return Ok(status);
        }
    };
    let relay = terminal.zip(pty).map(|(terminal, pty)| terminal.connect(pty)).transpose()?;
    let passing_signals = async {
        while let Some(number) = signals.recv().await {
            match &relay {
                Some(relay) if number == libc::SIGWINCH => exec.sandbox.resize(pid, &relay.pty, relay.size()).await,
                _ => exec.signal(pid, number).await,
            }
        }
    };
    let limit = user.clock.until(Duration::from_millis(timeout_ms.unwrap_or(u64::MAX)));
    let ended = tokio::select! {
        ended = exec.wait() => Some(ended),
        () = limit => None,
        () = passing_signals => None,
        never = exec.sandbox.keep_backstop(timeout_ms.map(Duration::from_millis), || None) => match never {},
    };
    exec.finish().await;
    if let Some(relay) = relay {
        relay.close().await;
    }
    Ok(match ended {
        Some(Ok(status)) => status.as_in_shell() as u8,
        Some(Err(error)) if exec.sandbox.overrun().is_none() => return Err(fatal(error)),
        Some(Err(error)) if error.kind != ErrorKind::Timeout => {
            eprintln!("pi-run-code: {}", error.note.words(run_code_policy::Front::CommandLine));
            KILLED
        }
        _ => {
            eprintln!("pi-run-code: {program} passed the wall-clock limit that --timeout-ms set, and was stopped");
            TIMED_OUT
        }
    })
}

/// Gives our standard streams for the program, less those that its own pty is to stand in for.
fn standard_streams(has_pty: bool) -> io::Result<[Option<OwnedFd>; 3]> {
    let give = |stream: &dyn AsFd| {
        let is_replaced = has_pty && rustix::termios::isatty(stream);
        (!is_replaced).then(|| stream.as_fd().try_clone_to_owned()).transpose()
    };
    Ok([give(&io::stdin())?, give(&io::stdout())?, give(&io::stderr())?])
}

/// Catches these signals, and gives their numbers as they come.
fn catch(numbers: impl Iterator<Item = i32>) -> io::Result<mpsc::UnboundedReceiver<i32>> {
    let (sender, caught) = mpsc::unbounded_channel();
    for number in numbers {
        let (mut stream, sender) = (signal(SignalKind::from_raw(number))?, sender.clone());
        tokio::spawn(async move { while stream.recv().await.is_some() && sender.send(number).is_ok() {} });
    }
    Ok(caught)
}
