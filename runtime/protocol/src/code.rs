//! Source text that a builder compiles, and the name by which a worker asks for the result.

use serde::{Deserialize, Serialize};

use crate::MB;

/// Smaller sources compile in about the time that it takes to ask for them.
pub const CACHED_SOURCE_BYTES: std::ops::RangeInclusive<usize> = 16 * 1024..=32 * MB;

pub type Digest = [u8; 32];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Form {
    pub is_module: bool,
    /// The bytes are UTF-16 in this machine's order, and not Latin-1: V8 holds a string as either.
    pub is_wide: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SourceText {
    pub form: Form,
    pub text: Bytes,
}

/// Copied in one piece; serde would take a plain vector for a list of numbers.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "serde_bytes")] pub Vec<u8>);

pub fn digest(Form { is_module, is_wide }: Form, text: &[u8]) -> Digest {
    // The form goes into the key, so that the text stays aligned with BLAKE3's chunks.
    let mut key = [0; blake3::KEY_LEN];
    key[..2].copy_from_slice(&[is_module.into(), is_wide.into()]);
    blake3::keyed_hash(&key, text).into()
}
