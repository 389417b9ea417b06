//! Whole files, in one op each.
//!
//! A stream that might make an asynchronous call wait is not read or written here: the op returns
//! a new descriptor for it, and the shim carries on piece by piece.

use deno_core::{OpState, op2, v8};
use run_code_files::{FileError, OpenFlags, Result};

use super::descriptors::{hand_over, open};
use super::files;
use super::status::{AFTER_OPENING, TOO_LONG, WOULD_WAIT, failure, number, status};
use super::table::{Descriptor, Patience};
use super::values::{Found, Subject, text};
use crate::huge_pages;
use crate::ops::encoding::adopt_latin1;

/// Node's bound on a whole file. Past it, the op fails with `EFBIG`.
const MAX_BYTES: usize = i32::MAX as usize;
const CHUNK_BYTES: usize = 64 * 1024;
/// Up to this size, text is read on the stack.
const SMALL_TEXT: usize = 4096;

/// Gives a string if `as_text`, and otherwise an `ArrayBuffer`.
#[op2]
pub fn op_fs_read_file<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[scoped] subject: Subject,
    flags: i32,
    as_text: bool,
    is_sync: bool,
) -> v8::Local<'s, v8::Value> {
    let patience = Patience::of_call(is_sync);
    let status = match subject.find(state).and_then(|found| open(state, found, flags, None, patience)) {
        Ok(Some(file)) => match read_whole(scope, &file, as_text, patience) {
            Ok(Some(contents)) => return contents,
            Ok(None) => {
                let fd = hand_over(state, file, patience);
                number(state, fd)
            }
            Err(FileError::Os(libc::EOVERFLOW)) => TOO_LONG,
            Err(error) => AFTER_OPENING + failure(state, error),
        },
        Ok(None) => WOULD_WAIT,
        Err(error) => failure(state, error),
    };
    v8::Integer::new(scope, status).into()
}

fn read_whole<'s>(
    scope: &v8::PinScope<'s, '_>,
    file: &Descriptor,
    as_text: bool,
    patience: Patience,
) -> Result<Option<v8::Local<'s, v8::Value>>> {
    let metadata = file.stat()?;
    if patience == Patience::GiveUp && file.stream().is_some() {
        return Ok(None);
    }
    // The files in /proc claim to be empty, so a size of zero says nothing.
    let size = if metadata.is_file() { usize::try_from(metadata.size).unwrap_or(usize::MAX) } else { 0 };
    if size > MAX_BYTES {
        return Err(FileError::Os(libc::EFBIG));
    }
    let contents = match (size, as_text) {
        (0, true) => text(scope, &read_to_end(file)?, false)?,
        (0, false) => copy_to_buffer(scope, &read_to_end(file)?)?,
        (_, true) if size > 3 * v8::String::MAX_LENGTH => return Err(FileError::Os(libc::EOVERFLOW)),
        (..=SMALL_TEXT, true) => {
            let bytes = &mut [0; SMALL_TEXT][..size];
            let filled = fill(file, bytes)?;
            text(scope, &bytes[..filled], false)?
        }
        (_, true) => {
            let mut bytes = vec![0; size];
            huge_pages::ask_for(bytes.as_mut_ptr(), size);
            let filled = fill(file, &mut bytes)?;
            bytes.truncate(filled);
            match filled <= v8::String::MAX_LENGTH && bytes.is_ascii() {
                true => adopt_latin1(scope, bytes).ok_or(FileError::Os(libc::EOVERFLOW))?.into(),
                false => text(scope, &bytes, false)?,
            }
        }
        (_, false) => {
            let mut short = None;
            let buffer = new_buffer(scope, size, |bytes| {
                let filled = fill(file, bytes)?;
                short = (filled < size).then(|| bytes[..filled].to_vec());
                Ok(())
            })?;
            short.map_or(Ok(buffer), |bytes| copy_to_buffer(scope, &bytes))?
        }
    };
    Ok(Some(contents))
}

/// Reads until `bytes` is full or the file ends.
fn fill(file: &Descriptor, bytes: &mut [u8]) -> Result<usize> {
    let mut filled = 0;
    while filled < bytes.len() {
        match file.read(&mut bytes[filled..], None, Patience::Wait)? {
            Some(0) | None => break,
            Some(count) => filled += count,
        }
    }
    Ok(filled)
}

fn read_to_end(file: &Descriptor) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut step = 1024;
    loop {
        let start = bytes.len();
        if start > MAX_BYTES {
            return Err(FileError::Os(libc::EFBIG));
        }
        bytes.resize(start + step, 0);
        let filled = fill(file, &mut bytes[start..])?;
        if filled < step {
            bytes.truncate(start + filled);
            return Ok(bytes);
        }
        step = CHUNK_BYTES;
    }
}

/// V8 allocates it, so that it counts against the run's memory.
fn new_buffer<'s>(
    scope: &v8::PinScope<'s, '_>,
    length: usize,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<v8::Local<'s, v8::Value>> {
    let buffer = v8::ArrayBuffer::new(scope, length);
    if let Some(data) = buffer.data() {
        // SAFETY: V8 has just allocated and zeroed `length` bytes there, the handle keeps them
        // alive, and no JavaScript has seen the buffer yet.
        fill(unsafe { std::slice::from_raw_parts_mut(data.as_ptr().cast(), length) })?;
    }
    Ok(buffer.into())
}

fn copy_to_buffer<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8]) -> Result<v8::Local<'s, v8::Value>> {
    new_buffer(scope, bytes.len(), |buffer| {
        buffer.copy_from_slice(bytes);
        Ok(())
    })
}

/// `data` is a string, to be written as UTF-8, or a view of bytes. Gives 0 once all is written.
#[op2]
pub fn op_fs_write_file<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    state: &mut OpState,
    #[scoped] subject: Subject,
    data: v8::Local<'s, v8::Value>,
    flags: i32,
    mode: u32,
    is_sync: bool,
) -> i32 {
    let patience = Patience::of_call(is_sync);
    let found = subject.find(state);
    let contents = || match data.try_cast::<v8::ArrayBufferView>() {
        Ok(view) => view.get_contents(&mut [0; v8::TYPED_ARRAY_MAX_SIZE_IN_HEAP]).to_vec(),
        Err(_) => data.to_rust_string_lossy(scope).into_bytes(),
    };
    if let (Ok(Found::Path(path)), Ok(flags)) = (&found, OpenFlags::from_bits(flags))
        && let Some(written) = files(state).write_at_once(path, flags, mode, &contents)
    {
        return status(state, written);
    }
    let is_ours = matches!(found, Ok(Found::Path(_)));
    let file = match found.and_then(|found| open(state, found, flags, Some(mode), patience)) {
        Ok(Some(file)) => file,
        Ok(None) => return WOULD_WAIT,
        Err(error) => return failure(state, error),
    };
    if file.standard.is_some() || (patience == Patience::GiveUp && file.stream().is_some()) {
        let fd = hand_over(state, file, patience);
        return number(state, fd);
    }
    let written = if let Ok(string) = data.try_cast::<v8::String>() {
        file.file.write_all(string.to_rust_string_lossy(scope).as_bytes())
    } else if let Ok(view) = data.try_cast::<v8::ArrayBufferView>() {
        file.file.write_all(view.get_contents(&mut [0; v8::TYPED_ARRAY_MAX_SIZE_IN_HEAP]))
    } else {
        Err(FileError::Os(libc::EINVAL))
    };
    let written = written.and_then(|()| if is_ours { file.file.finish() } else { Ok(()) });
    written.map_or_else(|error| AFTER_OPENING + failure(state, error), |()| 0)
}
