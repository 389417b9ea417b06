//! Says why a run ended without an outcome of its own.

use run_code_policy::Limit;
use run_code_protocol::command::ExitStatus;
use run_code_protocol::init::Overrun;
use run_code_protocol::worker::{EXIT_OUT_OF_CPU, EXIT_OUT_OF_MEMORY, EXIT_PARSER_OVERFLOW};
use run_code_protocol::{ErrorKind, Limits, MAX_KEPT_OUTPUT_BYTES, MB};
use run_code_sandbox::{CrashLog, Sandbox, SandboxError};

use super::limits::RunLimits;
use crate::watchdog::Exceeded;

/// The supervisor's reasons for stopping a worker.
#[derive(Clone)]
pub enum Stop {
    Lost(SandboxError),
    Cancelled,
    Timeout,
    Exceeded(Exceeded),
    TooMuchOutput,
}

impl Stop {
    /// Gives the reason for which the jail's init has stopped the run, if it has.
    pub fn by_init(sandbox: &Sandbox) -> Option<Self> {
        Some(match sandbox.overrun()? {
            Overrun::Time => Self::Timeout,
            Overrun::WorkerCpu => Self::Exceeded(Exceeded::Cpu),
            Overrun::WorkerMemory => Self::Exceeded(Exceeded::Memory),
            Overrun::CommandMemory { .. } | Overrun::Disk { .. } => Self::Lost(sandbox.overrun_error()?),
        })
    }

    /// Gives the advice for commands that were still running.
    pub fn advice_on_commands(&self) -> &'static str {
        match self {
            Self::Timeout => "Start a server without `await`, or with `jobs.start`.",
            _ => "",
        }
    }

    pub fn into_error(self, limits: RunLimits) -> SandboxError {
        let Limits { memory_mb, cpu_ms, timeout_ms } = limits.values;
        let (kind, fact, limit) = match self {
            Self::Lost(error) => return error,
            Self::Cancelled => (ErrorKind::Cancelled, "the run was cancelled".to_owned(), None),
            Self::Timeout => (
                ErrorKind::Timeout,
                format!("the run passed its wall-clock limit of {timeout_ms} ms; give the call a longer timeout."),
                Some(Limit::Timeout),
            ),
            Self::Exceeded(Exceeded::Cpu) => (
                ErrorKind::Cpu,
                format!("the snippet passed its CPU limit of {cpu_ms} ms; look for an endless loop."),
                Some(Limit::Cpu),
            ),
            Self::Exceeded(Exceeded::Memory) => (
                ErrorKind::Memory,
                format!("the snippet passed its memory limit of {memory_mb} MB; stream the data."),
                Some(Limit::Memory),
            ),
            Self::TooMuchOutput => {
                let most = MAX_KEPT_OUTPUT_BYTES / MB;
                let fact =
                    format!("the snippet passed the output limit of {most} MB; print less, or write it to a file");
                (ErrorKind::Runtime, fact, None)
            }
        };
        let mut error = SandboxError::new(kind, fact);
        error.note.remedy = limit.map(|limit| limits.remedy(limit));
        error
    }
}

pub fn explain(
    stop: Option<Stop>,
    status: Option<ExitStatus>,
    crash_log: &mut CrashLog,
    limits: RunLimits,
) -> SandboxError {
    if let Some(stop) = stop {
        return stop.into_error(limits);
    }
    let last_words = crash_log.read();
    // V8 aborts with the first of these when an array outgrows any heap, and Rust with the second.
    let is_allocation = ["invalid size error", "memory allocation of"].iter().any(|words| last_words.contains(words));
    let how = match status {
        _ if is_allocation => return Stop::Exceeded(Exceeded::Memory).into_error(limits),
        Some(ExitStatus::Code(EXIT_OUT_OF_MEMORY)) => return Stop::Exceeded(Exceeded::Memory).into_error(limits),
        Some(ExitStatus::Code(EXIT_OUT_OF_CPU)) => return Stop::Exceeded(Exceeded::Cpu).into_error(limits),
        Some(ExitStatus::Code(EXIT_PARSER_OVERFLOW)) => {
            return SandboxError::new(ErrorKind::Syntax, "the code is nested too deeply to parse; flatten it");
        }
        Some(ExitStatus::Code(code)) => format!("exited with status {code}"),
        Some(ExitStatus::Signal(signal)) => format!("was ended by signal {signal}"),
        None => "was lost".to_owned(),
    };
    SandboxError::new(
        ErrorKind::Internal,
        format!("the worker {how} before the snippet finished\n{last_words}").trim_end(),
    )
}
