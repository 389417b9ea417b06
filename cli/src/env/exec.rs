//! `pi-run-code env exec`, with the caller's standard streams or terminal.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;

use run_code_environments::{Dispatcher, Executor, Report, Streams, TerminalSize};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::show;
use crate::terminal::UserTerminal;

pub async fn exec(
    dispatcher: &Dispatcher,
    name: &str,
    argv: Vec<String>,
    cancel: impl Future<Output = ()>,
) -> io::Result<u8> {
    let report = match (dispatcher.executor_for(Some(name)), UserTerminal::find(false)?) {
        (Ok(executor), Some(terminal)) => in_terminal(&executor, name, argv, terminal, cancel).await?,
        (Ok(executor), None) => {
            let (input, output, errors) = (&mut tokio::io::stdin(), &mut tokio::io::stdout(), &mut tokio::io::stderr());
            executor.exec(name, argv, Streams { input: Some(input), output, errors, terminal: None }, cancel).await
        }
        (Err(error), _) => error.into(),
    };
    let Some(status) = report.fields.get("exitCode").and_then(|status| status.as_u64()) else {
        return Ok(show(report, false, false));
    };
    report.text.lines().filter(|note| !note.is_empty()).for_each(|note| _ = writeln!(io::stderr(), "{note}"));
    Ok(status as u8)
}

async fn in_terminal(
    executor: &Executor,
    name: &str,
    argv: Vec<String>,
    terminal: UserTerminal,
    cancel: impl Future<Output = ()>,
) -> io::Result<Report> {
    // A socket stands for the pty, which is in the environment.
    let (ours, master) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let (mut ours, mut resizes) = (tokio::net::UnixStream::from_std(ours)?, signal(SignalKind::window_change())?);
    let (relay, mut complaints) = (terminal.connect(master.into())?, Vec::new());
    let size = || TerminalSize { rows: relay.size().ws_row, columns: relay.size().ws_col };
    let ((sizes, terminal), (mut input, mut output)) = (watch::channel(size()), ours.split());
    let streams =
        Streams { input: Some(&mut input), output: &mut output, errors: &mut complaints, terminal: Some(terminal) };
    let resizing = async {
        while resizes.recv().await.is_some() {
            sizes.send_replace(size());
        }
        std::future::pending().await
    };
    let report = tokio::select! {
        report = executor.exec(name, argv, streams, cancel) => report,
        never = resizing => never,
    };
    drop(ours);
    relay.close().await;
    io::stderr().write_all(&complaints).map(|()| report)
}
