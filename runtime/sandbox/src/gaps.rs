//! What a policy asks for and this kernel cannot enforce.

use run_code_policy::claims::Ceiling;
use run_code_policy::{List, Location, Note, Policy, Profile, Reach, Reason, Right, quote};
use run_code_protocol::jail::{KernelSupport, landlock_abi};

pub const NAMESPACE_REMEDY: &str = "allow user namespaces, as `pi-run-code doctor` shows";
pub const LANDLOCK_REMEDY: &str = "use Linux 6.12 or later, with landlock in its lsm= list";
pub const SECCOMP_REMEDY: &str = "use a kernel built with CONFIG_SECCOMP_FILTER";
const SOCKET_REMEDY: &str = "list hosts in allow.net, or in Docker pass --cap-add SYS_PTRACE";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub missing: String,
    pub unenforced: Vec<&'static str>,
    pub remedy: &'static str,
    /// Whether it leaves every file and host guarded, and so is not worth a note in a result.
    pub is_minor: bool,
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
            self.0.push(Gap { missing, unenforced, remedy, is_minor: false });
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
    let (is_jailed, has_namespaces, abi) = (policy.needs_jail(), kernel.namespaces.is_ok(), kernel.landlock_abi);
    let mut gaps = Gaps::default();
    if is_jailed && let Err(why) = &kernel.namespaces {
        let (is_bare, has_landlock_alone) = (abi == 0, abi > 0 && !policy.brokered);
        let losses = [
            (is_bare, "commands are refused, or else can read and change all that the user can"),
            (
                has_landlock_alone,
                "commands can write .git/hooks and .pi/, and change the mode and times of the user's files",
            ),
            (has_landlock_alone && abi < landlock_abi::TRUNCATE, "commands can truncate the user's files"),
            (has_landlock_alone && abi < landlock_abi::SCOPES, "commands can signal the user's other processes"),
            (
                !policy.brokered && policy.network.reach() == Reach::Filtered,
                "commands get no network, since they cannot be held to the listed hosts",
            ),
            (
                policy.brokered,
                "commands can list the user's processes and the directories above the project, and share /dev/shm",
            ),
        ];
        let also = if is_bare {
            ", nor is Landlock"
        } else if has_landlock_alone {
            ", nor is the broker"
        } else {
            ""
        };
        gaps.add(format!("User namespaces are not available here ({why}){also}"), NAMESPACE_REMEDY, &losses);
        gaps.0.iter_mut().for_each(|gap| gap.is_minor = policy.brokered);
    }
    if is_jailed {
        let losses = [
            (
                abi == 0 && has_namespaces,
                "a dot-entry of home that appears during a run is not hidden from its commands",
            ),
            ((1..landlock_abi::REFER).contains(&abi), "moving a file to another directory fails"),
        ];
        let missing = if abi == 0 {
            "Landlock is not available here".into()
        } else {
            format!("Landlock is only version {abi} here")
        };
        gaps.add(missing, LANDLOCK_REMEDY, &losses);
    }
    let is_open = policy.brokered && policy.network.reach() == Reach::Open;
    let losses = [(is_open && !kernel.takes_sockets, "commands can reach link-local addresses")];
    gaps.add("An outer sandbox refuses pidfd_getfd".into(), SOCKET_REMEDY, &losses);
    if !kernel.seccomp {
        let losses = [
            UNFILTERED_WORKER,
            (is_jailed && abi < landlock_abi::UNIX_SOCKETS, "commands can reach the host's Unix sockets"),
        ];
        gaps.add(NO_SECCOMP.into(), SECCOMP_REMEDY, &losses);
    }
    gaps.0
}

/// Finds a rule that the user has written, and that commands on this kernel could break.
pub fn unenforceable(policy: &Policy, kernel: &KernelSupport) -> Option<Note> {
    if kernel.namespaces.is_ok()
        || policy.brokered
        || policy.location != Location::Local
        || !policy.commands
        || !policy.needs_jail()
    {
        return None;
    }
    let is_bare = kernel.landlock_abi == 0;
    // Landlock grants a writable place whole, and does not judge a change of mode.
    let is_broken = |ceiling: &&Ceiling| {
        is_bare || ceiling.right == Right::Read || (policy.is_in_writable_place(&ceiling.path) && ceiling.path.exists())
    };
    let of_file = policy.ceilings.iter().filter(is_broken).find_map(|Ceiling { right, reason, .. }| {
        let Reason::Denied(entry) = reason else { return None };
        Some(format!(
            "deny.{} {}",
            if *right == Right::Read { List::Write } else { List::Read },
            quote::json(&entry.text)
        ))
    });
    let of_variable = policy
        .variables
        .denied
        .first()
        .filter(|_| is_bare)
        .map(|entry| format!("deny.env {}", quote::json(&entry.text)));
    let of_profile =
        (is_bare && policy.profile < Profile::Workspace).then(|| format!("the {} profile", policy.profile));
    let of_network =
        (!kernel.seccomp && policy.network.reach() != Reach::Open).then(|| "the restriction of the network".into());
    let rule = of_file.or(of_variable).or(of_profile).or(of_network)?;
    let lack = if is_bare {
        "neither user namespaces nor Landlock"
    } else {
        "no user namespaces, and no broker for this profile"
    };
    Some(Note::config(format!(
        "{rule} cannot be enforced for commands, because there are {lack} here. The user can {NAMESPACE_REMEDY}, or remove the rule"
    )))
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
            listener: true,
            takes_sockets: true,
            process_limit: namespaces,
        };
        let words = |policy, kernel| {
            let gaps = of_jail(&policy, &kernel);
            Vec::from_iter(gaps.iter().filter(|gap| !gap.is_minor).map(Gap::to_string)).join("\n")
        };
        assert_eq!(words(Policy::default(), kernel(true, 2)), "");
        assert_eq!(words(Policy::unconfined(), kernel(false, 0)), "");
        assert_eq!(words(Policy { brokered: true, ..Policy::default() }, kernel(false, 2)), "");
        assert!(words(Policy::default(), kernel(true, 1)).contains("moving a file"));
        assert!(words(Policy::default(), kernel(false, 2)).contains("truncate"));
        assert!(words(Policy::default(), kernel(false, 5)).contains("signal"));
        assert!(!words(Policy::default(), kernel(false, 6)).contains("signal"));
    }
}
