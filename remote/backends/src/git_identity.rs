//! Who a commit is by, for a place that does not have the user's git config.

use std::process::Stdio;

use run_code_config::credentials::Outside;

/// Gives `GIT_AUTHOR_*` and `GIT_COMMITTER_*`, with the name and address that a commit in the project would get here.
/// It gives none if git is missing or would have to guess, and nothing else of git's config.
pub fn git_identity(outside: &Outside) -> Vec<(String, String)> {
    let Ok(mut git) = outside.command(&["git".into()]) else { return Vec::new() };
    git.arg("-C").arg(outside.project.path()).args(["-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"]);
    let printed = git.stdin(Stdio::null()).output().map(|output| output.stdout).unwrap_or_default();
    let identity = String::from_utf8_lossy(&printed);
    let Some((name, (email, _))) =
        identity.split_once(" <").and_then(|(name, rest)| Some((name, rest.split_once('>')?)))
    else {
        return Vec::new();
    };
    let variables = [
        ("GIT_AUTHOR_NAME", name),
        ("GIT_AUTHOR_EMAIL", email),
        ("GIT_COMMITTER_NAME", name),
        ("GIT_COMMITTER_EMAIL", email),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
