//! `pi-run-code run`.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use run_code_policy::quote;
use run_code_supervisor::{
    ErrorKind, Event, Launcher, MAX_SNIPPET_BYTES, OutputMode, RunRequest, RunResult, Runtime, Usage, describe_error,
};
use tokio::sync::{mpsc, oneshot};

use crate::Fatal;
use crate::arguments::RunArguments;
use crate::receipt::{print_changes, print_effects, print_notes};
use crate::session::{block_on, interruption, is_unsandboxed, start_runtime};

const WASM_MAGIC: &[u8; 4] = b"\0asm";
/// A failed command's stderr is not repeated if it is within this much of the end.
const REMEMBERED_STDERR_BYTES: usize = 64 * 1024;
const QUEUED_WRITES: usize = 64;
/// After a signal, how long to go on trying to print to a reader that has stopped.
const PRINTING_GRACE: Duration = Duration::from_secs(3);
/// How long a run that loaded new modules may linger, so that the next finds them compiled.
const CACHING_GRACE: Duration = Duration::from_secs(1);

pub fn run(arguments: RunArguments, launcher: Launcher) -> Result<u8, Fatal> {
    let RunArguments { file, eval, json, verbose, engine, flags, args } = arguments;
    let (mut request, stdin) = match (eval, file.filter(|file| file != Path::new("-"))) {
        (Some(code), _) => (RunRequest::new(code), Some(io::stdin())),
        (None, Some(file)) => (read_file(&file)?, Some(io::stdin())),
        (None, None) if io::stdin().is_terminal() => {
            return Err(Fatal::Usage("give a snippet: a FILE, -e CODE, or code on standard input".into()));
        }
        (None, None) => (read_snippet(&"standard input", Ok(io::stdin()))?, None),
    };
    let runtime = start_runtime(flags, launcher, 0)?;
    (request.args, request.engine) = (args, engine);
    request.stdin = stdin.and_then(|stdin| stdin.as_fd().try_clone_to_owned().ok());
    request.output = if json { OutputMode::Kept } else { OutputMode::Streamed };

    let status = block_on(async {
        let interruption = interruption()?;
        let signalled = Cell::new(None);
        let (cancel, cancelled) = oneshot::channel();
        let giving_up = async {
            let status = interruption.await;
            signalled.set(Some(status));
            let _ = cancel.send(());
            tokio::time::sleep(PRINTING_GRACE).await;
            status
        };
        let status = tokio::select! {
            status = giving_up => status,
            status = run_and_print(&runtime, request, verbose, cancelled) => signalled.get().unwrap_or(status?),
        };
        if signalled.get().is_none() {
            let _ = tokio::time::timeout(CACHING_GRACE, runtime.finish_caching()).await;
        }
        Ok(status)
    });
    // A worker that has given its result is ending by itself, and the caller need not wait for that.
    if !matches!(status, Ok(0)) {
        runtime.shut_down();
    }
    status
}

fn read_file(path: &Path) -> Result<RunRequest, Fatal> {
    let is_program = |file: &File| {
        let mut magic = [0; 4];
        let has_magic = file.read_exact_at(&mut magic, 0).is_ok() && magic == *WASM_MAGIC;
        has_magic || path.extension().is_some_and(|extension| extension == "wasm")
    };
    match File::open(path) {
        Ok(file) if is_program(&file) && is_unsandboxed() => {
            Err(Fatal::Usage("WASI programs run only in the sandbox; unset PI_RUN_CODE_UNSANDBOXED".into()))
        }
        Ok(file) if is_program(&file) => {
            Ok(RunRequest::for_program(&path.file_name().unwrap_or_default().to_string_lossy(), file))
        }
        opened => read_snippet(&path.display(), opened),
    }
}

/// Reads one byte past the limit at most, which is enough for the runtime to refuse it.
fn read_snippet(name: &dyn std::fmt::Display, source: io::Result<impl Read>) -> Result<RunRequest, Fatal> {
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MAX_SNIPPET_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Fatal::Usage(format!("cannot read the snippet from {name}: {error}")))?;
    if bytes.starts_with(WASM_MAGIC) {
        return Err(Fatal::Usage(format!("{name} holds a WASI program; save it, and give the file's name")));
    }
    RunRequest::from_bytes(&bytes)
        .map_err(|line| Fatal::Usage(format!("line {line} of {name} is not UTF-8; save the snippet as UTF-8")))
}

