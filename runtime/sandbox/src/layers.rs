//! The supervisor's part in the private layers over the homes of the user's tools.

use std::io;

use run_code_layers::Store;
use run_code_policy::{Note, Policy, RunId, normalize};
use tokio::sync::OnceCell;

use crate::Receipt;

pub struct Layers {
    id: RunId,
    receipt: Receipt,
    is_current: OnceCell<()>,
}

impl Layers {
    pub fn new(id: RunId, receipt: Receipt) -> Self {
        Self { id, receipt, is_current: OnceCell::new() }
    }

    /// Lets the first command see what the host has changed. Few snippets start one, so the others are spared the look.
    pub async fn before_command(&self, policy: &Policy) {
        self.is_current.get_or_init(|| self.with_store(policy, Store::drop_outdated)).await;
    }

    /// Says whether the snippet itself has changed a file in a layer.
    pub fn has_snippets_changes(&self, policy: &Policy) -> bool {
        let is_layered =
            |path: &String| policy.rule_at(&normalize(path.as_ref())).is_some_and(|rule| rule.source.is_layered());
        self.receipt.with_effects(|effects| effects.written.iter().chain(&effects.removed).any(is_layered))
    }

    /// Keeps what the run has written before its result is given, so that the next one finds it.
    pub async fn keep(&self, policy: &Policy) {
        let id = self.id;
        self.with_store(policy, move |store| store.keep(id)).await;
    }

    async fn with_store(&self, policy: &Policy, work: impl FnOnce(&Store) -> io::Result<()> + Send + 'static) {
        let Some(store) = Store::of(policy) else { return };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || work(&store)).await {
            self.receipt.warn(Note::run(format!(
                "what this project's runs have written in the homes of your tools could not be brought up to date: {error}."
            )));
        }
    }
}
