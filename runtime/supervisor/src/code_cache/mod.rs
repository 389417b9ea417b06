//! Compiled code for large modules.
//!
//! A worker can only offer source text. Each text goes to a builder of its own, a jailed worker that compiles it
//! and never runs it, and the result is stored under a digest that we take. So whatever a run does, an entry
//! depends on its text alone, and only who has the text can ask for it.

mod programs;
mod store;

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use run_code_protocol::MB;
use run_code_protocol::code::{self, Bytes, Digest, SourceText};
use run_code_protocol::worker::{FromWorker, Preparation, ToWorker};
use tokio::sync::watch;

use crate::spares::prepared_jail;
use run_code_sandbox::Host;
use run_code_sandbox::link;

use programs::ProgramStore;
pub use programs::Programs;
use store::Store;

/// What is offered beyond these is left for a later run to offer again.
const MAX_WAITING_BYTES: usize = 64 * MB;
const MAX_WAITING: usize = 256;
const LONGEST_BUILD: Duration = Duration::from_secs(10);

pub struct CodeCache {
    store: Arc<Store>,
    programs: ProgramStore,
    host: Arc<Host>,
    queue: Mutex<Queue>,
    is_building: watch::Sender<bool>,
}

#[derive(Default)]
struct Queue {
    orders: Vec<Order>,
    /// Of the orders, and of the one being built.
    names: HashSet<String>,
}

struct Order {
    name: String,
    source: SourceText,
    /// That of the run which offered it: V8's settings must match, and the builder gets no right that the run lacked.
    preparation: Arc<Preparation>,
}

/// The cache, as one run sees it.
#[derive(Clone, Copy)]
pub struct RunCode<'run> {
    pub cache: &'run Arc<CodeCache>,
    pub preparation: &'run Arc<Preparation>,
}

impl RunCode<'_> {
    fn name(self, digest: &Digest) -> String {
        self.cache.store.name(digest, self.preparation)
    }

    pub fn find(self, digest: &Digest) -> Option<Bytes> {
        self.cache.store.read(&self.name(digest)).map(Bytes)
    }

    pub fn offer(self, source: SourceText) {
        let mut queue = self.cache.queue();
        let waiting: usize = queue.orders.iter().map(|order| order.source.text.0.len()).sum();
        if queue.orders.len() >= MAX_WAITING || waiting + source.text.0.len() > MAX_WAITING_BYTES {
            return;
        }
        let name = self.name(&code::digest(source.form, &source.text.0));
        if queue.names.insert(name.clone()) {
            queue.orders.push(Order { name, source, preparation: self.preparation.clone() });
            if !self.cache.is_building.send_replace(true) {
                tokio::spawn(self.cache.clone().build_all());
            }
        }
    }
}

impl CodeCache {
    pub fn new(host: Arc<Host>) -> Arc<Self> {
        let (store, programs) = (Arc::new(Store::new(&host)), ProgramStore::new(&host));
        Arc::new(Self { store, programs, host, queue: Mutex::default(), is_building: watch::Sender::new(false) })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn until_idle(&self) {
        // Fails only without a sender.
        let _ = self.is_building.subscribe().wait_for(|is_building| !is_building).await;
    }

    /// Takes the largest text, which saves most, since a one-shot run may not wait for all.
    fn next_order(&self) -> Option<Order> {
        let mut queue = self.queue();
        queue.orders.sort_by_key(|order| order.source.text.0.len());
        let order = queue.orders.pop();
        self.is_building.send_replace(order.is_some());
        order
    }

    /// Builds until no order is left. A failure only means that workers go on compiling that text themselves.
    async fn build_all(self: Arc<Self>) {
        while let Some(Order { name, source, preparation }) = self.next_order() {
            if let Ok(Ok(Bytes(code))) = tokio::time::timeout(LONGEST_BUILD, self.build(source, &preparation)).await {
                let (store, name) = (self.store.clone(), name.clone());
                let _ = tokio::task::spawn_blocking(move || store.write(&name, code)).await;
            }
            self.queue().names.remove(&name);
        }
    }

    async fn build(&self, source: SourceText, preparation: &Arc<Preparation>) -> io::Result<Bytes> {
        let jail = prepared_jail(&self.host, preparation)?;
        let (to_builder, mut from_builder) = link::split(jail.worker)?;
        to_builder.send(&ToWorker::Build(source), &[]).await?;
        let (FromWorker::Ready(_), _) = from_builder.receive().await? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        match from_builder.receive().await? {
            (FromWorker::Built(code), _) => Ok(code),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}
