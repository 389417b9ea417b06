//! The project's repository: what this machine knows of it, and its checkout in an environment.

use std::process::Stdio;

use run_code_backends::{git_identity, shell_call};
use run_code_config::credentials::Outside;

use super::jobs::Job;
use super::setup_script;
use crate::open_environment::OpenEnvironment;
use crate::transfer::Here;
use crate::{Error, Executor, Result};

const MAX_SHOWN_BYTES: usize = 8000;

/// What may happen to changes that the environment's clone has.
#[derive(Clone, Copy)]
pub enum Changes {
    Keep,
    Refuse,
    Discard,
    /// They give way to a push, after a checkpoint. A checkout keeps them.
    Save,
}

/// Where an environment gets the project from.
#[derive(Clone, Copy)]
pub enum Source<'s> {
    /// This branch, tag or commit of the repository, or else the one that the environment is on.
    Origin(Option<&'s str>),
    WorkingTree(&'s Here),
}

impl Source<'_> {
    /// Says what the work was done on, as the end of a sentence.
    pub fn words(self, branch: Option<&str>, commits: &[&str]) -> String {
        let short = Vec::from_iter(commits.iter().map(|commit| format!("{commit:.12}"))).join(" and ");
        match (self, branch.filter(|_| !commits.is_empty())) {
            (Self::Origin(_), Some(branch)) => format!(" on {branch} at {short}"),
            (Self::Origin(_), None) => String::new(),
            (Self::WorkingTree(_), Some(branch)) => format!(" on your working tree, with {branch} at {short}"),
            (Self::WorkingTree(_), None) => " on your working tree".into(),
        }
    }
}

impl Executor {
    fn outside(&self) -> Outside<'_> {
        Outside { project: &self.project, policy: &self.settings.policy, machine: &self.machine }
    }

    /// Lets commits in the environment be by the user.
    pub(crate) async fn send_identity(&self, target: &OpenEnvironment) -> Result<()> {
        let [(_, name), (_, address), ..] = &git_identity(&self.outside())[..] else { return Ok(()) };
        let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let config = format!("\n[user]\n\tname = \"{}\"\n\temail = \"{}\"\n", quoted(name), quoted(address));
        let script = setup_script("take_identity", &[name, address, &config]);
        self.sh_with_retries(target, "set git's name and address", &script, b"").await.map(drop)
    }

    /// Asks this machine's git. The question must make git run none of the project's hooks or helpers.
    pub(crate) async fn local_git(&self, arguments: &[&str]) -> Option<String> {
        let mut git = tokio::process::Command::from(self.outside().command(&["git".into()]).ok()?);
        git.args(arguments).current_dir(self.project.path()).stdin(Stdio::null());
        let output = git.output().await.ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|answer| !answer.is_empty())
    }

    pub(crate) async fn repository(&self) -> Option<String> {
        let given = match self.config.bootstrap.repository.clone().filter(|url| !url.trim().is_empty()) {
            Some(configured) => configured,
            None => self.local_git(&["config", "--get", "remote.origin.url"]).await?,
        };
        let url = without_credentials(&given);
        if url != given {
            self.note(format!("the credentials in the repository's address were not sent; it was fetched as {url}"));
        }
        Some(url)
    }

    /// Gives the commit, unless the repository has none.
    pub(crate) async fn check_out(
        &self,
        target: &OpenEnvironment,
        url: &str,
        reference: Option<&str>,
        changes: Changes,
    ) -> Result<Option<String>> {
        let mode = match changes {
            Changes::Keep | Changes::Save => "gentle",
            Changes::Refuse => "strict",
            Changes::Discard => "force",
        };
        self.say(&format!("Fetching {url} in {}", target.name));
        let arguments = shell_call("set --", &[url, reference.unwrap_or_default(), mode]);
        let command = &format!("{}\n{}", arguments, include_str!("checkout.sh"));
        let job = Job { kind: "checkout", command, ..Job::default() };
        let outcome = self.run_job(target, job, &format!("[{}] ", target.name), MAX_SHOWN_BYTES).await?;
        if !outcome.is_ok() {
            return Err(Error::Failed(format!("{}The checkout in {} failed.", outcome.shown(), target.description)));
        }
        for note in outcome.output.lines().filter_map(|line| line.strip_prefix("Note: ")) {
            self.note(format!("{}: {note}", target.name));
        }
        let script = setup_script("print_commit", &[&target.cwd]);
        let commit = self.sh_with_retries(target, "read the commit", &script, b"").await?;
        Ok(Some(commit.trim().to_owned()).filter(|commit| !commit.is_empty()))
    }
}

/// Over HTTP a user's name may be a token too. Over SSH it is only a name.
fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.into() };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    match user.split(':').next().filter(|name| scheme.contains("ssh") && !name.is_empty()) {
        Some(name) => format!("{scheme}://{name}@{host}{path}"),
        None if scheme == "file" => url.into(),
        None => format!("{scheme}://{host}{}", path.split('?').next().unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_credential_stays_in_an_address() {
        for (given, sent) in [
            ("https://me:p@ss@example.com/a/b.git", "https://example.com/a/b.git"),
            ("https://token@example.com:8443/a@b?private_token=x", "https://example.com:8443/a@b"),
            ("ssh://git:secret@example.com/a", "ssh://git@example.com/a"),
            ("git@example.com:a/b.git", "git@example.com:a/b.git"),
            ("/srv/a.git", "/srv/a.git"),
        ] {
            assert_eq!(super::without_credentials(given), sent);
        }
    }
}
