//! Compression for `node:zlib`. Each op does one bounded step, and JavaScript asks for the next.

mod brotli;
mod deflate;
mod zstd;

use deno_core::{OpState, op2, v8};
use deno_error::JsErrorBox;
use run_code_protocol::MB;
use serde::Serialize;

use super::owned::Owned;
use crate::memory::{charge, refund};

/// Node's numbers for the formats and directions. Those below these belong to `deflate`.
const BROTLI_DECODE: u32 = 8;
const BROTLI_ENCODE: u32 = 9;
const ZSTD_COMPRESS: u32 = 10;
const ZSTD_DECOMPRESS: u32 = 11;

/// Gathered output doubles from the first size, in steps no larger than the second.
const FIRST_STEP: usize = 4096;
const LARGEST_STEP: usize = MB;

#[derive(Serialize)]
struct Failure {
    /// Whose numbering `errno` follows.
    library: &'static str,
    errno: i32,
    message: String,
}

impl Failure {
    fn truncated() -> Self {
        Self { library: "zlib", errno: libz_rs_sys::Z_BUF_ERROR, message: "unexpected end of file".into() }
    }
}

/// What is left of the input and of the room for output.
struct Buffers<'a> {
    input: &'a [u8],
    output: &'a mut [u8],
}

impl Buffers<'_> {
    fn advance(&mut self, read: usize, written: usize) {
        self.input = &self.input[read..];
        self.output = &mut std::mem::take(&mut self.output)[written..];
    }
}

trait Codec {
    /// Works until the input is used up, the output is full or the compressed data has ended.
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure>;

    /// Only deflate can change these on the way.
    fn retune(&mut self, _level: i32, _strategy: i32) {}
}

struct Stream {
    codec: Box<dyn Codec>,
    gathered: Vec<u8>,
}

/// Pairs of a parameter's number and its value.
type Parameters = [[i32; 2]];

/// Leaves in `progress` how much input is unread and how much room is unused.
fn step(codec: &mut dyn Codec, mut buffers: Buffers, flush: u32, progress: &mut [u32]) -> (usize, Option<Failure>) {
    let failure = codec.step(&mut buffers, flush).err();
    if let [room, unread] = progress {
        *room = u32::try_from(buffers.output.len()).unwrap_or(u32::MAX);
        *unread = u32::try_from(buffers.input.len()).unwrap_or(u32::MAX);
    }
    (buffers.output.len(), failure)
}

/// Gives nothing if a parameter is refused. `pledged_size` is negative when there is none.
#[op2]
fn op_zlib_open(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    owner: v8::Local<v8::Object>,
    mode: u32,
    #[buffer] parameters: &[u32],
    #[buffer] dictionary: &[u8],
    pledged_size: f64,
) -> Option<u32> {
    let parameters: Vec<_> = parameters.as_chunks().0.iter().map(|pair| pair.map(u32::cast_signed)).collect();
    let pledged_size = (pledged_size >= 0.0).then_some(pledged_size as u64);
    let (codec, usual_size) = match mode {
        BROTLI_DECODE => (brotli::decoder(&parameters, dictionary)?, MB),
        BROTLI_ENCODE => (brotli::encoder(&parameters, dictionary)?, 4 * MB),
        ZSTD_COMPRESS => (zstd::encoder(&parameters, dictionary, pledged_size)?, 2 * MB),
        ZSTD_DECOMPRESS => (zstd::decoder(&parameters, dictionary)?, MB),
        _ => (deflate::open(mode, &parameters, dictionary)?, MB / 4),
    };
    let stream = Stream { codec, gathered: Vec::new() };
    Some(state.borrow_mut::<Owned<Stream>>().add(scope, owner, stream, usual_size + dictionary.len()))
}

#[op2]
#[serde]
fn op_zlib_step(
    state: &mut OpState,
    id: u32,
    flush: u32,
    #[buffer] input: &[u8],
    #[buffer] output: &mut [u8],
    #[buffer] progress: &mut [u32],
) -> Result<Option<Failure>, JsErrorBox> {
    let stream = state.borrow_mut::<Owned<Stream>>().get(id)?;
    Ok(step(stream.codec.as_mut(), Buffers { input, output }, flush, progress).1)
}

/// A step whose output is kept here, where it can grow in place: joining chunks in JavaScript would
/// need twice the memory. Returns the failure, if any, and the length so far.
#[op2]
#[serde]
fn op_zlib_gather(
    scope: &mut v8::PinScope<'_, '_>,
    state: &mut OpState,
    id: u32,
    flush: u32,
    #[buffer] input: &[u8],
    #[buffer] progress: &mut [u32],
) -> Result<(Option<Failure>, f64), JsErrorBox> {
    let Stream { codec, gathered } = state.borrow_mut::<Owned<Stream>>().get(id)?;
    let start = gathered.len();
    gathered.resize(start + start.clamp(FIRST_STEP, LARGEST_STEP), 0);
    let (room, failure) = step(codec.as_mut(), Buffers { input, output: &mut gathered[start..] }, flush, progress);
    gathered.truncate(gathered.len() - room);
    charge(scope, gathered.len() - start);
    Ok((failure, gathered.len() as f64))
}

#[op2]
#[arraybuffer]
fn op_zlib_take(state: &mut OpState, id: u32) -> Result<Vec<u8>, JsErrorBox> {
    let gathered = std::mem::take(&mut state.borrow_mut::<Owned<Stream>>().get(id)?.gathered);
    refund(gathered.len());
    Ok(gathered)
}

#[op2(fast)]
fn op_zlib_retune(state: &mut OpState, id: u32, level: i32, strategy: i32) -> Result<(), JsErrorBox> {
    state.borrow_mut::<Owned<Stream>>().get(id)?.codec.retune(level, strategy);
    Ok(())
}

#[op2(fast)]
fn op_zlib_close(state: &mut OpState, id: u32) -> Result<(), JsErrorBox> {
    refund(state.borrow_mut::<Owned<Stream>>().remove(id)?.gathered.len());
    Ok(())
}

#[op2(fast)]
fn op_zlib_crc32(#[buffer] data: &[u8], start: u32) -> f64 {
    let mut checksum = crc32fast::Hasher::new_with_initial(start);
    checksum.update(data);
    checksum.finalize().into()
}

deno_core::extension!(
    zlib,
    ops = [op_zlib_open, op_zlib_step, op_zlib_gather, op_zlib_take, op_zlib_retune, op_zlib_close, op_zlib_crc32],
    state = |state| state.put(Owned::<Stream>::default()),
);
