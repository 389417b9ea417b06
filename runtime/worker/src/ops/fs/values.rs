//! Paths and text on their way from and to JavaScript.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::rc::Rc;

use deno_core::{FromV8, OpState, v8};
use deno_error::JsErrorBox;
use run_code_files::{FileError, Result};

use super::table::{Descriptor, OpenFiles};
use crate::cwd::Cwd;

/// A path as the snippet gave it: a string, or bytes that need not be UTF-8.
pub struct GivenPath(pub PathBuf);

impl GivenPath {
    pub fn absolute(self, state: &OpState) -> PathBuf {
        // An empty path names nothing, where joining would make it name the directory.
        if self.0.is_absolute() || self.0.as_os_str().is_empty() {
            return self.0;
        }
        state.borrow::<Cwd>().resolve(&self.0)
    }
}

impl<'s> FromV8<'s> for GivenPath {
    type Error = JsErrorBox;

    fn from_v8(
        scope: &mut v8::PinScope<'s, '_>,
        value: v8::Local<'s, v8::Value>,
    ) -> std::result::Result<Self, JsErrorBox> {
        if let Ok(text) = value.try_cast::<v8::String>() {
            return Ok(Self(v8::ValueView::new(scope, text).to_cow_lossy().into_owned().into()));
        }
        let view = value.try_cast::<v8::ArrayBufferView>();
        let view = view.map_err(|_| JsErrorBox::type_error("a path must be a string or bytes"))?;
        // The kernel takes no longer path, so the rest is not worth copying.
        let mut bytes = vec![0; view.byte_length().min(libc::PATH_MAX as usize)];
        view.copy_contents(&mut bytes);
        Ok(Self(OsString::from_vec(bytes).into()))
    }
}

/// A file, by its path or by one of the snippet's descriptors.
pub enum Subject {
    Path(GivenPath),
    Descriptor(i32),
}

pub enum Found {
    Path(PathBuf),
    Open(Rc<Descriptor>),
}

impl Subject {
    /// A path such as `/dev/stdin` counts as the descriptor that it names.
    pub fn find(self, state: &OpState) -> Result<Found> {
        let table = state.borrow::<OpenFiles>();
        match self {
            Self::Descriptor(fd) => Ok(Found::Open(table.get(fd)?.clone())),
            Self::Path(path) => {
                let path = path.absolute(state);
                Ok(table.named_by(&path)?.map_or(Found::Path(path), Found::Open))
            }
        }
    }
}

impl<'s> FromV8<'s> for Subject {
    type Error = JsErrorBox;

    fn from_v8(
        scope: &mut v8::PinScope<'s, '_>,
        value: v8::Local<'s, v8::Value>,
    ) -> std::result::Result<Self, JsErrorBox> {
        match value.try_cast::<v8::Number>() {
            Ok(fd) => Ok(Self::Descriptor(fd.value() as i32)),
            Err(_) => GivenPath::from_v8(scope, value).map(Self::Path),
        }
    }
}

/// Bytes as a string: decoded as UTF-8, or if `raw`, one character for each, for the shim to decode.
pub fn text<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8], raw: bool) -> Result<v8::Local<'s, v8::Value>> {
    let string = if bytes.len() > v8::String::MAX_LENGTH {
        None
    } else if raw || bytes.is_ascii() {
        v8::String::new_from_one_byte(scope, bytes, v8::NewStringType::Normal)
    } else {
        v8::String::new_from_utf8(scope, bytes, v8::NewStringType::Normal)
    };
    string.map(Into::into).ok_or(FileError::Os(libc::EOVERFLOW))
}
