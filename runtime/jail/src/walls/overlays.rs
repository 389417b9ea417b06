//! Mounts the private layers over the homes of the user's tools. `run-code-layers` keeps what is written to them.
//!
//! Each overlay costs half a millisecond, so one over all of home serves every tool in it. The jail gets only parts of that.

use std::cell::OnceCell;
use std::ffi::CString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use run_code_layers::Store;
use run_code_policy::{FileRule, Found, Policy, RunId, Source, holds};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};

use super::mounts::{INERT, STAGE};

/// `volatile` spares each jail's end a sync of the whole disk. `index` and `xino` would tie a layer to the host's inodes.
const OPTIONS: &str = "userxattr,volatile,index=off,xino=off";

/// What a layered rule comes to show.
pub enum View {
    Layered(OwnedFd),
    Private(OwnedFd),
    Host(OwnedFd),
}

struct Base<'p> {
    path: &'p Path,
    host: Option<OwnedFd>,
    fallback: Option<OwnedFd>,
    /// The overlay's root, if it could be mounted.
    merged: OnceCell<Option<OwnedFd>>,
}

pub struct Overlays<'p> {
    id: RunId,
    policy: &'p Policy,
    store: Option<Store>,
    bases: Vec<Base<'p>>,
}

fn open(start: impl AsFd, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let (path, flags) = (Path::new(".").join(path), flags | OFlags::PATH | OFlags::CLOEXEC);
    Ok(rustix::fs::openat2(start, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Opens a directory in a place that runs can write, and makes it if need be.
fn open_or_make(path: &Path) -> io::Result<OwnedFd> {
    open(CWD, path, OFlags::DIRECTORY).or_else(|error| {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        rustix::fs::mkdirat(open_or_make(parent)?, name, Mode::RWXU)?;
        open(CWD, path, OFlags::DIRECTORY)
    })
}

/// Names a directory in a way that needs no escaping among a mount's options.
fn name(directory: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", directory.as_raw_fd())
}

fn make_in_stage(name: &str) -> io::Result<PathBuf> {
    let path = Path::new(STAGE).join(name);
    std::fs::create_dir(&path).map(|()| path)
}

fn mount(point: &str, options: &str) -> io::Result<OwnedFd> {
    let point = make_in_stage(point)?;
    rustix::mount::mount("overlay", &point, "overlay", INERT, &*CString::new(options)?)?;
    open(CWD, &point, OFlags::DIRECTORY)
}

impl<'p> Overlays<'p> {
    /// Takes hold of the directories, before the stage can hide any of them.
    pub fn open(policy: &'p Policy, id: RunId) -> Self {
        let base = |path| {
            let fallback = match policy.rule_at(path).map(|rule| &rule.source) {
                Some(Source::Layered { fallback: Some(private) }) => open_or_make(private).ok(),
                _ => None,
            };
            Base { path, host: open(CWD, path, OFlags::DIRECTORY).ok(), fallback, merged: OnceCell::new() }
        };
        Self { id, policy, store: Store::of(policy), bases: policy.layer_bases().map(base).collect() }
    }

    pub fn view(&self, rule: &FileRule) -> io::Result<View> {
        let own = self.bases.iter().rfind(|base| base.path == rule.path).ok_or(io::ErrorKind::NotFound)?;
        Ok(match (self.layered(&rule.path), &own.fallback, &own.host) {
            (Some(layered), ..) => View::Layered(layered),
            (None, Some(private), _) => View::Private(private.try_clone()?),
            (None, None, host) => View::Host(host.as_ref().ok_or(io::ErrorKind::NotFound)?.try_clone()?),
        })
    }

    fn layered(&self, path: &Path) -> Option<OwnedFd> {
        let mut around = self.bases.iter().enumerate().filter(|(_, base)| holds(base.path, path));
        let (base, merged) = around.find_map(|(number, base)| {
            let attempt = || self.mount(number, base).inspect_err(|error| tracing::debug!(%error, "no overlay")).ok();
            Some((base.path, base.merged.get_or_init(attempt).as_ref()?))
        })?;
        // A run may have removed what a deeper rule is to hide, before the host put it there. It would have no mount point.
        let is_in_place = |rule: &FileRule| {
            let entry = open(merged, rule.path.strip_prefix(base).ok()?, OFlags::NOFOLLOW).ok()?;
            Some(Found::from(&std::fs::File::from(entry).metadata().ok()?).kind == rule.found?.kind)
        };
        let mut within = self.policy.files.iter().filter(|rule| holds(path, &rule.path) && rule.found.is_some());
        within.all(|rule| is_in_place(rule) == Some(true)).then_some(())?;
        open(merged, path.strip_prefix(base).ok()?, OFlags::DIRECTORY).ok()
    }

    /// The kernel refuses an overlay over a directory that has a mount beneath it, and one whose upper directory is on
    /// NFS or on another overlay.
    fn mount(&self, number: usize, base: &Base<'_>) -> io::Result<OwnedFd> {
        let (store, host) = self.store.as_ref().zip(base.host.as_ref()).ok_or(io::ErrorKind::NotFound)?;
        // No lower directory may lie in another. Seen through an overlay of its own, the host's is another file system.
        let holds_store = self.policy.tools.layers.as_ref().is_some_and(|store| holds(base.path, store));
        let apart = holds_store.then(|| {
            let empty = make_in_stage(&format!("empty-{number}"))?;
            mount(&format!("host-{number}"), &format!("lowerdir={}:{},userxattr,xino=off", name(host), empty.display()))
        });
        let (apart, own) = (apart.transpose()?, store.prepare_overlay(self.id, number)?);
        let [kept, host, upper, work] = [&own.kept, apart.as_ref().unwrap_or(host), &own.upper, &own.work].map(name);
        mount(
            &format!("layered-{number}"),
            &format!("lowerdir={kept}:{host},upperdir={upper},workdir={work},{OPTIONS}"),
        )
    }
}
