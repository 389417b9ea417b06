//! Copies a file or a tree between this machine and an environment, as `cp -r` would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_backends::shell_call;
use run_code_config::Flags;
use run_code_policy::{Access, quote};

use super::archive::{Delivery, Wanted};
use super::manifest::{Manifest, Names, fields, listed, parents, relative};
use super::meter::{counted, size};
use super::side::Side;
use super::{Asker, finish_report};
use crate::{Error, Executor, Report, Result};

/// An argument of `cp`.
pub struct Address<'a> {
    pub environment: Option<&'a str>,
    path: &'a str,
}

impl<'a> Address<'a> {
    /// As with `scp`, a colon after a slash is a part of a path on this machine.
    pub fn parse(text: &'a str) -> Self {
        match text.split_once(':').filter(|(name, _)| !name.is_empty() && !name.contains('/')) {
            Some((name, path)) => Self { environment: Some(name), path: if path.is_empty() { "." } else { path } },
            None => Self { environment: None, path: text },
        }
    }
}

/// What is at a path, with links followed.
struct Located {
    /// If nothing is there, this is where it would be.
    real: PathBuf,
    exists: bool,
    is_directory: bool,
}

fn locate_here(path: &Path) -> Result<Located> {
    let missing = |error| Error::NotFound(format!("{}: {error}", quote::path(path)));
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => Ok(Located { is_directory: real.is_dir(), exists: true, real }),
        (Err(_), Some((parent, name))) => {
            Ok(Located { real: parent.canonicalize().map_err(missing)?.join(name), exists: false, is_directory: false })
        }
        (Err(error), None) => Err(missing(error)),
    }
}

async fn locate_there(side: &Side<'_>, path: &str) -> Result<Located> {
    let call = match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("locate \"$HOME\"{}", quote::shell(rest)),
        None => shell_call("locate", &[path]),
    };
    let answer = side.ask(&format!("find {path}"), &call, b"").await?;
    let [kind, real] = Vec::from_iter(fields(&answer))[..] else {
        return Err(side.failure("find it", "its answer is damaged"));
    };
    let (real, exists) = (Path::new(OsStr::from_bytes(real)), kind != b"missing");
    let real = if exists { real.into() } else { real.join(Path::new(path).file_name().unwrap_or_default()) };
    Ok(Located { real, exists, is_directory: kind == b"directory" })
}

/// Gives the path that the copy is to have.
fn final_path(source: &Address<'_>, from: &Located, destination: &Address<'_>, to: &Located) -> Result<PathBuf> {
    if !from.exists {
        return Err(Error::NotFound(format!("{} does not exist", quote::plain(source.path))));
    }
    if !to.is_directory && (destination.path.ends_with('/') || to.exists) && (from.is_directory == to.exists) {
        return Err(Error::Usage(format!("{} is not a directory", quote::plain(destination.path))));
    }
    // The name is the one that was typed, since an environment could answer with any.
    let is_contents = source.path.rsplit('/').next().is_some_and(|last| [".", "..", "~"].contains(&last));
    let name = Path::new(source.path).file_name().filter(|_| to.is_directory && !is_contents);
    Ok(name.map_or_else(|| to.real.clone(), |name| to.real.join(name)))
}

/// Gives a path's directory and its last name.
fn split(path: &Path) -> Result<(&Path, &Path)> {
    let parts = path.parent().zip(path.file_name().map(Path::new));
    parts.ok_or_else(|| Error::Usage("the root directory cannot be copied or replaced; name a path beneath it".into()))
}

