//! Moves a run's upper directory into the kept layer. Both are in the format of the kernel's overlays.

use std::io;
use std::path::Path;

use cap_std::fs::{Dir, FileTypeExt, MetadataExt};

use crate::covered::{Covered, stamp};
use crate::tree::{self, MAX_DEPTH};

/// Caches sort their files into thousands of directories with names this short. Those are not worth watching.
const BUCKET_NAME_BYTES: usize = 2;

/// Says whether a directory hides those of the same path beneath it.
pub fn is_opaque(directory: &Dir) -> bool {
    // The call takes no descriptor that only names a file.
    let (readable, mut value) = (directory.open("."), [0]);
    readable.is_ok_and(|file| rustix::fs::fgetxattr(file, "user.overlay.opaque", &mut value).is_ok()) && value == *b"y"
}

/// Merges what `upper` holds. `host` is the host's directory, if that shows through. One failure does not stop the rest.
pub fn merge(upper: &Dir, kept: &Dir, host: Option<&Path>, covered: &mut Covered, depth: usize) -> io::Result<()> {
    let merged = tree::names(upper)?.into_iter().map(|name| {
        let path = host.map(|host| host.join(&name));
        merge_entry(upper, kept, name.as_ref(), path.as_deref(), covered, depth)
    });
    merged.fold(Ok(()), Result::and)
}

fn merge_entry(
    upper: &Dir,
    kept: &Dir,
    name: &Path,
    host: Option<&Path>,
    covered: &mut Covered,
    depth: usize,
) -> io::Result<()> {
    let (new, on_host) = (upper.symlink_metadata(name)?, host.and_then(|path| path.symlink_metadata().ok()));
    let covers = host.zip(on_host.as_ref()).map(|(path, found)| (path.to_owned(), stamp(found)));
    let joins_kept = kept.symlink_metadata(name).is_ok_and(|old| old.is_dir());
    let joins_host = on_host.is_some_and(|found| found.is_dir());
    let directory = new.is_dir().then(|| tree::open_up(upper, name)).transpose()?;
    match directory.filter(|directory| (joins_kept || joins_host) && depth < MAX_DEPTH && !is_opaque(directory)) {
        Some(directory) => {
            if !joins_kept {
                tree::remove(kept, name)?;
                kept.create_dir(name)?;
            }
            let inner = tree::open_up(kept, name)?;
            covered.extend(covers.filter(|_| name.as_os_str().len() > BUCKET_NAME_BYTES));
            merge(&directory, &inner, host.filter(|_| joins_host && !is_opaque(&inner)), covered, depth + 1)?;
        }
        None => {
            // A file replaces another in one step, which a run that is reading it may need.
            let is_needless_whiteout = new.file_type().is_char_device() && covers.is_none();
            if joins_kept || new.is_dir() || is_needless_whiteout {
                tree::remove(kept, name)?;
            }
            if is_needless_whiteout {
                return upper.remove_file(name);
            }
            upper.rename(name, kept, name)?;
            covered.extend(covers);
        }
    }
    if new.is_dir() { tree::set_mode(kept, name, new.mode()) } else { Ok(()) }
}
