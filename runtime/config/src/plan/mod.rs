//! Works out the table of file rules from the profile, the config and the files as they are.

mod aliases;
mod credentials;
mod git;
mod git_settings;
mod home;
mod lookalike;
mod npm_index;
mod redact;
mod remote;
mod system;
mod tool_homes;
mod tool_list;
mod tool_quirks;
mod toolchains;
mod tools;
mod workspace;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use run_code_policy::claims::{Ceiling, Claims, Rank};
use run_code_policy::{
    FileRule, Kind, List, Note, Policy, Profile, Reach, Reason, Remedy, Right, Source, holds, quote,
};

pub(crate) use self::credentials::INDEX_VARIABLES;
use self::git_settings::GitSetting;
use self::redact::Redacted;
use self::tool_homes::PlacedHome;
use crate::credentials::{Credential, Credentials};
use crate::settings::{Listed, Settings};
use crate::survey::{Resolved, Survey};
use crate::{Backend, ConfigError, Machine, Project};

/// What comes of planning the files, beside the rules.
#[derive(Default)]
pub(crate) struct Planned {
    /// They point tools at the private temp and caches.
    pub variables: Vec<(&'static str, PathBuf)>,
    pub credentials: Credentials,
    pub notes: Vec<Note>,
}

struct Planner<'p> {
    project: &'p Project,
    settings: &'p Settings,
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
    redacted: Vec<Redacted>,
    /// All that git's config files say.
    git_settings: Vec<GitSetting>,
    /// The files and directories of certificates that the user's variables and settings name.
    certificates: Vec<PathBuf>,
    has_broker: bool,
    /// Absent files that the broker protects, if there is one.
    left_to_broker: Option<Vec<PathBuf>>,
    /// The variables that let a tool find its settings.
    settings_variables: Vec<(&'static str, PathBuf)>,
    tool_homes: Vec<PlacedHome>,
    notes: Vec<Note>,
}

/// Fills in the part of `policy` that is about files.
pub(crate) fn plan_files(
    policy: &mut Policy,
    project: &Project,
    settings: &Settings,
    backend: &Backend,
    machine: &Machine,
    credentials: Vec<Credential>,
    survey: &mut Survey,
) -> Result<Planned, ConfigError> {
    let home = survey.resolve(&project.home).real;
    let write_grants = settings.allow.write.entries.iter().map(|listed| survey.resolve(&listed.path).real).collect();
    let claims = Claims::default();
    let mut planner = Planner {
        project,
        settings,
        backend,
        machine,
        survey,
        claims,
        home,
        write_grants,
        denied: Vec::new(),
        redacted: Vec::new(),
        git_settings: Vec::new(),
        certificates: Vec::new(),
        has_broker: policy.brokered,
        left_to_broker: policy.brokered.then(Vec::new),
        settings_variables: Vec::new(),
        tool_homes: Vec::new(),
        notes: Vec::new(),
    };
    if *backend != Backend::Local {
        planner.plan_remote(policy)?;
        return Ok(Planned { notes: planner.notes, ..Planned::default() });
    }
    planner.add_denials();
    if settings.profile == Profile::Host {
        planner.claims.grant(Path::new("/"), Rank::Implied, Right::Write, Reason::Profile);
        if !planner.denied.is_empty() || !settings.deny.env.entries.is_empty() {
            // The host's /proc has other processes' variables, and their unmasked view of the files.
            planner.add_processes(true);
        }
        if planner.denied.iter().any(|(path, ..)| holds(path, Path::new("/dev"))) {
            // A read-only mount either opens no device, the null device included, or lets each be written.
            planner.add_devices(true);
            planner.add_named_devices();
        }
        planner.finish(policy);
        return Ok(Planned { notes: planner.notes, ..Planned::default() });
    }
    // The listing answers most later questions about home.
    planner.survey.list(&planner.home);
    planner.add_system(policy.commands, policy.network.reach() != Reach::None);
    planner.add_workspace();
    policy.repositories = planner.add_git(policy.brokered)?;
    let [temp, var_temp] = planner.add_temp();
    planner.add_toolchains();
    planner.add_tool_settings()?;
    planner.store_redacted()?;
    policy.tools.settings = planner.program_settings();
    let credentials = planner.add_credentials(policy, credentials);
    planner.add_named_grants();
    policy.repositories.without_rules = planner.left_to_broker.take().unwrap_or_default();
    policy.home = Some(planner.add_home());
    planner.claims.fence(&temp, &Reason::HostTemp);
    planner.claims.fence(&var_temp, &Reason::Profile);
    planner.finish(policy);
    planner.drop_unmountable_homes(policy);
    planner.note_idle_grants(policy);
    let variables = if settings.profile == Profile::None { Vec::new() } else { planner.variables(policy, &temp) };
    Ok(Planned { variables, credentials, notes: planner.notes })
}

impl Planner<'_> {
    fn add_denials(&mut self) {
        for (list, most) in
            [(&self.settings.deny.read.entries, Right::Hidden), (&self.settings.deny.write.entries, Right::Read)]
        {
            for Listed { path, entry } in list {
                if self.passes_over_process(path) {
                    continue;
                }
                let (real, reason) = (self.pin_way_to(path).real, Reason::Denied(Box::new(entry.clone())));
                if most == Right::Hidden && holds(&real, Path::new("/dev/null")) {
                    self.notes.push(Note::config(format!(
"Denying {} hides /dev/null, without which most commands cannot start. The user can remove the entry.",
quote::path(path))));
                }
                self.claims.deny(&real, most, reason.clone());
                self.denied.push((real, most, reason));
            }
        }
    }

