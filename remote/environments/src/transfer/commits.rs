//! Decides which commits travel, and where they go. No commit of the destination's is ever left without a branch,
//! unless the source has it too.

use std::fs::File;

use run_code_backends::shell_call;
use run_code_policy::{Access, Right, quote};
use sha2::{Digest, Sha256};

use super::manifest::{fields, relative};
use super::meter::counted;
use super::side::Side;
use crate::{Executor, Result};

const COMPARING: &str = "compare the commits";

/// What a side says of its repository.
#[derive(Default)]
pub struct Repository {
    has_git: bool,
    /// How objects are named. It is empty if there is no repository.
    pub format: String,
    branch: String,
    is_merging: bool,
    /// It lacks the files of older commits.
    is_partial: bool,
    /// The tip of the branch that has the name of the other side's.
    namesake: Option<String>,
    /// HEAD and its newest ancestors.
    ancestors: Vec<String>,
    tips: Vec<String>,
    shallow: Vec<String>,
}

pub fn is_commit_id(text: &str) -> bool {
    [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Writes the input of a git command that takes what `head` has and the others lack.
pub fn range(head: &str, known: &[String]) -> Vec<u8> {
    known.iter().fold(format!("{head}\n"), |lines, commit| lines + "^" + commit + "\n").into_bytes()
}

impl Repository {
    pub async fn read(side: &Side<'_>, other_branch: &str) -> Result<Self> {
        let call = shell_call("describe_repository", &[other_branch]);
        let (answer, mut repository) = (side.ask_text("read the repository", &call, b"").await?, Self::default());
        for (key, value) in answer.lines().filter_map(|line| line.split_once(' ')) {
            let commit = is_commit_id(value).then(|| value.to_owned());
            match key {
                "git" => repository.has_git = true,
                "format" => repository.format = value.into(),
                "branch" => repository.branch = value.into(),
                "partial" => repository.is_partial = true,
                "merging" => repository.is_merging = true,
                "namesake" => repository.namesake = commit,
                "ancestor" => repository.ancestors.extend(commit),
                "tip" => repository.tips.extend(commit),
                "shallow" => repository.shallow.extend(commit),
                _ => {}
            }
        }
        Ok(repository)
    }

    pub fn head(&self) -> Option<&str> {
        self.ancestors.first().map(String::as_str)
    }

    /// Gives those of this repository's newest commits that `other` has too.
    pub async fn known_to(&self, other: &Side<'_>) -> Result<Vec<String>> {
        let all = Vec::from_iter(self.ancestors.iter().chain(&self.tips).chain(&self.namesake).cloned());
        known_to(other, all).await
    }
}

async fn known_to(side: &Side<'_>, commits: Vec<String>) -> Result<Vec<String>> {
    let known = side.ask_text(COMPARING, "list_known", (commits.join("\n") + "\n").as_bytes()).await?;
    Ok(commits.into_iter().filter(|commit| known.contains(commit)).collect())
}

/// What happens to the destination's repository.
#[derive(Default)]
pub struct Commits {
    /// A commit that the destination's files can be compared with, and that the source has too.
    pub common: Option<String>,
    pub movement: Option<Movement>,
    /// Whether the destination has commits that the source lacks.
    pub has_own: bool,
    /// The source's HEAD, if the destination is at it afterwards.
    pub shared_head: Option<String>,
}

pub struct Movement {
    pub head: String,
    range: Vec<u8>,
    count: usize,
    /// Why the destination's HEAD does not go there, and only a new branch does.
    obstacle: Option<String>,
    /// The calls that come before and after the files are written.
    pub calls: [String; 2],
    pub shallow: String,
}

impl Movement {
    pub async fn pack(&self, source: &Side<'_>) -> Result<Option<File>> {
        match self.count {
            0 => Ok(None),
            _ => source.fetch("pack the commits", "pack_commits", &self.range).await.map(Some),
        }
    }

    /// Says what has happened, given the branch that the destination has used.
    pub fn words(&self, branch: &str, destination: &str) -> String {
        let (commits, head) = (counted(self.count, "new commit"), &self.head);
        match &self.obstacle {
            None => format!("On {destination}, {branch} is now at {head:.12}, with {commits}."),
            Some(why) => format!(
                "{why}. So HEAD on {destination} has not moved, and the branch {branch} has {head:.12}, with {commits}."
            ),
        }
    }
}

/// The two sides, and what is known of them from earlier transfers.
pub struct Route<'r> {
    pub source: &'r Side<'r>,
    pub destination: &'r Side<'r>,
    pub replaces_changes: bool,
    /// This begins the name of the branch for commits that HEAD cannot follow.
    pub aside: String,
    /// The heads that earlier pushes have sent, which are ours even if they have been amended since.
    pub pushed: &'r [String],
}

impl Route<'_> {
    /// Says whether the destination has commits that would be lost if its branches were moved.
    async fn has_own_commits(&self, to: &Repository, known: &[String]) -> Result<bool> {
        let tips = to.ancestors.first().into_iter().chain(&to.namesake);
        let tips = Vec::from_iter(tips.filter(|tip| !self.pushed.contains(tip)));
        if tips.iter().any(|tip| !known.contains(tip)) {
            return Ok(true);
        }
        Ok(!tips.is_empty() && !self.source.ask(COMPARING, &shell_call("list_unreached", &tips), b"").await?.is_empty())
    }

    /// Gives the call that checks a pull's commits. It fails with a file that HEAD must not take, since the user's own
    /// git would later write it.
    async fn check_step(&self, from: &str, to: &str) -> Result<std::result::Result<String, String>> {
        let moved = self.source.ask(COMPARING, &shell_call("list_moved", &[from, to]), b"").await?;
        let refused =
            fields(&moved).filter_map(relative).find(|name| self.destination.refusal(Access::Write, name).is_some());
        Ok(match refused {
            Some(name) => Err(format!("The commits change {}, which a pull may not", quote::path(&name))),
            None => Ok(shell_call("expect_step", &[from, to, &format!("{:x}", Sha256::digest(&moved))])),
        })
    }
}

