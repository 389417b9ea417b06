//! Shells that are open already. Starting one costs more than most commands do.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::watch;

use crate::shell::Shell;
use crate::{Backend, BackendError, Facts, Output, Result};

const MAX_IDLE: usize = 8;
/// A shell that has been quiet for longer is tried before it is trusted with a command.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const PING_PATIENCE: Duration = Duration::from_secs(5);
/// A paused Sprite has been seen to take several seconds over its first answer.
const FIRST_ANSWER_PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Pool {
    pub backend: Arc<dyn Backend>,
    idle: Mutex<Vec<Shell>>,
    /// Says whether a shell is being opened ahead of need.
    opening: watch::Sender<bool>,
    is_tended: AtomicBool,
    /// Forgotten when no shell is left, since by then the environment may be another.
    facts: Mutex<Option<Arc<Facts>>>,
}

impl Pool {
    pub fn new(backend: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self {
            backend,
            idle: Mutex::default(),
            opening: watch::Sender::new(false),
            is_tended: false.into(),
            facts: Mutex::default(),
        })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Shell>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn take_idle(&self) -> Option<Shell> {
        if self.idle().is_empty() {
            let _ = self.opening.subscribe().wait_for(|is_opening| !is_opening).await;
        }
        std::iter::from_fn(|| self.idle().pop()).find_map(|mut shell| shell.seems_alive().then_some(shell))
    }

    fn known_facts(&self) -> MutexGuard<'_, Option<Arc<Facts>>> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks `shell`, or else one of its own, if they are not known.
    pub async fn facts(self: &Arc<Self>, shell: Option<&mut Shell>) -> Result<Arc<Facts>> {
        if let Some(facts) = self.known_facts().clone() {
            return Ok(facts);
        }
        let output = match shell {
            Some(shell) => shell.capture("", Facts::script().as_bytes()).await?,
            None => {
                let (shell, output) = self.take_after("", &Facts::script()).await?;
                self.give_back(shell);
                output
            }
        };
        let facts = Arc::new(Facts::parse(&output, &self.backend.describe())?);
        Ok(self.known_facts().insert(facts).clone())
    }

    /// Gives a shell that has just answered [`Shell::capture`]. Both scripts must be harmless to repeat.
    pub async fn take_after(&self, own: &str, script: &str) -> Result<(Shell, Output)> {
        match self.take_idle().await {
            Some(shell) => self.proven(shell, own, script).await,
            None => self.fresh(own, script).await,
        }
    }

    pub async fn take(&self) -> Result<Shell> {
        match self.take_idle().await {
            Some(shell) if shell.last_read.elapsed() < TRUSTED_FOR => Ok(shell),
            Some(shell) => Ok(self.proven(shell, "", ":").await?.0),
            None => Shell::open(&*self.backend).await,
        }
    }

    async fn proven(&self, mut shell: Shell, own: &str, script: &str) -> Result<(Shell, Output)> {
        if let Ok(Ok(output)) = tokio::time::timeout(PING_PATIENCE, shell.capture(own, script.as_bytes())).await {
            return Ok((shell, output));
        }
        // Whatever took one has taken the others.
        self.idle().clear();
        self.fresh(own, script).await
    }

    async fn fresh(&self, own: &str, script: &str) -> Result<(Shell, Output)> {
        *self.known_facts() = None;
        let mut attempts = 0;
        loop {
            let mut shell = Shell::open(&*self.backend).await?;
            attempts += 1;
            match tokio::time::timeout(FIRST_ANSWER_PATIENCE, shell.capture(own, script.as_bytes())).await {
                Ok(Ok(output)) => return Ok((shell, output)),
                Ok(Err(_)) if attempts < 3 => {}
                _ => {
                    let place = self.backend.describe();
                    return Err(BackendError(format!(
                        "the shell of {place} does not answer; check that it is running, and has a POSIX `sh`"
                    )));
                }
            }
        }
    }

    /// Has a shell ready for the next taker.
    pub fn open_ahead(self: &Arc<Self>) {
        if !self.idle().is_empty() || self.opening.send_replace(true) {
            return;
        }
        let pool = self.clone();
        tokio::spawn(async move {
            // The next taker meets the same failure, and reports it.
            if let Ok(shell) = Shell::open(&*pool.backend).await {
                pool.give_back(shell);
            }
            pool.opening.send_replace(false);
        });
    }

    pub fn give_back(self: &Arc<Self>, shell: Shell) {
        let mut idle = self.idle();
        if shell.input.is_some() && idle.len() < MAX_IDLE {
            idle.push(shell);
        }
        if !self.is_tended.swap(true, Ordering::Relaxed) {
            let (pool, lifetime) = (Arc::downgrade(self), self.backend.keeps_shells_for());
            tokio::spawn(async move {
                loop {
                    tokio::time::sleep((lifetime / 4).max(Duration::from_millis(100))).await;
                    let Some(pool) = pool.upgrade() else { return };
                    pool.idle().retain(|shell| shell.last_read.elapsed() < lifetime);
                }
            });
        }
    }
}
