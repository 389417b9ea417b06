//! Who holds commands' sockets to the policy, on a given kernel.

use run_code_policy::{Location, Policy, Profile, Reach};

use crate::jail::{KernelSupport, landlock_abi};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnixSockets {
    /// Landlock keeps them from the host's, or nothing has to.
    ByKernel,
    /// The broker binds and connects each.
    ByBroker,
    /// Nothing could keep them from the host's, so none can be made.
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Internet {
    /// Commands have a network of their own, or one that nothing watches.
    Unwatched,
    /// They have the host's, and the broker makes each connection.
    Judged,
    /// They have the host's though it is restricted, and the broker makes only the connections that the supervisor allows.
    Restricted,
    Refused,
}

#[derive(Clone, Copy, Debug)]
pub struct SocketWalls {
    pub unix: UnixSockets,
    pub internet: Internet,
    /// Whether a `connect` that the broker lets go on could be turned meanwhile to a place that no other wall guards.
    pub is_connect_unsafe: bool,
}

impl SocketWalls {
    pub fn new(policy: &Policy, kernel: &KernelSupport) -> Self {
        let (has_namespaces, by_landlock) =
            (kernel.namespaces.is_ok(), kernel.landlock_abi >= landlock_abi::UNIX_SOCKETS);
        // With mounts to guard the files, a broker for the sockets alone needs no Landlock.
        let has_broker = policy.brokered || (has_namespaces && kernel.listener && policy.location == Location::Local);
        let unix = match by_landlock {
            _ if policy.profile == Profile::Host => UnixSockets::ByKernel,
            // Only the broker knows where the private `/tmp` is.
            true if policy.redirects_temp() => UnixSockets::ByBroker,
            true => UnixSockets::ByKernel,
            false if has_broker && kernel.takes_sockets => UnixSockets::ByBroker,
            false => UnixSockets::Refused,
        };
        let internet = match policy.network.reach() {
            Reach::Open if policy.brokered && kernel.takes_sockets => Internet::Judged,
            Reach::Open => Internet::Unwatched,
            _ if has_namespaces => Internet::Unwatched,
            Reach::Filtered if policy.brokered => Internet::Restricted,
            Reach::Filtered | Reach::None => Internet::Refused,
        };
        let is_connect_unsafe = (unix == UnixSockets::ByBroker && !by_landlock)
            || matches!(internet, Internet::Judged | Internet::Restricted);
        Self { unix, internet, is_connect_unsafe }
    }

    pub fn needs_broker(self) -> bool {
        self.unix == UnixSockets::ByBroker || self.is_connect_unsafe
    }
}
