//! The policy as a Landlock ruleset. Landlock can only grant whole trees, so a readable tree that
//! holds something hidden is granted entry by entry. That also shuts out what appears in it later.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope,
};
use run_code_policy::{Access, FileRule, Kind, Policy, Profile, Reason, Right, Source, holds};
use run_code_protocol::jail::landlock_abi;
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};

use super::Step;
use crate::broker::is_kernels;

/// Pinned, so that a newer kernel or crate cannot change the jail.
const NEWEST_ABI: u32 = landlock_abi::UNIX_SOCKETS;
/// `/dev/tty` is never the user's terminal, since each command has a session of its own.
const SHARED_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub struct Plan {
    pub abi: u32,
    pub has_namespaces: bool,
    /// Whether the host's Unix sockets are out of reach.
    pub hides_sockets: bool,
    /// Whether the broker is to make every TCP connection.
    pub refuses_tcp: bool,
}

pub fn abi() -> u32 {
    const ASK_FOR_VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_FOR_VERSION) };
    u32::try_from(version).unwrap_or(0).min(NEWEST_ABI)
}

struct Grants<'a> {
    ruleset: RulesetCreated,
    policy: &'a Policy,
    abi: ABI,
    handled: BitFlags<AccessFs>,
}

pub fn restrict(policy: &Policy, plan: Plan) -> io::Result<()> {
    let abi = ABI::from(plan.abi as i32);
    let mut handled = AccessFs::from_all(abi);
    handled.set(AccessFs::ResolveUnix, plan.hides_sockets && plan.abi >= landlock_abi::UNIX_SOCKETS);
    let create = || {
        let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled)?;
        if plan.abi >= landlock_abi::SCOPES && plan.hides_sockets {
            ruleset = ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket)?;
        }
        if plan.refuses_tcp { ruleset.handle_access(AccessNet::ConnectTcp)?.create() } else { ruleset.create() }
    };
    let mut grants = Grants { ruleset: create().step("create a Landlock ruleset")?, policy, abi, handled };

    // The init finds its processes there, and V8 its own memory. Landlock keeps other processes' secrets.
    grants.add(Path::new("/proc"), AccessFs::from_read(abi))?;
    if policy.profile != Profile::None && (plan.has_namespaces || !policy.brokered) {
        // Bun and others list each directory above the project. With mounts, those hold only what is shown. Without, the
        // broker opens just those.
        grants.add(Path::new("/"), AccessFs::ReadDir.into())?;
    }
    for rule in &policy.files {
        match rule.source {
            Source::Processes => {}
            Source::Devices => grants.add_devices(plan.has_namespaces)?,
            // With no mount, the real file is at that path.
            Source::Replaced(_) if !plan.has_namespaces => {}
            Source::Host | Source::Replaced(_) | Source::Layered { .. } => grants.add_rule(rule)?,
        }
    }
    enforce(grants.ruleset)
}

fn enforce(ruleset: RulesetCreated) -> io::Result<()> {
    match ruleset.restrict_self().step("apply Landlock")?.ruleset {
        RulesetStatus::FullyEnforced => Ok(()),
        _ => Err(io::Error::other("the kernel did not enforce all of the Landlock ruleset")),
    }
}

fn handling(rights: BitFlags<AccessFs>) -> io::Result<RulesetCreated> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(rights);
    ruleset.and_then(Ruleset::create).step("create a Landlock ruleset")
}

