//! One program in a sandbox of its own, with a run's asking, notes and history, and no snippet.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use run_code_config::Allow;
use run_code_policy::{Access, List, Note, Policy, normalize};
use run_code_protocol::command::ExitStatus;
use run_code_protocol::{Effects, ErrorKind, Level, RunError};
use run_code_sandbox::asking::User;
use run_code_sandbox::exec::{Exec, Start};
use run_code_sandbox::piped::{Program, Stream};
use run_code_sandbox::{Host, Placeholders, Receipt, SandboxError};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::{Event, Runtime, grants};

const ADVICE: &str = "A server that is to last belongs in run_code's `jobs.start`.";

/// The files that a program is about to use, by their absolute paths.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "{read?, write?}, each an absolute path")]
pub struct Needs {
    pub read: Option<PathBuf>,
    pub write: Option<PathBuf>,
}

#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ExecRequest {
    pub program: Program,
    /// If relative, it starts from the directory in the runtime's flags.
    pub cwd: PathBuf,
    /// Without it, there is no wall limit.
    pub timeout_ms: Option<u64>,
    /// If the policy refuses one of these, the user is asked for it, or else the program does not start.
    pub needs: Needs,
    /// This and the next two are as in a [`crate::RunRequest`].
    pub allow: Allow,
    pub reason: String,
    pub ask: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ExecResult {
    /// Names the run in the history, if it changed files.
    pub id: String,
    /// After a signal, it is 128 and the signal's number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// Why the program did not start, or did not come to its own end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<RunError>,
    pub notes: Vec<String>,
    pub effects: Effects,
    /// What it has removed, changed and created, if it has removed or overwritten anything, or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<String>,
}

/// Finds why the sandbox would keep a program from a file. The broker asks about a protected one itself, with a diff.
fn obstacle(policy: &Policy, access: Access, path: &Path) -> Option<Note> {
    let path = normalize(path);
    if policy.is_remote(&path) {
        return None;
    }
    let on_host = policy.host_path(&path);
    let real = if on_host == *path {
        path.ancestors().find_map(|above| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?)))?
    } else {
        // The host's own file matters only to a read that the private directory has no answer to.
        (access == Access::Read && !on_host.exists()).then(|| path.to_path_buf())?
    };
    let real = normalize(&real);
    let is_brokers = access == Access::Write && policy.is_left_to_broker(&real);
    policy.explain(access, &real, Path::exists).filter(|_| !is_brokers)
}

/// Adds to a request's `allow` what it needs and lacks, and gives the refusal that is being asked about.
fn allow_needs(request: &mut ExecRequest, host: &Host) -> Result<Option<Note>, SandboxError> {
    let Needs { read, write } = &request.needs;
    if read.is_none() && write.is_none() {
        return Ok(None);
    }
    let policy = &host.spec()?.policy;
    let mut needs = [(Access::Write, write), (Access::Read, read)].into_iter();
    let Some(note) = needs.find_map(|(access, path)| obstacle(policy, access, path.as_ref()?)) else { return Ok(None) };
    match note.remedy.as_ref().and_then(|remedy| remedy.for_call()).filter(|_| request.ask) {
        Some((List::Read, entry)) => request.allow.read.push(entry.to_owned()),
        Some((List::Write, entry)) => request.allow.write.push(entry.to_owned()),
        _ => return Err(SandboxError { kind: ErrorKind::Denied, note }),
    }
    Ok(Some(note))
}

impl Runtime {
    /// Runs one program. Its output is sent as [`Event::Bytes`], and every kind of failure is a result.
    ///
    /// The program waits while `events` is full. It is stopped when `cancel` completes, and also if this future is dropped.
    pub async fn exec(
        &self,
        request: ExecRequest,
        events: mpsc::Sender<Event>,
        cancel: impl Future<Output = ()>,
    ) -> ExecResult {
        let (receipt, (user, questions)) = (Receipt::new(self.host.flags.front), User::new(self.host.dialogs.clone()));
        let asking = grants::pass_on(request.ask.then_some(questions), events.clone());
        let ended = tokio::select! {
            ended = self.start_and_relay(request, &user, &receipt, &events, cancel) => ended,
            never = asking => match never {},
        };
        self.spares.refill_after_program();
        self.jobs.take_news().into_iter().for_each(|note| receipt.warn(note));
        let exit_code = ended.as_ref().ok().map(|status| status.as_in_shell());
        let changes = receipt.describe_changes(exit_code != Some(0), self.host.project.path());
        let (id, (effects, notes)) = (receipt.id().to_string(), receipt.close());
        let error = ended.err().map(|error| error.words(self.host.flags.front));
        ExecResult { id, exit_code, error, notes, effects, changes }
    }

    async fn start_and_relay(
        &self,
        mut request: ExecRequest,
        user: &User,
        receipt: &Receipt,
        events: &mpsc::Sender<Event>,
        cancel: impl Future<Output = ()>,
    ) -> Result<ExitStatus, SandboxError> {
        let (host, timeout_ms) = (&*self.host, request.timeout_ms.unwrap_or(u64::MAX));
        let mut interrupt = pin!(async {
            tokio::select! {
                () = cancel => SandboxError::new(ErrorKind::Cancelled, "the program was cancelled"),
                () = user.clock.until(Duration::from_millis(timeout_ms)) => {
                    SandboxError::new(ErrorKind::Timeout, format!("the program passed its limit of {timeout_ms} ms"))
                }
            }
        });
        let starting = async {
            self.jobs.enforce_rights().await;
            let refusal = allow_needs(&mut request, host)?;
            let ExecRequest { allow, reason, ask, cwd, .. } = &request;
            let once =
                grants::of_call(host, allow, ask.then_some(reason), user, receipt).await.map_err(|mut error| {
                    refusal
                        .into_iter()
                        .for_each(|note| error.note.fact = format!("{} So {}", note.fact, error.note.fact));
                    error
                })?;
            let turn = self.wait_for_turn(user).await;
            let placeholders = match &allow.write[..] {
                [] => Placeholders::default(),
                entries => grants::make_placeholders(&host.spec_with(&once)?.policy, entries)?,
            };
            // A caller that is not listening does not hold up a pull.
            let progress = &|text| _ = events.try_send(Event::Progress { text });
            let spec = &|| host.spec_with(&once);
            let exec = Exec::start(host, Start { cwd, spec, user, receipt, progress }).await?;
            exec.sandbox.set_placeholders(placeholders);
            host.note_spec(&exec.spec, receipt);
            let piped = exec.spawn_piped(std::mem::take(&mut request.program)).await?;
            Ok::<_, SandboxError>((turn, exec, piped))
        };
        let (_turn, exec, piped) = tokio::select! {
            error = &mut interrupt => Err(error),
            started = starting => started,
        }?;
        let send = |stream, bytes| async move {
            let level = if stream == Stream::Stdout { Level::Log } else { Level::Error };
            // A caller need not listen.
            let _ = events.send(Event::Bytes { level, bytes }).await;
        };
        tokio::select! {
            ended = exec.relay(piped, send, interrupt, ADVICE) => ended,
            never = exec.sandbox.keep_backstop(request.timeout_ms.map(Duration::from_millis), || None) => match never {},
        }
    }
}
