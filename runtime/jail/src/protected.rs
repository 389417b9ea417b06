//! Finds protected paths that a command has created. With nothing there to mount on, no wall could stop it.

use std::path::{Path, PathBuf};

use run_code_policy::{FileRule, Policy, Reason, Right};
use run_code_protocol::init::Created;
use rustix::fs::{CWD, Mode, RenameFlags};

pub fn find_created(policy: &Policy) -> Vec<Created> {
    let is_in_writable_area = |path: &Path| {
        let around = policy.files.iter().rfind(|rule| rule.path != path && path.starts_with(&rule.path));
        around.is_some_and(|rule| rule.right == Right::Write)
    };
    let was_absent = |rule: &&FileRule| rule.found.is_none() && rule.right != Right::Write;
    let rules = policy.files.iter().filter(was_absent).filter(|rule| is_in_writable_area(&rule.path));
    let created = rules.filter_map(|rule| {
        reopen_parent(&rule.path);
        rule.path.symlink_metadata().ok()?;
        // Pi would load extensions from a new `.pi/`, and git takes config and hooks from where `commondir` points.
        let acts_unasked = rule.reason == Reason::PiDirectory
            || (rule.reason == Reason::GitControl && rule.path.ends_with("commondir"));
        let moved_to = acts_unasked.then(|| move_aside(&rule.path)).flatten();
        Some(Created { path: rule.path.clone(), moved_to })
    });
    created.collect()
}

/// A command could otherwise shield its work by taking the owner's rights from the directory.
fn reopen_parent(path: &Path) {
    let Some((parent, stat)) = path.parent().and_then(|parent| Some((parent, rustix::fs::stat(parent).ok()?))) else {
        return;
    };
    let mode = Mode::from_raw_mode(stat.st_mode);
    if !mode.contains(Mode::WUSR | Mode::XUSR) && (!mode.contains(Mode::XUSR) || path.symlink_metadata().is_ok()) {
        // If it is not ours to change, neither could the command change it.
        let _ = rustix::fs::chmod(parent, mode | Mode::WUSR | Mode::XUSR);
    }
}

fn move_aside(path: &Path) -> Option<PathBuf> {
    for number in 1u32.. {
        let aside = path.with_added_extension(format!("refused-{number}"));
        match rustix::fs::renameat_with(CWD, path, CWD, &aside, RenameFlags::NOREPLACE) {
            Err(rustix::io::Errno::EXIST) => {}
            renamed => return renamed.ok().map(|()| aside),
        }
    }
    None
}