async fn run_and_print(
    runtime: &Runtime,
    request: RunRequest,
    verbose: bool,
    cancelled: oneshot::Receiver<()>,
) -> io::Result<u8> {
    let (mode, is_program) = (request.output, request.is_program());
    let (events, output) = mpsc::channel(QUEUED_WRITES);
    // On another thread, so that a slow reader holds up the snippet but not its limits.
    // If printing fails, it drops `still_reading`, which cancels the run.
    let (still_reading, no_reader) = oneshot::channel::<()>();
    let printing = tokio::task::spawn_blocking(move || print_output(output).map(|printed| (still_reading, printed)));
    let cancel = async {
        tokio::select! {
            _ = cancelled => {}
            _ = no_reader => {}
        }
    };
    let mut result = runtime.run(request, events, cancel).await;
    for name in runtime.stop_jobs().await {
        let note = format!(
            "the job {} was stopped, because a job ends with its session, which is this one run.",
            quote::json(&name)
        );
        result.text += &format!("\nNote: {note}");
        result.notes.push(note);
    }
    let status = exit_status(&result);
    // A program says for itself why it fails.
    result.error.take_if(|error| is_program && mode == OutputMode::Streamed && error.kind == ErrorKind::Exit);
    let printed = match printing.await? {
        Ok((_, printed)) => {
            tokio::task::spawn_blocking(move || {
                print_result(&result, mode, printed)
                    .and_then(|()| if verbose { print_receipt(&result) } else { Ok(()) })
            })
            .await?
        }
        Err(error) => Err(error),
    };
    match printed {
        // As after `| head`: the reader has all that it wanted.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(141),
        printed => printed.map(|()| status),
    }
}

/// What the result needs to know of the output before it.
struct Printed {
    at_line_start: bool,
    end_of_stderr: Vec<u8>,
}

fn print_output(mut events: mpsc::Receiver<Event>) -> io::Result<Printed> {
    let mut stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (mut at_line_start, mut end_of_stderr) = (true, Vec::new());
    while let Some(event) = events.blocking_recv() {
        match event {
            Event::Bytes { level, bytes } if level.is_stderr() => {
                io::stderr().write_all(&bytes)?;
                end_of_stderr.extend(bytes);
                if end_of_stderr.len() > 2 * REMEMBERED_STDERR_BYTES {
                    end_of_stderr.drain(..end_of_stderr.len() - REMEMBERED_STDERR_BYTES);
                }
            }
            Event::Bytes { bytes, .. } => {
                stdout.write_all(&bytes)?;
                at_line_start = bytes.ends_with(b"\n");
            }
            Event::Progress { text } => crate::install::show_progress(&text),
            _ => {}
        }
    }
    Ok(Printed { at_line_start, end_of_stderr })
}

fn print_result(
    result: &RunResult,
    mode: OutputMode,
    Printed { at_line_start, end_of_stderr }: Printed,
) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if mode == OutputMode::Kept {
        return writeln!(stdout, "{}", serde_json::to_string(result)?);
    }
    if let Some(shown) = &result.shown {
        let start = if at_line_start { "" } else { "\n" };
        writeln!(stdout, "{start}{}", shown.strip_suffix('\n').unwrap_or(shown))?;
    }
    if let Some(error) = &result.error {
        let stderr = String::from_utf8_lossy(&end_of_stderr);
        writeln!(io::stderr(), "{}", describe_error(error, |text| stderr.contains(text)))?;
    }
    print_changes(result.changes.as_deref(), &result.id)?;
    print_notes(&result.notes)
}

fn print_receipt(
    RunResult { effects, usage: Usage { wall_ms, cpu_ms, command_cpu_ms, peak_memory_mb }, .. }: &RunResult,
) -> io::Result<()> {
    print_effects(effects)?;
    let cpu_ms = cpu_ms + command_cpu_ms;
    writeln!(io::stderr(), "used     {wall_ms:.1} ms, {cpu_ms:.1} ms of CPU, {peak_memory_mb} MB")
}

fn exit_status(result: &RunResult) -> u8 {
    let Some(error) = &result.error else { return 0 };
    match error.kind {
        ErrorKind::Config => crate::USAGE_STATUS,
        ErrorKind::Cpu | ErrorKind::Timeout => 124,
        ErrorKind::Memory => 137,
        _ => error.exit_code.unwrap_or(1),
    }
}
