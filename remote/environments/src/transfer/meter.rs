//! Tells how far a long upload or download has come.

use std::time::{Duration, Instant};

use crate::Executor;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Meter<'m> {
    environment: &'m str,
    /// Only an upload knows it.
    total: Option<u64>,
    bytes: u64,
    told: Instant,
}

impl<'m> Meter<'m> {
    pub fn sending(environment: &'m str, total: u64) -> Self {
        Self { total: Some(total), ..Self::receiving(environment) }
    }

    pub fn receiving(environment: &'m str) -> Self {
        Self { environment, total: None, bytes: 0, told: Instant::now() }
    }

    pub fn add(&mut self, bytes: usize, executor: &Executor) {
        self.bytes += bytes as u64;
        if self.told.elapsed() >= INTERVAL {
            self.told = Instant::now();
            executor.say(&match self.total {
                Some(total) => format!("Sent {} of {} to {}", size(self.bytes), size(total), self.environment),
                None => format!("Received {} from {}", size(self.bytes), self.environment),
            });
        }
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000_000 => format!("{} KB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// Gives a number with its noun: `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
