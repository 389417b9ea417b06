//! Works out the table of file rules from the profile, the config and the files as they are.

mod claims;
mod git;
mod git_config;
mod home;
mod lookalike;
mod remote;
mod scrub;
mod system;
mod tools;
mod workspace;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(crate) use self::claims::{Ceiling, HomeGuard};
use self::claims::{Claims, Rank};
use crate::config::{Listed, Merged};
use crate::denial::by_granting;
use crate::policy::holds;
use crate::survey::{Resolved, Survey};
use crate::{
    Backend, ConfigError, FileRule, Kind, Machine, Policy, Profile, Project, Reach, Reason, Right, Source, quote,
};

/// What comes of laying out the files, beside the rules.
pub(crate) struct LaidOut {
    /// They point tools at the private temp and caches.
    pub variables: Vec<(&'static str, PathBuf)>,
    pub notes: Vec<String>,
}

struct Plan<'p> {
    project: &'p Project,
    config: &'p Merged,
    backend: &'p Backend,
    machine: &'p Machine,
    survey: &'p mut Survey,
    claims: Claims,
    /// The real path of home.
    home: PathBuf,
    /// Where the write grants lead, whether they are honoured or not.
    write_grants: Vec<PathBuf>,
    /// Each `deny`, resolved, with the most that it leaves.
    denied: Vec<(PathBuf, Right, Reason)>,
    notes: Vec<String>,
}

/// Fills in the part of `policy` that is about files.
pub(crate) fn lay_out(
    policy: &mut Policy,
    project: &Project,
    config: &Merged,
    backend: &Backend,
    machine: &Machine,
    survey: &mut Survey,
) -> Result<LaidOut, ConfigError> {
    let home = survey.resolve(&project.home).real;
    let write_grants = config.allow_write.iter().map(|listed| survey.resolve(&listed.path).real).collect();
    let claims = Claims::default();
    let mut plan = Plan {
        project,
        config,
        backend,
        machine,
        survey,
        claims,
        home,
        write_grants,
        denied: Vec::new(),
        notes: Vec::new(),
    };
    if *backend != Backend::Local {
        plan.lay_out_remote(policy);
        return Ok(LaidOut { variables: Vec::new(), notes: plan.notes });
    }
    plan.add_denials();
    if config.profile == Profile::Host {
        plan.claims.grant(Path::new("/"), Rank::Implied, Right::Write, Reason::Profile);
        if !plan.denied.is_empty() || !config.deny_env.is_empty() {
            // The host's /proc has other processes' variables, and their unmasked view of the files.
            plan.add_processes(true);
        }
        if plan.denied.iter().any(|(path, ..)| holds(path, Path::new("/dev"))) {
            // A read-only mount either opens no device, the null device included, or lets each be written.
            plan.add_devices(true);
            plan.add_named_devices();
        }
        plan.finish(policy);
        return Ok(LaidOut { variables: Vec::new(), notes: plan.notes });
    }
    // The listing answers most later questions about home.
    plan.survey.list(&plan.home);
    plan.add_system(policy.commands, policy.network.reach() != Reach::None);
    plan.add_workspace();
    plan.add_git();
    let temp = plan.add_temp();
    let npm_config = plan.add_tools()?;
    plan.add_named_grants();
    policy.home = Some(plan.add_home());
    plan.claims.fence(&temp);
    plan.finish(policy);
    plan.note_idle_grants(policy);
    let variables =
        if config.profile == Profile::None { Vec::new() } else { plan.variables(policy, &temp, npm_config) };
    Ok(LaidOut { variables, notes: plan.notes })
}

