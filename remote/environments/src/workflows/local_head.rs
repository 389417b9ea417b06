//! What is checked out on this machine, and what of it an environment has not got.

use run_code_policy::Front;

use crate::Executor;
use crate::hint::Hint;

pub struct LocalHead {
    commit: String,
    branch: Option<String>,
    has_changes: bool,
}

impl LocalHead {
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// Gives what an environment has to check out in order to follow it.
    pub fn reference(&self) -> &str {
        self.branch().unwrap_or(&self.commit)
    }

    /// Gives the line that opens a report, if the work was done on something else than the user has here.
    pub fn warning(&self, tested: &[&str], front: Front) -> String {
        let other = tested.iter().find(|commit| **commit != self.commit);
        let (local, remedy) = (&self.commit, Hint::SendWorkingTree.words(front));
        match (other, self.has_changes) {
            (None, false) => String::new(),
            (None, true) => format!("Your uncommitted changes were not tested. {remedy}.\n"),
            (Some(other), has_changes) => format!(
                "What is checked out here was not tested: this ran on {other:.12}, and not on {local:.12}{}. {remedy}.\n",
                if has_changes { " with your uncommitted changes" } else { "" }
            ),
        }
    }
}

impl Executor {
    /// Gives nothing if the project has no commit.
    pub(crate) async fn local_head(&self) -> Option<LocalHead> {
        let commit = self.local_git(&["rev-parse", "-q", "--verify", "HEAD"]).await?;
        let branch = self.local_git(&["symbolic-ref", "-q", "HEAD"]).await;
        let branch = branch.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned()));
        Some(LocalHead { commit, branch, has_changes: self.has_local_changes().await })
    }

    /// To compare a file, git would run its filter, which may be a script that a run has written. So all are switched off.
    async fn has_local_changes(&self) -> bool {
        let filters =
            self.local_git(&["config", "--name-only", "--get-regexp", r"^filter\."]).await.unwrap_or_default();
        // Git takes the first equals sign for the end of a key.
        if filters.contains('=') {
            return true;
        }
        let emptied = Vec::from_iter(filters.lines().chain(["core.fsmonitor"]).map(|key| format!("{key}=")));
        let mut arguments = Vec::from_iter(emptied.iter().flat_map(|setting| ["-c", setting]));
        arguments.extend(["--no-optional-locks", "status", "--porcelain", "--ignore-submodules=dirty"]);
        self.local_git(&arguments).await.is_some()
    }
}
