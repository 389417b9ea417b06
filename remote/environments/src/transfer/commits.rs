//! Decides which commits travel, and where they go. No commit of the destination's is ever left without a branch,
//! unless the source has it too.

use std::fs::File;

use run_code_backends::shell_call;
use run_code_policy::Right;

use super::meter::counted;
use super::side::Side;
use crate::{Executor, Result};

/// What a side says of its repository.
#[derive(Default)]
pub struct Repository {
    has_git: bool,
    /// How objects are named. It is empty if there is no repository.
    pub format: String,
    branch: String,
    is_merging: bool,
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
        let known = other.ask_text("compare the commits", "list_known", (all.join("\n") + "\n").as_bytes()).await?;
        Ok(all.into_iter().filter(|commit| known.contains(commit)).collect())
    }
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
    known: Vec<String>,
    count: usize,
    /// The destination's HEAD goes there, or else only a new branch does.
    pub is_followed: bool,
    /// The calls that come before and after the files are written.
    pub calls: [String; 2],
    pub shallow: String,
}

impl Movement {
    pub async fn pack(&self, source: &Side<'_>) -> Result<Option<File>> {
        match self.count {
            0 => Ok(None),
            _ => source.fetch("pack the commits", "pack_commits", &range(&self.head, &self.known)).await.map(Some),
        }
    }

    /// Says what has happened, given the branch that the destination has used.
    pub fn words(&self, branch: &str, destination: &str) -> String {
        let (commits, head) = (counted(self.count, "new commit"), &self.head);
        match self.is_followed {
            true => format!("On {destination}, {branch} is now at {head:.12}, with {commits}."),
            false => format!(
                "The two sides are on different branches, or both have new commits. So HEAD on {destination} has not \
                 moved, and the branch {branch} has {head:.12}, with {commits}."
            ),
        }
    }
}

impl Executor {
    /// `aside` begins the name of the branch for commits that HEAD cannot follow.
    pub(super) async fn plan_commits(
        &self,
        source: &Side<'_>,
        destination: &Side<'_>,
        replaces_changes: bool,
        aside: &str,
    ) -> Result<Commits> {
        let (from, is_push) = (Repository::read(source, "").await?, source.is_here());
        let to = Repository::read(destination, &from.branch).await?;
        let Some(head) = from.head().map(str::to_owned) else { return Ok(Commits::default()) };
        if !to.has_git || (!is_push && to.format.is_empty()) {
            self.note(format!("{} has no git repository, so only files travel", destination.description()));
            return Ok(Commits::default());
        }
        let known = to.known_to(source).await?;
        let is_known = |commit: Option<&str>| commit.is_none_or(|commit| known.iter().any(|known| known == commit));
        let shared = Vec::from_iter(to.ancestors.iter().filter(|commit| known.contains(commit)));
        let mut common = None;
        if !shared.is_empty() {
            let call = shell_call("print_common", &[&[&head], &shared[..]].concat());
            let answer = source.ask_text("compare the commits", &call, b"").await?;
            common = Some(answer.trim().to_owned()).filter(|commit| is_commit_id(commit));
        }
        let has_own = !is_known(to.head()) || !is_known(to.namesake.as_deref());
        let is_followed = match is_push {
            true => replaces_changes || !(has_own || to.is_merging),
            false => from.branch == to.branch && !to.is_merging && common.as_deref() == to.head(),
        };
        let mut commits = Commits { common, has_own, ..Commits::default() };
        if to.head() == Some(&head) && (from.branch == to.branch || !is_push) {
            return Ok(Commits { shared_head: Some(head), ..commits });
        }
        let is_contained = !is_followed && commits.common.as_ref() == Some(&head);
        if is_contained || self.would_leak(source, &range(&head, &known)).await? {
            return Ok(commits);
        }
        if is_followed && !has_own {
            commits.common = to.head().map(str::to_owned);
        }
        let count = source.ask_text("count the commits", "count_commits", &range(&head, &known)).await?;
        let strictness = if is_push { "" } else { "--strict" };
        let mut before = shell_call("store_commits", &[&head, &from.format, strictness]);
        let after = if is_followed {
            before += &format!("\n{}", shell_call("expect_head", &[to.head().unwrap_or_default()]));
            before += &if is_push { String::new() } else { format!("\nexpect_descendant {head}") };
            shell_call("follow", &[&head, &from.branch])
        } else {
            let branch = if from.branch.is_empty() { "detached" } else { &from.branch };
            shell_call("put_on_branch", &[&head, &format!("{aside}/{branch}")])
        };
        // An environment must not cut off the history here.
        let shallow = from.shallow.iter().filter(|commit| is_push && known.is_empty() && !to.shallow.contains(commit));
        let shallow = shallow.fold(String::new(), |lines, commit| lines + commit + "\n");
        let count = count.trim().parse().unwrap_or(1);
        commits.shared_head = is_followed.then(|| head.clone());
        Ok(Commits {
            movement: Some(Movement { head, known, count, is_followed, calls: [before, after], shallow }),
            ..commits
        })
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
