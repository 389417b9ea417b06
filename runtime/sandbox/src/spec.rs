//! What a sandbox is made from: the config as it stands, and what this kernel makes of it.

use std::sync::Arc;

use run_code_config::{Backend, Config, Flags};
use run_code_policy::Policy;
use run_code_protocol::jail::KernelSupport;

use crate::asking::Permissions;
use crate::kind::Kind;
use crate::local::{Local, Unsandboxed};
use crate::remote::Remote;
use crate::{Entry, Gap, Place, SandboxError, Walls};

pub struct Spec {
    pub config: Config,
    /// The config's policy, for tasks to share.
    pub policy: Arc<Policy>,
    pub gaps: Vec<Gap>,
    pub walls: Walls,
    pub(crate) permissions: Arc<Permissions>,
    kind: &'static dyn Kind,
}

impl Spec {
    /// Chooses the kind of sandbox. Nothing else asks which it is.
    pub(crate) fn new(
        config: Config,
        flags: &Flags,
        kernel: &KernelSupport,
        permissions: Arc<Permissions>,
    ) -> Arc<Self> {
        let kind: &dyn Kind = match config.backend {
            _ if flags.unsandboxed => &Unsandboxed,
            Backend::Local => &Local,
            Backend::Docker(_) | Backend::Sprite { .. } => &Remote,
        };
        let policy = Arc::new(config.policy.clone());
        Arc::new(Self {
            gaps: kind.gaps(&policy, kernel),
            walls: kind.walls(&policy, kernel),
            policy,
            config,
            permissions,
            kind,
        })
    }

    /// Fails if no sandbox may start under this config.
    pub fn check(&self) -> Result<(), SandboxError> {
        self.kind.refusal(self).map_or(Ok(()), |note| Err(SandboxError::config(note)))
    }

    /// Reaches the place where commands are to run, and finds the directory to start in.
    pub async fn enter(&self, entry: Entry<'_>) -> Result<Box<dyn Place>, SandboxError> {
        self.kind.enter(self, entry).await
    }
}
