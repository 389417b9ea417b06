//! What a policy asks for and this kernel cannot enforce.

use run_code_policy::{Policy, Reach};
use run_code_protocol::jail::{KernelSupport, landlock_abi};

pub const NAMESPACE_REMEDY: &str = "allow unprivileged user namespaces (on Ubuntu: sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0; in Docker: --security-opt seccomp=unconfined \
    --security-opt systempaths=unconfined)";
pub const LANDLOCK_REMEDY: &str = "use Linux 6.12 or later, with landlock in its lsm= list";
pub const SECCOMP_REMEDY: &str = "use a kernel built with CONFIG_SECCOMP_FILTER";
const SOCKET_REMEDY: &str = "list hosts in allow.net, or in Docker pass --security-opt seccomp=unconfined";
pub const PROCESS_LIMIT_REMEDY: &str = "run as an ordinary user, or on Linux 6.14 or later";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub missing: String,
    pub unenforced: Vec<&'static str>,
    pub remedy: &'static str,
}

impl std::fmt::Display for Gap {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}, so {}. To mend that, {}.", self.missing, self.unenforced.join("; "), self.remedy)
    }
}

/// Collects the gaps that apply.
#[derive(Default)]
struct Gaps(Vec<Gap>);

impl Gaps {
    fn add(&mut self, missing: String, remedy: &'static str, losses: &[(bool, &'static str)]) {
        let unenforced = Vec::from_iter(losses.iter().filter(|(applies, _)| *applies).map(|(_, loss)| *loss));
        if !unenforced.is_empty() {
            self.0.push(Gap { missing, unenforced, remedy });
        }
    }
}

const NO_SECCOMP: &str = "Seccomp is not available here";
const UNFILTERED_WORKER: (bool, &str) = (true, "a subverted worker could open sockets and start programs");

/// Finds the gaps around the worker of a remote run. The walls around its commands are not this kernel's.
pub fn of_worker(kernel: &KernelSupport) -> Vec<Gap> {
    let mut gaps = Gaps::default();
    let is_bare = kernel.namespaces.is_err() && kernel.landlock_abi == 0;
    let losses = [(is_bare, "a subverted worker could read and write all that the user can")];
    gaps.add("Neither user namespaces nor Landlock are available here".into(), LANDLOCK_REMEDY, &losses);
    if !kernel.seccomp {
        gaps.add(NO_SECCOMP.into(), SECCOMP_REMEDY, &[UNFILTERED_WORKER]);
    }
    gaps.0
}

/// Finds the gaps around a local run.
pub fn of_jail(policy: &Policy, kernel: &KernelSupport) -> Vec<Gap> {
    let is_jailed = policy.needs_jail();
    let (has_namespaces, abi) = (kernel.namespaces.is_ok(), kernel.landlock_abi);
    let is_filtered = policy.network.reach() == Reach::Filtered;
    let mut gaps = Gaps::default();
    if is_jailed && let Err(why) = &kernel.namespaces {
        let losses = [
            (
                !policy.brokered,
                "only `fs` is kept from hidden and read-only places inside writable ones, such as .git/hooks and .pi/",
            ),
            (!policy.brokered, "commands can change the mode and times of the user's files"),
            (policy.brokered, "commands can read hidden places inside writable ones"),
            (true, "commands can list hidden directories, see the host's processes and share its /dev/shm"),
            (true, "the number of processes is not bounded"),
            (is_filtered && abi >= landlock_abi::TCP, "a command can reach any host on the proxy's port number"),
        ];
        gaps.add(format!("User namespaces are not available here ({why})"), NAMESPACE_REMEDY, &losses);
    }
    if is_jailed {
        let alone = !has_namespaces;
        let losses = [
            (abi == 0 && alone, "commands can read and write all that the user can"),
            (abi == 0 && !alone, "a dot-entry of home that appears during a run is not hidden from its commands"),
            ((1..landlock_abi::REFER).contains(&abi), "moving a file to another directory fails"),
            (
                (1..landlock_abi::TRUNCATE).contains(&abi) && alone && !policy.brokered,
                "commands can truncate the user's files",
            ),
            (
                abi < landlock_abi::TCP && alone && is_filtered,
                "commands get no network, since they cannot be held to the listed hosts",
            ),
            (abi < landlock_abi::SCOPES && alone, "commands can signal the user's other processes"),
        ];
        let missing = if abi == 0 {
            "Landlock is not available here".into()
        } else {
            format!("Landlock is only version {abi} here")
        };
        gaps.add(missing, LANDLOCK_REMEDY, &losses);
        let unbounded = [(has_namespaces && !kernel.process_limit, "the number of processes is not bounded")];
        gaps.add("This kernel cannot count a jail's processes".into(), PROCESS_LIMIT_REMEDY, &unbounded);
    }
    let is_open = policy.brokered && policy.network.reach() == Reach::Open;
    let losses = [(is_open && !kernel.takes_sockets, "commands can reach link-local addresses")];
    gaps.add("An outer sandbox refuses pidfd_getfd".into(), SOCKET_REMEDY, &losses);
    if !kernel.seccomp {
        let losses = [
            UNFILTERED_WORKER,
            (is_jailed && abi < landlock_abi::UNIX_SOCKETS, "commands can reach the host's Unix sockets"),
            (is_jailed && !has_namespaces && policy.network.reach() != Reach::Open, "commands can reach the network"),
        ];
        gaps.add(NO_SECCOMP.into(), SECCOMP_REMEDY, &losses);
    }
    gaps.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_named_only_where_nothing_else_closes_it() {
        let kernel = |namespaces: bool, landlock_abi| KernelSupport {
            namespaces: if namespaces { Ok(()) } else { Err("refused".into()) },
            landlock_abi,
            seccomp: true,
            broker: Ok(()),
            takes_sockets: true,
            process_limit: namespaces,
        };
        let words = |policy, kernel| Vec::from_iter(of_jail(&policy, &kernel).iter().map(Gap::to_string)).join("\n");
        assert_eq!(words(Policy::default(), kernel(true, 2)), "");
        assert_eq!(words(Policy::unconfined(), kernel(false, 0)), "");
        assert!(words(Policy::default(), kernel(true, 1)).contains("moving a file"));
        assert!(words(Policy::default(), kernel(false, 2)).contains("truncate"));
        assert!(words(Policy::default(), kernel(false, 5)).contains("signal"));
        assert!(!words(Policy::default(), kernel(false, 6)).contains("Landlock"));
    }
}
