//! The machine's own directories, and temp.

use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Profile, Reason, Right, Source};

use super::Planner;

const PASSWORDS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/master.passwd",
    "/etc/security/opasswd",
    "/etc/krb5.keytab",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/ssh/ssh_host_rsa_key",
];

/// What commands need in order to start.
pub const PROGRAMS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/run/current-system",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
];

/// What commands need in order to reach a host. Any of these may be a link into `/run`.
const NETWORKING: &[&str] = &[
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
];

impl Planner<'_> {
    pub(super) fn add_system(&mut self, commands: bool, network: bool) {
        let reads_all = self.reads_host();
        if reads_all {
            self.claims.grant(Path::new("/"), Rank::Implied, Right::Read, Reason::Profile);
            // These are listed in the end anyway, and a listing spares a look at each entry.
            self.survey.list(Path::new("/"));
            self.survey.list(Path::new("/etc"));
        }
        for path in PASSWORDS {
            self.hide(Path::new(path), Reason::Credentials);
        }
        for path in ["/run", "/var/run"] {
            self.hide(Path::new(path), Reason::HostServices);
        }
        self.add_processes(commands);
        self.add_devices(commands);
        if commands {
            PROGRAMS.iter().for_each(|path| self.show(Path::new(path), Reason::System));
        }
        if reads_all || (commands && network) {
            NETWORKING.iter().for_each(|path| self.show(Path::new(path), Reason::System));
        }
    }

    pub(super) fn add_processes(&mut self, shown: bool) {
        self.hide(Path::new("/proc"), Reason::HostServices);
        if shown {
            self.claims.substitute(Path::new("/proc"), Right::Read, Source::Processes, Reason::System);
        }
    }

    pub(super) fn add_devices(&mut self, shown: bool) {
        self.hide(Path::new("/dev"), Reason::HostServices);
        if shown {
            self.claims.substitute(Path::new("/dev"), Right::Write, Source::Devices, Reason::System);
        }
    }

    /// Gives the real path of `/tmp`.
    pub(super) fn add_temp(&mut self) -> PathBuf {
        let shared = self.survey.resolve(Path::new("/tmp"));
        self.claims.hide(&shared.real, Rank::Project, Reason::HostTemp);
        if self.settings.profile == Profile::None {
            return shared.real;
        }
        let state = &self.project.state;
        if self.machine.namespaces {
            self.claims.substitute(&shared.real, Right::Write, Source::Replaced(state.temp.clone()), Reason::Temp);
        }
        for directory in [&state.temp, &state.cache] {
            self.claims.grant(directory, Rank::Implied, Right::Write, Reason::Temp);
        }
        // The private directory stands for /tmp, so it shares that name's `deny`.
        for (_, most, reason) in self.denied.iter().filter(|(path, ..)| *path == shared.real) {
            self.claims.deny(&state.temp, *most, reason.clone());
        }
        shared.real
    }
}
