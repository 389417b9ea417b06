//! What differs between a local sandbox, a remote one and none at all, before one is started.

use std::path::Path;

use futures_util::future::BoxFuture;
use run_code_config::credentials::cannot_hide;
use run_code_policy::{Note, Policy};
use run_code_protocol::jail::KernelSupport;
use serde::Serialize;

use crate::{Gap, Host, Place, Receipt, SandboxError, Spec};

/// The kernel's mechanisms that confine a run.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Walls {
    pub namespaces: bool,
    pub landlock: bool,
    pub seccomp: bool,
}

/// What it takes to enter a place.
#[derive(Clone, Copy)]
pub struct Entry<'e> {
    pub host: &'e Host,
    /// The directory that the caller asks for. A relative one starts from that of the flags.
    pub cwd: &'e Path,
    pub receipt: &'e Receipt,
    /// Is told of slow steps, such as pulling an image.
    pub progress: &'e (dyn Fn(String) + Send + Sync),
}

pub trait Kind: Send + Sync {
    /// Lists what the policy asks for and this kernel cannot enforce.
    fn gaps(&self, policy: &Policy, kernel: &KernelSupport) -> Vec<Gap>;

    fn enter<'e>(&self, spec: &'e Spec, entry: Entry<'e>) -> BoxFuture<'e, Result<Box<dyn Place>, SandboxError>>;

    fn walls(&self, policy: &Policy, kernel: &KernelSupport) -> Walls {
        Walls {
            namespaces: policy.needs_jail() && kernel.namespaces.is_ok(),
            landlock: policy.needs_jail() && kernel.landlock_abi > 0,
            seccomp: kernel.seccomp,
        }
    }

    /// Finds why no sandbox may start.
    fn refusal(&self, spec: &Spec) -> Option<Note> {
        let gaps = || Vec::from_iter(spec.gaps.iter().map(Gap::to_string)).join(" ");
        let is_too_weak = spec.config.require_jail && !spec.gaps.is_empty();
        let weakness = || Note::config(format!("\"requireJail\" is set, and a wall is missing. {}", gaps()));
        let names = spec.config.credentials.named.iter().map(|named| named.name.as_str());
        let is_bare = !spec.walls.namespaces && !spec.walls.landlock;
        let exposure =
            || cannot_hide(names.filter(|_| is_bare), "on a kernel with neither user namespaces nor Landlock");
        is_too_weak
            .then(weakness)
            .or_else(|| spec.config.backend_refusal.clone())
            .or_else(|| spec.unenforceable.clone())
            .or_else(exposure)
    }
}
