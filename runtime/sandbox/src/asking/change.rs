//! Asks the user about a change of a protected file, for which the broker waits.

use std::io;
use std::os::fd::OwnedFd;

use run_code_policy::quote;
use run_code_protocol::init::Proposal;
use similar::TextDiff;

use super::{Answer, Question, Scope, User};
use crate::link;

fn question(Proposal { path, before, after }: Proposal) -> Question {
    let shown = quote::path(&path);
    let verb = match (&before, &after) {
        (None, _) => "create",
        (_, None) => "remove",
        _ => "change",
    };
    let [(old, could_run), (new, can_run)] = [before, after].map(Option::unwrap_or_default);
    let mut lines = vec![
        format!("{verb} {shown}"),
        "  ! Runs code later: git, an editor or another agent acts on it, outside the sandbox.".to_owned(),
    ];
    lines.extend((can_run && !could_run).then(|| "  ! It becomes executable.".to_owned()));
    let diff = TextDiff::from_lines(&old, &new).unified_diff().header(&shown, &shown).to_string();
    Question {
        title: format!("Let this run {verb} a protected file?"),
        body: lines.join("\n"),
        diff: (!diff.is_empty()).then_some(diff),
        scopes: vec![Scope::Once],
    }
}

/// Answers the broker on the socket that it has sent. If this is dropped, the broker takes that for a no.
pub(crate) async fn answer_broker(socket: OwnedFd, user: User) -> io::Result<()> {
    let (answers, mut proposals) = link::split(socket.into())?;
    let is_agreed = match proposals.receive::<Option<Proposal>>().await?.0 {
        Some(proposal) => matches!(user.ask(question(proposal)).await, Answer::Yes(_)),
        None => user.is_there(),
    };
    answers.send(&is_agreed, &[]).await
}