impl Plan<'_> {
    fn add_denials(&mut self) {
        for (list, most) in [(&self.config.deny_read, Right::Hidden), (&self.config.deny_write, Right::Read)] {
            for Listed { path, entry } in list {
                if self.passes_over_process(path) {
                    continue;
                }
                let (real, reason) = (self.pin_way_to(path).real, Reason::Denied(Box::new(entry.clone())));
                if most == Right::Hidden && holds(&real, Path::new("/dev/null")) {
                    self.notes.push(format!(
                        "Denying {} hides /dev/null, without which most commands cannot start. The user can remove the entry.",
                        quote::path(path)
                    ));
                }
                self.claims.deny(&real, most, reason.clone());
                self.denied.push((real, most, reason));
            }
        }
    }

    /// `/proc/self` and `/dev/stdout` would stand for our own process, which no jail has.
    fn passes_over_process(&mut self, path: &Path) -> bool {
        let is_ours = self.survey.resolve(path).links.iter().any(|link| link == Path::new("/proc/self"));
        if is_ours {
            self.notes.push(format!(
                "The entry for {} is ignored: each process of a run has its own. The user can remove it.",
                quote::path(path)
            ));
        }
        is_ours
    }

    fn named_grants(&self) -> Vec<(PathBuf, Right)> {
        let lists = [(&self.config.allow_read, Right::Read), (&self.config.allow_write, Right::Write)];
        lists.iter().flat_map(|(list, right)| list.iter().map(|listed| (listed.path.clone(), *right))).collect()
    }

    fn add_named_grants(&mut self) {
        for (path, right) in self.named_grants() {
            let Some(resolved) = self.follow(&path).filter(|_| !self.passes_over_process(&path)) else { continue };
            self.grant(&resolved, Rank::Named, right, Reason::Granted);
            if right == Right::Write && resolved.kind == Some(Kind::Directory) && self.config.profile != Profile::Host {
                self.protect_top(&resolved.real);
            }
            if resolved.real == Path::new("/dev") {
                self.claims.grant(Path::new("/dev/null"), Rank::Implied, Right::Write, Reason::System);
            }
        }
    }

    /// The only grants that add anything to the `host` profile.
    fn add_named_devices(&mut self) {
        for (path, right) in self.named_grants() {
            if let Some(resolved) = self.follow(&path).filter(|resolved| holds(Path::new("/dev"), &resolved.real)) {
                self.grant(&resolved, Rank::Named, right, Reason::Granted);
            }
        }
    }

    /// Says so where a grant does not do what its author expects.
    fn note_idle_grants(&mut self, policy: &Policy) {
        for (path, right) in self.named_grants() {
            let resolved = self.survey.resolve(&path);
            let (shown, list) = (quote::path(&path), if right == Right::Read { "read" } else { "write" });
            let lowers = |ceiling: &&Ceiling| ceiling.right < right && holds(&ceiling.path, &resolved.real);
            let note = if policy.right_at(&resolved.real) >= right {
                let is_absent = |rule: &FileRule| rule.path == resolved.real && rule.found.is_none();
                if right == Right::Read || !policy.files.iter().any(is_absent) {
                    continue;
                }
                format!(
                    "{shown} is granted but does not exist, so the kernel cannot allow writing it. Create it, or grant its directory."
                )
            } else if let Some(link) = self.planted_link(&resolved) {
                let (link, remedy) = (quote::path(link), by_granting(list, &resolved.real.to_string_lossy()));
                format!(
                    "The grant of {shown} is ignored: it leads through the symlink {link}, which a run could have made. {remedy}"
                )
            } else if let Some(ceiling) = policy.ceilings.iter().find(lowers).filter(|ceiling| !ceiling.is_deny()) {
                let (place, remedy) = (quote::path(&ceiling.path), by_granting(list, &ceiling.path.to_string_lossy()));
                format!("The grant of {shown} only allows reading, because {place} is protected. {remedy}")
            } else {
                continue;
            };
            self.notes.push(note);
        }
    }

    /// Whether this run, or one like it, could have put something at `real`.
    fn is_writable_here(&self, real: &Path) -> bool {
        let project = self.project;
        (holds(project.path(), real) && !project.is_home_or_above(project.path()))
            || holds(project.state_dir(), real)
            || self.write_grants.iter().any(|grant| holds(grant, real))
    }

    /// Likewise for the runs of any project.
    fn is_writable_anywhere(&mut self, real: &Path) -> bool {
        let project = self.project;
        let mut above = real.ancestors().skip(1).take_while(|directory| !project.is_home_or_above(directory));
        self.is_writable_here(real)
            || above.any(|directory| self.survey.kind(&project.state.record_of(directory)).is_some())
    }

    fn planted_link<'r>(&mut self, resolved: &'r Resolved) -> Option<&'r PathBuf> {
        resolved.links.iter().find(|link| self.is_writable_anywhere(link))
    }

    /// Where a path that is to be granted leads, unless a run could have had a say in that.
    fn follow(&mut self, path: &Path) -> Option<Resolved> {
        let resolved = self.survey.resolve(path);
        self.planted_link(&resolved).is_none().then_some(resolved)
    }

    fn grant(&mut self, resolved: &Resolved, rank: Rank, right: Right, reason: Reason) {
        self.claims.grant(&resolved.real, rank, right, reason);
        self.show_links(resolved, rank);
    }

    fn show_links(&mut self, resolved: &Resolved, rank: Rank) {
        for link in &resolved.links {
            self.claims.grant(link, rank, Right::Read, Reason::Link);
        }
    }

    /// Makes a path readable if it exists.
    fn show(&mut self, path: &Path, reason: Reason) {
        if let Some(resolved) = self.follow(path).filter(|resolved| resolved.kind.is_some()) {
            self.grant(&resolved, Rank::Implied, Right::Read, reason);
        }
    }

    /// Resolves a path that must go on leading where it does.
    fn pin_way_to(&mut self, path: &Path) -> Resolved {
        let resolved = self.survey.resolve(path);
        resolved.links.iter().for_each(|link| self.claims.pin(link));
        resolved
    }

    /// Hides a path if it exists, even from a grant of its directory.
    fn hide(&mut self, path: &Path, reason: Reason) {
        let resolved = self.pin_way_to(path);
        if resolved.kind.is_some() {
            self.claims.hide(&resolved.real, Rank::Named, reason);
        }
    }

    /// Makes a path read-only, whether it exists or not.
    fn protect(&mut self, path: &Path, reason: Reason) -> Resolved {
        let resolved = self.pin_way_to(path);
        // Behind a link it may have any name, and only a directory called .pi is to be renamed aside.
        let reason = if reason == Reason::PiDirectory && !resolved.real.ends_with(".pi") {
            Reason::EditorConfig
        } else {
            reason
        };
        // `core.hooksPath = /dev/null` is how hooks are switched off.
        if resolved.real != Path::new("/dev/null") {
            self.claims.protect(&resolved.real, reason);
        }
        resolved
    }

    /// One run could close a directory, so that the next finds nothing in it to guard, and then opens it.
    fn hide_barred_directories(&mut self) {
        let user = rustix::process::geteuid().as_raw();
        for directory in self.survey.barred_directories() {
            // Only its owner can change a mode.
            if !directory.symlink_metadata().is_ok_and(|found| found.uid() != user) {
                self.claims.deny(directory, Right::Hidden, Reason::Barred);
            }
        }
    }

    fn finish(&mut self, policy: &mut Policy) {
        self.hide_barred_directories();
        let claims = std::mem::take(&mut self.claims);
        policy.ceilings = claims.ceilings();
        policy.files = claims.fold();
        let mut digest = DefaultHasher::new();
        // Inode numbers do for these: Landlock holds on to each entry that a jail was granted.
        for directory in enumerated_directories(policy) {
            self.survey.list(directory).hash(&mut digest);
        }
        for rule in &mut policy.files {
            let source = if let Source::Replaced(host) = &rule.source { host } else { &rule.path };
            let identity = self.survey.lasting_identity(source);
            identity.hash(&mut digest);
            rule.found = identity.map(|identity| identity.found);
        }
        policy.digest = digest.finish();
        self.note_missed_denials(policy);
    }
}

/// The readable directories with something hidden beneath. Landlock cannot subtract, so the jail
/// grants their other entries one by one.
fn enumerated_directories(policy: &Policy) -> Vec<&Path> {
    let hidden = policy.files.iter().filter(|rule| rule.right == Right::Hidden);
    let mut directories = Vec::from_iter(hidden.flat_map(|rule| rule.path.ancestors().skip(1)));
    directories.sort_unstable_by_key(|directory| directory.as_os_str());
    directories.dedup_by_key(|directory| directory.as_os_str());
    let is_read = |rule: &FileRule| rule.right == Right::Read && rule.source == Source::Host;
    directories.retain(|directory| policy.rule_at(directory).is_some_and(is_read));
    directories
}
