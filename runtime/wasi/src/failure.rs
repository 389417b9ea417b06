//! How a program ends without an exit status.

use std::fmt;

use wasmtime::{FrameInfo, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

const MAX_NAMED_IMPORTS: usize = 8;

/// Its text is worded to follow the program's name.
#[derive(Debug)]
pub enum Failure {
    UnknownImports(Vec<String>),
    /// What it would have to export.
    NoEntry(&'static str),
    Start(String),
    Trap {
        cause: String,
        frames: Vec<String>,
    },
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownImports(names) => {
                let (named, rest) = names.split_at(names.len().min(MAX_NAMED_IMPORTS));
                write!(out, "has unknown imports: {}", named.join(", "))?;
                if !rest.is_empty() {
                    write!(out, " and {} more", rest.len())?;
                }
                write!(out, ". Only WASI is supplied; use WebAssembly.instantiate to supply your own")
            }
            Self::NoEntry(entry) => write!(out, "is not a WASI command: it does not export {entry}"),
            Self::Start(cause) => write!(out, "cannot be started: {cause}"),
            Self::Trap { cause, frames } => {
                write!(out, "trapped: {cause}")?;
                if !frames.is_empty() {
                    write!(out, "\nwasm backtrace:")?;
                }
                frames.iter().enumerate().try_for_each(|(depth, frame)| write!(out, "\n  {depth}: {frame}"))
            }
        }
    }
}

impl Failure {
    pub(crate) fn start(error: wasmtime::Error) -> Self {
        Self::Start(format!("{error:#}"))
    }
}

/// wasmtime reports a call of `exit` as an error too.
pub(crate) fn exit_status(error: wasmtime::Error) -> Result<u32, Failure> {
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return Ok(status.cast_unsigned());
    }
    let backtrace = error.downcast_ref::<WasmBacktrace>();
    if backtrace.is_none() && !error.is::<Trap>() {
        return Err(Failure::start(error));
    }
    let cause = error.root_cause().to_string();
    Err(Failure::Trap {
        cause: cause.strip_prefix("wasm trap: ").unwrap_or(&cause).to_owned(),
        frames: backtrace.map_or(&[][..], WasmBacktrace::frames).iter().map(describe).collect(),
    })
}

fn describe(frame: &FrameInfo) -> String {
    let name = match frame.func_name() {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)).escape_debug().to_string(),
        None => format!("function {}", frame.func_index()),
    };
    frame.module_offset().map_or_else(|| name.clone(), |offset| format!("{name} at {offset:#x}"))
}
