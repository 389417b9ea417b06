//! Fills the private copies of tools' homes, each entry when a run first looks for it.
//!
//! What a run removes stays away until that run ends. A file that the host has changed since it was copied is copied again.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions, OpenOptionsExt};
use run_code_policy::tools::HomeCopy;
use run_code_policy::{Access, Policy};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, XattrFlags};

use crate::tree::{self, MAX_DEPTH, OWNER};

/// Marks a directory that may lack entries of the host's, whose path is the value. Once the host has none, a tool would
/// take what has been copied for the whole.
const PARTIAL: &str = "user.pi-run-code.partial";

/// What one run has looked for.
#[derive(Default)]
pub struct Copies {
    seen: HashSet<PathBuf>,
    listed: HashSet<PathBuf>,
}

fn open_exactly(path: &Path, flags: OFlags) -> io::Result<std::fs::File> {
    Ok(rustix::fs::openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

fn open_directory(path: &Path) -> io::Result<Dir> {
    open_exactly(path, OFlags::PATH | OFlags::DIRECTORY).map(Dir::from_std_file)
}

fn split(path: &Path) -> io::Result<(Dir, &Path)> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    Ok((open_directory(parent)?, name.as_ref()))
}

/// Finds the copy that holds a path, and the host's path for it.
fn original<'p>(policy: &'p Policy, path: &Path) -> Option<(&'p HomeCopy, PathBuf)> {
    policy.tools.copies.iter().find_map(|copy| Some((copy, copy.original(path)?)))
}

fn is_partial(directory: &File, original: &Path) -> bool {
    let mut value = vec![0; original.as_os_str().len()];
    rustix::fs::fgetxattr(directory, PARTIAL, &mut value[..]).is_ok() && OsStr::from_bytes(&value) == original
}

/// Makes a directory's copy. It gets its name at once, since a rename would replace an empty one that another run is using.
fn copy_directory(original: &Path, found: &Metadata, parent: &Dir, name: &Path) -> io::Result<()> {
    parent.create_dir(name)?;
    let mark = || {
        rustix::fs::fsetxattr(parent.open(name)?, PARTIAL, original.as_os_str().as_bytes(), XattrFlags::empty())?;
        tree::set_mode(parent, name, found.mode() | OWNER)
    };
    mark().inspect_err(|_| _ = parent.remove_dir(name))
}

/// Fills a file under another name first, since other runs share the directory. Unless it `replaces` an older copy, it
/// yields to one that another run has made meanwhile, and may have written.
fn copy_file(source: &Path, found: &Metadata, parent: &Dir, name: &Path, replaces: bool) -> io::Result<()> {
    let mut source = open_exactly(source, OFlags::RDONLY | OFlags::NONBLOCK)?;
    let staged = format!(".prc-copy-{}", std::process::id());
    let mut copy = || {
        let mut options = OpenOptions::new();
        let mut file = parent.open_with(&staged, options.write(true).create_new(true).mode(found.mode()))?.into_std();
        io::copy(&mut source, &mut file)?;
        file.set_modified(found.modified()?.into_std())
    };
    let placed = copy().and_then(|()| match replaces {
        true => parent.rename(&staged, parent, name),
        false => parent.hard_link(&staged, parent, name),
    });
    // After a rename it has gone.
    let _ = parent.remove_file(&staged);
    placed
}

/// Brings one entry up to date with the host's, as far as the policy shows that.
fn fill_entry(policy: &Policy, path: &Path, original: &Path) -> io::Result<()> {
    let (parent, name) = split(path)?;
    let source = policy.copy_shown_at(original).unwrap_or(original);
    let look = |(directory, name): (Dir, &Path)| directory.symlink_metadata(name);
    let is_shown =
        |found: &Metadata| policy.allows(if found.is_dir() { Access::Inspect } else { Access::Read }, original);
    match (split(source).and_then(look).ok().filter(is_shown), parent.symlink_metadata(name).ok()) {
        (None, Some(own)) if own.is_dir() && is_partial(&parent.open(name)?, original) => tree::remove(&parent, name),
        (Some(found), None) if found.is_dir() => copy_directory(original, &found, &parent, name),
        (Some(found), None) if found.is_symlink() => parent.symlink_contents(source.read_link()?, name),
        (Some(found), own) if found.is_file() => {
            let is_older = |own: Metadata| (own.mtime(), own.mtime_nsec()) < (found.mtime(), found.mtime_nsec());
            let replaces = own.is_some();
            let is_due = own.is_none_or(|own| own.is_file() && is_older(own));
            if is_due { copy_file(source, &found, &parent, name, replaces) } else { Ok(()) }
        }
        _ => Ok(()),
    }
}

impl Copies {
    /// Fills in a real path, and the way to it, if it lies in a copy. `lock` is held while a file is open for writing.
    pub fn fill<G>(&mut self, policy: &Policy, path: &Path, lock: impl Fn() -> G) {
        let Some((copy, _)) = original(policy, path) else { return };
        let is_new = |step: &&Path| *step != copy.private && !self.seen.contains(*step);
        for step in Vec::from_iter(path.ancestors().take_while(is_new)).into_iter().rev() {
            self.seen.insert(step.to_owned());
            let _lock = lock();
            // What cannot be copied is absent, as it is from a cold cache.
            let _ = copy.original(step).map(|original| fill_entry(policy, step, &original));
        }
    }

    /// Fills in the entries of a directory that is about to be listed, and with `is_whole` all beneath them.
    pub fn fill_directory<G>(&mut self, policy: &Policy, path: &Path, is_whole: bool, lock: impl Fn() -> G) {
        let mut ahead = vec![(path.to_owned(), 0)];
        while let Some((directory, depth)) = ahead.pop() {
            let Some((_, original)) = original(policy, &directory) else { return };
            if !self.listed.insert(directory.clone()) && !is_whole {
                return;
            }
            // The copy's own names come too, since the host may have removed one.
            let names = [&original, &directory].map(|path| open_directory(path).and_then(|each| tree::names(&each)));
            for entry in
                BTreeSet::from_iter(names.into_iter().flatten().flatten()).iter().map(|name| directory.join(name))
            {
                self.fill(policy, &entry, &lock);
                ahead.extend(
                    (is_whole && depth < MAX_DEPTH && open_directory(&entry).is_ok()).then(|| (entry, depth + 1)),
                );
            }
        }
    }
}
