//! `fd_readdir`.

use run_code_files::{DirEntry, FileKind};
use wasmtime_wasi::p1::types::Errno;

use super::convert::{OrErrno, Result, filetype, fill};
use super::descriptors::Descriptor;
use crate::files::Files;

/// Fills the buffer from the entry numbered `cookie`. A full buffer tells the program that there may be more.
pub fn read(files: &Files, descriptor: &mut Descriptor, buffer: &mut [u8], cookie: u64) -> Result<usize> {
    let Descriptor::Directory { directory, listing, .. } = descriptor else { return Err(Errno::Notdir.into()) };
    // One listing serves to its end, so that removing entries on the way skips none.
    if cookie == 0 || listing.is_none() {
        let dots = [".", ".."].map(|name| DirEntry { name: name.into(), kind: FileKind::Directory });
        *listing = Some(dots.into_iter().chain(files.list(directory.path()).or_errno()?).collect());
    }
    let mut filled = 0;
    for (DirEntry { name, kind }, next) in listing.iter().flatten().zip(1_u64..).skip(cookie.try_into()?) {
        // An entry that is remote, hidden or gone gets a made-up inode. Given 0, wasi-libc asks for itself,
        // and ends the listing if that fails.
        let path =
            if name == ".." { directory.path().parent().map(Into::into) } else { Some(directory.path().join(name)) };
        let inode = path
            .filter(|path| !files.is_remote(path))
            .and_then(|path| files.peek(&path))
            .map_or(u64::MAX - next, |file| file.inode);
        let name = name.as_encoded_bytes();
        let length = u32::try_from(name.len())?.to_le_bytes();
        let kind = [filetype(*kind) as u8, 0, 0, 0];
        let entry = [&next.to_le_bytes()[..], &inode.to_le_bytes(), &length, &kind, name].concat();
        filled += fill(&mut buffer[filled..], &entry);
        if filled == buffer.len() {
            break;
        }
    }
    Ok(filled)
}
