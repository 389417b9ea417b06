//! What all the runs of a session share: the secrets that sources have given, their placeholders, and the authority.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::header::HeaderValue;
use run_code_config::credentials::{Outside, Secret, Source};
use run_code_config::{Machine, Project};
use run_code_policy::credentials::placeholder;
use run_code_policy::{Policy, quote};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Authority;
use crate::{Spec, lock};

/// Cloud tools print tokens that last an hour, and may print one that is nearly that old.
const FRESH_FOR: Duration = Duration::from_secs(5 * 60);
/// A password manager may be waiting for the user.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 256 * 1024;
const MAX_SECRET_BYTES: usize = 16 * 1024;

/// Git and its helpers must not prompt, since no terminal is theirs.
const GIT_FILL: [&str; 7] = ["git", "-c", "core.askPass=", "-c", "credential.interactive=false", "credential", "fill"];
const WITHOUT_PROMPTS: [(&str, &str); 3] =
    [("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GCM_INTERACTIVE", "never")];

pub struct Vault {
    pub(super) project: Project,
    pub(super) machine: Machine,
    /// Each with the time until which it is used.
    secrets: Mutex<HashMap<Source, (Secret, Instant)>>,
    /// Parallel runs must not each have the user unlock a password manager.
    turn: tokio::sync::Mutex<()>,
    placeholders: Mutex<HashMap<String, String>>,
    authority: OnceLock<Result<Authority, rcgen::Error>>,
}

fn random_bytes() -> impl FnMut() -> u8 {
    // With no randomness nothing could be secret, and the kernel always has some once it has booted.
    let words = std::iter::repeat_with(|| getrandom::u64().expect("the kernel gives random bytes"));
    let mut bytes = words.flat_map(u64::to_ne_bytes);
    move || bytes.next().expect("the words never end")
}

/// Makes a word that nobody can guess.
pub fn random_word() -> String {
    placeholder(&"x".repeat(22), random_bytes())
}

impl Vault {
    pub fn new(project: Project, machine: Machine) -> Self {
        Self {
            project,
            machine,
            secrets: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
            placeholders: Mutex::default(),
            authority: OnceLock::new(),
        }
    }

    pub(super) fn authority(&self) -> io::Result<&Authority> {
        self.authority.get_or_init(Authority::new).as_ref().map_err(|error| io::Error::other(error.to_string()))
    }

    /// Gives the placeholder of this name, which stays the same for the session.
    pub(super) fn placeholder(&self, name: &str, shape: &str) -> String {
        lock(&self.placeholders).entry(name.to_owned()).or_insert_with(|| placeholder(shape, random_bytes())).clone()
    }

    pub(super) fn placeholder_of(&self, name: &str) -> Option<String> {
        lock(&self.placeholders).get(name).cloned()
    }

    pub(super) fn last_secret(&self, source: &Source) -> Option<Secret> {
        match source {
            Source::Known(secret) => Some(secret.clone()),
            _ => lock(&self.secrets).get(source).map(|(secret, _)| secret.clone()),
        }
    }

    pub(super) fn expire(&self, source: &Source) {
        lock(&self.secrets).entry(source.clone()).and_modify(|(_, until)| *until = Instant::now());
    }

    fn fresh_secret(&self, source: &Source) -> Option<Secret> {
        lock(&self.secrets).get(source).filter(|(_, until)| Instant::now() < *until).map(|(secret, _)| secret.clone())
    }

    /// The error says why there is none, and has nothing in it that the source printed.
    pub(super) async fn secret(&self, source: &Source, spec: &Spec) -> Result<Secret, String> {
        if let Source::Known(secret) = source {
            return checked(secret.clone());
        }
        if let Some(secret) = self.fresh_secret(source) {
            return Ok(secret);
        }
        let _turn = self.turn.lock().await;
        let secret = match (self.fresh_secret(source), source) {
            (Some(secret), _) => return Ok(secret),
            (None, Source::Known(secret)) => secret.clone(),
            (None, Source::Command(words)) => Secret::token(self.output(words, "", &spec.policy).await?.trim()),
            (None, Source::Git(request)) => self.ask_git(request, spec).await?,
        };
        let secret = checked(secret)?;
        lock(&self.secrets).insert(source.clone(), (secret.clone(), Instant::now() + FRESH_FOR));
        Ok(secret)
    }

    async fn ask_git(&self, request: &str, Spec { policy, config, .. }: &Spec) -> Result<Secret, String> {
        let mut helpers = config.credentials.logins.git.helpers.iter();
        helpers
            .try_for_each(|helper| self.outside(policy).check(helper))
            .map_err(|why| format!("git's helper is not run, as {why}"))?;
        let answer = self.output(&GIT_FILL.map(String::from), request, policy).await;
        let answer = answer.map_err(|_| "git's credential helper has none. The user can log in outside the sandbox")?;
        let field = |name: &str| answer.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        Ok(Secret::login(field("username="), field("password=")))
    }

    pub(super) fn outside<'o>(&'o self, policy: &'o Policy) -> Outside<'o> {
        Outside { project: &self.project, policy, machine: &self.machine }
    }

    /// Runs a program outside the jail, and gives what it prints. Its complaints could hold a secret, and are dropped.
    pub(super) async fn output(&self, words: &[String], input: &str, policy: &Policy) -> Result<String, String> {
        let program = quote::shell_for_display(words.first().map_or("", String::as_str));
        let mut command = tokio::process::Command::from(self.outside(policy).command(words)?);
        command
            .envs(WITHOUT_PROMPTS)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let running = async {
            let (mut child, mut printed) = (command.spawn()?, String::new());
            let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
            let mut stdout = stdout.take(MAX_OUTPUT_BYTES);
            // It need not read its input.
            let (_, read) = tokio::join!(
                async move { stdin.write_all(input.as_bytes()).await },
                stdout.read_to_string(&mut printed)
            );
            drop(stdout);
            read?;
            io::Result::Ok((child.wait().await?, printed))
        };
        match tokio::time::timeout(PATIENCE, running).await {
            Ok(Ok((status, printed))) if status.success() => Ok(printed),
            Ok(Ok((status, _))) => Err(format!("{program} failed ({status}). The user can run it to see why")),
            Ok(Err(error)) => Err(format!("{program} could not be run ({error})")),
            Err(_) => Err(format!("{program} gave no answer in {} s", PATIENCE.as_secs())),
        }
    }
}

fn checked(secret: Secret) -> Result<Secret, String> {
    let fits = secret.token.len() <= MAX_SECRET_BYTES && HeaderValue::from_bytes(secret.token.as_bytes()).is_ok();
    match secret.token.as_str() {
        "" => Err("its source gave nothing".into()),
        _ if !fits => Err("its source gave more than one line of at most 16 KB. It must give the secret alone".into()),
        _ => Ok(secret),
    }
}
