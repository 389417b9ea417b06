//! Decides on the new contents of a protected file, and writes exactly those.
//!
//! A change lands if it is harmless, or if the user has seen it and agreed. The file may be behind a read-only mount, so
//! it is reached from the host's root.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use run_code_history::repositories::{Guard, Role, is_sample};
use run_code_history::small_files::{read_all, read_small};
use run_code_policy::{Access, git};
use run_code_protocol::init::Proposal;
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;

use super::Broker;
use super::listener::Reply;
use super::locate::Place;

/// More than this cannot be read in a dialog, and what the user has not seen must not land.
const MAX_SHOWN_BYTES: usize = 256 << 10;
/// A run must not pad a config towards the size at which the next plan refuses it.
const MAX_CONFIG_BYTES: usize = 2 << 20;

#[derive(Clone, PartialEq)]
pub struct Contents {
    pub bytes: Vec<u8>,
    pub mode: u32,
}

impl Contents {
    /// Reads a file as the run sees it.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        read_small(path)?.map(|bytes| Ok(Self { bytes, mode: path.metadata()?.mode() & 0o777 })).transpose()
    }

    fn text(&self) -> Option<&str> {
        str::from_utf8(&self.bytes).ok().filter(|text| !text.contains('\0'))
    }

    fn is_executable(&self) -> bool {
        self.mode & 0o111 != 0
    }

    /// Gives the text and whether it can be run, if that can be shown to the user.
    fn shown(&self) -> Option<(String, bool)> {
        self.text().filter(|text| text.len() <= MAX_SHOWN_BYTES).map(|text| (text.to_owned(), self.is_executable()))
    }
}

fn settings(contents: Option<&Contents>) -> Option<Vec<git::syntax::Entry>> {
    git::entries(contents.map_or(Some(""), Contents::text)?).ok()
}

fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, 0).and_then(|()| file.set_len(bytes.len() as u64))
}

fn open_entry(place: &Place, flags: OFlags) -> Result<File, Errno> {
    let (target, flags) = (place.target()?, flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC);
    Ok(rustix::fs::openat(target.parent, target.name(), flags, Mode::RUSR | Mode::WUSR)?.into())
}

