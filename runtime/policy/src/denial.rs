//! A refusal: what was attempted, why it is not allowed, and what would allow it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Front, List, Profile, Reason, Remedy, Right, quote};

/// It has no `Display`, so that it cannot become a string before the front is known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Denial {
    pub refused: Refused,
    pub cause: Cause,
    /// If a directory cannot be moved for what it holds, the place that `cause` is about.
    pub holds: Option<String>,
    pub remedy: Remedy,
}

impl Denial {
    pub fn new(refused: Refused, cause: Cause, remedy: Remedy) -> Box<Self> {
        Box::new(Self { refused, cause, holds: None, remedy })
    }

    /// Says which key of git's config was not harmless, if that is known.
    pub fn of_git_key(mut self: Box<Self>, key: Option<String>) -> Box<Self> {
        self.cause = key.map_or(self.cause, |key| Cause::GitKey(quote::plain(&key).to_string()));
        self
    }

    /// Marks the place that the remedy would create as a directory.
    pub fn of_directory(mut self: Box<Self>) -> Box<Self> {
        if let Remedy::CreateAndGrant(place) = &mut self.remedy
            && !place.ends_with('/')
        {
            place.push('/');
        }
        self
    }

    /// Says what was refused and why, in a sentence that is the same on every front.
    pub fn fact(&self) -> String {
        let holds = self.holds.as_ref().map(|place| format!("it holds {place}, and ")).unwrap_or_default();
        format!("{} is not allowed: {holds}{}.", self.refused, self.cause)
    }

    pub fn words(&self, front: Front) -> String {
        format!("{} {}", self.fact(), self.usable_remedy().words(front))
    }

    /// Gives the remedy, as a line of the config if no call can be granted it.
    pub fn usable_remedy(&self) -> Remedy {
        match (&self.remedy, &self.cause) {
            (
                Remedy::Grant(list, entry),
                Cause::Hidden(Reason::OwnFiles | Reason::AgentDirectory | Reason::PiDirectory)
                | Cause::Protected(_, Reason::OwnFiles | Reason::PiDirectory),
            ) => Remedy::Configure(vec![(*list, entry.clone())]),
            (remedy, _) => remedy.clone(),
        }
    }
}

/// What was attempted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refused {
    Read { path: String },
    Write { path: String },
    Remove { path: String },
    Command { program: String },
    Host { host: String, port: u16 },
    Listen { address: String },
    Socket { path: String },
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, object) = match self {
            Self::Read { path } => ("reading", path),
            Self::Write { path } => ("writing", path),
            Self::Remove { path } => ("removing or replacing", path),
            Self::Command { program } => ("running", program),
            Self::Host { host, port } => ("connecting to", &with_port(host, *port)),
            Self::Socket { path } => ("connecting to", path),
            Self::Listen { address } => ("listening on", address),
        };
        write!(out, "{verb} {}", quote::plain(object))
    }
}

pub(crate) fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') && !host.starts_with('[') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Why it was refused. Each `String` is a path or a host that is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// An entry of `deny` covers this place or host.
    Denied(List, String),
    /// The profile does not give this right here, and no grant does.
    NotGranted(Profile, Right),
    Hidden(Reason),
    /// This place is read-only, whatever is granted above it.
    Protected(String, Reason),
    /// This key of git's config is not among the harmless ones.
    GitKey(String),
    /// The mode of this directory kept us from finding what in it must be hidden.
    Barred(String),
    /// It cannot be moved, because something protected is reached through it.
    Pinned,

    HostProcesses,
    HostDevices,
    HostSocket,
    /// The kernel has no wall for commands.
    Unconfined,
    NoFiles(Profile),
    NoCommands(Profile),
    NoNetwork(Profile),
    UnlistedHost,
    /// It is not listed, and asking the user brought no yes.
    RefusedHost,
    InvalidHost,
    LinkLocal(String),
    NotLoopback,
    /// The name leads to this machine's loopback, which a remote run does not have.
    HostLoopback,
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied(list, covered) => write!(out, "deny.{list} covers {covered}"),
            Self::NotGranted(profile, right) => {
                let done = if *right == Right::Write { "written" } else { "read" };
                write!(out, "under the {profile} profile it is outside what can be {done}")
            }
            Self::Hidden(reason) => out.write_str(describe(reason)),
            Self::Protected(place, reason) => write!(out, "{place} is read-only because {}", describe(reason)),
            Self::GitKey(key) => write!(out, "a change of {key} could make git run code, or send a push elsewhere"),
            Self::Barred(place) => {
                write!(out, "{place} is hidden because its mode keeps the sandbox from examining it")
            }
            Self::Pinned => out.write_str("the sandbox keeps it in place, though what it holds can change"),

            Self::HostProcesses => out.write_str("the host's processes and kernel settings are out of reach"),
            Self::HostDevices => out.write_str("the host's devices are hidden"),
            Self::HostSocket => out.write_str("that socket belongs to a program outside this run"),
            Self::Unconfined => {
                out.write_str("this kernel has neither user namespaces nor Landlock, so nothing would confine it")
            }
            Self::NoFiles(profile) => write!(out, "the {profile} profile has no files"),
            Self::NoCommands(profile) => write!(out, "the {profile} profile runs no commands"),
            Self::NoNetwork(profile) => write!(out, "the {profile} profile has no network"),
            Self::UnlistedHost => out.write_str("allow.net does not list it"),
            Self::RefusedHost => out.write_str("allow.net does not list it, and the user has not allowed it"),
            Self::InvalidHost => out.write_str("that is no host name or address"),
            Self::LinkLocal(address) => write!(out, "{address} is a link-local address"),
            Self::NotLoopback => out.write_str("a run listens on loopback only, such as 127.0.0.1"),
            Self::HostLoopback => out.write_str(
                "it leads to this machine's loopback, and a run on a remote back end has that of its environment",
            ),
        }
    }
}

fn describe(reason: &Reason) -> &'static str {
    match reason {
        Reason::DotEntry => "the dot-entries of the home directory are hidden",
        Reason::Credentials => "files that hold credentials are hidden",
        Reason::AgentDirectory => "Pi's agent directory is hidden",
        Reason::HostServices => "the host's services, processes and devices are hidden",
        Reason::HostTemp => "the host's temp directory is hidden (os.tmpdir() gives the run's own)",
        Reason::OwnFiles => "it belongs to pi-run-code itself",
        Reason::PiDirectory => "it sets what Pi and later runs may do",
        Reason::EditorConfig => "it can make another agent or an editor run code",
        Reason::GitControl => "it can make git run code",
        Reason::Authorities => "it says which servers can be given a credential",
        Reason::ProjectMarker => "it would widen the project of the next run",
        _ => "the policy hides it",
    }
}
