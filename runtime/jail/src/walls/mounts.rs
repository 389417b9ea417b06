//! Builds the jail's view of the files: one mount for each rule, parents first.
//!
//! Another run may be renaming things meanwhile, so no step follows a symlink, and each source
//! must still be the file that the policy looked at.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use run_code_policy::claims::HomeGuard;
use run_code_policy::{FileRule, Kind, Policy, Reason, Right, RunId, Source, holds};
use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use super::Step;
use super::overlays::{Overlays, View};

/// A tmpfs covers this, in the jail's namespace only, while the new root is put together in it.
pub const STAGE: &str = "/tmp";
const NEW_ROOT: &str = "/tmp/root";
/// An empty directory that can be passed through but not listed, and a file that cannot be read.
const BLANK_DIRECTORY: &str = "/tmp/blank-directory";
const BLANK_FILE: &str = "/tmp/blank-file";
const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
const NO_DEVICES: u64 = libc::MOUNT_ATTR_NODEV;
pub const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// A mounted directory in which the mount points of deeper rules are not there by themselves.
struct Cover<'rule> {
    path: &'rule Path,
    /// Writable, unlike the mount.
    directory: Option<OwnedFd>,
}

/// Enters the new view. It gives the jail's own `/proc`, which a rule may have covered.
pub fn build(policy: &Policy, id: RunId) -> io::Result<OwnedFd> {
    let rules = &policy.files;
    let is_mounted =
        |rule: &&FileRule| rule.found.is_some() && !matches!(rule.source, Source::Processes | Source::Devices);
    let (pinned, mounted): (Vec<_>, Vec<_>) =
        rules.iter().filter(is_mounted).partition(|rule| rule.reason == Reason::Pinned);
    detach_from_host()?;
    // Before the stage hides the host's /tmp, where some of them may be.
    let open = |rule: &FileRule| clone_source(rule).step(format_args!("open {}", rule.path.display()));
    let sources = mounted.iter().map(|rule| open(rule)).collect::<io::Result<Vec<_>>>()?;
    // A mount point cannot be renamed, even when its mount is covered. So each pin is mounted on a
    // first copy of its writable area, and a second copy goes on top, within which files move freely.
    let mut on_top = Vec::from_iter(mounted.iter().map(|_| Vec::new()));
    for pin in pinned {
        let area = mounted.iter().rposition(|rule| holds(&rule.path, &pin.path));
        on_top[area.ok_or(io::ErrorKind::NotFound)?].extend(open(pin)?.map(|tree| (tree, &pin.path)));
    }
    for (area, mounts) in mounted.iter().zip(&mut on_top).filter(|(_, pins)| !pins.is_empty()) {
        mounts.extend(open(area)?.map(|tree| (tree, &area.path)));
    }
    let overlays = Overlays::open(policy, id);
    let privates = Vec::from_iter(mounted.iter().map(|rule| match &rule.source {
        Source::Replaced(private) if rule.found.is_some_and(|found| found.kind == Kind::Directory) => {
            open_exactly(private).ok()
        }
        _ => None,
    }));
    mount_staging_area()?;

    let mut covers: Vec<Cover<'_>> = Vec::new();
    let mut processes = None;
    let mut devices_due = rules.iter().any(|rule| rule.source == Source::Devices);
    for (index, ((rule, source), private)) in mounted.iter().zip(sources).zip(privates).enumerate() {
        let is_parent =
            index == 0 || mounted.iter().any(|other| holds(&rule.path, &other.path) && other.path != rule.path);
        match rule.source {
            Source::Layered { .. } => overlays.view(rule).and_then(|view| mount_view(rule, view, &mut covers)),
            _ => mount_rule(rule, source, private, is_parent.then_some(index), &mut covers),
        }
        .step(format_args!("mount {}", rule.path.display()))?;
        for (tree, path) in &on_top[index] {
            attach(tree, &in_new_root(path)).step(format_args!("pin {}", path.display()))?;
        }
        // Straight after the root, so that a granted device lands on ours.
        if index == 0 {
            make_mount_point(&covers, Path::new("/proc"), true)?;
            mount_processes().step("mount /proc")?;
            processes = Some(open_exactly(&in_new_root("/proc"))?);
        }
        if std::mem::take(&mut devices_due) {
            make_mount_point(&covers, Path::new("/dev"), true)?;
            covers.push(Cover { path: Path::new("/dev"), directory: Some(mount_devices().step("mount /dev")?) });
        }
    }
    if let Some(home) = policy.home.as_ref().filter(|home| policy.right_at(&home.path) == Right::Hidden) {
        mark_dot_entries(&covers, home);
    }
    enter_new_root()?;
    processes.ok_or_else(|| io::Error::other("the policy has no rule for the root"))
}

