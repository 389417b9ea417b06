//! The kernel's copy of the policy. `docs/security.md` says what each wall holds.

mod landlock;
mod mounts;
mod namespaces;
mod overlays;
mod privileges;
mod seccomp;

use std::fmt::Display;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};

use run_code_policy::{Policy, Profile, Reach, RunId};
use run_code_protocol::jail::{KernelSupport, landlock_abi};
use run_code_protocol::sockets::{Internet, SocketWalls};

use crate::broker::{self, Record};
pub use namespaces::Namespaces;

/// The proxy's port in a network namespace: above those that the kernel hands out.
const PROXY_PORT: u16 = 61311;

/// Names the step in an error, since an errno alone explains nothing here.
trait Step<T> {
    fn step(self, what: impl Display) -> io::Result<T>;
}

impl<T, E: Display> Step<T> for Result<T, E> {
    fn step(self, what: impl Display) -> io::Result<T> {
        self.map_err(|error| io::Error::other(format!("cannot {what}: {error}")))
    }
}

/// # Safety
///
/// The caller must have no other thread.
pub unsafe fn detect_support() -> KernelSupport {
    // SAFETY: the caller vouches for the threads.
    let namespaces = unsafe { namespaces::try_out() };
    let landlock_abi = landlock::abi();
    let listener = broker::try_out();
    KernelSupport {
        listener: listener.is_ok(),
        // It rests on Landlock to refuse what it lets through, and must itself be able to move files.
        broker: if landlock_abi < landlock_abi::REFER { Err("it needs Landlock version 2".into()) } else { listener },
        takes_sockets: broker::can_take_sockets(),
        process_limit: if namespaces.is_ok() {
            namespaces::can_limit_processes()
        } else {
            !rustix::process::geteuid().is_root()
        },
        namespaces,
        landlock_abi,
        seccomp: seccomp::is_available(),
    }
}

/// The walls of one jail: all that the policy needs and the kernel has. Any failure to raise one is fatal.
#[derive(Clone, Copy)]
pub struct Walls<'a> {
    pub policy: &'a Policy,
    pub support: &'a KernelSupport,
}

impl Walls<'_> {
    /// Those that the init must be created in.
    pub fn namespaces(self) -> Option<Namespaces> {
        let own_network = self.policy.network.reach() != Reach::Open;
        (self.policy.needs_jail() && self.support.namespaces.is_ok()).then(|| Namespaces::new(own_network))
    }

    /// Confines the init and all that it will start. Gives the socket on which commands expect the proxy.
    pub fn raise(
        self,
        id: RunId,
        namespaces: Option<Namespaces>,
        record: &Arc<Mutex<Record>>,
    ) -> io::Result<Option<TcpListener>> {
        let Self { policy, support } = self;
        if !policy.needs_jail() {
            return Ok(None);
        }
        let processes = match namespaces {
            Some(namespaces) => namespaces.set_up().and_then(|()| mounts::build(policy, id))?,
            None => std::fs::File::open("/proc").step("open /proc")?.into(),
        };
        let (has_namespaces, sockets) = (namespaces.is_some(), SocketWalls::new(policy, support));
        let port = if has_namespaces { PROXY_PORT } else { 0 };
        let proxy =
            (policy.network.reach() == Reach::Filtered && policy.commands && sockets.internet != Internet::Refused)
                .then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).step("listen for the proxy"))
                .transpose()?;

        privileges::drop_all()?;
        let hides_sockets = policy.profile != Profile::Host;
        if support.seccomp {
            let landlock_holds_unix = support.landlock_abi >= landlock_abi::UNIX_SOCKETS;
            seccomp::restrict_commands(sockets, !hides_sockets || landlock_holds_unix)?;
        }
        let broker = (policy.brokered || sockets.needs_broker()).then(|| {
            if policy.brokered {
                let state = record.lock().unwrap_or_else(PoisonError::into_inner).open_state_directory(policy)?;
                landlock::restrict_broker(policy, support.landlock_abi, state)?;
            }
            let plan = broker::Plan::new(policy, support, proxy.as_ref().map(TcpListener::local_addr).transpose()?);
            broker::start(policy.clone(), plan, processes, record.clone())
        });
        let broker = broker.transpose().step("start the broker")?;
        if support.landlock_abi > 0 {
            let by_broker = matches!(sockets.internet, Internet::Judged | Internet::Restricted);
            let refuses_tcp = by_broker && support.landlock_abi >= landlock_abi::TCP;
            landlock::restrict(
                policy,
                landlock::Plan { abi: support.landlock_abi, has_namespaces, hides_sockets, refuses_tcp },
            )?;
        }
        broker.map_or(Ok(()), broker::Waiting::trap_this_thread).step("send changes to the broker")?;
        Ok(proxy)
    }

    /// Further confines the init's commands, once the worker has been forked.
    pub fn raise_for_commands(self) -> io::Result<()> {
        if self.policy.brokered {
            landlock::enter_inner_domain()?;
            if self.support.landlock_abi < landlock_abi::TRUNCATE || self.policy.traps_reads() {
                broker::refuse_marked_opens().step("filter openat2")?;
            }
        }
        Ok(())
    }

    /// Further confines the worker, under every profile. It must have no thread yet.
    pub fn raise_for_worker(self) -> io::Result<()> {
        if self.policy.guards_reads() {
            broker::refuse_marked_opens().step("filter openat2")?;
        }
        if self.support.seccomp { seccomp::restrict_worker() } else { Ok(()) }
    }
}
