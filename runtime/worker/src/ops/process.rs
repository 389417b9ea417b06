//! What `process` tells about the worker.

use deno_core::{OpState, op2, v8};
use rustix::fs::Mode;
use rustix::process::{self as system, Pid};
use serde::Serialize;

use crate::link::resource_usage;

#[derive(Serialize)]
struct Identity {
    pid: i32,
    ppid: i32,
    uid: u32,
    gid: u32,
    groups: Vec<u32>,
}

#[op2]
#[serde]
fn op_identity() -> Identity {
    Identity {
        pid: system::getpid().as_raw_pid(),
        ppid: Pid::as_raw(system::getppid()),
        uid: system::getuid().as_raw(),
        gid: system::getgid().as_raw(),
        groups: system::getgroups().unwrap_or_default().into_iter().map(|group| group.as_raw()).collect(),
    }
}

#[op2]
#[string]
fn op_v8_version() -> &'static str {
    v8::V8::get_version()
}

#[op2]
#[string]
fn op_architecture() -> &'static str {
    std::env::consts::ARCH
}

/// Empty unless the C library is glibc.
#[op2]
#[string]
fn op_libc_version() -> String {
    #[cfg(target_env = "gnu")]
    // SAFETY: glibc returns a static string.
    return unsafe { std::ffi::CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy().into_owned();
    #[cfg(not(target_env = "gnu"))]
    String::new()
}

#[op2(fast)]
fn op_umask(mask: u32) -> u32 {
    system::umask(Mode::from_bits_truncate(mask)).bits()
}

/// In the order of `process.resourceUsage()`.
#[op2]
#[serde]
fn op_resource_usage() -> Vec<f64> {
    let used = resource_usage();
    let micros = |time: libc::timeval| time.tv_sec * 1_000_000 + time.tv_usec;
    let times = [micros(used.ru_utime), micros(used.ru_stime)];
    let memory = [used.ru_maxrss, used.ru_ixrss, used.ru_idrss, used.ru_isrss];
    let paging = [used.ru_minflt, used.ru_majflt, used.ru_nswap, used.ru_inblock, used.ru_oublock];
    let switching = [used.ru_msgsnd, used.ru_msgrcv, used.ru_nsignals, used.ru_nvcsw, used.ru_nivcsw];
    [&times[..], &memory, &paging, &switching].concat().into_iter().map(|count| count as f64).collect()
}

/// `performance.now()` counts from here, not from when the spare was started.
#[op2(fast)]
fn op_restart_clock(state: &mut OpState) {
    state.put(deno_web::StartTime::default());
}

/// An empty name means the system's zone.
#[op2(nofast)]
fn op_set_time_zone(scope: &mut v8::PinScope<'_, '_>, #[string] zone: String) {
    // SAFETY: V8's other threads compile and collect; none reads the environment.
    unsafe {
        match zone.as_str() {
            zone if zone.is_empty() || zone.contains('\0') => std::env::remove_var("TZ"),
            zone => std::env::set_var("TZ", zone),
        }
        unsafe extern "C" {
            fn tzset();
        }
        tzset();
    }
    scope.date_time_configuration_change_notification(v8::TimeZoneDetection::Redetect);
}

deno_core::extension!(
    process,
    ops = [
        op_identity,
        op_v8_version,
        op_architecture,
        op_libc_version,
        op_umask,
        op_resource_usage,
        op_restart_clock,
        op_set_time_zone
    ]
);
