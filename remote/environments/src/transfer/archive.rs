//! Writes a delivery: the one archive that a destination gets.
//!
//! The source's own archives are never passed on. Each file that was asked for is written anew, with only its contents
//! and permissions.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tar::{Archive, Builder, EntryType, Header};

use super::manifest::{Names, parents, relative};

/// Names and link targets are read into memory, so no record that holds one may be longer than this.
const MAX_EXTENSION_BYTES: u64 = 64 << 10;

pub struct Delivery(Builder<File>);

/// What to take from the source's archives.
pub struct Wanted<'w> {
    pub files: &'w Names,
    pub directories: &'w Names,
    /// Gives a name at the destination.
    pub rename: &'w dyn Fn(&Path) -> PathBuf,
    /// Gives the permissions that the destination's file has, if there is one.
    pub present_mode: &'w dyn Fn(&Path) -> Option<u32>,
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// A file keeps its permissions, so that a private one stays so. Only whether it can be run travels.
fn mode_for(sent: u32, present: Option<u32>) -> u32 {
    match (present.map(|mode| mode & 0o777), sent & 0o100 != 0) {
        (None, _) => sent & 0o755 | 0o600,
        (Some(mode), is_executable) if (mode & 0o100 != 0) == is_executable => mode,
        (Some(mode), true) => mode | 0o100 | (mode & 0o044) >> 2,
        (Some(mode), false) => mode & 0o666,
    }
}

fn unexpected(what: &str, name: &Path) -> io::Error {
    io::Error::other(format!("{name:?} {what}. It may have changed meanwhile; try again"))
}

/// Opens archives that follow one another.
fn archives(mut file: &File) -> io::Result<Archive<BufReader<&File>>> {
    file.rewind()?;
    let mut archive = Archive::new(BufReader::new(file));
    archive.set_ignore_zeros(true);
    Ok(archive)
}

impl Delivery {
    pub fn new(file: File) -> Self {
        Self(Builder::new(file))
    }

    pub fn add(&mut self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, 0o600, bytes.len() as u64), name, bytes)
    }

    pub fn add_pack(&mut self, pack: File) -> io::Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, 0o600, pack.metadata()?.len()), "pack", pack)
    }

    /// Adds the wanted files, all of which must be in `packed`.
    pub fn add_files(&mut self, packed: &File, wanted: &Wanted<'_>) -> io::Result<()> {
        for entry in archives(packed)?.entries_with_seek()?.raw(true) {
            let entry = entry?;
            if !entry.header().entry_type().is_file() && entry.size() > MAX_EXTENSION_BYTES {
                return Err(io::Error::other("its archive is damaged"));
            }
        }
        let mut outer = header(EntryType::Regular, 0o600, 0);
        let mut files = Builder::new(io::BufWriter::new(self.0.append_writer(&mut outer, "files.tar")?));
        for directory in wanted.directories {
            files.append_data(&mut header(EntryType::Directory, 0o755, 0), (wanted.rename)(directory), io::empty())?;
        }
        // Busybox packs a file's second name as a link to its first. This holds where each file's contents are.
        let (mut places, mut missing) = (HashMap::new(), wanted.files.clone());
        let mut copies = Vec::new();
        for entry in archives(packed)?.entries()? {
            let mut entry = entry?;
            let name = relative(&entry.path_bytes()).unwrap_or_default();
            if !missing.remove(&name) || parents(&name).any(|parent| wanted.files.contains(parent)) {
                return Err(unexpected("was not asked for", &name));
            }
            let (renamed, size) = ((wanted.rename)(&name), entry.size());
            let mode = mode_for(entry.header().mode()?, (wanted.present_mode)(&name));
            match (entry.header().entry_type(), entry.link_name_bytes().map(|target| target.into_owned())) {
                (EntryType::Regular, _) => {
                    places.insert(name, (entry.raw_file_position(), size));
                    files.append_data(&mut header(EntryType::Regular, mode, size), renamed, &mut entry)?;
                }
                (EntryType::Symlink, Some(target)) => add_link(&mut files, &renamed, &target)?,
                (EntryType::Link, Some(first))
                    if let Some(place) = relative(&first).and_then(|first| places.get(&first)) =>
                {
                    copies.push((renamed, mode, *place));
                }
                _ => return Err(unexpected("is no file", &name)),
            }
        }
        for (renamed, mode, (position, size)) in copies {
            let mut contents = packed;
            contents.seek(SeekFrom::Start(position))?;
            files.append_data(&mut header(EntryType::Regular, mode, size), renamed, contents.take(size))?;
        }
        files.into_inner()?.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
        missing.first().map_or(Ok(()), |name| Err(unexpected("did not arrive", name)))
    }

    /// Its last entry shows the destination that nothing was cut off.
    pub fn finish(mut self) -> io::Result<File> {
        self.add("end", b"")?;
        let mut file = self.0.into_inner()?;
        file.rewind().map(|()| file)
    }
}

/// The library would tidy a short target, such as `a/./b`, and the two sides would then differ for ever.
fn add_link(files: &mut Builder<impl Write>, name: &Path, target: &[u8]) -> io::Result<()> {
    let mut link = header(EntryType::Symlink, 0o777, 0);
    match link.set_link_name_literal(target) {
        Ok(()) => files.append_data(&mut link, name, io::empty()),
        Err(_) => {
            files.append_link(&mut link, name, <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(target))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn deliver(entries: &[(&str, EntryType)], wanted: &[&str]) -> io::Result<()> {
        let mut packed = Builder::new(tempfile::tempfile()?);
        for (name, kind) in entries {
            let mut header = header(*kind, 0o644, 0);
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name("/etc")?;
            header.set_cksum();
            packed.append(&header, io::empty())?;
        }
        let (files, directories) = (&wanted.iter().map(PathBuf::from).collect(), &Names::new());
        let wanted = Wanted { files, directories, rename: &Path::to_owned, present_mode: &|_| None };
        Delivery::new(tempfile::tempfile()?).add_files(&packed.into_inner()?, &wanted)
    }

    #[test]
    fn only_what_was_asked_for_is_delivered() {
        use EntryType::{Char, Link, Regular, Symlink};
        assert!(deliver(&[("./a", Regular), ("b", Symlink)], &["a", "b"]).is_ok());
        assert!(deliver(&[("a", Regular)], &["a", "b"]).is_err());
        for entry in [("../a", Regular), ("/a", Regular), ("b", Regular), ("a", Char), ("a", Link)] {
            assert!(deliver(&[entry], &["a"]).is_err(), "{entry:?}");
        }
        assert!(deliver(&[("a", Symlink), ("a", Regular)], &["a"]).is_err());
        assert!(deliver(&[("a", Symlink), ("a/passwd", Regular)], &["a", "a/passwd"]).is_err());
    }

    #[test]
    fn a_private_file_stays_private_and_none_becomes_setuid() {
        assert_eq!([mode_for(0o644, Some(0o600)), mode_for(0o755, Some(0o640))], [0o600, 0o750]);
        assert_eq!([mode_for(0o6777, None), mode_for(0o644, Some(0o4755))], [0o755, 0o644]);
    }
}
