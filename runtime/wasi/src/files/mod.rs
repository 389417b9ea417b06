//! The files as both versions of WASI see them: directories to start from, and paths beneath those.

mod file;
mod listing;
mod paths;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use run_code_files::{FileError, FileKind, FileSystem, LastLink, Metadata, OpenFlags, Result, Times, Timestamp};
use run_code_policy::Policy;
use rustix::io::Errno;

pub use file::File;
pub use paths::{Directory, Intent};

use crate::{Failure, Host, Invocation, View};

pub struct Files {
    tree: Arc<dyn FileSystem>,
    policy: Arc<Policy>,
    host: Arc<dyn Host>,
    cwd: Option<PathBuf>,
    top_names: OnceLock<Vec<OsString>>,
}

#[derive(Clone)]
pub enum Node {
    Directory(Directory),
    File(File),
}

#[derive(Clone, Copy)]
pub enum NewTime {
    Unchanged,
    Now,
    At(Timestamp),
}

impl Files {
    pub fn new(invocation: &Invocation) -> std::result::Result<Self, Failure> {
        let Invocation { files, policy, host, view, .. } = invocation;
        let cwd = if let View::Real { cwd } = view { Some(cwd.clone()) } else { None };
        let new =
            Self { tree: files.clone(), policy: policy.clone(), host: host.clone(), cwd, top_names: OnceLock::new() };
        if let Some(cwd) = &new.cwd {
            let refusal = |error| Failure::Start(format!("cannot work in {}: {error}; check `cwd`", cwd.display()));
            if !new.stat(cwd, LastLink::Follow).map_err(refusal)?.is_dir() {
                return Err(refusal(Errno::NOTDIR.into()));
            }
        }
        Ok(new)
    }

    pub fn preopens(&self, view: &View) -> std::result::Result<Vec<(String, Directory)>, Failure> {
        let open = |(name, path): &(String, PathBuf)| {
            // The policy may show nothing at all, and the root is still where paths start.
            let found = if path == "/" { Ok(Directory::root()) } else { self.directory(path, LastLink::Follow) };
            let refusal = |error| Failure::Start(format!("cannot preopen {}: {error}", path.display()));
            found.map(|directory| (name.clone(), directory)).map_err(refusal)
        };
        match view {
            View::Real { cwd } => Ok(vec![("/".into(), Directory::root()), (".".into(), Directory::working(cwd))]),
            View::Preopens(directories) => directories.iter().map(open).collect(),
        }
    }

    /// Every call of the tree goes through this, so that the host hears of each refusal.
    pub fn with<T>(&self, call: impl FnOnce(&dyn FileSystem) -> Result<T>) -> Result<T> {
        let outcome = call(&*self.tree);
        if let Err(FileError::Denied(denial)) = &outcome {
            self.host.denied(denial);
        }
        outcome
    }

    pub fn stat(&self, path: &Path, last: LastLink) -> Result<Metadata> {
        if let Some(directory) = self.stand_in(path) {
            return Ok(directory);
        }
        self.with(|tree| if last == LastLink::Follow { tree.stat(path) } else { tree.lstat(path) })
    }

    pub fn stat_node(&self, node: &Node) -> Result<Metadata> {
        match node {
            Node::Directory(directory) => self.stat(directory.path(), LastLink::Follow),
            Node::File(file) => file.handle().stat(),
        }
    }

    fn directory(&self, path: &Path, last: LastLink) -> Result<Directory> {
        match self.stat(path, last)?.kind() {
            FileKind::Directory if self.stand_in(path).is_some() => Ok(Directory::opened(path.components().collect())),
            FileKind::Directory => Ok(Directory::opened(self.with(|tree| tree.real_path(path))?)),
            _ => Err(Errno::NOTDIR.into()),
        }
    }

    /// `bits` are those of `open(2)`.
    pub fn open(&self, path: &Path, bits: i32, last: LastLink) -> Result<Node> {
        let flags = OpenFlags::from_bits(bits | if last == LastLink::Keep { libc::O_NOFOLLOW } else { 0 })?;
        if !flags.writes() && (bits & libc::O_DIRECTORY != 0 || !self.ways_to_grants(path).is_empty()) {
            return self.directory(path, last).map(Node::Directory);
        }
        let handle = self.with(|tree| tree.open(path, flags, 0o666))?;
        match handle.stat()?.kind() {
            FileKind::Directory => self.directory(path, last).map(Node::Directory),
            kind => Ok(Node::File(File::new(handle, path, flags, kind))),
        }
    }

    pub fn symlink(&self, target: &str, link: &Path) -> Result<()> {
        // WASI's rule, not the policy's: such a link would mean something else under other preopens.
        if target.starts_with('/') {
            return Err(Errno::PERM.into());
        }
        self.with(|tree| tree.symlink(Path::new(target), link))
    }

    pub fn hard_link(&self, existing: &Path, last: LastLink, link: &Path) -> Result<()> {
        match last {
            LastLink::Follow => Err(Errno::INVAL.into()),
            LastLink::Keep => self.with(|tree| tree.hard_link(existing, link)),
        }
    }

    pub fn set_times(&self, path: &Path, last: LastLink, times: [NewTime; 2]) -> Result<()> {
        let times = settle(times, &self.stat(path, last)?);
        self.with(|tree| tree.set_times(path, times, last))
    }

    pub fn set_node_times(&self, node: &Node, times: [NewTime; 2]) -> Result<()> {
        match node {
            Node::Directory(directory) => self.set_times(directory.path(), LastLink::Follow, times),
            Node::File(file) => self.with(|_| file.handle().set_times(settle(times, &file.handle().stat()?))),
        }
    }

    pub fn sync(&self, node: &Node, only_data: bool) -> Result<()> {
        let sync = |file: &dyn run_code_files::OpenFile| if only_data { file.sync_data() } else { file.sync_all() };
        match node {
            Node::Directory(directory) => sync(&*self.with(|tree| tree.open(directory.path(), OpenFlags::READ, 0))?),
            Node::File(file) => sync(file.handle()),
        }
    }
}

fn settle([accessed, modified]: [NewTime; 2], present: &Metadata) -> Times {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let settled = |new, old| match new {
        NewTime::Unchanged => old,
        NewTime::Now => Timestamp { seconds: now.as_secs().cast_signed(), nanoseconds: now.subsec_nanos() },
        NewTime::At(time) => time,
    };
    Times { accessed: settled(accessed, present.accessed), modified: settled(modified, present.modified) }
}

pub fn access_mode(reads: bool, writes: bool) -> i32 {
    match (reads, writes) {
        (true, true) => libc::O_RDWR,
        (false, true) => libc::O_WRONLY,
        (_, false) => libc::O_RDONLY,
    }
}