impl Executor {
    pub(super) async fn plan_commits(&self, route: Route<'_>) -> Result<Commits> {
        let Route { source, destination, .. } = route;
        let (from, is_push) = (Repository::read(source, "").await?, source.is_here());
        let to = Repository::read(destination, &from.branch).await?;
        let Some(head) = from.head().map(str::to_owned) else { return Ok(Commits::default()) };
        if !to.has_git || (!is_push && to.format.is_empty()) {
            self.note(format!("{} has no git repository, so only files travel", destination.description()));
            return Ok(Commits::default());
        }
        let known = to.known_to(source).await?;
        let shared = Vec::from_iter(to.ancestors.iter().filter(|commit| known.contains(commit)));
        let mut common = None;
        if !shared.is_empty() {
            let answer =
                source.ask_text(COMPARING, &shell_call("print_common", &[&[&head], &shared[..]].concat()), b"").await?;
            common = Some(answer.trim().to_owned()).filter(|commit| is_commit_id(commit));
        }
        let has_own = is_push && route.has_own_commits(&to, &known).await?;
        let can_follow = match is_push {
            true => route.replaces_changes || !(has_own || to.is_merging),
            false => from.branch == to.branch && !to.is_merging && common.as_deref() == to.head(),
        };
        let mut commits = Commits { common, has_own, ..Commits::default() };
        if to.head() == Some(&head) && (from.branch == to.branch || !is_push) {
            return Ok(Commits { shared_head: Some(head), ..commits });
        }
        let (is_contained, mut range) = (!can_follow && commits.common.as_ref() == Some(&head), range(&head, &known));
        if is_contained || self.would_leak(source, &range).await? {
            return Ok(commits);
        }
        let count = source.ask_text("count the commits", "count_commits", &range).await?;
        let (mut count, mut shallow) = (count.trim().parse().unwrap_or(1), Vec::new());
        // An environment must not cut off the history here.
        if is_push && from.is_partial && known.is_empty() {
            (range, count, shallow) = (format!("--shallow {head}\n{head}\n").into(), 1, vec![head.clone()]);
        } else if is_push && !from.shallow.is_empty() {
            let present =
                if to.format.is_empty() { Vec::new() } else { known_to(destination, from.shallow.clone()).await? };
            shallow.extend(from.shallow.into_iter().filter(|commit| !present.contains(commit)));
        }
        let old_head = to.head().unwrap_or_default();
        let step = match can_follow {
            true if is_push => Ok(String::new()),
            true => route.check_step(old_head, &head).await?,
            false => Err("The two sides are on different branches, or both have new commits".into()),
        };
        let storing =
            shell_call("store_commits", &[head.as_str(), &from.format, if is_push { "" } else { "--strict" }]);
        let calls = match &step {
            Ok(check) => {
                let overlooking = if is_push { " && overlook_filtered" } else { "" };
                let before = [storing, shell_call("expect_head", &[old_head]), check.clone()].join("\n");
                [before, shell_call("follow", &[&head, &from.branch]) + overlooking]
            }
            Err(_) => {
                let branch = if from.branch.is_empty() { "detached" } else { &from.branch };
                [storing, shell_call("put_on_branch", &[&head, &format!("{}/{branch}", route.aside)])]
            }
        };
        if step.is_ok() {
            commits.shared_head = Some(head.clone());
            // The destination's files are to be compared with the commit that they are on.
            commits.common = known.iter().find(|commit| *commit == old_head && !has_own).cloned().or(commits.common);
        }
        let shallow = shallow.iter().fold(String::new(), |lines, commit| lines + commit + "\n");
        Ok(Commits { movement: Some(Movement { head, range, count, obstacle: step.err(), calls, shallow }), ..commits })
    }

    /// Says whether commits from this machine hold a file that the policy hides.
    async fn would_leak(&self, source: &Side<'_>, range: &[u8]) -> Result<bool> {
        let Some(policy) = source.policy() else { return Ok(false) };
        let ceilings = policy.ceilings.iter().map(|ceiling| (&ceiling.path, ceiling.right));
        let rights = policy.files.iter().map(|rule| (&rule.path, rule.right)).chain(ceilings);
        let hidden = rights.filter(|(_, right)| *right == Right::Hidden);
        let names = hidden.filter_map(|(path, _)| Some(path.strip_prefix(&source.directory).ok()?.to_string_lossy()));
        let names = Vec::from_iter(names.map(|name| format!("./{name}")));
        if names.is_empty() {
            return Ok(false);
        }
        let commit = source.ask_text("search the commits", &shell_call("find_touching", &names), range).await?;
        if !commit.is_empty() {
            self.note(format!("commit {commit:.12} holds a file that the policy hides, so only files travel"));
        }
        Ok(!commit.is_empty())
    }
}
