//! Asks the user about hosts that `allow.net` does not list, while the connection waits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use run_code_config::Wanted;
use run_code_policy::{Cause, Denial, List, Location, NetworkPolicy, Pattern, Policy, Remedy};
use tokio::sync::watch;

use crate::asking::{Answer, Permissions, User};
use crate::{Receipt, lock};

const TITLE: &str = "Allow this run to reach a host that is not listed?";
const MAX_HOSTS_ASKED_ABOUT: usize = 100;
const MAX_ENTRY_BYTES: usize = 261;

/// One run's rules about hosts, which grow with each yes.
pub struct Unlisted {
    rules: Mutex<NetworkPolicy>,
    location: Location,
    /// By entry. Each channel closes once there is an answer.
    asked: Mutex<HashMap<String, watch::Receiver<()>>>,
    permissions: Arc<Permissions>,
    user: User,
    receipt: Receipt,
}

impl Unlisted {
    pub fn new(policy: &Policy, permissions: Arc<Permissions>, user: User, receipt: Receipt) -> Arc<Self> {
        let (rules, location) = (policy.network.clone().into(), policy.location);
        Arc::new(Self { rules, location, asked: Mutex::default(), permissions, user, receipt })
    }

    pub fn rules(&self) -> MutexGuard<'_, NetworkPolicy> {
        lock(&self.rules)
    }

    /// Returns once the user has had their say about this host, if they have one. The rules then tell the outcome.
    pub async fn ask(self: &Arc<Self>, host: &str, port: u16) {
        if let Some(mut answered) = self.open_question(host, port) {
            // Nothing is ever sent.
            let _ = answered.changed().await;
        }
    }

    fn open_question(self: &Arc<Self>, host: &str, port: u16) -> Option<watch::Receiver<()>> {
        let denial = self.rules().check_host(host, port).err().filter(|_| self.user.is_there())?;
        let (Cause::UnlistedHost, Remedy::Grant(_, entry)) = (denial.cause, denial.remedy) else { return None };
        // A URL may have a star in its host, which must not become a wildcard.
        let is_one_host = |pattern: &Pattern| pattern.only_host().is_some() && entry.len() <= MAX_ENTRY_BYTES;
        let wanted = [Wanted::hosts(&Pattern::parse(&entry).ok().filter(is_one_host)?)];
        let mut asked = lock(&self.asked);
        if !asked.contains_key(&entry) && asked.len() < MAX_HOSTS_ASKED_ABOUT {
            let ((done, answered), run) = (watch::channel(()), self.clone());
            asked.insert(entry.clone(), answered);
            // In a task, so that the question stays if this attempt to connect gives up. It ends with the run.
            tokio::spawn(async move {
                let answer = run.permissions.ask(&run.user, (TITLE, ""), &wanted, run.location, &run.receipt).await;
                if matches!(answer, Answer::Yes(_)) {
                    wanted[0].grant.widen(&mut run.rules());
                }
                drop(done);
            });
        }
        asked.get(&entry).cloned()
    }

    /// Keeps a denial from advising a call to ask for a host that has just been refused.
    pub fn amend(&self, denial: &mut Denial) {
        if let Remedy::Grant(List::Net, entry) = &denial.remedy
            && lock(&self.asked).contains_key(entry)
        {
            (denial.cause, denial.remedy) = (Cause::RefusedHost, Remedy::Configure(vec![(List::Net, entry.clone())]));
        }
    }
}
