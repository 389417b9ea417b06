//! The rights of one run, and the questions that ops ask of them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::claims::{Ceiling, HomeGuard};
use crate::credentials::Diverted;
use crate::git::RepositoryRules;
use crate::tools::ToolRules;
use crate::variables::VariablePolicy;
use crate::{
    Cause, Denial, FileRule, HistorySettings, Kind, List, NetworkPolicy, Note, Profile, Reach, Reason, Refused, Remedy,
    Right, Source, holds, normalize, quote,
};

mod location;
mod mountless;
mod refusal;

pub use location::Location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    /// Learning that a path exists and what it is. Packages probe the ancestors of a grant this way.
    Inspect,
    Read,
    Write,
    /// Changing what a name leads to: unlink, rmdir, both ends of a rename, and a new link.
    Remove,
}

/// The rights of one run. The default grants nothing. It holds no secret, so a worker may have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub profile: Profile,
    /// Parents first, starting with `/`. The deepest rule wins.
    pub files: Vec<FileRule>,
    pub network: NetworkPolicy,
    pub diverted: Diverted,
    pub commands: bool,
    /// The memory that the commands on this machine may hold together.
    pub command_memory_mb: Option<u32>,
    pub location: Location,
    pub variables: VariablePolicy,
    pub home: Option<HomeGuard>,
    /// Already folded into `files`. Kept so that a denial never suggests a grant that would lose.
    pub ceilings: Vec<Ceiling>,
    pub repositories: RepositoryRules,
    pub tools: ToolRules,
    pub namespaces: bool,
    /// Whether every change of a file goes through the jail's broker. If not, the history rests on snapshots.
    pub brokered: bool,
    /// Whether commands cannot make Unix sockets, because nothing could keep those from the host's.
    pub lacks_unix_sockets: bool,
    /// Without it, no change is recorded.
    pub history: Option<HistorySettings>,
    /// Differs when a file that the jail would mount or enumerate is another one.
    pub digest: u64,
}

impl Policy {
    /// Makes the policy that allows all that the user may do.
    pub fn unconfined() -> Self {
        Self {
            profile: Profile::Host,
            network: NetworkPolicy::new(Profile::Host, Vec::new(), Vec::new()),
            commands: true,
            ..Self::with_files([("/".into(), Right::Write)])
        }
    }

    /// Makes a policy for `fs` alone, with these rights to these real, absolute paths. No place is protected.
    pub fn with_files(rights: impl IntoIterator<Item = (PathBuf, Right)>) -> Self {
        let rule = |(path, right)| FileRule { path, right, source: Source::Host, found: None, reason: Reason::Profile };
        let rights = BTreeMap::from_iter([("/".into(), Right::Hidden)].into_iter().chain(rights));
        Self { files: rights.into_iter().map(rule).collect(), ..Self::default() }
    }

    /// Says whether there is anything for the kernel to enforce.
    pub fn needs_jail(&self) -> bool {
        let all_files = matches!(&self.files[..], [only] if only.right == Right::Write);
        !(self.profile == Profile::Host && all_files && self.network.reach() == Reach::Open)
    }

    /// Says whether `access` to `real` is allowed. `real` is an absolute path with no symlink in it.
    pub fn allows(&self, access: Access, real: &Path) -> bool {
        let path = normalize(real);
        let right = self.right_at(&path);
        match access {
            Access::Inspect => right > Right::Hidden || self.rules_within(&path).any(|rule| rule.right > Right::Hidden),
            Access::Read => right > Right::Hidden,
            Access::Write => right == Right::Write,
            Access::Remove => right == Right::Write && self.rules_within(&path).next().is_none(),
        }
    }

    /// Decides as [`Self::allows`] does, and explains a refusal. The right grant depends on what is there, which
    /// `exists` tells. It is asked only about paths whose absence is no secret.
    pub fn check_file(&self, access: Access, real: &Path, exists: impl Fn(&Path) -> bool) -> Result<(), Box<Denial>> {
        if self.allows(access, real) { Ok(()) } else { Err(self.refusal(access, &normalize(real), &exists)) }
    }

    /// Says whether a run may learn that the host has nothing at a normalized path which the run cannot see.
    pub fn may_tell_absence(&self, path: &Path) -> bool {
        let is_secret = |ceiling: &Ceiling| ceiling.right == Right::Hidden && holds(&ceiling.path, path);
        let is_hosts = |rule: &FileRule| {
            !matches!(rule.source, Source::Processes | Source::Devices) && rule.reason != Reason::HostServices
        };
        self.profile != Profile::None
            && self.location == Location::Local
            && self.rule_at(path).is_some_and(is_hosts)
            && !self.ceilings.iter().any(is_secret)
    }

    /// Says whether all that keeps a normalized path from being written is a protection which the broker can lift.
    pub fn is_left_to_broker(&self, path: &Path) -> bool {
        let is_firm = |ceiling: &Ceiling| !ceiling.reason.can_be_asked_for() && holds(&ceiling.path, path);
        self.brokered
            && self.rule_at(path).is_some_and(|rule| rule.right == Right::Read && rule.reason.can_be_asked_for())
            && !self.ceilings.iter().any(is_firm)
    }

