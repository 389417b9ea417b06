//! Knows by a path's name whether it can make git run code, in any repository of a writable place. The broker asks
//! that of each change, and so does a snippet's undo.
//!
//! A git directory is one that is called `.git`, or one that git would take for a bare repository. Names are compared
//! without case, as some file systems do.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use run_code_policy::git::syntax::Entry;
use run_code_policy::{Access, Policy, git, holds};

use crate::small_files::read_small;

/// Git's own bound on nested includes.
const MAX_INCLUDE_DEPTH: usize = 10;
pub const CONFIG_FILES: [&str; 2] = ["config", "config.worktree"];
/// The entries by which git knows a git directory.
const PARTS: [&str; 5] = ["HEAD", "objects", "refs", "commondir", "worktrees"];

/// What a protected file is, which decides what counts as a harmless change of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Config,
    /// A file called `.git`.
    Gitfile,
    CommonDir,
    /// An entry of a git directory's `hooks`.
    Hook,
    /// No change of it is harmless.
    Other,
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub role: Role,
    /// What a grant has to name.
    pub place: PathBuf,
}

/// Compares as a file system without case does. `ſ` and the Kelvin sign fold into ASCII.
pub fn is_named(path: &Path, wanted: &str) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| {
        name.eq_ignore_ascii_case(wanted)
            || (!name.is_ascii() && name.to_uppercase().to_lowercase() == wanted.to_lowercase())
    })
}

fn has(directory: &Path, name: &str) -> bool {
    directory.join(name).symlink_metadata().is_ok()
}

/// Says whether there may be an entry at a path. A run can close a directory to hide what is in it.
pub fn may_exist(path: &Path) -> bool {
    path.symlink_metadata().err().is_none_or(|error| error.kind() == io::ErrorKind::PermissionDenied)
}

fn has_parts(has: impl Fn(&str) -> bool) -> bool {
    // A linked work tree has a `HEAD` of its own, and takes its config from a directory that needs none.
    (has("objects") && has("refs") && (has("HEAD") || has("worktrees"))) || (has("HEAD") && has("commondir"))
}

/// Says whether git would take a directory for a repository, whatever its name.
pub fn is_repository(directory: &Path) -> bool {
    has_parts(|name| has(directory, name))
}

fn is_git_directory(directory: &Path) -> bool {
    is_named(directory, ".git") || is_repository(directory)
}

/// Says whether moving a directory would change where the `commondir` of a linked work tree leads.
pub fn holds_relative_pointer(directory: &Path) -> bool {
    let has_pointer = |own: &Path| may_exist(&own.join("commondir"));
    let holds_any =
        || directory.read_dir().map_or(true, |entries| entries.flatten().any(|own| has_pointer(&own.path())));
    (has(directory, "HEAD") && has(directory, "commondir"))
        || (is_inner(directory) && has_pointer(directory))
        || (is_named(directory, "worktrees") && holds_any())
}

/// Says whether a new entry at `path` would turn its directory into a git directory.
pub fn completes_repository(path: &Path) -> bool {
    let Some(directory) = path.parent().filter(|_| PARTS.iter().any(|part| is_named(path, part))) else { return false };
    !is_git_directory(directory) && has_parts(|name| is_named(path, name) || has(directory, name))
}

/// Says whether a path is beneath the `modules` or `worktrees` of a `.git`, into which a gitfile may point.
pub fn is_inner(path: &Path) -> bool {
    let is_top = |top: &Path| is_named(top, "modules") || is_named(top, "worktrees");
    path.ancestors().any(|top| is_top(top) && top.parent().is_some_and(|parent| is_named(parent, ".git")))
}

/// Finds the role that a path has by its name.
pub fn by_name(path: &Path) -> Option<Guard> {
    let guard = |role, place: &Path| Some(Guard { role, place: place.to_owned() });
    let directory = path.parent()?;
    if is_named(path, ".git") {
        return guard(Role::Gitfile, path);
    }
    if CONFIG_FILES.iter().any(|name| is_named(path, name)) && is_git_directory(directory) {
        return guard(Role::Config, path);
    }
    if is_named(path, "commondir") && (is_named(directory, ".git") || has(directory, "HEAD")) {
        return guard(Role::CommonDir, path);
    }
    let hooks =
        path.ancestors().find(|hooks| is_named(hooks, "hooks") && hooks.parent().is_some_and(is_git_directory))?;
    guard(if hooks == directory { Role::Hook } else { Role::Other }, hooks)
}

/// Says whether a path is a sample hook, which git never runs unless a hook is a link to it.
pub fn is_sample(path: &Path) -> bool {
    let is_called_so = |path: &Path| path.extension().is_some_and(|end| end == "sample");
    let leads_here = |hook: PathBuf| {
        let is_way = |target: PathBuf| both_spellings(&hook.with_file_name(target)).iter().any(|way| way == path);
        !is_called_so(&hook) && hook.read_link().is_ok_and(is_way)
    };
    let is_run = || match path.with_file_name("").read_dir() {
        Ok(hooks) => hooks.flatten().map(|hook| hook.path()).any(leads_here),
        Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
    };
    is_called_so(path) && !is_run()
}

