//! Measures a worker from outside, where nothing that it does can interfere.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Mutex;
use std::time::Duration;

use run_code_protocol::worker::Meter;
use run_code_protocol::{Limits, MB};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal};

const BUSY_INTERVAL: Duration = Duration::from_millis(10);
const IDLE_INTERVAL: Duration = Duration::from_millis(50);
/// The worker judges live memory itself. This much resident memory, beyond twice the limit, ends it
/// even inside a builtin that never lets it look: room for garbage, the young generation and compilers.
const RESIDENT_SLACK_BYTES: u64 = 128 * MB as u64;

fn most_resident_bytes(limits: Limits) -> u64 {
    2 * limits.memory_bytes() as u64 + RESIDENT_SLACK_BYTES
}

#[derive(Clone, Copy)]
pub enum Exceeded {
    Cpu,
    Memory,
}

pub struct Watchdog {
    pid: Pid,
    /// None if the worker was so quick that it has gone already.
    handle: Option<OwnedFd>,
    idle: Meter,
    latest: Mutex<Meter>,
}

impl Watchdog {
    /// `lane` is a socket that the worker made, so the kernel can name the worker in our terms.
    pub fn new(lane: impl AsFd, idle: Meter) -> io::Result<Self> {
        let pid = rustix::net::sockopt::socket_peercred(lane)?.pid;
        let handle = match rustix::process::pidfd_open(pid, PidfdFlags::empty()) {
            Err(Errno::SRCH | Errno::INVAL | Errno::NOENT) => None,
            opened => Some(opened?),
        };
        Ok(Self { pid, handle, idle, latest: Mutex::new(idle) })
    }

    pub async fn until_exceeded(&self, limits: Limits) -> Exceeded {
        self.until_past(limits.cpu_ms, most_resident_bytes(limits)).await
    }

    /// Gives the same limits as the jail's init measures them, which is for the whole process.
    pub fn for_init(&self, limits: Limits) -> Meter {
        Meter {
            cpu: self.idle.cpu.saturating_add(Duration::from_millis(limits.cpu_ms)),
            peak_resident_bytes: self.idle.peak_resident_bytes.saturating_add(most_resident_bytes(limits)),
        }
    }

    pub async fn until_past(&self, cpu_ms: u64, resident_bytes: u64) -> Exceeded {
        let mut interval = BUSY_INTERVAL;
        let mut before = Duration::ZERO;
        loop {
            tokio::time::sleep(interval).await;
            self.sample();
            let used = self.used();
            if used.peak_resident_bytes > resident_bytes {
                return Exceeded::Memory;
            }
            if used.cpu > Duration::from_millis(cpu_ms) {
                return Exceeded::Cpu;
            }
            interval = if used.cpu == before { IDLE_INTERVAL } else { BUSY_INTERVAL };
            before = used.cpu;
        }
    }

    /// A worker that has just ended gives no readings, and the last ones stand.
    pub fn sample(&self) {
        let cpu = self.cpu_time().unwrap_or_default();
        self.record(Meter { cpu, peak_resident_bytes: self.resident_bytes().unwrap_or_default() });
    }

    pub fn record(&self, reading: Meter) {
        if let Ok(mut latest) = self.latest.lock() {
            latest.cpu = latest.cpu.max(reading.cpu);
            latest.peak_resident_bytes = latest.peak_resident_bytes.max(reading.peak_resident_bytes);
        }
    }

    /// Above an idle worker.
    pub fn used(&self) -> Meter {
        let latest = self.latest.lock().map_or(self.idle, |latest| *latest);
        Meter {
            cpu: latest.cpu.saturating_sub(self.idle.cpu),
            peak_resident_bytes: latest.peak_resident_bytes.saturating_sub(self.idle.peak_resident_bytes),
        }
    }

    pub fn kill(&self) {
        if let Some(handle) = &self.handle {
            // It may have ended already.
            let _ = rustix::process::pidfd_send_signal(handle, Signal::KILL);
        }
    }

    fn cpu_time(&self) -> Option<Duration> {
        let mut clock = 0;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: both calls write only to the variables that they are given.
        let read = unsafe {
            libc::clock_getcpuclockid(self.pid.as_raw_pid(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        read.then(|| Duration::new(time.tv_sec.unsigned_abs(), time.tv_nsec as u32))
    }

    fn resident_bytes(&self) -> Option<u64> {
        let statm = std::fs::read_to_string(format!("/proc/{}/statm", self.pid.as_raw_pid())).ok()?;
        let pages: u64 = statm.split(' ').nth(1)?.parse().ok()?;
        Some(pages * rustix::param::page_size() as u64)
    }
}