    /// Gives the note for a command that failed on `path`, or for a file that was missed there.
    pub fn explain(&self, access: Access, path: &Path, exists: impl Fn(&Path) -> bool) -> Option<Note> {
        let path = normalize(path);
        if !path.is_absolute() || self.is_remote(&path) {
            return None;
        }
        let is_read = matches!(access, Access::Inspect | Access::Read);
        let is_absent = || is_read && self.may_tell_absence(&path) && !exists(&path);
        if let Err(denial) = self.check_file(access, &path, &exists) {
            if is_absent() {
                return None;
            }
            return Some(Note::of_denial("The sandbox stood in the way", *denial));
        }
        let rule = self.rule_at(&path)?;
        let Source::Replaced(private) = &rule.source else { return None };
        let is_temp = rule.found.is_some_and(|found| found.kind == Kind::Directory);
        (is_temp && is_read && !is_absent()).then(|| {
            let (shown, private) = (quote::path(&rule.path), quote::path(private));
            let missed = quote::path(&path);
            let fact = format!(
                "{shown} is private to this project (on the host it is {private}), so the host's {missed} is not seen."
            );
            Note::run(fact).with(Remedy::Grant(List::Read, path.to_string_lossy().into_owned()))
        })
    }

    /// Gives the path at which the host keeps what a run sees at `path`.
    pub fn host_path(&self, path: &Path) -> PathBuf {
        let path = normalize(path);
        match self.rule_at(&path) {
            Some(FileRule { path: shown, source: Source::Replaced(host), .. }) => {
                host.iter().chain(path.iter().skip(shown.iter().count())).collect()
            }
            _ => path.into_owned(),
        }
    }

    /// Says whether a run can change the host's own file at a normalized path, and not just a private stand-in.
    pub fn writes_host(&self, path: &Path) -> bool {
        self.right_at(path) == Right::Write && self.rule_at(path).is_some_and(|rule| rule.source == Source::Host)
    }

    /// Gives the copy without credentials that stands for the file at a normalized path.
    pub fn copy_shown_at(&self, path: &Path) -> Option<&Path> {
        let rule = self.rule_at(path).filter(|rule| rule.found.is_some_and(|found| found.kind == Kind::File))?;
        if let Source::Replaced(copy) = &rule.source { Some(copy) } else { None }
    }

    /// Says whether the broker has to see reads, because no mount can be relied on to redact or hide a file. One in a writable
    /// place goes away when the user's own git replaces the file.
    pub fn traps_reads(&self) -> bool {
        let needs_it = |rule: &FileRule| {
            matches!(rule.source, Source::Replaced(_)) && (!self.namespaces || rule.reason == Reason::GitControl)
        };
        self.brokered && (self.files.iter().any(needs_it) || self.guards_reads())
    }

    /// Gives home, if it can be written while its dot-entries are hidden.
    pub fn writable_home(&self) -> Option<&Path> {
        self.home.as_ref().map(|home| home.path.as_path()).filter(|home| self.right_at(home) == Right::Write)
    }

    pub fn check_command(&self, program: &str) -> Result<(), Box<Denial>> {
        let refused = || Refused::Command { program: program.to_owned() };
        let denial = || Denial::new(refused(), Cause::NoCommands(self.profile), Remedy::AllowCommands);
        self.commands.then_some(()).ok_or_else(denial)
    }

    /// See [`NetworkPolicy::check_host`].
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Box<Denial>> {
        self.network.check_host(host, port)
    }

    /// See [`NetworkPolicy::check_address`].
    pub fn check_address(&self, host: &str, address: IpAddr, port: u16) -> Result<(), Box<Denial>> {
        self.network.check_address(host, address, port)
    }

    pub fn check_listen(&self, address: IpAddr) -> Result<(), Box<Denial>> {
        self.network.check_listen(address)
    }

    /// Gives the note for a run that read a withheld variable.
    pub fn variable_note(&self, name: &str) -> Note {
        self.variables.note(name)
    }

    /// Finds the deepest rule that covers a normalized path.
    pub fn rule_at(&self, path: &Path) -> Option<&FileRule> {
        self.files.iter().rfind(|rule| holds(&rule.path, path))
    }

    fn rules_within(&self, path: &Path) -> impl Iterator<Item = &FileRule> {
        self.files.iter().filter(move |rule| holds(path, &rule.path))
    }

    pub fn right_at(&self, path: &Path) -> Right {
        let Some(rule) = self.rule_at(path) else { return Right::Hidden };
        let names = || path.iter().skip(rule.path.iter().count());
        let most = match rule.source {
            Source::Processes if !self.namespaces && names().next().is_some_and(is_another_process) => Right::Hidden,
            Source::Devices => self.device_right(names().next()),
            _ if self.is_late_dot_entry(rule, path) => Right::Hidden,
            _ => Right::Write,
        };
        rule.right.min(most)
    }

    /// Says whether `path` is in a dot-entry of home that has no rule because it did not exist.
    fn is_late_dot_entry(&self, rule: &FileRule, path: &Path) -> bool {
        let hides = |home: &HomeGuard| home.hides(path) && holds(&rule.path, &home.path);
        rule.source == Source::Host && self.home.as_ref().is_some_and(hides)
    }

    fn device_right(&self, name: Option<&OsStr>) -> Right {
        match name.map(OsStr::as_bytes) {
            None => Right::Read,
            Some(b"null" | b"zero" | b"full" | b"random" | b"urandom" | b"shm" | b"tty") => Right::Write,
            Some(b"stdin" | b"stdout" | b"stderr" | b"fd") => Right::Write,
            Some(b"pts" | b"ptmx") if self.namespaces => Right::Write,
            Some(_) => Right::Hidden,
        }
    }
}

/// Judges an entry of the host's `/proc`. `kcore` is the memory of them all.
fn is_another_process(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.parse::<u32>().ok());
    name == "kcore" || number.is_some_and(|number| number != std::process::id())
}
