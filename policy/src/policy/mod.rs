//! The rights of one run, and the questions that ops ask of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::net::IpAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::denial::by_allowing_shell;
use crate::files::{Ceiling, HomeGuard};
use crate::variables::VariablePolicy;
use crate::{Denial, FileRule, Found, Kind, NetworkPolicy, Profile, Reach, Reason, Refused, Right, Source, quote};

mod wording;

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
    pub commands: bool,
    /// Commands run elsewhere, and `files` has only what this machine shares with that place.
    pub remote: bool,
    /// That place is a container of ours, whose image cannot be written.
    pub(crate) read_only_image: bool,
    pub(crate) variables: VariablePolicy,
    pub(crate) home: Option<HomeGuard>,
    /// Already folded into `files`. Kept so that a denial never suggests a grant that would lose.
    pub(crate) ceilings: Vec<Ceiling>,
    pub(crate) namespaces: bool,
    /// Differs when a file that the jail would mount or enumerate is another one.
    pub(crate) digest: u64,
}

impl Policy {
    /// All that the user may do.
    pub fn unconfined() -> Self {
        Self {
            profile: Profile::Host,
            network: NetworkPolicy::new(Profile::Host, Vec::new(), Vec::new()),
            commands: true,
            ..Self::with_files([("/".into(), Right::Write)])
        }
    }

    /// These rights to these real, absolute paths, and nothing else. No place is protected.
    pub fn with_files(rights: impl IntoIterator<Item = (PathBuf, Right)>) -> Self {
        let rule = |(path, right): (PathBuf, Right)| {
            let found = path.symlink_metadata().ok().as_ref().map(Found::from);
            FileRule { path, right, source: Source::Host, found, reason: Reason::Profile }
        };
        let rights = BTreeMap::from_iter([("/".into(), Right::Hidden)].into_iter().chain(rights));
        Self { files: rights.into_iter().map(rule).collect(), ..Self::default() }
    }

    /// Whether there is anything for the kernel to enforce.
    pub fn needs_jail(&self) -> bool {
        let all_files = matches!(&self.files[..], [only] if only.right == Right::Write);
        !(self.profile == Profile::Host && all_files && self.network.reach() == Reach::Open)
    }

    /// Judges `real`, an absolute path with no symlink in it.
    pub fn check_file(&self, access: Access, real: &Path) -> Result<(), Denial> {
        let path = tidy(real);
        let right = self.right_at(&path);
        let allowed = match access {
            Access::Inspect => right > Right::Hidden || self.rules_within(&path).any(|rule| rule.right > Right::Hidden),
            Access::Read => right > Right::Hidden,
            Access::Write => right == Right::Write,
            Access::Remove => right == Right::Write && self.rules_within(&path).next().is_none(),
        };
        if allowed { Ok(()) } else { Err(self.refusal(access, &path)) }
    }

    /// The note for a command that failed on `path`, or for a file that was missed there.
    pub fn explain(&self, access: Access, path: &Path) -> Option<String> {
        if !path.is_absolute() || (self.remote && !self.shares(&tidy(path))) {
            return None;
        }
        if let Err(denial) = self.check_file(access, path) {
            return Some(format!("The sandbox stood in the way: {denial}"));
        }
        let path = tidy(path);
        let rule = self.rule_at(&path)?;
        let Source::Replaced(private) = &rule.source else { return None };
        let is_temp = rule.found.is_some_and(|found| found.kind == Kind::Directory);
        (is_temp && matches!(access, Access::Inspect | Access::Read)).then(|| {
            let (shown, private) = (quote::path(&rule.path), quote::path(private));
            format!(
                "{shown} is private to this project (on the host it is {private}), so the host's {} is not seen. {}",
                quote::path(&path),
                crate::denial::by_granting("read", &path.to_string_lossy()),
            )
        })
    }

    /// Where the host keeps what a run sees at `path`.
    pub fn host_path(&self, path: &Path) -> PathBuf {
        let path = tidy(path);
        match self.rule_at(&path) {
            Some(FileRule { path: shown, source: Source::Replaced(host), .. }) => {
                host.iter().chain(path.iter().skip(shown.iter().count())).collect()
            }
            _ => path.into_owned(),
        }
    }

    /// Home, if it can be written while its dot-entries are hidden.
    pub fn writable_home(&self) -> Option<&Path> {
        self.home.as_ref().map(|home| home.path.as_path()).filter(|home| self.right_at(home) == Right::Write)
    }

    pub fn check_command(&self, program: &str) -> Result<(), Denial> {
        self.commands.then_some(()).ok_or_else(|| Denial {
            refused: Refused::Command { program: program.to_owned() },
            why: format!("the {} profile runs no commands", self.profile),
            remedy: by_allowing_shell(),
        })
    }

    /// See [`NetworkPolicy::check_host`].
    pub fn check_host(&self, host: &str, port: u16) -> Result<(), Denial> {
        self.network.check_host(host, port)
    }

    /// See [`NetworkPolicy::check_address`].
    pub fn check_address(&self, host: &str, address: IpAddr, port: u16) -> Result<(), Denial> {
        self.network.check_address(host, address, port)
    }

    pub fn check_listen(&self, address: IpAddr) -> Result<(), Denial> {
        self.network.check_listen(address)
    }

    /// Judges by the name alone. [`crate::Settings::environment`] also takes the value into account.
    pub fn passes_variable(&self, name: &str) -> bool {
        self.variables.passes(self.profile, name, "")
    }

    /// The note for a run that read a withheld variable.
    pub fn variable_note(&self, name: &str) -> String {
        self.variables.note(name)
    }

    pub(crate) fn rule_at(&self, path: &Path) -> Option<&FileRule> {
        self.files.iter().rfind(|rule| holds(&rule.path, path))
    }

    fn rules_within(&self, path: &Path) -> impl Iterator<Item = &FileRule> {
        self.files.iter().filter(move |rule| holds(path, &rule.path))
    }

    pub(crate) fn right_at(&self, path: &Path) -> Right {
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

    /// Whether `path` is in a dot-entry of home that has no rule because it did not exist.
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

/// For an entry of the host's `/proc`. `kcore` is the memory of them all.
fn is_another_process(name: &OsStr) -> bool {
    let number = name.to_str().and_then(|name| name.parse::<u32>().ok());
    name == "kcore" || number.is_some_and(|number| number != std::process::id())
}

/// `path.starts_with(directory)` for tidy paths, at a fraction of the cost.
pub fn holds(directory: &Path, path: &Path) -> bool {
    let (directory, path) = (directory.as_os_str().as_bytes(), path.as_os_str().as_bytes());
    let ends_a_name = path.get(directory.len()).is_none_or(|&next| next == b'/') || directory == b"/";
    ends_a_name && path.starts_with(directory)
}

/// Without `.`, `..` and spare slashes.
fn tidy(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_bytes();
    let pairs = bytes.iter().zip(bytes.iter().skip(1));
    let suspect = pairs.fold(false, |found, (&a, &b)| found | ((a == b'/') & ((b == b'.') | (b == b'/'))));
    if !suspect && !bytes.ends_with(b"/") {
        return Cow::Borrowed(path);
    }
    let mut tidied = PathBuf::with_capacity(bytes.len());
    for component in path.components() {
        match component {
            Component::ParentDir => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    Cow::Owned(tidied)
}