impl Broker<'_> {
    /// Says what keeps a change from being harmless: the key of a config, or else nothing in particular.
    pub(super) fn risk(
        &self,
        path: &Path,
        role: Role,
        old: Option<&Contents>,
        new: Option<&Contents>,
    ) -> Option<Option<String>> {
        let (rules, directory) = (&self.policy.repositories, path.parent().unwrap_or(path));
        let text = new.and_then(Contents::text);
        let is_template = |templates: &PathBuf| {
            let own = templates.join("hooks").join(path.file_name().unwrap_or_default()).canonicalize();
            own.and_then(|own| read_small(&own))
                .is_ok_and(|own| own.is_some() && own.as_ref() == new.map(|new| &new.bytes))
        };
        let is_harmless = match role {
            Role::Config if new.is_some_and(|new| new.bytes.len() > MAX_CONFIG_BYTES) => false,
            Role::Config => match settings(old).zip(settings(new)).filter(|_| new.is_some()) {
                Some((old, new)) => return git::risky_change(&old, &new, directory).map(Some),
                None => false,
            },
            Role::Hook if is_sample(path) => true,
            // The project's own pointers, which have rules, stay as they are.
            _ if old.is_some() && !self.policy.allows(Access::Write, path) => false,
            Role::Gitfile => text.is_some_and(|text| rules.is_harmless_gitfile(directory, text)),
            Role::CommonDir => text.is_some_and(|text| rules.is_harmless_commondir(directory, text)),
            Role::Hook => rules.templates.iter().any(is_template),
            Role::Other => false,
        };
        (!is_harmless).then_some(None)
    }

    /// Gives a protected file new contents, or with `None` removes it. A refusal is reported.
    pub(super) fn propose(&mut self, path: &Path, guard: &Guard, new: Option<&Contents>) -> Result<(), Reply> {
        let rules = &self.policy.repositories;
        let respell = |new: &Contents| {
            Some(Contents { bytes: rules.relative_gitfile(path.parent()?, new.text()?)?.into(), ..*new })
        };
        let respelled = new.filter(|_| guard.role == Role::Gitfile).and_then(respell);
        let new = respelled.as_ref().or(new);
        let Ok(old) = self.shown_at(path) else { return Err(self.refuse(path, guard, None)) };
        let essence = |contents: Option<&Contents>| contents.map(|file| (file.bytes.clone(), file.is_executable()));
        if essence(old.as_ref()) == essence(new) {
            return Ok(());
        }
        if let Some(key) = self.risk(path, guard.role, old.as_ref(), new) {
            let side = |contents: Option<&Contents>| contents.map_or(Some(None), |file| file.shown().map(Some));
            // A mount point cannot be removed, and only git's own files can be merged with their credentials.
            let is_possible = new.is_some_and(|_| guard.role == Role::Config || self.copy_shown_at(path).is_none())
                || (new.is_none() && !self.is_mount_point(path));
            let sides = side(old.as_ref()).zip(side(new)).filter(|_| is_possible);
            let proposal = sides.map(|(before, after)| Proposal { path: path.to_owned(), before, after });
            let is_as_shown = || self.shown_at(path).is_ok_and(|now| essence(now.as_ref()) == essence(old.as_ref()));
            // The user may have edited the file while the question was open.
            if !proposal.is_some_and(|proposal| self.record.ask(Some(proposal)) && is_as_shown()) {
                return Err(self.refuse(path, guard, key));
            }
        }
        self.repositories.forget();
        match new {
            Some(new) => self.land(path, old.as_ref(), new),
            None => self.unlink(&self.record.on_host(path)),
        }
    }

    /// Reports that a protected file has not been changed.
    pub(super) fn refuse(&mut self, path: &Path, guard: &Guard, key: Option<String>) -> Reply {
        let by_rule = self.policy.check_file(Access::Write, path, Path::exists).err();
        let denial = by_rule.unwrap_or_else(|| self.policy.refuse_git_control(Access::Write, path, &guard.place));
        self.record.report(path, denial.of_git_key(key));
        self.state.refused = Some(path.to_owned());
        Errno::ROFS.into()
    }

    fn is_mount_point(&self, path: &Path) -> bool {
        self.policy.namespaces
            && self.policy.rule_at(path).is_some_and(|rule| rule.path == path && rule.found.is_some())
    }

    /// Reads a protected file as the run sees it. The broker's own reads go past its redaction.
    pub(super) fn shown_at(&self, path: &Path) -> io::Result<Option<Contents>> {
        let Some(copy) = self.open_copy(path) else { return Contents::at(path) };
        let copy = copy?;
        Ok(Some(Contents { bytes: read_all(&copy)?, mode: copy.metadata()?.mode() & 0o777 }))
    }

    /// Opens the copy that stands for a redacted file, for reading.
    pub(super) fn open_copy(&self, path: &Path) -> Option<Result<File, Errno>> {
        self.copy_shown_at(path).map(|copy| open_entry(&self.record.on_host(&copy), OFlags::RDONLY))
    }

    /// Gives the copy without credentials that the run sees at a path.
    fn copy_shown_at(&self, path: &Path) -> Option<PathBuf> {
        self.policy.copy_shown_at(path).map(Path::to_owned)
    }

    pub(super) fn land(&mut self, path: &Path, old: Option<&Contents>, new: &Contents) -> Result<(), Reply> {
        let place = self.record.on_host(path);
        // A new inode would take the mount away in every jail, and with it the redaction.
        let stays =
            self.is_mount_point(path) || place.state.as_ref().is_some_and(|file| file.is_file() && file.links == 1);
        if !stays {
            return self.replace(path, new);
        }
        let (file, copy) = (open_entry(&place, OFlags::RDWR)?, self.copy_shown_at(path));
        let merged = match copy.as_ref().and(settings(old).zip(settings(Some(new)))) {
            Some((old, new)) => {
                let real = String::from_utf8(read_all(&file)?).or(Err(Errno::ILSEQ))?;
                git::merge(&real, &old, &new).or(Err(Errno::INVAL))?.into_bytes()
            }
            None if copy.is_some() => return Err(Errno::INVAL.into()),
            None => new.bytes.clone(),
        };
        let target = place.target()?;
        self.record.save_protected(self.policy, path, |recorder| recorder.before_write(&target, true))?;
        overwrite(&file, &merged)?;
        if old.is_some_and(|old| old.is_executable() != new.is_executable()) && copy.is_none() {
            rustix::fs::fchmod(&file, Mode::from_raw_mode(new.mode & 0o777))?;
        }
        copy.map_or(Ok(()), |copy| {
            Ok(overwrite(&open_entry(&self.record.on_host(&copy), OFlags::WRONLY)?, &new.bytes)?)
        })
    }

    /// Sets the mode of a protected file, or of the copy that stands for it.
    pub(super) fn set_shown_mode(&mut self, path: &Path, mode: u32) -> Result<(), Reply> {
        let copy = self.copy_shown_at(path);
        let place = self.record.on_host(copy.as_deref().unwrap_or(path));
        let target = place.target()?;
        if copy.is_none() {
            self.record.save_protected(self.policy, path, |recorder| recorder.before_change(&target))?;
        }
        Ok(rustix::fs::fchmod(open_entry(&place, OFlags::RDONLY)?, Mode::from_raw_mode(mode))?)
    }

    fn unlink(&mut self, place: &Place) -> Result<(), Reply> {
        let target = place.target()?;
        self.record.save_protected(self.policy, &place.path, |recorder| recorder.before_remove(&target))?;
        Ok(rustix::fs::unlinkat(target.parent, target.name(), AtFlags::empty())?)
    }

    /// Puts a new file at a path, which no descriptor of the run can write.
    pub(super) fn replace(&mut self, path: &Path, new: &Contents) -> Result<(), Reply> {
        let place = self.record.on_host(path);
        if place.state.is_some() {
            self.unlink(&place)?;
        }
        let place = self.record.on_host(path);
        let target = place.target()?;
        self.record.save_protected(self.policy, path, |recorder| recorder.before_change(&target))?;
        let file = open_entry(&place, OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        overwrite(&file, &new.bytes)?;
        Ok(rustix::fs::fchmod(&file, Mode::from_raw_mode(new.mode & 0o777))?)
    }
}
