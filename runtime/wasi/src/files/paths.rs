//! From a directory and a path of the guest's to an absolute path. Nothing here is a wall: the policy judges the result.

use std::path::{Component, Path, PathBuf};

use run_code_files::Result;
use run_code_policy::Access;
use rustix::io::Errno;

use super::Files;

/// It is held by its path, since the files may be remote.
#[derive(Clone)]
pub struct Directory {
    path: PathBuf,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Root,
    Working,
    Opened,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Open,
    MakeDirectory,
    Other,
}

impl Directory {
    pub(super) fn root() -> Self {
        Self { path: "/".into(), role: Role::Root }
    }

    pub(super) fn working(path: &Path) -> Self {
        Self { path: path.to_owned(), role: Role::Working }
    }

    pub(super) fn opened(path: PathBuf) -> Self {
        Self { path, role: Role::Opened }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Files {
    pub fn resolve(&self, directory: &Directory, path: &str, intent: Intent) -> Result<PathBuf> {
        if path.is_empty() {
            return Err(Errno::NOENT.into());
        }
        if path.contains('\0') {
            return Err(Errno::INVAL.into());
        }
        let path = Path::new(path);
        match directory.role {
            Role::Opened if leaves(path) => Err(Errno::PERM.into()),
            Role::Working if self.was_absolute(&directory.path, path, intent) => Ok(Path::new("/").join(path)),
            _ => Ok(directory.path.join(path)),
        }
    }

    /// wasi-libc, and so C and Rust, takes the preopens `/` and `.` for one, and sends both `/etc/hosts` and
    /// `etc/hosts` to the later without the slash. Only the files can tell which was meant.
    fn was_absolute(&self, cwd: &Path, path: &Path, intent: Intent) -> bool {
        let Some(Component::Normal(first)) = path.components().next() else { return false };
        let rooted = Path::new("/").join(path);
        if rooted.starts_with(cwd) {
            return true;
        }
        let is_toward_cwd = cwd.starts_with(Path::new("/").join(first));
        let could_be_absolute = match (path.components().count(), intent) {
            // A tool that clears its `lib` or `home` must never get the system's.
            (1, Intent::Open) => false,
            // `realpath` and `mkdir -p` walk down from the root.
            (1, _) => is_toward_cwd,
            // Told that `lib` is missing, `mkdir -p lib/esm` makes it.
            (_, Intent::MakeDirectory) => is_toward_cwd || self.allows(Access::Write, &rooted),
            _ => true,
        };
        let list_root = || self.list(Path::new("/")).into_iter().flatten().map(|entry| entry.name).collect();
        could_be_absolute
            && self.top_names.get_or_init(list_root).iter().any(|name| name == first)
            && self.peek(&cwd.join(first)).is_none()
    }
}

/// WASI has no way up from a directory.
fn leaves(path: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    path.components().try_fold(0, step).is_none()
}
