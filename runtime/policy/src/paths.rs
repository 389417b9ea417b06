//! Comparing and cleaning paths without looking at any file.

use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// Says whether `path` is `directory` or lies beneath it. Both must be normalized. It is much faster than `starts_with`.
pub fn holds(directory: &Path, path: &Path) -> bool {
    let (directory, path) = (directory.as_os_str().as_bytes(), path.as_os_str().as_bytes());
    let ends_a_name = path.get(directory.len()).is_none_or(|&next| next == b'/') || directory == b"/";
    ends_a_name && path.starts_with(directory)
}

/// Removes `.`, `..` and spare slashes from an absolute path. It follows no symlink.
pub fn normalize(path: &Path) -> Cow<'_, Path> {
    let bytes = path.as_os_str().as_bytes();
    let pairs = bytes.iter().zip(bytes.iter().skip(1));
    let suspect = pairs.fold(false, |found, (&a, &b)| found | ((a == b'/') & ((b == b'.') | (b == b'/'))));
    if !suspect && !bytes.ends_with(b"/") {
        return Cow::Borrowed(path);
    }
    let mut normalized = PathBuf::with_capacity(bytes.len());
    for component in path.components() {
        match component {
            Component::ParentDir => _ = normalized.pop(),
            other => normalized.push(other),
        }
    }
    Cow::Owned(normalized)
}

/// Gives `~` and relative paths their meaning.
pub fn expand(path: &Path, base: &Path, home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest))
}
