//! The directory in which npm works.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::environment::Reach;
use crate::npm::{Npm, Verdict};
use crate::record::SetDirectory;
use crate::request::{Request, Requests};
use crate::{Failures, Halt};

const LOCK: &str = "package-lock.json";

pub(crate) struct Stage<'a> {
    directory: TempDir,
    npm: &'a Npm<'a>,
    requests: &'a Requests,
    /// Whether the last thing that npm did here failed.
    is_untidy: bool,
}

pub(crate) fn read_json(file: &Path) -> Option<Value> {
    let bytes = fs::read(file).ok()?;
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).ok()
}

/// Says whether npm's complaint is that the registry lacks this package, or the version that was asked for.
fn is_unknown_in(reason: &str, name: &str) -> bool {
    (reason.contains("E404") && reason.contains(&format!("'{name}@")))
        || reason.contains(&format!("No matching version found for {name}@"))
}

impl<'a> Stage<'a> {
    /// With an `earlier_lock`, the `kept` packages stay at their versions.
    pub fn new(
        set_directory: &SetDirectory,
        npm: &'a Npm<'a>,
        requests: &'a Requests,
        earlier_lock: Option<&Path>,
        kept: &[&str],
    ) -> io::Result<Self> {
        // What an install left when it was killed. Each stage has a new name, in case a script lives on.
        _ = fs::remove_dir_all(set_directory.stages());
        fs::create_dir_all(set_directory.stages())?;
        let directory = tempfile::Builder::new().prefix("stage-").tempdir_in(set_directory.stages())?;
        if let Some(mut lock) = earlier_lock.filter(|_| !kept.is_empty()).and_then(read_json)
            && let Some(locked) = lock.get_mut("packages").and_then(Value::as_object_mut)
        {
            // npm refuses a tarball that has changed since it was locked.
            for name in requests.keys().filter(|name| !kept.contains(&name.as_str())) {
                locked.remove(&format!("node_modules/{name}"));
            }
            fs::write(directory.path().join(LOCK), lock.to_string())?;
        }
        Ok(Self { directory, npm, requests, is_untidy: false })
    }

    /// Why npm must not be given this request. A local package is the one kind that a run may have written.
    pub fn objection(&self, request: &Request, reach: Reach) -> Result<Option<String>, Halt> {
        let Some(local) = &request.local else { return Ok(None) };
        let path = local.path.display();
        let real = match local.path.canonicalize() {
            Ok(real) => real,
            Err(error) => return Ok(Some(format!("cannot read {path}: {error}"))),
        };
        let is_planted =
            |step: &Path| step.is_symlink() && step.parent().is_some_and(|parent| reach.is_of_project(parent));
        Ok(if request.scripts {
            Some("the scripts of a local package are never run; build it yourself, and drop \"scripts\"".into())
        } else if !reach.is_of_project(&real) && local.path.ancestors().any(is_planted) {
            Some(format!("{path} follows a link out of the project; give the real path"))
        } else if local.is_directory && self.npm.major_version(self.directory.path())?.is_none_or(|major| major < 11) {
            Some("before version 11, npm runs a directory's scripts even when told not to; name a tarball from `npm pack`".into())
        } else {
            None
        })
    }

    /// Installs all of `kept`, and as many of `added` as can be.
    pub fn fill(&mut self, kept: &[&str], added: &[&str], progress: &dyn Fn(String)) -> Result<Failures, Halt> {
        let all = [kept, added].concat();
        let mut failures = Failures::new();
        let mut untried = added.to_vec();
        while let Err(reason) = self.install(&[kept, &untried].concat())? {
            let blamed = match untried[..] {
                [] => return Err(Halt::Failed(reason)),
                [_] => Some(0),
                _ => untried.iter().position(|name| is_unknown_in(&reason, name)),
            };
            match blamed {
                Some(index) => _ = failures.insert(untried.remove(index).to_owned(), reason),
                None => failures.extend(self.install_one_by_one(kept, &untried, progress)?),
            }
            if failures.len() == added.len() {
                return Ok(failures);
            }
            if blamed.is_none() {
                break;
            }
        }
        for name in all {
            if failures.contains_key(name) {
                continue;
            }
            if let Err(reason) = self.complete(name, progress)? {
                if kept.contains(&name) {
                    return Err(Halt::Failed(format!("{name}, which is listed with it, failed: {reason}")));
                }
                failures.insert(name.to_owned(), reason);
            }
        }
        Ok(failures)
    }

    /// npm installs all or nothing, and does not always say which package is at fault.
    fn install_one_by_one(
        &mut self,
        kept: &[&str],
        added: &[&str],
        progress: &dyn Fn(String),
    ) -> Result<Failures, Halt> {
        let (mut good, mut failures) = (kept.to_vec(), Failures::new());
        for &name in added {
            progress(format!("Not all could be installed together; trying {name}"));
            match self.install(&[&good[..], &[name]].concat())? {
                Ok(_) => good.push(name),
                Err(reason) => _ = failures.insert(name.to_owned(), reason),
            }
        }
        if self.is_untidy && good.len() > kept.len() {
            self.install(&good)?.map_err(Halt::Failed)?;
        }
        Ok(failures)
    }

    fn install(&mut self, names: &[&str]) -> Result<Verdict, Halt> {
        let dependencies =
            Map::from_iter(names.iter().map(|&name| (name.into(), self.requests[name].spec.as_str().into())));
        let manifest = json!({ "name": "pi-run-code-packages", "private": true, "dependencies": dependencies });
        fs::write(self.directory.path().join("package.json"), manifest.to_string())?;
        let verdict = self.npm.install(self.directory.path())?;
        self.is_untidy = verdict.is_err();
        Ok(verdict)
    }

    fn complete(&self, name: &str, progress: &dyn Fn(String)) -> Result<Verdict, Halt> {
        if !self.manifest(name).is_file() {
            return Ok(Err("npm reported success, but left no package.json for it".into()));
        }
        if !self.requests[name].scripts {
            return Ok(Ok(String::new()));
        }
        progress(format!("Running the install scripts of {name}"));
        self.npm.run_scripts(self.directory.path(), name)
    }

    /// Whether it holds what `fill` was asked for, but for the failures.
    pub fn is_complete(&self) -> bool {
        !self.is_untidy
    }

    fn modules(&self) -> PathBuf {
        self.directory.path().join("node_modules")
    }

    fn manifest(&self, name: &str) -> PathBuf {
        self.modules().join(name).join("package.json")
    }

    /// `NAME@VERSION`.
    pub fn describe(&self, name: &str) -> String {
        let manifest = read_json(&self.manifest(name));
        let version = manifest.as_ref().and_then(|manifest| manifest.get("version")?.as_str());
        version.map_or_else(|| name.to_owned(), |version| format!("{name}@{}", version.escape_debug()))
    }

    /// Saves the lock file, and gives the `node_modules` to put in place.
    pub fn finish(&self, saved_lock: &Path) -> io::Result<PathBuf> {
        // Every run can read the packages, and a URL in this file may hold a password.
        _ = fs::remove_file(self.modules().join(".package-lock.json"));
        match fs::rename(self.directory.path().join(LOCK), saved_lock) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(self.modules()),
        }
    }
}
