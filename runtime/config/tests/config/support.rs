use std::fs;
use std::path::{Path, PathBuf};

use run_code_config::{Config, ConfigError, Flags, Machine, Project, TrustRequest, pending_trust};
use run_code_policy::{Access, Front, Policy, Profile, Right};
use tempfile::TempDir;

pub const GLOBAL: &str = "~/.pi/agent/pi-run-code.json";
pub const LOCAL: &str = ".pi/pi-run-code.json";

/// A home with a project in it. Paths start from the project, or from home after `~/`.
pub struct World {
    _root: TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    pub machine: Machine,
}

impl World {
    pub fn new() -> Self {
        Self::under("/var/tmp")
    }

    /// For tests that compare policies. A policy depends on the entries of each readable directory above
    /// home, and other tests add to those of `/var/tmp`.
    pub fn beneath_tmp() -> Self {
        Self::under("/tmp")
    }

    fn under(parent: &str) -> Self {
        let root = tempfile::Builder::new().prefix("policy-").tempdir_in(parent).unwrap();
        let home = root.path().canonicalize().unwrap().join("home");
        let project = home.join("project");
        fs::create_dir_all(project.join(".git")).unwrap();
        let env = vec![("HOME".into(), text(&home)), ("PATH".into(), "/usr/bin:/bin".into())];
        Self {
            _root: root,
            home,
            project,
            machine: Machine { env, namespaces: true, broker: true, own_files: Vec::new() },
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        let joined =
            Path::new(path).strip_prefix("~").map_or_else(|_| self.project.join(path), |rest| self.home.join(rest));
        joined.components().collect()
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.machine.env.retain(|(other, _)| other != name);
        self.machine.env.push((name.into(), value.into()));
        self
    }

    pub fn directory(&self, path: &str) -> &Self {
        fs::create_dir_all(self.path(path)).unwrap();
        self
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.beneath_its_parent(path), contents).unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(self.path(target), self.beneath_its_parent(path)).unwrap();
        self
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.path(path)).or_else(|_| fs::remove_dir_all(self.path(path))).unwrap();
        self
    }

    fn beneath_its_parent(&self, path: &str) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// From a command line whose words hold no spaces.
    fn flags(&self, line: &str) -> Flags {
        let mut flags = Flags { cwd: Some(self.project.clone()), ..Flags::default() };
        let mut words = line.split_whitespace();
        while let Some(flag) = words.next() {
            let mut value = || words.next().unwrap().to_owned();
            match flag {
                "--trust" => flags.trust = true,
                "--default-timeout-ms" => flags.default_timeout_ms = Some(value().parse().unwrap()),
                "--allow-shell" => flags.allow_shell = true,
                "--cwd" => flags.cwd = Some(self.path(&value())),
                "--project" => flags.project = Some(value().into()),
                "--profile" => flags.profile = Some(value().parse::<Profile>().unwrap()),
                "--memory-mb" => flags.memory_mb = Some(value().parse().unwrap()),
                "--allow-read" => flags.allow_read.push(value()),
                "--allow-write" => flags.allow_write.push(value()),
                "--allow-net" => flags.allow_net.push(value()),
                "--allow-env" => flags.allow_env.push(value()),
                "--deny-read" => flags.deny_read.push(value()),
                "--deny-write" => flags.deny_write.push(value()),
                "--deny-env" => flags.deny_env.push(value()),
                "--deny-net" => flags.deny_net.push(value()),
                "--image" => flags.image = Some(value()),
                "--container" => flags.container = Some(value()),
                "--sprite" => flags.sprite = Some(value()),
                "--sprite-cwd" => flags.sprite_cwd = Some(value()),
                other => panic!("unknown flag {other}"),
            }
        }
        flags
    }

    pub fn find(&self, flags: &str) -> Project {
        Project::find(&self.flags(flags), &self.machine).unwrap()
    }

    pub fn try_load(&self, flags: &str) -> Result<Config, ConfigError> {
        let flags = self.flags(flags);
        Config::load(&Project::find(&flags, &self.machine)?, &flags, &self.machine)
    }

    #[track_caller]
    pub fn load(&self, flags: &str) -> Config {
        self.try_load(flags).unwrap()
    }

    #[track_caller]
    pub fn policy(&self, flags: &str) -> Policy {
        self.load(flags).policy
    }

    #[track_caller]
    pub fn error(&self, flags: &str) -> String {
        self.try_load(flags).map(drop).expect_err("this should be refused").to_string()
    }

    pub fn pending_trust(&self) -> Result<Option<TrustRequest>, ConfigError> {
        pending_trust(&self.find(""))
    }

    #[track_caller]
    pub fn trust(&self) -> &Self {
        self.pending_trust().unwrap().expect("something to trust").grant().unwrap();
        self
    }

    #[track_caller]
    pub fn assert_rights(&self, flags: &str, expected: Right, paths: &[&str]) -> &Self {
        let policy = self.policy(flags);
        for path in paths {
            assert_eq!(right(&policy, &self.path(path)), expected, "{path} with `{flags}`");
        }
        self
    }
}

pub trait Notes {
    fn notes_in_words(&self) -> String;
}

impl Notes for Config {
    fn notes_in_words(&self) -> String {
        Vec::from_iter(self.notes.iter().map(|note| note.words(Front::CommandLine))).join("\n")
    }
}

pub fn right(policy: &Policy, path: &Path) -> Right {
    match [Access::Read, Access::Write].map(|access| policy.allows(access, path)) {
        [true, true] => Right::Write,
        [true, false] => Right::Read,
        [false, false] => Right::Hidden,
        [false, true] => panic!("{} can be written but not read", path.display()),
    }
}

pub fn variable<'s>(settings: &'s Config, name: &str) -> Option<&'s str> {
    settings.environment.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "{part:?} is missing from {message:?}");
    }
}
