//! Brings one side's changes to the other. A push and a pull differ only in which side is which.

use std::path::{Path, PathBuf};

use run_code_backends::shell_call;
use run_code_policy::{Access, RunId, quote};
use sha2::{Digest, Sha256};

use super::archive::{Delivery, Wanted};
use super::base::{Base, Bases, Pull};
use super::commits::{Commits, Route};
use super::listing::{Listing, is_in_git_directory};
use super::manifest::{Entry, Manifest, Names, Version, fields, listed, parents, relative, with_parents};
use super::meter::{counted, size};
use super::plan::{Common, Comparison, Plan};
use super::side::{Here, Side};
use crate::hint::Hint;
use crate::lock::Lock;
use crate::open_environment::OpenEnvironment;
use crate::workflows::{AUTOMATIC, Changes};
use crate::{Error, Executor, Result};

const MAX_NAMED: usize = 50;

#[derive(Clone, Copy)]
pub enum Direction {
    /// It says what may happen to the environment's own changes.
    Push(Changes),
    Pull,
}

/// What a transfer has done.
#[derive(Default)]
pub struct Synced {
    pub written: Names,
    pub removed: Names,
    /// A line for each thing that was to change, and did not.
    pub refused: Vec<String>,
    /// A sentence about the commits, if any moved.
    pub commits: Option<String>,
    pub branch: Option<String>,
    /// The commit that both sides are at.
    pub head: Option<String>,
    pub run: Option<RunId>,
}

/// Gives names one to a line, or the first of them.
pub fn named(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(MAX_NAMED);
    let lines = names.take(MAX_NAMED).chain((more > 0).then(|| format!("and {more} more")));
    lines.fold(String::new(), |text, line| text + "\n  " + &line)
}

/// The two sides of one transfer.
struct Transfer<'t> {
    executor: &'t Executor,
    target: &'t OpenEnvironment,
    source: &'t Side<'t>,
    destination: &'t Side<'t>,
    here: &'t Side<'t>,
    direction: Direction,
}

impl Executor {
    pub(crate) async fn sync(&self, sandbox: &Here, target: &OpenEnvironment, direction: Direction) -> Result<Synced> {
        let _turn = Lock::take(self.project.state_dir(), &format!("transfer-{}", target.name)).await?;
        self.make_cwd(target).await?;
        let (here, there) = (&Side::here(self, sandbox), &Side::there(self, target));
        let (source, destination) = if matches!(direction, Direction::Pull) { (there, here) } else { (here, there) };
        let transfer = Transfer { executor: self, target, source, destination, here, direction };
        self.say(&format!("Comparing the files with those of {}", target.name));
        let aside = if source.is_here() { "local".into() } else { format!("env/{}", target.name) };
        let mut bases = Bases::open(self, target).await?;
        let base = bases.load(&sandbox.spec.config.history);
        let mut pushed = base.as_ref().map(|base| base.pushed.clone()).unwrap_or_default();
        let route =
            Route { source, destination, replaces_changes: transfer.replaces_changes(), aside, pushed: &pushed };
        let commits = self.plan_commits(route).await?;
        let (mut plan, sent, present) = transfer.compare(base, &commits).await?;
        transfer.check(&plan, &commits).await?;
        let mut synced = Synced { head: commits.shared_head.clone(), ..Synced::default() };
        for names in [&mut plan.writes, &mut plan.removals] {
            names.retain(|name| destination.refusal(Access::Write, name).map(|why| synced.refused.push(why)).is_none());
        }
        let before =
            plan.writes.iter().chain(&plan.removals).map(|name| (name.into(), plan.base.get(name).cloned())).collect();
        let finishing = async {
            if !plan.writes.is_empty() || !plan.removals.is_empty() || commits.movement.is_some() {
                transfer.deliver(&mut plan, &sent, &present, &commits, &mut synced).await?;
            }
            pushed.extend(synced.head.clone().filter(|_| source.is_here() && commits.movement.is_some()));
            let base = Base { versions: plan.base, commit: synced.head.clone().or(commits.common), pushed };
            bases.store(base, synced.run.map(|run| Pull { run, before })).await
        };
        match (finishing.await, synced.run) {
            (Err(error), Some(id)) => {
                Err(error.and(&format!("Files were changed. To take that back: {} {id}", Hint::Undo.words(self.front))))
            }
            (finished, _) => finished.map(|()| synced),
        }
    }
}

