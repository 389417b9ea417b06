//! What a sandbox is made from: the config as it stands, and what this kernel makes of it.

use std::sync::{Arc, OnceLock};

use run_code_config::{Backend, Config, Flags};
use run_code_policy::{Note, Policy};
use run_code_protocol::jail::KernelSupport;
use run_code_protocol::sockets::{SocketWalls, UnixSockets};

use crate::asking::Permissions;
use crate::credentials::Vault;
use crate::kind::Kind;
use crate::local::{Local, Unsandboxed};
use crate::network::JobServers;
use crate::remote::Remote;
use crate::{Entry, Gap, Place, SandboxError, Walls, gaps};

pub struct Spec {
    pub config: Config,
    /// The config's policy, for tasks to share.
    pub policy: Arc<Policy>,
    pub gaps: Vec<Gap>,
    pub walls: Walls,
    pub(crate) permissions: Arc<Permissions>,
    pub(crate) vault: Arc<Vault>,
    pub(crate) job_servers: Arc<JobServers>,
    pub(crate) sockets: SocketWalls,
    /// Why this kernel cannot hold commands to a rule that the user has written.
    pub(crate) unenforceable: Option<Note>,
    /// The system's and the user's certificates, once a credential has needed them.
    pub(crate) trusted_roots: OnceLock<Arc<str>>,
    kind: &'static dyn Kind,
}

impl Spec {
    /// Chooses the kind of sandbox. Nothing else asks which it is.
    pub(crate) fn new(
        mut config: Config,
        flags: &Flags,
        kernel: &KernelSupport,
        permissions: Arc<Permissions>,
        vault: Arc<Vault>,
        job_servers: Arc<JobServers>,
    ) -> Arc<Self> {
        let kind: &dyn Kind = match config.backend {
            _ if flags.unsandboxed => &Unsandboxed,
            Backend::Local => &Local,
            Backend::Docker(_) | Backend::Sprite { .. } => &Remote,
        };
        let sockets = SocketWalls::new(&config.policy, kernel);
        config.policy.lacks_unix_sockets = sockets.unix == UnixSockets::Refused && config.backend == Backend::Local;
        let policy = Arc::new(config.policy.clone());
        Arc::new(Self {
            gaps: kind.gaps(&policy, kernel),
            walls: kind.walls(&policy, kernel),
            sockets,
            unenforceable: gaps::unenforceable(&policy, kernel),
            trusted_roots: OnceLock::new(),
            policy,
            config,
            permissions,
            vault,
            job_servers,
            kind,
        })
    }

    /// Fails if no sandbox may start under this config.
    pub fn check(&self) -> Result<(), SandboxError> {
        self.kind.refusal(self).map_or(Ok(()), |note| Err(SandboxError::config(note)))
    }

    /// Says whether commands would run on this machine with no wall around the user's files, though the policy wants one.
    pub fn leaves_commands_unconfined(&self) -> bool {
        self.config.backend == Backend::Local
            && self.policy.needs_jail()
            && !self.walls.namespaces
            && !self.walls.landlock
    }

    /// Reaches the place where commands are to run, and finds the directory to start in.
    pub async fn enter(&self, entry: Entry<'_>) -> Result<Box<dyn Place>, SandboxError> {
        self.kind.enter(self, entry).await
    }
}