/// Lets the broker, and so all that the init starts, write nothing but the writable places and our state directory.
pub fn restrict_broker(policy: &Policy, abi: u32, state: Option<OwnedFd>) -> io::Result<()> {
    let abi = ABI::from(abi as i32);
    let handled = AccessFs::from_write(abi) & !AccessFs::ResolveUnix & !AccessFs::IoctlDev;
    let mut grants = Grants { ruleset: handling(handled)?, policy, abi, handled };
    for rule in &policy.files {
        // A redacted copy of git's config takes each change that the real file takes.
        if let Some(copy) = policy.copy_shown_at(&rule.path).filter(|_| policy.is_left_to_broker(&rule.path)) {
            grants.add(if policy.namespaces { &rule.path } else { copy }, handled)?;
        }
    }
    for rule in policy.files.iter().filter(|rule| rule.right == Right::Write && rule.reason != Reason::Pinned) {
        // In the host's own `/tmp` it makes only the symlinks of `temp.rs`.
        let is_redirected = policy.redirect(&rule.path).is_some();
        grants.add(&rule.path, if is_redirected { AccessFs::MakeSym | AccessFs::RemoveFile } else { handled })?;
    }
    // The inner ruleset says which devices may be written.
    grants.add(Path::new("/dev"), AccessFs::WriteFile | AccessFs::Truncate)?;
    if let Some(state) = state {
        (&mut grants.ruleset).add_rule(PathBeneath::new(state, handled)).step("grant the history")?;
    }
    enforce(grants.ruleset)
}

/// Enters a domain that forbids nothing more of use. From inside one, no process outside it can be traced.
pub fn enter_inner_domain() -> io::Result<()> {
    enforce(handling(AccessFs::MakeBlock.into())?)
}

impl Grants<'_> {
    fn add_rule(&mut self, rule: &FileRule) -> io::Result<()> {
        match (rule.right, rule.found.map(|found| found.kind)) {
            (Right::Hidden, _) | (_, None | Some(Kind::Link)) => Ok(()),
            (Right::Read, _) => self.add_readable(&rule.path),
            // A socket can be reached only through a grant that names it.
            (Right::Write, Some(Kind::File)) => self.add(&rule.path, self.for_writing(&rule.path)),
            (Right::Write, _) => self.add(&rule.path, self.for_writing(&rule.path) & !AccessFs::ResolveUnix),
        }
    }

    /// Gives the rights to a writable place. With a broker, they allow no change but binding a socket.
    fn for_writing(&self, path: &Path) -> BitFlags<AccessFs> {
        let unrecorded = AccessFs::from_read(self.abi) | AccessFs::MakeSock | AccessFs::ResolveUnix;
        if self.policy.brokered && !is_kernels(path) { unrecorded } else { self.handled }
    }

    fn add_readable(&mut self, path: &Path) -> io::Result<()> {
        let conceals = |rule: &FileRule| rule.right == Right::Hidden || !rule.source.shows_host();
        if !self.policy.files.iter().any(|rule| conceals(rule) && holds(path, &rule.path) && rule.path != path) {
            return self.add(path, AccessFs::from_read(self.abi));
        }
        self.add(path, AccessFs::ReadDir.into())?;
        // In a directory that cannot be listed, only what has a rule of its own is granted.
        for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
            let entry = entry.path();
            let has_own_rule = self.policy.files.iter().any(|rule| rule.path.as_os_str() == entry.as_os_str());
            if !has_own_rule && self.policy.allows(Access::Read, &entry) {
                self.add_readable(&entry)?;
            }
        }
        Ok(())
    }

    fn add_devices(&mut self, are_our_own: bool) -> io::Result<()> {
        let to_use =
            AccessFs::ReadFile | AccessFs::ReadDir | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
        let devices: &[&str] = if are_our_own { &["/dev"] } else { &SHARED_DEVICES };
        devices.iter().try_for_each(|device| self.add(Path::new(device), to_use))?;
        // POSIX semaphores, such as those of Python's multiprocessing.
        let shared = Path::new("/dev/shm");
        self.add(shared, self.for_writing(shared) & !AccessFs::ResolveUnix)
    }

    /// What has gone, or is a symlink, gets no grant.
    fn add(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let Ok(handle) = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) else {
            return Ok(());
        };
        let is_directory = FileType::from_raw_mode(rustix::fs::fstat(&handle)?.st_mode).is_dir();
        let rights = rights & self.handled & if is_directory { BitFlags::all() } else { AccessFs::from_file(self.abi) };
        if !rights.is_empty() {
            (&mut self.ruleset)
                .add_rule(PathBeneath::new(handle, rights))
                .step(format_args!("grant {}", path.display()))?;
        }
        Ok(())
    }
}