/// The steps of `build` that a container or a security module may refuse.
pub fn try_out() -> io::Result<()> {
    detach_from_host()?;
    mount_staging_area()?;
    fs::create_dir(in_new_root("/proc"))?;
    mount_processes().step("mount /proc")?;
    clone_tree(&open_exactly(Path::new(BLANK_FILE))?, READ_ONLY).step("make a read-only mount").map(drop)
}

fn detach_from_host() -> io::Result<()> {
    rustix::mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .step("make mounts private")
}

fn mount_staging_area() -> io::Result<()> {
    rustix::mount::mount("tmpfs", STAGE, "tmpfs", INERT, c"mode=700").step("mount a tmpfs")?;
    fs::create_dir(NEW_ROOT)?;
    DirBuilder::new().mode(0o111).create(BLANK_DIRECTORY)?;
    File::create(BLANK_FILE)?.set_permissions(Permissions::from_mode(0o000))
}

fn in_new_root(path: impl AsRef<Path>) -> PathBuf {
    Path::new(NEW_ROOT).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

/// A symlink at the end is opened itself. One on the way is an error.
fn open_exactly(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// A copy of the mounts at and beneath `source`, attached nowhere yet.
fn clone_tree(source: &OwnedFd, restrictions: u64) -> io::Result<OwnedFd> {
    let whole_tree = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::AT_EMPTY_PATH;
    let tree = rustix::mount::open_tree(source, "", whole_tree | OpenTreeFlags::OPEN_TREE_CLOEXEC)?;
    let attr_set = restrictions | libc::MOUNT_ATTR_NOSUID;
    let attributes = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    // SAFETY: the call reads the empty string and the structure, whose size it is told.
    let status = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            tree.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &attributes,
            size_of_val(&attributes),
        )
    };
    if status == 0 { Ok(tree) } else { Err(io::Error::last_os_error()) }
}

fn attach(tree: &OwnedFd, path: &Path) -> io::Result<()> {
    let both_by_handle = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(rustix::mount::move_mount(tree, "", open_exactly(path)?, "", both_by_handle)?)
}

/// None for a hidden rule, and for a layered one.
fn clone_source(rule: &FileRule) -> io::Result<Option<OwnedFd>> {
    let source = open_exactly(match &rule.source {
        Source::Layered { .. } => return Ok(None),
        Source::Replaced(host_path) => host_path,
        _ => &rule.path,
    })?;
    let stat = rustix::fs::fstat(&source)?;
    if rule.found.is_none_or(|found| (found.device, found.inode) != (stat.st_dev, stat.st_ino)) {
        return Err(io::Error::other("it was replaced while the jail was being built"));
    }
    // Root owns the nodes of the host's disks, wherever a copy lies, and needs no capability to open them.
    let grants_devices = rule.path.starts_with("/dev") || (rule.right == Right::Write && rule.path == Path::new("/"));
    let devices = if grants_devices { 0 } else { NO_DEVICES };
    match rule.right {
        Right::Hidden => Ok(None),
        Right::Read => clone_tree(&source, devices | READ_ONLY).map(Some),
        Right::Write => clone_tree(&source, devices).map(Some),
    }
}