    /// Notes and skips a path such as `/proc/self` or `/dev/stdout`, which would stand for our own process, which no jail has.
    fn passes_over_process(&mut self, path: &Path) -> bool {
        let is_ours = self.survey.resolve(path).links.iter().any(|link| link == Path::new("/proc/self"));
        if is_ours {
            self.notes.push(Note::config(format!(
                "The entry for {} is ignored: each process of a run has its own. The user can remove it.",
                quote::path(path)
            )));
        }
        is_ours
    }

    /// Says whether a mount or the broker can show one file at the path of another.
    fn can_replace_files(&self) -> bool {
        self.machine.namespaces || self.has_broker
    }

    fn is_denied(&self, real: &Path) -> bool {
        self.denied.iter().any(|(path, most, _)| *most == Right::Hidden && holds(path, real))
    }

    fn named_grants(&self) -> Vec<(PathBuf, Right)> {
        let lists =
            [(&self.settings.allow.read.entries, Right::Read), (&self.settings.allow.write.entries, Right::Write)];
        lists.iter().flat_map(|(list, right)| list.iter().map(|listed| (listed.path.clone(), *right))).collect()
    }

    /// Says whether the user has granted `real`, or a directory above it.
    fn is_granted_by_name(&mut self, real: &Path) -> bool {
        self.named_grants().iter().any(|(path, _)| self.follow(path).is_some_and(|grant| holds(&grant.real, real)))
    }

    fn add_named_grants(&mut self) {
        for (path, right) in self.named_grants() {
            let Some(resolved) = self.follow(&path).filter(|_| !self.passes_over_process(&path)) else { continue };
            self.grant(&resolved, Rank::Named, right, Reason::Granted);
            if right == Right::Write && resolved.kind == Some(Kind::Directory) && self.settings.profile != Profile::Host
            {
                self.protect_top(&resolved.real);
            }
            if resolved.real == Path::new("/dev") {
                self.claims.grant(Path::new("/dev/null"), Rank::Implied, Right::Write, Reason::System);
            }
        }
    }

    /// Adds the only grants that add anything to the `host` profile.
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
            let (shown, list) = (quote::path(&path), if right == Right::Read { List::Read } else { List::Write });
            let grant = |path: &Path| Remedy::Grant(list, path.to_string_lossy().into_owned());
            let lowers = |ceiling: &&Ceiling| ceiling.right < right && holds(&ceiling.path, &resolved.real);
            let note = if policy.right_at(&resolved.real) >= right {
                let is_absent = |rule: &FileRule| rule.path == resolved.real && rule.found.is_none();
                if right == Right::Read || !policy.files.iter().any(is_absent) {
                    continue;
                }
                Note::config(format!(
                    "{shown} is granted but does not exist, so the kernel cannot allow writing it. Create it, or grant its directory."
                ))
            } else if let Some(link) = self.planted_link(&resolved) {
                let link = quote::path(link);
                Note::config(format!(
                    "The grant of {shown} is ignored: it leads through the symlink {link}, which a run could have made."
                ))
                .with(grant(&resolved.real))
            } else if let Some(ceiling) = policy.ceilings.iter().find(lowers).filter(|ceiling| !ceiling.is_deny()) {
                let place = quote::path(&ceiling.path);
                Note::config(format!("The grant of {shown} only allows reading, because {place} is protected."))
                    .with(grant(&ceiling.path))
            } else {
                continue;
            };
            self.notes.push(note);
        }
    }

    /// Says whether this run, or one like it, could have put something at `real`.
    fn is_writable_here(&self, real: &Path) -> bool {
        let project = self.project;
        (holds(project.path(), real) && !project.is_home_or_above(project.path()))
            || holds(project.state_dir(), real)
            || self.write_grants.iter().any(|grant| holds(grant, real))
    }

    /// Says whether a run of any project could have put something at `real`.
    fn is_writable_anywhere(&mut self, real: &Path) -> bool {
        let project = self.project;
        let mut above = real.ancestors().skip(1).take_while(|directory| !project.is_home_or_above(directory));
        self.is_writable_here(real)
            || above.any(|directory| self.survey.kind(&project.state.record_of(directory)).is_some())
    }

    fn planted_link<'r>(&mut self, resolved: &'r Resolved) -> Option<&'r PathBuf> {
        resolved.links.iter().find(|link| self.is_writable_anywhere(link))
    }

    /// Finds where a path that is to be granted leads, unless a run could have had a say in that.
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
        // `core.hooksPath = /dev/null` is how hooks are switched off.
        if resolved.real != Path::new("/dev/null") {
            self.claims.protect(&resolved.real, reason);
        }
        resolved
    }

    /// Hides what could not be examined. One run could close a directory,
    /// so that the next finds nothing in it to guard, and then opens it.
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
        self.restrict_other_mounts();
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
        if policy.files.iter().any(|rule| rule.source.is_layered()) {
            let layers = &self.project.state.layers;
            // A jail that was mounted before a run's changes were kept may not see them.
            self.survey.lasting_identity(&layers.join(run_code_policy::tools::COVERED)).hash(&mut digest);
            policy.tools.layers = Some(layers.clone());
        }
        policy.digest = digest.finish();
        self.note_missed_denials(policy);
    }
}

/// Lists the readable directories with something hidden beneath. Landlock cannot subtract, so the jail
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
