//! The directory that holds a set's `node_modules`. A clone may have put anything there, so all
//! is done through a handle that no symlink leads out of, and files are replaced, never rewritten.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};
use run_code_config::{PackageSet, Scope};
use rustix::fs::{CWD, RenameFlags, renameat, renameat_with};
use rustix::io::Errno;

const MODULES: &str = "node_modules";
const INCOMING: &str = ".incoming";
const GITIGNORE: &str = ".gitignore";
/// Keeps a `package.json` further up, or one from a clone, from deciding what a name resolves to.
const MANIFEST: &str = r#"{
  "private": true,
  "description": "Made by pi-run-code from pi-run-code.json. Changes here are overwritten."
}
"#;

pub(crate) struct Destination {
    directory: Dir,
    /// For a project: its `.pi`, and our name in it.
    place_in_project: Option<(Dir, String)>,
}

impl Destination {
    pub fn open(set: &PackageSet) -> io::Result<Self> {
        let (Scope::Project, Some(parent), Some(name)) = (set.scope, set.directory.parent(), set.directory.file_name())
        else {
            // A link in the agent's directory is the user's own.
            fs::create_dir_all(&set.directory)?;
            return Ok(Self {
                directory: Dir::open_ambient_dir(&set.directory, ambient_authority())?,
                place_in_project: None,
            });
        };
        let pi = Dir::open_ambient_dir(parent, ambient_authority())?;
        if pi.symlink_metadata(name).is_ok_and(|found| !found.is_dir()) {
            pi.remove_file(name)?;
        }
        pi.create_dir_all(name)?;
        Ok(Self { directory: pi.open_dir(name)?, place_in_project: Some((pi, name.to_string_lossy().into_owned())) })
    }

    pub fn hide_from_git(&self) -> io::Result<()> {
        let Some((pi, name)) = &self.place_in_project else { return Ok(()) };
        // Git does not follow a link of this name either, so nothing is lost by replacing one.
        let is_file = pi.symlink_metadata(GITIGNORE).is_ok_and(|found| found.is_file());
        let present = if is_file { pi.read(GITIGNORE)? } else { Vec::new() };
        let text = String::from_utf8_lossy(&present);
        if text.trim_start_matches('\u{feff}').lines().any(|line| line.trim_end().trim_matches('/') == name) {
            return Ok(());
        }
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let start = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
        self.replace_file(pi, GITIGNORE, &[&present, format!("{start}{name}/{newline}").as_bytes()].concat())
    }

    /// A run sees the old packages or the new, and never a part of either.
    pub fn replace_modules(&self, staged: &Path) -> io::Result<()> {
        let here = &self.directory;
        if here.symlink_metadata("package.json").is_ok_and(|found| found.is_dir()) {
            remove(here, "package.json")?;
        }
        self.replace_file(here, "package.json", MANIFEST.as_bytes())?;
        match renameat(CWD, staged, here, INCOMING) {
            Err(Errno::XDEV) => copy_tree(staged, here, Path::new(INCOMING))?,
            moved => moved?,
        }
        if renameat_with(here, INCOMING, here, MODULES, RenameFlags::EXCHANGE).is_err() {
            // There is nothing to exchange with, or the file system cannot.
            remove(here, MODULES)?;
            here.rename(INCOMING, here, MODULES)?;
        }
        // The next install tries again.
        _ = remove(here, INCOMING);
        Ok(())
    }

    fn replace_file(&self, directory: &Dir, name: &str, contents: &[u8]) -> io::Result<()> {
        remove(&self.directory, INCOMING)?;
        let mut file = self.directory.open_with(INCOMING, OpenOptions::new().write(true).create_new(true))?;
        io::Write::write_all(&mut file, contents)?;
        self.directory.rename(INCOMING, directory, name)
    }
}

fn remove(directory: &Dir, name: &str) -> io::Result<()> {
    match directory.symlink_metadata(name) {
        Ok(found) if found.is_dir() => directory.remove_dir_all(name),
        Ok(_) => directory.remove_file(name),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

fn copy_tree(from: &Path, parent: &Dir, name: &Path) -> io::Result<()> {
    parent.create_dir(name)?;
    let (source, target) = (Dir::open_ambient_dir(from, ambient_authority())?, parent.open_dir(name)?);
    for entry in source.entries()? {
        let entry = entry?;
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        if kind.is_dir() {
            copy_tree(&from.join(&name), &target, Path::new(&name))?;
        } else if kind.is_symlink() {
            target.symlink_contents(source.read_link_contents(&name)?, &name)?;
        } else {
            source.copy(&name, &target, &name)?;
        }
    }
    Ok(())
}
