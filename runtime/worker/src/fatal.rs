//! The ways a worker ends without a word: its exit status tells the supervisor why.

use std::sync::atomic::{AtomicBool, Ordering};

use run_code_protocol::worker::{EXIT_OUT_OF_MEMORY, EXIT_PARSER_OVERFLOW};

static PARSING: AtomicBool = AtomicBool::new(false);

/// Ends the process at once. Nothing in it is worth tearing down.
pub fn exit(status: i32) -> ! {
    // SAFETY: `_exit` may be called at any point, even in a signal handler.
    unsafe { libc::_exit(status) }
}

pub fn out_of_memory() -> ! {
    exit(EXIT_OUT_OF_MEMORY)
}

/// Runs the recursive parser, so that an overflow of the stack is blamed on the text.
pub fn while_parsing<T>(parse: impl FnOnce() -> T) -> T {
    PARSING.store(true, Ordering::SeqCst);
    let parsed = parse();
    PARSING.store(false, Ordering::SeqCst);
    parsed
}

pub fn catch_parser_overflow() {
    extern "C" fn on_fault(_signal: libc::c_int) {
        if PARSING.load(Ordering::SeqCst) {
            exit(EXIT_PARSER_OVERFLOW);
        }
        // Returning repeats the fault. `SA_RESETHAND` would not do, since wasmtime's handler may be calling us.
        // SAFETY: `signal` may be called in a signal handler.
        unsafe { libc::signal(libc::SIGSEGV, libc::SIG_DFL) };
    }
    // SAFETY: all zeroes is a valid `sigaction`, and the handler is async-signal-safe.
    // It runs on the alternate stack that Rust's runtime gives the main thread.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_fault as extern "C" fn(libc::c_int) as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
    }
}