/// `private` is the directory that stands for the rule's path, if any. `parent_id` is set if other rules lie beneath this one.
fn mount_rule<'rule>(
    rule: &'rule FileRule,
    source: Option<OwnedFd>,
    private: Option<OwnedFd>,
    parent_id: Option<usize>,
    covers: &mut Vec<Cover<'rule>>,
) -> io::Result<()> {
    let is_directory = rule.found.is_some_and(|found| found.kind == Kind::Directory);
    let (tree, directory) = match (source, parent_id) {
        (Some(tree), _) => (tree, private),
        (None, Some(id)) if is_directory => {
            let mask = Path::new(STAGE).join(id.to_string());
            fs::create_dir(&mask)?;
            let mask = open_exactly(&mask)?;
            (clone_tree(&mask, READ_ONLY)?, Some(mask))
        }
        (None, _) => {
            let blank = if is_directory { BLANK_DIRECTORY } else { BLANK_FILE };
            (clone_tree(&open_exactly(Path::new(blank))?, READ_ONLY)?, None)
        }
    };
    cover(&rule.path, is_directory, &tree, directory, covers)
}

fn mount_view<'rule>(rule: &'rule FileRule, view: View, covers: &mut Vec<Cover<'rule>>) -> io::Result<()> {
    let (tree, directory) = match view {
        View::Layered(layered) => (clone_tree(&layered, NO_DEVICES)?, None),
        View::Private(private) => (clone_tree(&private, NO_DEVICES)?, Some(private)),
        View::Host(host) => (clone_tree(&host, NO_DEVICES | READ_ONLY)?, None),
    };
    cover(&rule.path, true, &tree, directory, covers)
}

fn cover<'rule>(
    path: &'rule Path,
    is_directory: bool,
    tree: &OwnedFd,
    directory: Option<OwnedFd>,
    covers: &mut Vec<Cover<'rule>>,
) -> io::Result<()> {
    make_mount_point(covers, path, is_directory)?;
    attach(tree, &in_new_root(path))?;
    covers.push(Cover { path, directory });
    Ok(())
}

/// Only ever in a mask or in a private directory, so no placeholder appears among the user's files.
fn make_mount_point(covers: &[Cover<'_>], path: &Path, is_directory: bool) -> io::Result<()> {
    let nearest = covers.iter().rfind(|cover| holds(cover.path, path));
    let nearest = nearest.and_then(|cover| Some((cover, path.strip_prefix(cover.path).ok()?)));
    let Some((Cover { directory: Some(directory), .. }, beneath)) = nearest else { return Ok(()) };
    let mut parent = directory.try_clone()?;
    let mut names = beneath.iter().peekable();
    while let Some(name) = names.next() {
        if names.peek().is_none() && !is_directory {
            return make_file_mount_point(&parent, name);
        }
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let open = || rustix::fs::openat(&parent, name, flags, Mode::empty());
        parent = open().or_else(|errno| {
            // An earlier run may have left something else under this name. Neither call harms a directory.
            let _ = (errno != Errno::NOENT).then(|| rustix::fs::unlinkat(&parent, name, AtFlags::empty()));
            let _ = rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755));
            open()
        })?;
    }
    Ok(())
}