impl Transfer<'_> {
    fn replaces_changes(&self) -> bool {
        matches!(self.direction, Direction::Push(Changes::Discard | Changes::Save))
    }

    /// Gives the plan, and what the source and the destination have.
    async fn compare(&self, base: Option<Base>, commits: &Commits) -> Result<(Plan, Manifest, Manifest)> {
        let Self { source, destination, here, .. } = *self;
        let is_left_out = &|name: &Path| is_in_git_directory(name) || here.refusal(Access::Read, name).is_some();
        let (mut sent, mut present) = futures_util::try_join!(
            Listing::read(source, here, is_left_out),
            Listing::read(destination, here, is_left_out)
        )?;
        // If the environment's directory has been emptied, that is no reason to empty the project.
        let remote = if source.is_here() { &present } else { &sent };
        let base = base.filter(|_| !remote.manifest.0.is_empty());
        let mut common = None;
        // An environment is to follow our branch. But here, an amended commit or another branch is a change like any other.
        if let Some(commit) = &commits.common
            && base.as_ref().is_none_or(|base| source.is_here() && base.commit.as_ref() != Some(commit))
        {
            let list = async |side: &Side<'_>, function: &str| {
                let answer = side.ask("compare the files with a commit", &shell_call(function, &[commit]), b"").await?;
                Ok::<_, Error>(Names::from_iter(fields(&answer).filter_map(relative)))
            };
            common = Some(Common {
                committed: list(here, "list_committed").await?,
                changed_at_source: &list(source, "list_changed").await? | &sent.unwatched,
                changed_at_destination: &list(destination, "list_changed").await? | &present.unwatched,
            });
        }
        let base = base.map(|base| base.versions);
        // A pull does not tell the environment which files are here.
        let mut names = if source.is_here() { &sent.names | &present.names } else { sent.names.clone() };
        names.extend(base.iter().flat_map(|base| base.keys().cloned()));
        names.extend(common.iter().flat_map(|common| common.committed.iter().cloned()));
        names.retain(|name| !is_left_out(name));
        futures_util::try_join!(sent.look_at(source, &names), present.look_at(destination, &names))?;
        // A file that the source has but ignores stays where it is, unless it came from here.
        let came_from_here =
            |name: &PathBuf| !source.is_here() && base.as_ref().is_some_and(|base| base.contains_key(name));
        names.retain(|name| sent.names.contains(name) || sent.manifest.version(name).is_none() || came_from_here(name));
        let comparison = Comparison {
            source: &sent.manifest,
            destination: &present.manifest,
            base: base.as_ref(),
            common: common.as_ref(),
            replaces_changes: self.replaces_changes(),
        };
        Ok((comparison.plan(&names), sent.manifest, present.manifest))
    }

    /// Fails if the plan would lose something, or else saves that first.
    async fn check(&self, plan: &Plan, commits: &Commits) -> Result<()> {
        let (name, list) = (&self.target.name, |names: &Names| named(names.iter().map(|name| quote::path(name))));
        if !plan.conflicts.is_empty() {
            return Err(Error::Refused(format!(
                "nothing was changed, because both this machine and {name} have changed:{}\nMake each the same on both \
                 sides, for example with {} cp, and try again",
                list(&plan.conflicts),
                self.executor.command()
            )));
        }
        let has_own = !plan.own_changes.is_empty() || commits.has_own;
        match self.direction {
            Direction::Push(Changes::Refuse) if has_own => Err(Error::Refused(format!(
                "{name} has changes or commits of its own, so it would not test your working tree; use another environment{}",
                list(&plan.own_changes)
            ))),
            Direction::Push(Changes::Save) if has_own => {
                let id = self
                    .executor
                    .take_checkpoint(self.target, &format!("{AUTOMATIC}your files replaced its own"))
                    .await?;
                self.executor.note(format!("what earlier tasks had changed in {name} is in its checkpoint {id}"));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Carries out the plan. Its base is then made to say what has really arrived.
    async fn deliver(
        &self,
        plan: &mut Plan,
        sent: &Manifest,
        present: &Manifest,
        commits: &Commits,
        synced: &mut Synced,
    ) -> Result<()> {
        let Self { executor, source, destination, .. } = *self;
        let (failed, touched) = (|error| executor.spool_failure(&error), &plan.writes | &plan.removals);
        let mut delivery = Delivery::new(executor.spool()?);
        if !plan.writes.is_empty() {
            executor.say(&format!("Reading {} on {}", counted(plan.writes.len(), "file"), source.description()));
            let packed = source.fetch("read the files", "pack_files", &listed(&plan.writes)).await?;
            let present_mode = &|name: &Path| match present.0.get(name)? {
                Entry::Versioned { version: Version::File { .. }, mode } => Some(*mode),
                _ => None,
            };
            let wanted =
                Wanted { files: &plan.writes, directories: &Names::new(), rename: &Path::to_owned, present_mode };
            delivery
                .add_files(&packed, &wanted)
                .map_err(|error| source.failure("read the files", &error.to_string()))?;
        }
        let [mut before, mut after] = [":", ":"];
        if let Some(movement) = &commits.movement {
            movement.pack(source).await?.map_or(Ok(()), |pack| delivery.add_pack(pack)).map_err(failed)?;
            delivery.add("shallow", movement.shallow.as_bytes()).map_err(failed)?;
            [before, after] = movement.calls.each_ref().map(String::as_str);
        }
        let (now, answer) = Manifest::read(destination, &touched).await?;
        if let Some(name) = with_parents(&touched).iter().find(|name| now.0.get(*name) != present.0.get(*name)) {
            return Err(Error::Refused(format!(
                "{} has just changed, so nothing was done; try again",
                quote::path(name)
            )));
        }
        // Git too removes a directory with its last file. Reversed, the deepest come first.
        let emptied = Names::from_iter(plan.removals.iter().flat_map(|name| parents(name).map(Path::to_owned)));
        let lists = [
            ("paths", listed(&with_parents(&touched))),
            ("removals", listed(&plan.removals)),
            ("emptied", listed(emptied.iter().rev())),
        ];
        lists.iter().try_for_each(|(name, names)| delivery.add(name, names)).map_err(failed)?;
        let delivery = delivery.finish().map_err(failed)?;
        let bytes = delivery.metadata().map_err(failed)?.len();
        executor.say(&format!("Writing {} on {}", size(bytes), destination.description()));

        let call =
            format!("receive\nexpect_files {:x}\n{before}\necho begun\nwrite_files\n{after}", Sha256::digest(answer));
        // An upload can be given up, since the other side does nothing until it has it all.
        let _whole = if destination.is_here() { Some(executor.uninterrupted().await) } else { None };
        let ran = destination.run(&format!("env pull {}", self.target.name), &call, delivery).await?;
        synced.run = ran.run;
        let output = String::from_utf8_lossy(&destination.read_answer("write the files", ran.output)?).into_owned();
        if !output.starts_with("begun") {
            return Err(destination.failure("write the files", &ran.complaints).and("The working tree is as it was."));
        }
        synced.branch = output.lines().find_map(|line| line.strip_prefix("branch ")).map(str::to_owned);
        match (&commits.movement, &synced.branch) {
            (Some(movement), Some(branch)) => synced.commits = Some(movement.words(branch, destination.description())),
            (Some(movement), None) => {
                synced.head = None;
                synced.refused.push(format!("commit {:.12} is on no branch: {}", movement.head, ran.complaints.trim()));
            }
            (None, _) => {}
        }
        let (landed, _) = Manifest::read(destination, &touched).await?;
        for name in touched {
            let version = landed.version(&name);
            if version != sent.version(&name) && version == present.version(&name) {
                let why = ran.complaints.lines().find(|line| line.contains(&*name.to_string_lossy()));
                synced.refused.push(format!(
                    "{} could not be written: {}",
                    quote::path(&name),
                    why.unwrap_or("it is in the way")
                ));
                continue;
            }
            match sent.version(&name) {
                Some(version) => (plan.base.insert(name.clone(), version.clone()), synced.written.insert(name)),
                None => (plan.base.remove(&name), synced.removed.insert(name)),
            };
        }
        Ok(())
    }
}
