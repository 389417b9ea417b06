use run_code_policy::Denial;
use serde::{Deserialize, Serialize};

/// A program to start. The descriptors sent with it become its 0, 1, 2 and onward, but for the gaps in `stdio`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    pub program: String,
    /// Begins with the name that the program is given for itself.
    pub argv: Vec<String>,
    pub cwd: String,
    pub env: Vec<(String, String)>,
    /// For each of the program's descriptors, whether one was sent. The others are the null device.
    pub stdio: Vec<bool>,
    /// Replaces the inherited file mode mask.
    pub umask: Option<u32>,
    /// Files of a remote back end, for gaps in `stdio`.
    #[serde(default)]
    pub remote_files: Vec<(usize, String)>,
    /// The number of a descriptor that is a pty, and is to be the program's controlling terminal.
    #[serde(default)]
    pub terminal: Option<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Signal {
    /// A process, or if negative a process group.
    pub pid: i32,
    pub signal: i32,
    /// Also reaches all that the process has started.
    pub tree: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExitStatus {
    Code(i32),
    Signal(i32),
}

impl ExitStatus {
    /// Gives the number that a shell has in `$?`.
    pub fn as_in_shell(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Refusal {
    Errno(i32),
    Denied(Box<Denial>),
}

/// Opens a new pty, and gives its master and its slave.
pub fn open_pty() -> rustix::io::Result<[std::os::fd::OwnedFd; 2]> {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags)?;
    unlockpt(&master)?;
    let slave = ioctl_tiocgptpeer(&master, flags)?;
    Ok([master, slave])
}
