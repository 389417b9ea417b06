//! `LocalFiles` under a restricted policy. Each refusal stands beside its allowed twin.

mod behaviour;
mod confinement;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use run_code_files::{FileError, FileEvent, LocalFiles, Result};
use run_code_policy::{Policy, Right};

/// Three directories, each with a `file` that holds the directory's name: `work` may be written,
/// `shelf` may be read, and `vault` is not granted.
struct Sandbox {
    files: LocalFiles,
    root: PathBuf,
    events: Arc<Mutex<Vec<FileEvent>>>,
    _temp: tempfile::TempDir,
}

impl Sandbox {
    fn new() -> Self {
        let temp = tempfile::tempdir().unwrap();
        let root = temp.path().canonicalize().unwrap();
        for name in ["work", "shelf", "vault"] {
            std::fs::create_dir(root.join(name)).unwrap();
            std::fs::write(root.join(name).join("file"), name).unwrap();
        }
        let policy = Policy::with_files([(root.join("shelf"), Right::Read), (root.join("work"), Right::Write)]);
        let events = Arc::<Mutex<Vec<_>>>::default();
        let log = events.clone();
        let observer = Box::new(move |event| log.lock().unwrap().push(event));
        Self {
            files: LocalFiles::new(Arc::new(policy), observer, Default::default()).unwrap(),
            root,
            events,
            _temp: temp,
        }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    fn link(&self, link: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.at(link)).unwrap();
    }

    /// What is really in a file, whatever the policy says.
    fn contents(&self, path: &str) -> String {
        std::fs::read_to_string(self.at(path)).unwrap()
    }

    fn take_events(&self) -> Vec<String> {
        let relative = |path: PathBuf| path.strip_prefix(&self.root).unwrap().display().to_string();
        let events = std::mem::take(&mut *self.events.lock().unwrap());
        let describe = |event| match event {
            FileEvent::Written(path) => format!("wrote {}", relative(path)),
            FileEvent::Removed(path) => format!("removed {}", relative(path)),
            FileEvent::Staged => "staged".to_owned(),
            FileEvent::Denied(_) => "denied".to_owned(),
        };
        events.into_iter().map(describe).collect()
    }
}

#[track_caller]
fn assert_denied<T: Debug>(outcome: Result<T>) {
    assert!(matches!(outcome, Err(FileError::Denied(_))), "{outcome:?}");
}

#[track_caller]
fn assert_errno<T: Debug>(outcome: Result<T>, expected: i32) {
    let matches = matches!(outcome, Err(FileError::Os(errno)) if errno == expected);
    assert!(matches, "expected error {expected}, got {outcome:?}");
}