fn make_file_mount_point(parent: &OwnedFd, name: &OsStr) -> io::Result<()> {
    let is_directory = |found: rustix::fs::Stat| FileType::from_raw_mode(found.st_mode).is_dir();
    match rustix::fs::mknodat(parent, name, FileType::RegularFile, Mode::RUSR, 0) {
        // A run's directory of that name must not keep every later jail from starting.
        Err(Errno::EXIST) if rustix::fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(is_directory) => {
            let aside = Path::new(name).with_added_extension(run_code_history::new_run_id().to_string());
            rustix::fs::renameat(parent, name, parent, aside)?;
            make_file_mount_point(parent, name)
        }
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Puts a blank in the mask of home for each dot-entry, so that a command is refused it and does not take it for absent.
fn mark_dot_entries(covers: &[Cover<'_>], home: &HomeGuard) {
    let Some(Cover { path, directory: Some(mask) }) = covers.iter().rfind(|cover| holds(cover.path, &home.path)) else {
        return;
    };
    let beneath = Path::new(".").join(home.path.strip_prefix(path).unwrap_or(path));
    let Ok(directory) =
        rustix::fs::openat2(mask, beneath, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
    else {
        return;
    };
    for (name, is_directory) in &home.present {
        // One that leads to something which is shown is there already.
        let _ = match is_directory {
            true => rustix::fs::mkdirat(&directory, name, Mode::from_raw_mode(0o111)),
            false => rustix::fs::mknodat(&directory, name, FileType::RegularFile, Mode::empty(), 0),
        };
    }
}

/// Read-only, because root needs no capability to write to much of `/proc/sys`.
fn mount_processes() -> io::Result<()> {
    // The kernel refuses a new one that keeps access times otherwise than the host's does, and WSL2's keeps none.
    let host = rustix::fs::statvfs("/proc")?.f_flag.bits();
    let has = |flag: u64, then| if host & flag != 0 { then } else { MountFlags::empty() };
    let mut times = has(libc::ST_NOATIME, MountFlags::NOATIME) | has(libc::ST_RELATIME, MountFlags::RELATIME);
    times.set(MountFlags::STRICTATIME, times.is_empty());
    let flags =
        INERT | MountFlags::NOEXEC | MountFlags::RDONLY | times | has(libc::ST_NODIRATIME, MountFlags::NODIRATIME);
    Ok(rustix::mount::mount("proc", in_new_root("/proc"), "proc", flags, None)?)
}

/// Gives the directory behind the new `/dev`.
fn mount_devices() -> io::Result<OwnedFd> {
    let staged = Path::new(STAGE).join("dev");
    fs::create_dir(&staged)?;
    for (name, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
        symlink(format!("/proc/self/fd{target}"), staged.join(name))?;
    }
    symlink("pts/ptmx", staged.join("ptmx"))?;
    let directory = open_exactly(&staged)?;
    let devices = in_new_root("/dev");
    attach(&clone_tree(&directory, READ_ONLY)?, &devices)?;
    for name in DEVICES {
        File::create(staged.join(name))?;
        // A device can still be written on a read-only mount, but its mode cannot be changed.
        attach(&clone_tree(&open_exactly(&Path::new("/dev").join(name))?, READ_ONLY)?, &devices.join(name))?;
    }
    fs::create_dir(staged.join("shm"))?;
    rustix::mount::mount("tmpfs", devices.join("shm"), "tmpfs", INERT, c"mode=1777,size=1g")?;
    fs::create_dir(staged.join("pts"))?;
    rustix::mount::mount(
        "devpts",
        devices.join("pts"),
        "devpts",
        MountFlags::NOSUID,
        c"newinstance,ptmxmode=666,max=64",
    )?;
    Ok(directory)
}

fn enter_new_root() -> io::Result<()> {
    rustix::process::chdir(NEW_ROOT).step("enter the new root")?;
    // This stacks the old root on the new one, from where it can be detached.
    rustix::process::pivot_root(".", ".").step("change the root")?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).step("detach the old root")?;
    rustix::process::chdir("/").step("enter the new root")?;
    // Ours were opened on the host's mount, through which their mode could be changed.
    let Ok(null) = File::options().read(true).write(true).open("/dev/null") else { return Ok(()) };
    rustix::stdio::dup2_stdin(&null)?;
    Ok(rustix::stdio::dup2_stdout(&null)?)
}
