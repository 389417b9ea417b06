//! Which engines a run may have, and the packages that have needed Node.js.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use run_code_config::Backend;
use run_code_policy::{ChosenLimits, Note};
use run_code_protocol::ErrorKind;
use run_code_protocol::worker::{Engine, EngineChoice, EngineContext};
use run_code_sandbox::{Host, SandboxError, Spec};
use serde::{Deserialize, Serialize};

use crate::RunRequest;

/// The names come from a worker, which is not trusted.
const MAX_PACKAGES: usize = 200;
const MAX_NAME_BYTES: usize = 214;

#[derive(Serialize, Deserialize)]
struct NodePackages {
    version: u32,
    packages: Vec<String>,
}

/// The engine that has the snippet now.
#[derive(Default)]
pub struct EngineInUse {
    may_be_node: AtomicBool,
    is_node: AtomicBool,
}

impl EngineInUse {
    pub fn begin(&self, choice: EngineChoice) {
        self.may_be_node.store(choice != EngineChoice::Isolate, Ordering::Relaxed);
        self.is_node.store(choice == EngineChoice::Node, Ordering::Relaxed);
    }

    /// Says whether the run may move to Node.js, and if so notes that it has.
    pub fn set_node(&self) -> bool {
        self.is_node.store(self.may_be_node.load(Ordering::Relaxed), Ordering::Relaxed);
        self.get() == Engine::Node
    }

    pub fn get(&self) -> Engine {
        if self.is_node.load(Ordering::Relaxed) { Engine::Node } else { Engine::Isolate }
    }
}

/// A file that is damaged or has another version lists none, and the packages are found again.
fn node_packages(file: &Path) -> Vec<String> {
    let stored = std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<NodePackages>(&bytes).ok());
    stored.filter(|stored| stored.version == 1).map(|stored| stored.packages).unwrap_or_default()
}

pub fn remember(file: &Path, names: Vec<String>) {
    let mut packages = node_packages(file);
    let new = Vec::from_iter(names.into_iter().filter(|name| name.len() <= MAX_NAME_BYTES && !packages.contains(name)));
    if !new.is_empty() {
        packages.extend(new);
        packages.drain(..packages.len().saturating_sub(MAX_PACKAGES));
        // Without the file, a later run starts in the isolate and finds out again.
        let _ = serde_json::to_vec(&NodePackages { version: 1, packages }).map(|bytes| std::fs::write(file, bytes));
    }
}

/// Fails if the run cannot have the engine that it names.
pub fn context(
    host: &Host,
    spec: &Spec,
    request: &RunRequest,
    node_limits: ChosenLimits,
) -> Result<EngineContext, SandboxError> {
    let refusal = |fact: &str| Err(SandboxError::config(Note::config(fact)));
    let (is_local, is_unsandboxed) = (spec.config.backend == Backend::Local, host.flags.unsandboxed);
    let choice = match request.engine {
        EngineChoice::Isolate if is_unsandboxed => {
            return refusal("PI_RUN_CODE_UNSANDBOXED is set, which runs every snippet on Node.js; leave `engine` out");
        }
        _ if is_unsandboxed => EngineChoice::Node,
        EngineChoice::Node if request.is_program() => {
            return refusal("a WASI program runs in the isolate; leave `engine` out");
        }
        EngineChoice::Node if !is_local => {
            return refusal(
                "the Node.js engine runs only on this machine; start the back end's own with $`node script.js`",
            );
        }
        _ if request.is_program() => EngineChoice::Isolate,
        choice => choice,
    };
    let allowed = spec.policy.check_command("node");
    if let Err(denial) =
        allowed.clone().or_else(|denial| if choice == EngineChoice::Node { Err(denial) } else { Ok(()) })
    {
        return Err(SandboxError {
            kind: ErrorKind::Denied,
            note: Note::of_denial("the Node.js engine is a command", *denial),
        });
    }
    let may_use_node = is_local && allowed.is_ok();
    let is_open = may_use_node && choice == EngineChoice::Auto;
    Ok(EngineContext {
        // A run that chose nothing is not to be held up by the question whether commands may run unconfined.
        choice: if choice == EngineChoice::Auto && (!is_open || spec.leaves_commands_unconfined()) {
            EngineChoice::Isolate
        } else {
            choice
        },
        may_use_node,
        node_packages: if is_open { node_packages(&host.project.node_packages_file()) } else { Vec::new() },
        node_limits,
    })
}
