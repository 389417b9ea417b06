//! The two ways in which undo treats a git directory differently from other files.

use std::ffi::OsStr;
use std::path::Path;

/// The fields of an index entry before its object's name: times, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u16 = 0x4000;

fn is_in_git_directory(path: &Path) -> bool {
    path.ancestors().skip(1).filter_map(Path::file_name).any(|name| name.as_encoded_bytes().ends_with(b".git"))
}

pub fn is_index(path: &Path) -> bool {
    path.ends_with("index") && is_in_git_directory(path)
}

/// Gives the `objects` directory of which `path` is a loose object, a pack or a directory of those.
pub fn object_store(path: &Path) -> Option<&Path> {
    let holds_objects =
        |name: &OsStr| name == "pack" || (name.len() == 2 && name.as_encoded_bytes().iter().all(u8::is_ascii_hexdigit));
    let shard = path.ancestors().find(|shard| {
        shard.file_name().is_some_and(holds_objects) && shard.parent().is_some_and(|parent| parent.ends_with("objects"))
    });
    shard?.parent().filter(|objects| is_in_git_directory(objects) || objects.with_file_name("HEAD").is_file())
}

/// Digests what an index stages. A refresh, which only updates what `stat` said of each file, leaves this as it is.
pub fn index_digest(bytes: &[u8]) -> Option<[u8; 32]> {
    // The file does not say whether its objects are named by SHA-1 or SHA-256.
    [20, 32].into_iter().find_map(|name_bytes| digest_entries(bytes, name_bytes))
}

fn digest_entries(bytes: &[u8], name_bytes: usize) -> Option<[u8; 32]> {
    let (version, rest) = bytes.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let (is_compressed, mut hasher) = (u32::from_be_bytes(*version) == 4, blake3::Hasher::new());
    for _ in 0..u32::from_be_bytes(*count) {
        let flags = u16::from_be_bytes(*rest.get(STAT_BYTES + name_bytes..)?.first_chunk()?);
        let mut start = STAT_BYTES + name_bytes + if flags & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        if is_compressed {
            // A number says how much of the previous path to drop.
            start += rest.get(start..)?.iter().position(|byte| byte & 0x80 == 0)? + 1;
        }
        let length = rest.get(start..)?.iter().position(|&byte| byte == 0)?;
        let is_known_kind = matches!(u32::from_be_bytes(*rest[MODE].first_chunk()?) >> 12, 0o04 | 0o10 | 0o12 | 0o16);
        (is_known_kind && (is_compressed || usize::from(flags & 0xfff) == length.min(0xfff))).then_some(())?;
        hasher.update(&rest[MODE]).update(&rest[STAT_BYTES..=start + length]);
        rest = rest.get(if is_compressed { start + length + 1 } else { (start + length + 1).next_multiple_of(8) }..)?;
    }
    // Extensions follow, and then a checksum. A wrong guess of the names' length does not end there.
    while rest.len() != name_bytes {
        let (name, after) = rest.split_first_chunk::<4>()?;
        let (length, after) = after.split_first_chunk()?;
        let (contents, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        // A split index keeps most of its entries in the file that this names.
        if name == b"link" {
            hasher.update(contents);
        }
        rest = after;
    }
    Some(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_refresh_keeps_the_digest_and_staging_changes_it_in_every_format() {
        for (format, version) in [("sha1", 2), ("sha1", 3), ("sha1", 4), ("sha256", 2), ("sha256", 4)] {
            let directory = tempfile::tempdir().unwrap();
            let index_after = |script: &str| {
                let mut shell = Command::new("sh");
                shell.args(["-ec", script]).current_dir(&directory).env("HOME", directory.path());
                assert!(shell.status().unwrap().success(), "{script}");
                std::fs::read(directory.path().join(".git/index")).unwrap()
            };
            let first = index_after(&format!(
                "git init -q --object-format={format}; mkdir d; echo >a; echo >d/long-name; echo >d/long-other; ln -s a l
                 git add .; echo >n; git add -N n; git update-index --index-version {version}"
            ));
            let refreshed = index_after(
                "touch -d 2001-01-01 a d/*; git update-index -q --refresh || true; git write-tree >/dev/null",
            );
            let staged = index_after("echo 1 >d/long-other; git add d");
            assert!(first != refreshed && index_digest(&first).is_some(), "{format} {version}");
            assert_eq!(index_digest(&first), index_digest(&refreshed), "{format} {version}");
            assert_ne!(index_digest(&first), index_digest(&staged), "{format} {version}");

            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..2000 {
                let mut damaged = first[..random.usize(1..first.len())].to_vec();
                let place = random.usize(..damaged.len());
                damaged[place] = random.u8(..);
                assert_ne!(index_digest(&damaged), index_digest(&staged));
            }
        }
    }
}
