//! The log of all four processes, which is off unless `PI_RUN_CODE_LOG` names a level.
//!
//! The fork server, an init and a worker write to a pipe, and the supervisor copies that to its standard error. So no
//! jailed process holds the user's terminal. No event may hold a snippet, an argument, a URL or a variable's value.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::OnceLock;

use run_code_policy::quote;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::layer::SubscriberExt;

const VARIABLE: &str = "PI_RUN_CODE_LOG";
const MAX_LINE_BYTES: u64 = 4096;

static PIPE: OnceLock<File> = OnceLock::new();

/// Starts the log on standard error if the variable is set, and gives its level.
pub fn start() -> Option<Level> {
    static LEVEL: OnceLock<Option<Level>> = OnceLock::new();
    *LEVEL.get_or_init(|| {
        let asked = std::env::var(VARIABLE).ok().filter(|asked| !["", "0", "off"].contains(&asked.trim()))?;
        // `1`, `true` and the like ask for a log too, and errors alone would show nothing.
        let level = asked.trim().parse().ok().filter(|_| asked.trim() != "1").unwrap_or(Level::DEBUG);
        subscribe(level, io::stderr);
        Some(level)
    })
}

/// Starts the log of a fork server, which its descendants inherit.
pub fn start_on_pipe(level: &str, pipe: OwnedFd) {
    let pipe = PIPE.get_or_init(|| pipe.into());
    subscribe(level.parse().unwrap_or(Level::DEBUG), move || pipe);
}

/// Gives the descriptor that a forked process must keep open in order to log.
pub fn descriptor() -> Option<RawFd> {
    PIPE.get().map(AsRawFd::as_raw_fd)
}

/// Makes the pipe for a fork server's log, and copies it to standard error until all its writers have ended.
pub fn relay() -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            let shown = quote::plain(String::from_utf8_lossy(&line).trim_end()) + "\n";
            // A log is not worth failing for.
            let _ = io::stderr().write_all(shown.as_bytes());
            line.clear();
        }
    })?;
    Ok(writer.into())
}

fn subscribe(level: Level, writer: impl for<'w> MakeWriter<'w> + Send + Sync + 'static) {
    // Only our own crates are heard, since libraries log requests with their headers.
    let ours = Targets::new().with_target("run_code", level).with_target("pi_run_code", level);
    let subscriber = tracing_subscriber::fmt().with_max_level(level).with_writer(writer).finish().with(ours);
    // A program that embeds the library may have a subscriber of its own, which then gets the events.
    let _ = tracing::subscriber::set_global_default(subscriber);
}
