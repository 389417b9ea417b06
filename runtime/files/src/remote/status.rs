//! Reads what `stat` prints, in the formats that coreutils and busybox share.

use crate::{FileError, Metadata, Result, Timestamp, VolumeUsage};

/// Only the dates hold the fractions of seconds. Busybox has no time of creation.
pub const FILE_FORMAT: &str = "%d %i %f %h %u %g %t %T %s %o %b|%X %x|%Y %y|%Z %z|%W %w";
pub const VOLUME_FORMAT: &str = "%t %s %S %b %f %a %c %d";

fn numbers<const COUNT: usize>(text: &str, hexadecimal: &[usize]) -> Option<[u64; COUNT]> {
    let number = |(index, word)| u64::from_str_radix(word, if hexadecimal.contains(&index) { 16 } else { 10 }).ok();
    text.split_whitespace().enumerate().map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn timestamp(text: &str) -> Option<Timestamp> {
    let fraction = text.split_once('.').and_then(|(_, rest)| rest.get(..9)?.parse().ok());
    Some(Timestamp { seconds: text.split(' ').next()?.parse().ok()?, nanoseconds: fraction.unwrap_or(0) })
}

pub fn metadata(line: &[u8]) -> Result<Metadata> {
    let parse = || {
        let mut parts = str::from_utf8(line).ok()?.split('|');
        let [device, inode, mode, links, user, group, major, minor, size, block_size, blocks] =
            numbers(parts.next()?, &[2, 6, 7])?;
        let mut time = || timestamp(parts.next()?);
        let (accessed, modified, changed) = (time()?, time()?, time()?);
        Some(Metadata {
            device,
            inode,
            mode: mode.try_into().ok()?,
            links,
            user: user.try_into().ok()?,
            group: group.try_into().ok()?,
            represented_device: libc::makedev(major.try_into().ok()?, minor.try_into().ok()?),
            size,
            block_size,
            blocks,
            accessed,
            modified,
            changed,
            created: time().filter(|created| created.seconds > 0).unwrap_or(changed),
        })
    };
    parse().ok_or(FileError::Os(libc::EIO))
}

pub fn volume_usage(line: &[u8]) -> Result<VolumeUsage> {
    let [kind, block_size, fragment_size, blocks, free_blocks, available_blocks, files, free_files] =
        numbers(&String::from_utf8_lossy(line), &[0]).ok_or(FileError::Os(libc::EIO))?;
    Ok(VolumeUsage { kind, block_size, fragment_size, blocks, free_blocks, available_blocks, files, free_files })
}
