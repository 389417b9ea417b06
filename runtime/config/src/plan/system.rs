//! The machine's own directories, and temp.

use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::{Kind, Profile, Reason, Right, Source, holds};

use super::Planner;

/// The machine's own secrets. Only root could read most of them, but a run may be root's.
const CREDENTIALS: &[&str] = &[
    "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf",
    "/etc/apt/auth.conf.d",
    "/etc/credstore",
    "/etc/docker/certs.d",
    "/etc/kubernetes",
    "/etc/letsencrypt",
    "/etc/pki/tls/private",
    "/etc/rancher",
    "/etc/ssl/private",
    "/etc/wireguard",
    "/etc/wpa_supplicant",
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

/// The rest of the system's programs, libraries and configuration.
const SYSTEM: &[&str] = &[
    "/etc",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/nix/var/nix/profiles",
    "/opt",
    "/snap",
    "/sys",
    "/var/cache/fontconfig",
    "/var/lib/alternatives",
    "/var/lib/apt/lists",
    "/var/lib/ca-certificates",
    "/var/lib/dpkg",
    "/var/lib/gems",
    "/var/lib/pacman/local",
    "/var/lib/rpm",
    "/var/lib/snapd/snap",
    "/var/lib/texmf",
];

/// Places for the system's software in which people also keep projects.
const SHARED_WITH_PROJECTS: &[&str] = &["/opt", "/usr/local/src", "/usr/src"];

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
        let uses_tools = self.uses_host_tools();
        if uses_tools {
            // These are listed in the end anyway, and a listing spares a look at each entry.
            self.survey.list(Path::new("/"));
            self.survey.list(Path::new("/etc"));
            SYSTEM.iter().for_each(|path| self.show(Path::new(path), Reason::System));
            SHARED_WITH_PROJECTS.iter().for_each(|path| self.hide_projects_in(Path::new(path)));
        }
        for path in CREDENTIALS {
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
        if uses_tools || (commands && network) {
            NETWORKING.iter().for_each(|path| self.show(Path::new(path), Reason::System));
        }
    }

    /// Hides the entries that are projects, and the one in which this project has its siblings.
    fn hide_projects_in(&mut self, directory: &Path) {
        let directory = self.survey.resolve(directory).real;
        for (name, _) in self.survey.list(&directory).iter() {
            let entry = directory.join(name);
            let is_project = self.survey.kind(&entry) == Some(Kind::Directory)
                && [".git", ".env"].iter().any(|marker| self.survey.kind(&entry.join(marker)).is_some());
            let is_own = holds(self.project.path(), &entry);
            if (is_project || holds(&entry, self.project.path())) && !is_own && !self.is_granted_by_name(&entry) {
                self.claims.hide(&entry, Rank::Weak, Reason::Profile);
            }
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

    /// Gives the real paths of `/tmp` and `/var/tmp`.
    pub(super) fn add_temp(&mut self) -> [PathBuf; 2] {
        let [shared, lasting] = ["/tmp", "/var/tmp"].map(|path| self.survey.resolve(Path::new(path)));
        self.claims.hide(&shared.real, Rank::Project, Reason::HostTemp);
        if self.settings.profile == Profile::None {
            return [shared.real, lasting.real];
        }
        let state = &self.project.state;
        if self.can_replace_files() {
            self.claims.substitute(&shared.real, Right::Write, Source::Replaced(state.temp.clone()), Reason::Temp);
        }
        // Landlock would grant a home in there along with it, and then hide no dot-entry that appears during a run.
        let home = self.home.clone();
        let holds_shown_home =
            holds(&lasting.real, &home) && (self.is_granted_by_name(&home) || holds(self.project.path(), &home));
        if self.can_replace_files() && !holds_shown_home {
            self.claims.make_private(&lasting.real, state.var_temp.clone(), Reason::Temp);
            self.show_links(&lasting, Rank::Implied);
        }
        self.claims.grant(&state.temp, Rank::Implied, Right::Write, Reason::Temp);
        self.claims.grant(&state.cache, Rank::Implied, Right::Write, Reason::ToolHome);
        if !self.machine.namespaces {
            self.claims.grant(&state.var_temp, Rank::Implied, Right::Write, Reason::Temp);
        }
        // The private directory stands for /tmp, so it shares that name's `deny`.
        for (shown, private) in [(&shared.real, &state.temp), (&lasting.real, &state.var_temp)] {
            for (_, most, reason) in self.denied.iter().filter(|(path, ..)| path == shown) {
                self.claims.deny(private, *most, reason.clone());
            }
        }
        [shared.real, lasting.real]
    }
}
