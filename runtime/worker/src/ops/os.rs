//! Facts about the machine, for `node:os`. None of them opens a path that the snippet chose.

use deno_core::op2;
use run_code_policy::accounts;
use rustix::process::{Pid, getpriority_process, getuid, setpriority_process};
use serde::Serialize;
use std::ffi::CStr;
use std::fs;

/// The kernel gives load averages as fixed-point numbers with this many steps to one.
const LOAD_SCALE: f64 = 65536.0;

#[derive(Serialize)]
struct SystemNames {
    system: String,
    host: String,
    release: String,
    version: String,
    machine: String,
}

#[op2]
#[serde]
fn op_os_names() -> SystemNames {
    let names = rustix::system::uname();
    let text = |name: &CStr| name.to_string_lossy().into_owned();
    SystemNames {
        system: text(names.sysname()),
        host: text(names.nodename()),
        release: text(names.release()),
        version: text(names.version()),
        machine: text(names.machine()),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SystemLoad {
    uptime_seconds: f64,
    load_averages: [f64; 3],
    total_bytes: f64,
    free_bytes: f64,
}

#[op2]
#[serde]
fn op_os_load() -> SystemLoad {
    let info = rustix::system::sysinfo();
    let unit = f64::from(info.mem_unit);
    SystemLoad {
        uptime_seconds: info.uptime as f64,
        load_averages: info.loads.map(|load| load as f64 / LOAD_SCALE),
        total_bytes: info.totalram as f64 * unit,
        free_bytes: info.freeram as f64 * unit,
    }
}

#[op2(fast)]
fn op_os_parallelism() -> u32 {
    std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
}

/// One of a fixed set of files in `/proc`; empty where the jail hides it.
#[op2]
#[string]
fn op_os_kernel_table(#[string] name: &str) -> String {
    match name {
        "cpuinfo" | "meminfo" | "stat" | "net/fib_trie" | "net/if_inet6" | "net/route" => {
            fs::read_to_string(format!("/proc/{name}")).unwrap_or_default()
        }
        _ => String::new(),
    }
}

/// An interface's MAC address; empty if there is no such interface, or the jail hides it.
#[op2]
#[string]
fn op_os_hardware_address(#[string] interface: &str) -> String {
    // The name is only compared, so that it cannot lead to another file.
    fs::read_dir("/sys/class/net")
        .into_iter()
        .flatten()
        .flatten()
        .find(|entry| entry.file_name() == interface)
        .and_then(|entry| fs::read_to_string(entry.path().join("address")).ok())
        .unwrap_or_default()
}

#[derive(Serialize)]
struct Account {
    uid: u32,
    gid: u32,
    username: Option<String>,
    homedir: Option<String>,
    shell: Option<String>,
}

#[op2]
#[serde]
fn op_os_account() -> Account {
    let (uid, text) = (getuid().as_raw(), fs::read_to_string(accounts::FILE).unwrap_or_default());
    let own = accounts::listed(&text).find(|account| account.uid == uid);
    let [username, homedir, shell] =
        own.map(|own| [own.name, own.home, own.shell].map(|field| Some(field.to_owned()))).unwrap_or_default();
    Account { uid, gid: rustix::process::getgid().as_raw(), username, homedir, shell }
}

/// An errno, which is 0 on success, and the process's niceness.
#[op2]
#[serde]
fn op_os_priority(#[smi] pid: i32) -> (i32, i32) {
    if pid < 0 {
        return (libc::ESRCH, 0);
    }
    match getpriority_process(Pid::from_raw(pid)) {
        Ok(priority) => (0, priority),
        Err(errno) => (errno.raw_os_error(), 0),
    }
}

/// Changes the worker's own niceness, and returns an errno or 0.
#[op2(fast)]
fn op_os_set_priority(#[smi] priority: i32) -> i32 {
    setpriority_process(None, priority).map_or_else(|errno| errno.raw_os_error(), |()| 0)
}

deno_core::extension!(
    os,
    ops = [
        op_os_names,
        op_os_load,
        op_os_parallelism,
        op_os_kernel_table,
        op_os_hardware_address,
        op_os_account,
        op_os_priority,
        op_os_set_priority,
    ]
);
