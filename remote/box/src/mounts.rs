//! All that a box sees of this machine, and all that it can write.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use bollard::models::{Mount, MountType};
use run_code_backends::docker::Fitting;
use run_code_config::Project;
use run_code_policy::{Access, Kind, Policy, Reason, Right, normalize};

use super::data::{Data, create_private};
use super::{BoxError, Result};

pub const HOME: &str = "/root";
const AGENT: &str = "/root/.pi/agent";
const SESSIONS: &str = "/root/.pi/agent/sessions";
const CONFIG_SOURCE: &str = "/root/.pi/config-src";
const OVERRIDES: &str = "/root/.pi/project-src";
/// Where tools, ours included, expect to write.
const SCRATCH: [&str; 5] = ["/tmp", "/var/tmp", "/root/.cache", "/root/.local/state", "/root/.npm"];

enum Source {
    Host { path: PathBuf, writable: bool },
    Memory,
    Nothing,
}

/// Holds the mounts by their place in the box.
#[derive(Default)]
pub struct Mounts(BTreeMap<PathBuf, Source>);

/// Says where a path at or beneath the project is in the box.
pub fn inside(project: &Project, path: &Path) -> PathBuf {
    let top = Path::new("/projects").join(project.path().file_name().unwrap_or_default());
    normalize(&top.join(path.strip_prefix(project.path()).unwrap_or(Path::new("")))).into_owned()
}

impl Mounts {
    fn host(&mut self, path: &Path, target: impl Into<PathBuf>, writable: bool) {
        self.0.insert(target.into(), Source::Host { path: path.to_owned(), writable });
    }

    pub fn read_only(&mut self, path: &Path, target: impl Into<PathBuf>) {
        self.host(path, target, false);
    }

    pub fn add_scratch(&mut self, owns_image: bool) {
        // An image's /root is closed to other users, and so is each directory that the engine makes above a mount.
        let home = [HOME, "/root/.local", "/root/.pi"].into_iter().filter(|_| !owns_image);
        self.0.extend(SCRATCH.into_iter().chain(home).map(|path| (path.into(), Source::Memory)));
    }

    /// Mounts the project, less what would make git run the box's code on this machine. `policy` knows what that is.
    pub fn add_project(&mut self, project: &Project, policy: &Policy, data: &Data) -> Result<()> {
        let top = project.path();
        let holds = |outer: &Path, inner: &Path| inner.canonicalize().is_ok_and(|real| real.starts_with(outer));
        if holds(top, project.home()) || top.parent().is_none() || top.starts_with(&data.path) {
            let what =
                if top.starts_with(&data.path) { "is part of the data directory" } else { "holds your whole home" };
            let remedy = "start the box in a project, or pass --project DIR";
            return Err(BoxError::Usage(format!("{} {what}, so no box gets it; {remedy}", top.display())));
        }
        self.host(top, inside(project, top), policy.allows(Access::Write, top));

        let git_directory = policy.files.iter().find(|rule| rule.reason == Reason::GitDirectory).map(|rule| &rule.path);
        for rule in &policy.files {
            let target = if rule.path.starts_with(top) {
                inside(project, &rule.path)
            } else if git_directory.is_some_and(|directory| rule.path.starts_with(directory)) {
                place_of_outside_git(project, &rule.path)
            } else {
                continue;
            };
            let applies = match rule.reason {
                Reason::GitControl | Reason::GitDirectory | Reason::Pinned | Reason::OwnFiles => true,
                // The policy has no rules for git's files beneath these.
                Reason::Denied(_) | Reason::Barred => true,
                _ => false,
            };
            if applies && rule.found.is_some_and(|found| found.kind != Kind::Link) {
                self.host(&rule.path, target, rule.right == Right::Write);
            }
        }

        // What is protected stays in place only while the directories above it, being mounts, cannot be renamed.
        let private = [&data.path, project.agent_dir(), project.state_dir()].map(Path::canonicalize);
        for hidden in private.into_iter().flatten().filter(|path| path.starts_with(top) && path != top) {
            self.0.insert(inside(project, &hidden), Source::Nothing);
            for parent in hidden.ancestors().skip(1).take_while(|parent| *parent != top) {
                self.0
                    .entry(inside(project, parent))
                    .or_insert(Source::Host { path: parent.to_owned(), writable: true });
            }
        }
        let covered = Vec::from_iter(
            self.0.iter().filter(|(_, source)| matches!(source, Source::Nothing)).map(|(at, _)| at.clone()),
        );
        self.0.retain(|target, _| !covered.iter().any(|cover| target.starts_with(cover) && target != cover));
        Ok(())
    }

    /// `own` is the project's part of the data directory.
    pub fn add_agent(&mut self, project: &Project, data: &Data, own: &Path, edit: bool) -> Result<()> {
        if edit {
            // Left to the engine, the mount point would be root's.
            create_private(&data.config().join("sessions"))?;
            self.host(&data.config(), AGENT, true);
        } else {
            self.0.insert(AGENT.into(), Source::Memory);
            self.read_only(&data.config(), CONFIG_SOURCE);
            self.read_only(own, OVERRIDES);
        }
        self.host(&own.join("sessions"), SESSIONS, true);

        // pi-box's README puts sessions in sessions/, but its Makefile has them one level up.
        let name = format!("-{}--", inside(project, project.path()).to_string_lossy().replace(['/', '\\', ':'], "-"));
        let (older, usual) = (own.join(&name), own.join("sessions").join(&name));
        let has_usual = fs::read_dir(&usual).is_ok_and(|mut entries| entries.next().is_some());
        if !has_usual && older.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            create_private(&usual)?;
            self.host(&older, Path::new(SESSIONS).join(name), true);
        }
        Ok(())
    }

    /// Gives the bind mounts, and the tmpfs mounts with their options.
    pub fn for_engine(self, fitting: &Fitting) -> (Vec<Mount>, HashMap<String, String>) {
        let (mut binds, mut tmpfs) = (Vec::new(), HashMap::new());
        for (target, source) in self.0 {
            let target = target.to_string_lossy().into_owned();
            match source {
                Source::Host { path, writable } => binds.push(Mount {
                    typ: Some(MountType::BIND),
                    source: Some(path.to_string_lossy().into_owned()),
                    target: Some(target),
                    read_only: Some(!writable),
                    ..Mount::default()
                }),
                Source::Memory => _ = tmpfs.insert(target, fitting.scratch_options()),
                Source::Nothing => _ = tmpfs.insert(target, fitting.cover_options()),
            }
        }
        (binds, tmpfs)
    }
}

/// Where the project's `.git` file leads git to look, for a path in the repository of a worktree or submodule.
fn place_of_outside_git(project: &Project, path: &Path) -> PathBuf {
    let top = project.path();
    if fs::read_to_string(top.join(".git")).is_ok_and(|pointer| pointer.starts_with("gitdir: /")) {
        return path.to_owned();
    }
    let shared = top.iter().zip(path).take_while(|(ours, theirs)| ours == theirs).count();
    let up = top.iter().skip(shared).map(|_| "..".as_ref());
    normalize(&inside(project, top).join(PathBuf::from_iter(up.chain(path.iter().skip(shared))))).into_owned()
}
