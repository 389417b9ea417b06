//! What one side has at a set of paths. An environment's answers are hostile input.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::side::Side;
use crate::Result;

pub type Names = BTreeSet<PathBuf>;

/// All of a file that a transfer compares, which is what git would store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Version {
    File { sha256: String, is_executable: bool },
    Link(OsString),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Versioned {
        version: Version,
        mode: u32,
    },
    Directory,
    /// A socket, a pipe or a device.
    Special,
}

/// A path that is absent has no entry. Nor has one that is reached through a symlink.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest(pub BTreeMap<PathBuf, Entry>);

/// Takes a name that stays beneath the directory that it starts from, and spells it plainly.
pub fn relative(bytes: &[u8]) -> Option<PathBuf> {
    let parts = Path::new(OsStr::from_bytes(bytes)).components().filter(|part| *part != Component::CurDir);
    let plain = parts.map(|part| matches!(part, Component::Normal(_)).then_some(part)).collect::<Option<PathBuf>>()?;
    (plain != Path::new("") && bytes.len() < 4096 && !bytes.contains(&0)).then_some(plain)
}

pub fn fields(answer: &[u8]) -> impl Iterator<Item = &[u8]> {
    answer.split_inclusive(|&byte| byte == 0).map(|field| field.strip_suffix(b"\0").unwrap_or(field))
}

/// Writes names for a script. None can pass for an option.
pub fn listed<'n>(names: impl IntoIterator<Item = &'n PathBuf>) -> Vec<u8> {
    names.into_iter().flat_map(|name| [b"./", name.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Gives the directories above a name, with the nearest first.
pub fn parents(name: &Path) -> impl Iterator<Item = &Path> {
    name.ancestors().skip(1).filter(|parent| *parent != Path::new(""))
}

pub fn with_parents<'n>(names: impl IntoIterator<Item = &'n PathBuf>) -> Names {
    names.into_iter().flat_map(|name| parents(name).chain([&**name]).map(Path::to_owned)).collect()
}

impl Manifest {
    /// Describes these names and the directories above them. Also gives the answer as it came.
    pub async fn read<'n>(side: &Side<'_>, names: impl IntoIterator<Item = &'n PathBuf>) -> Result<(Self, Vec<u8>)> {
        let (doing, asked) = ("read the files", with_parents(names));
        let answer = side.ask(doing, "describe_files", &listed(&asked)).await?;
        let mut manifest = Self::parse(&answer).ok_or_else(|| side.failure(doing, "its answer is damaged"))?;
        manifest.0.retain(|name, _| asked.contains(name));
        Ok((manifest, answer))
    }

    /// Reads the output of `describe_files`.
    fn parse(answer: &[u8]) -> Option<Self> {
        let (mut entries, mut files, mut fields) = (BTreeMap::new(), Vec::new(), fields(answer));
        while let Some(field) = fields.next() {
            match field.split_first()? {
                (b'F', name) => files.push(name),
                (b'D', name) => _ = entries.insert(relative(name)?, Entry::Directory),
                (b'S', name) => _ = entries.insert(relative(name)?, Entry::Special),
                (b'L', name) => {
                    let version = Version::Link(OsStr::from_bytes(fields.next()?).into());
                    entries.insert(relative(name)?, Entry::Versioned { version, mode: 0o777 });
                }
                (b'M', modes) => {
                    let (mut modes, mut lines) =
                        (str::from_utf8(modes).ok()?.lines(), fields.next()?.split(is_newline));
                    for name in files.drain(..) {
                        let (mode, line) = (u32::from_str_radix(modes.next()?, 8).ok()?, lines.next()?);
                        // GNU marks a line whose name it has escaped. Busybox leaves a line feed as it is.
                        let digits = line.strip_prefix(b"\\").unwrap_or_else(|| {
                            name.iter().filter(|byte| is_newline(byte)).for_each(|_| _ = lines.next());
                            line
                        });
                        let sha256 = str::from_utf8(digits.get(..64)?).ok()?.to_owned();
                        let version = Version::File { sha256, is_executable: mode & 0o100 != 0 };
                        entries.insert(relative(name)?, Entry::Versioned { version, mode });
                    }
                }
                _ => return None,
            }
        }
        let mut manifest = Self::default();
        // Parents come first.
        for (name, entry) in entries {
            if parents(&name).next().is_none_or(|parent| manifest.0.get(parent) == Some(&Entry::Directory)) {
                manifest.0.insert(name, entry);
            }
        }
        files.is_empty().then_some(manifest)
    }

    pub fn version(&self, name: &Path) -> Option<&Version> {
        if let Entry::Versioned { version, .. } = self.0.get(name)? { Some(version) } else { None }
    }
}

fn is_newline(byte: &u8) -> bool {
    *byte == b'\n'
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_answer_gives_a_path_that_leaves_the_tree_or_lies_behind_a_link() {
        let digest = format!("{}  x\n", "a".repeat(64));
        let pieces =
            ["\0", "\0", "D", "F", "L", "S", "M644\n\0", &digest, "a", "a/", "b", "../", "/", "./", "\n", "\\"];
        let (mut random, mut seen) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..200_000 {
            let answer = String::from_iter((0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]));
            let Some(manifest) = Manifest::parse(answer.as_bytes()) else { continue };
            for name in manifest.0.keys() {
                seen += 1;
                assert!(name.components().all(|part| matches!(part, Component::Normal(_))), "{answer:?}");
                assert!(parents(name).all(|parent| manifest.0[parent] == Entry::Directory), "{answer:?}");
            }
        }
        assert!(seen > 1000);
    }
}
