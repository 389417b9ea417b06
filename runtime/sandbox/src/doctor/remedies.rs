//! The narrowest change of the machine that gives back what it lacks.

use std::path::Path;

use run_code_policy::quote;

const DOCKER: &str = "In Docker, start the container with these options:\n    \
    --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Namespaces,
    Landlock,
    Seccomp,
    /// A way for the broker to take hold of a command's socket.
    TakingSockets,
    Broker,
}

fn setting(name: &str) -> Option<String> {
    Some(std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/"))).ok()?.trim().to_owned())
}

fn for_apparmor() -> String {
    let binary = std::env::current_exe().unwrap_or_default();
    format!(
        "Where AppArmor restricts them, as on Ubuntu 24.04, allow them to this binary alone. Save this as\n  \
         /etc/apparmor.d/pi-run-code, and run `sudo apparmor_parser -r /etc/apparmor.d/pi-run-code`:\n    \
         abi <abi/4.0>,\n    \
         profile pi-run-code {} flags=(unconfined) {{\n      userns,\n    }}\n  \
         The profile goes by the path, so install the binary where only root can write, as under /usr/local.",
        quote::json(&binary.to_string_lossy())
    )
}

impl Lack {
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "user namespaces",
            Self::Landlock => "Landlock",
            Self::Seccomp => "seccomp",
            Self::TakingSockets => "pidfd_getfd",
            Self::Broker => "the broker",
        }
    }

    /// Gives the ways to mend it. The first that fits the machine is enough.
    pub fn remedies(self) -> Vec<String> {
        match self {
            Self::Namespaces => {
                let switches = [("user.max_user_namespaces", "15000"), ("kernel.unprivileged_userns_clone", "1")];
                let off = switches.into_iter().filter(|(name, _)| setting(name).is_some_and(|value| value == "0"));
                let off =
                    off.map(|(name, value)| format!("They are switched off here. Run `sudo sysctl {name}={value}`."));
                off.chain([for_apparmor(), DOCKER.into()]).collect()
            }
            Self::Landlock => {
                vec!["Use Linux 5.19 or later, with landlock in the lsm= list that it boots with.".into()]
            }
            Self::Seccomp => vec!["Use a kernel that is built with CONFIG_SECCOMP_FILTER.".into()],
            Self::TakingSockets => vec!["In Docker, start the container with --cap-add SYS_PTRACE.".into()],
            Self::Broker => vec![
                "In an old Docker, such as 20.10, start the container with --cap-add SYS_PTRACE.".into(),
                "Run outside the sandbox that has taken the listener, with kernel.yama.ptrace_scope at 1 or less."
                    .into(),
                "For Unix sockets, Landlock version 9 does as well.".into(),
            ],
        }
    }
}