impl Executor {
    pub(crate) async fn copy(&self, source: &str, destination: &str, asker: Asker) -> Result<Report> {
        let (from, to) = (Address::parse(source), Address::parse(destination));
        let ((Some(name), None) | (None, Some(name))) = (from.environment, to.environment) else {
            return Err(Error::Usage("write one of the two paths as NAME:PATH, and the other as it is here".into()));
        };
        let (target, is_upload) = (self.open(name).await?, to.environment.is_some());
        let there = Side::there(self, &target);
        self.make_cwd(&target).await?;
        let (local, remote) = if is_upload { (&from, &to) } else { (&to, &from) };
        let (local, remote) =
            (locate_here(&self.project.cwd().join(local.path))?, locate_there(&there, remote.path).await?);
        let (original, place) = if is_upload { (&local, &remote) } else { (&remote, &local) };
        let copy = final_path(&from, original, &to, place)?;
        let detail = format!("It replaces what is at {}.", quote::path(&copy));
        asker.pass_gate(
            self,
            format!("Let the model copy {} to {}?", quote::path(&original.real), quote::plain(destination)),
            &detail,
        )?;

        // A path that a person has typed is granted. Inside the project that could only lift a protection.
        let grant = |flags: &mut Flags| {
            let typed =
                if is_upload || local.is_directory { &*local.real } else { local.real.parent().unwrap_or(&local.real) };
            let list = if is_upload { &mut flags.allow_read } else { &mut flags.allow_write };
            let is_granted = asker == Asker::Person && !typed.starts_with(self.project.path());
            list.extend(is_granted.then(|| typed.to_string_lossy().into_owned()));
        };
        let sandbox = self.here(grant)?;
        let here = Side::here(self, &sandbox);
        let (reader, writer) = if is_upload { (&here, &there) } else { (&there, &here) };
        let ((from_directory, old_name), (to_directory, new_name)) = (split(&original.real)?, split(&copy)?);
        let (reader, writer) = (reader.at(from_directory), writer.at(to_directory));
        if let Some(why) = reader.refusal(Access::Read, old_name) {
            return Err(Error::Refused(why));
        }
        let rename = &|name: &Path| new_name.iter().chain(name.iter().skip(1)).collect::<PathBuf>();
        let [mut directories, mut files] = list_tree(&reader, old_name).await?;
        let mut refused = Vec::new();
        // What is there already keeps its permissions.
        let (present, _) =
            Manifest::read(&writer, &Vec::from_iter(directories.iter().map(|name| rename(name)))).await?;
        directories.retain(|name| !present.0.contains_key(&rename(name)));
        for names in [&mut directories, &mut files] {
            names.retain(|name| {
                let renamed = rename(name);
                let link = parents(&renamed).find(|parent| present.version(parent).is_some());
                let in_the_way =
                    link.map(|link| format!("{} is not a directory", quote::path(&writer.directory.join(link))));
                let why = reader.refusal(Access::Read, name).or_else(|| writer.refusal(Access::Write, &renamed));
                why.or(in_the_way).map(|why| refused.push(why)).is_none()
            });
        }
        refused.dedup();
        self.say(&format!("Reading {} on {}", counted(files.len(), "file"), reader.description()));
        let packed = reader.fetch("read the files", "pack_files", &listed(&files)).await?;
        let present_mode = &|name: &Path| {
            let found = writer.directory.join(rename(name)).symlink_metadata().ok();
            found
                .filter(|found| !is_upload && found.is_file())
                .map(|found| std::os::unix::fs::MetadataExt::mode(&found))
        };
        let mut delivery = Delivery::new(self.spool()?);
        let added =
            delivery.add_files(&packed, &Wanted { files: &files, directories: &directories, rename, present_mode });
        added.map_err(|error| reader.failure("read the files", &error.to_string()))?;
        let finished = delivery.add("removals", b"").and(delivery.add("emptied", b"")).and(delivery.finish());
        let delivery = finished.map_err(|error| self.spool_failure(&error))?;
        self.say(&format!(
            "Writing {} on {}",
            size(delivery.metadata().map_or(0, |found| found.len())),
            writer.description()
        ));
        let _whole = if is_upload { None } else { Some(self.uninterrupted().await) };
        let ran = writer.run(&format!("env cp {source} {destination}"), "receive\nwrite_files", delivery).await?;
        let (count, place) =
            (counted(files.len(), "file"), format!("{} on {}", quote::path(&copy), writer.description()));
        let text =
            if ran.is_ok { format!("Copied {count} to {place}.") } else { format!("Could not copy all to {place}.") };
        refused.extend((!ran.is_ok).then(|| ran.complaints.trim().to_owned()));
        Ok(finish_report(text, &refused, ran.run, self.front).with("path", copy.to_string_lossy()))
    }
}

/// Gives the directories and the files at and beneath a name.
async fn list_tree(side: &Side<'_>, top: &Path) -> Result<[Names; 2]> {
    let doing = "list the files";
    let hidden = side.policy().into_iter().flat_map(|policy| &policy.files).filter(|rule| !rule.is_shown());
    let holds_hidden = hidden.clone().any(|rule| rule.path.starts_with(side.directory.join(top)));
    let ran = side.run(doing, &shell_call("list_tree", &[format!("./{}", top.display())]), side.spooled(b"")?).await?;
    // A hidden directory cannot be listed, and is named by the caller.
    if !ran.is_ok && !holds_hidden {
        return Err(side.failure(doing, &ran.complaints));
    }
    let answer = side.read_answer(doing, ran.output)?;
    let mut fields = fields(&answer);
    let mut names = || {
        let names = fields.by_ref().take_while(|field| !field.is_empty()).map(relative);
        let names = names.map(|name| name.filter(|name| name.starts_with(top))).collect::<Option<Names>>();
        names.ok_or_else(|| side.failure(doing, "a name leads out of the tree"))
    };
    let (directories, files) = (names()?, names()?);
    // Each directory is checked for a link at the destination, so none may be left unsaid.
    if files.iter().chain(&directories).flat_map(|name| parents(name)).any(|parent| !directories.contains(parent)) {
        return Err(side.failure(doing, "they changed meanwhile; try again"));
    }
    Ok([directories, files])
}
