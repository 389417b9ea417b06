//! Finds the other paths at which mounts show a place, so that what is hidden or read-only is so through each of them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use run_code_policy::holds;

use super::Planner;

/// A line of `/proc/self/mountinfo`.
#[derive(Debug, PartialEq)]
struct Mount<'t> {
    device: &'t [u8],
    /// The directory of the file system that the mount shows.
    root: PathBuf,
    point: PathBuf,
}

/// Reads a path, in which the kernel writes a space or a backslash as three octal digits.
fn unescape(mut field: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((&first, rest)) = field.split_first() {
        let digits = rest.get(..3).filter(|_| first == b'\\').and_then(|digits| str::from_utf8(digits).ok());
        let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.push(escaped.unwrap_or(first));
        field = &rest[if escaped.is_some() { 3 } else { 0 }..];
    }
    OsString::from_vec(bytes).into()
}

fn parse(table: &[u8]) -> Vec<Mount<'_>> {
    let lines = table.split(|&byte| byte == b'\n').map(|line| line.split(|&byte| byte == b' ').skip(2));
    let mounts = lines.filter_map(|mut fields| {
        Some(Mount { device: fields.next()?, root: unescape(fields.next()?), point: unescape(fields.next()?) })
    });
    mounts.collect()
}

/// Joins two paths, and adds no slash for an empty one.
fn joined(directory: &Path, rest: &Path) -> PathBuf {
    directory.iter().chain(rest).collect()
}

/// Lists the pairs of a place at or beneath `path` and another path that may lead to it.
fn candidates(mounts: &[Mount<'_>], path: &Path) -> Vec<(PathBuf, PathBuf)> {
    let above = mounts.iter().filter(|mount| holds(&mount.point, path));
    let own = above.max_by_key(|mount| mount.point.as_os_str().len()).map(|mount| (mount, path));
    let beneath = mounts.iter().filter(|mount| holds(path, &mount.point) && mount.point != path);
    let mut pairs = Vec::new();
    for (mount, place) in own.into_iter().chain(beneath.map(|mount| (mount, &*mount.point))) {
        let inner = joined(&mount.root, place.strip_prefix(&mount.point).unwrap_or(place));
        for other in mounts.iter().filter(|other| other.device == mount.device && other.point != mount.point) {
            if let Ok(rest) = inner.strip_prefix(&other.root) {
                pairs.push((place.to_owned(), joined(&other.point, rest)));
            } else if let Ok(rest) = other.root.strip_prefix(&inner) {
                pairs.push((joined(place, rest), other.point.clone()));
            }
        }
    }
    pairs.retain(|(_, alias)| alias != path);
    pairs
}

/// Says whether two paths lead to the same place, which they do not if another mount covers one. They may be absent.
fn is_same_place(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()));
    let mut pairs = one.ancestors().map(identity).zip(other.ancestors().map(identity));
    pairs.find(|pair| *pair != (None, None)).is_some_and(|(one, other)| one == other)
}

impl Planner<'_> {
    pub(super) fn restrict_other_mounts(&mut self) {
        let table = self.survey.mount_table();
        let mut mounts = parse(&table);
        // The jail has a /proc and a /dev of its own, and the host's are mounted in many places.
        mounts.retain(|mount| !["/proc", "/dev", "/sys"].iter().any(|own| holds(Path::new(own), &mount.point)));
        let project = self.project.path();
        self.claims.restrict_aliases(|path| {
            let confirmed = candidates(&mounts, path).into_iter().filter(|(place, alias)| is_same_place(place, alias));
            // The source of a mount that holds the project is no reason to lose the project.
            let aliases = confirmed.map(|(place, alias)| (alias, place != path));
            aliases.filter(|(alias, is_part)| !(*is_part && holds(alias, project))).collect()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "1 0 8:1 / / rw - ext4 /dev/a rw\n\
        2 1 8:1 / /mnt/second\\040root ro - ext4 /dev/a rw\n\
        3 1 8:2 /homes /home rw - ext4 /dev/b rw\n\
        4 1 8:2 /homes/me/.ssh/keys /opt/keys rw - ext4 /dev/b rw\n\
        5 1 8:2 / /disk rw - ext4 /dev/b rw\n";

    #[test]
    fn a_place_is_found_through_mounts_above_it_and_within_it() {
        let aliases = |path: &str| {
            let pairs = candidates(&parse(TABLE.as_bytes()), Path::new(path));
            Vec::from_iter(pairs.iter().map(|(place, alias)| format!("{} = {}", place.display(), alias.display())))
        };
        assert_eq!(aliases("/etc/shadow"), ["/etc/shadow = /mnt/second root/etc/shadow"]);
        assert_eq!(aliases("/home/me/.ssh"), ["/home/me/.ssh/keys = /opt/keys", "/home/me/.ssh = /disk/homes/me/.ssh"]);
    }

    #[test]
    fn any_name_survives_the_kernels_escaping() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let name = Vec::from_iter((0..random.usize(..12)).map(|_| random.choice(*b"\\ \n\t0147a\xff").unwrap()));
            let escape = |&byte: &u8| match byte {
                b' ' | b'\t' | b'\n' | b'\\' => format!("\\{byte:03o}").into_bytes(),
                _ => vec![byte],
            };
            assert_eq!(
                unescape(&Vec::from_iter(name.iter().flat_map(escape))),
                PathBuf::from(OsString::from_vec(name))
            );
        }
    }
}