/// Follows the links in as much of a path as exists.
fn real(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|above| Some((above.canonicalize().ok()?, path.strip_prefix(above).ok()?)));
    found.map_or_else(|| path.to_owned(), |(above, rest)| run_code_policy::normalize(&above.join(rest)).into_owned())
}

/// Lists a path as it is written and where it leads, so that neither a link on the way nor the target can be changed.
fn both_spellings(path: &Path) -> [PathBuf; 2] {
    [run_code_policy::normalize(path).into_owned(), real(path)]
}

fn read_config(
    file: &Path,
    home: &Path,
    depth: usize,
    settings: &mut Vec<Entry>,
    places: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let text = String::from_utf8_lossy(&read_small(&real(file))?.unwrap_or_default()).into_owned();
    for setting in git::entries(&text).unwrap_or_default() {
        let locate = |path| git::locate(path, &file.with_file_name(""), home, read_text);
        for included in setting.paths().filter(|_| setting.is_include()).map(locate) {
            if depth < MAX_INCLUDE_DEPTH && !places.contains(&real(&included)) {
                places.extend(both_spellings(&included));
                read_config(&included, home, depth + 1, settings, places)?;
            }
        }
        settings.push(setting);
    }
    Ok(())
}

fn read_text(path: &Path) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Lists the places outside a git directory from which git would take hooks or config for this work tree.
pub fn named_places(policy: &Policy, git_directory: &Path, worktree: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut settings, mut places, home) = (Vec::new(), Vec::new(), &policy.repositories.home);
    for name in CONFIG_FILES {
        read_config(&git_directory.join(name), home, 0, &mut settings, &mut places)?;
    }
    let shared = policy.repositories.shared_hooks.iter().map(String::as_str);
    let named = git::paths(&settings, "core", "hookspath").chain(shared);
    let named = Vec::from_iter(named.map(|path| git::locate(path, worktree, home, read_text)));
    places.extend(named.iter().flat_map(|hooks| both_spellings(git::hooks_top(hooks))));
    // A hook is often a link to a script in the work tree.
    for hooks in named.into_iter().chain([git_directory.join("hooks")]) {
        match hooks.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Err(error),
            Err(_) => {}
            Ok(entries) => {
                let targets = entries.flatten().filter_map(|entry| entry.path().read_link().ok());
                places.extend(targets.flat_map(|target| both_spellings(&hooks.join(target))));
            }
        }
        places.extend(hooks.is_symlink().then(|| real(&hooks)));
    }
    Ok(places)
}

/// Remembers, for each directory in which something has changed, the places that the repositories above it name.
#[derive(Default)]
pub struct Repositories(HashMap<PathBuf, Rc<Vec<PathBuf>>>);

impl Repositories {
    /// Forgets all, since a repository may have moved or changed.
    pub fn forget(&mut self) {
        self.0.clear();
    }

    fn named_above(&mut self, policy: &Policy, directory: &Path) -> Rc<Vec<PathBuf>> {
        if let Some(known) = self.0.get(directory) {
            return known.clone();
        }
        let above = directory.parent().map(|parent| self.named_above(policy, parent));
        let mut places = above.unwrap_or_else(|| Rc::new(policy.repositories.without_rules.clone()));
        let marker = directory.join(".git");
        // The project's own repository has rules for these, and the policy keeps its config read-only.
        let own = match marker.symlink_metadata() {
            _ if !policy.allows(Access::Write, &marker.join("config")) => Ok(Vec::new()),
            Ok(found) if found.is_dir() => named_places(policy, &marker, directory),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            _ => Ok(Vec::new()),
        };
        // A run could close a directory or the config for a moment, to get at what that names. So all of the work tree is
        // guarded while it cannot be read, and nothing is remembered.
        let is_certain = own.is_ok() && directory.parent().is_none_or(|parent| self.0.contains_key(parent));
        for place in own.unwrap_or_else(|_| vec![directory.to_owned()]) {
            Rc::make_mut(&mut places).push(place);
        }
        if is_certain {
            self.0.insert(directory.to_owned(), places.clone());
        }
        places
    }

    /// Finds what guards a path that the policy's rules allow to be written.
    pub fn guard(&mut self, policy: &Policy, path: &Path) -> Option<Guard> {
        let named = || {
            let places = self.named_above(policy, path.parent()?);
            places
                .iter()
                .find(|place| holds(place, path))
                .map(|place| Guard { role: Role::Other, place: place.clone() })
        };
        let guard = policy.is_recorded(path).then(|| by_name(path).or_else(named))??;
        let is_lifted =
            policy.repositories.granted.iter().any(|grant| holds(&guard.place, grant) && holds(grant, path));
        let is_free = is_lifted || (guard.role == Role::Hook && is_sample(path));
        (!is_free).then_some(guard)
    }

    /// Lists the guarded places that lie beneath a path.
    pub fn beneath(&mut self, policy: &Policy, path: &Path) -> Vec<PathBuf> {
        let places = path.parent().filter(|_| policy.is_recorded(path)).map(|parent| self.named_above(policy, parent));
        places.iter().flat_map(|places| places.iter()).filter(|place| holds(path, place)).cloned().collect()
    }
}
