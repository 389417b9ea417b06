//! Deflate in its three wrappings. Only zlib-rs's C-shaped interface has every option.

use std::ffi::{CStr, c_int};
use std::ptr::NonNull;

use libz_rs_sys::{self as z, Z_BUF_ERROR, Z_FINISH, Z_NEED_DICT, Z_OK, Z_STREAM_END};

use super::{Buffers, Codec, Failure, Parameters};

/// Node's numbers.
const DEFLATE: u32 = 1;
const INFLATE: u32 = 2;
const GZIP: u32 = 3;
const GUNZIP: u32 = 4;
const DEFLATE_RAW: u32 = 5;
const INFLATE_RAW: u32 = 6;
const UNZIP: u32 = 7;

const GZIP_FIRST_BYTE: u8 = 0x1f;
const STREAM_SIZE: c_int = size_of::<z::z_stream>() as c_int;

/// Takes its parameters in the order in which `shims/node/zlib/options.ts` lists them.
pub fn open(mode: u32, parameters: &Parameters, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let &[[_, window_bits], [_, level], [_, memory_level], [_, strategy], [_, single_member]] = parameters else {
        return None;
    };
    // zlib reads the wrapping from the range that this number is in.
    let window_bits = match mode {
        DEFLATE | INFLATE => window_bits,
        GZIP | GUNZIP => window_bits.checked_add(16)?,
        DEFLATE_RAW | INFLATE_RAW => window_bits.checked_neg()?,
        UNZIP => window_bits.checked_add(32)?,
        _ => return None,
    };
    let dictionary_length = u32::try_from(dictionary.len()).ok()?;

    if matches!(mode, DEFLATE | GZIP | DEFLATE_RAW) {
        let mut deflater = Box::new(Deflater(z::z_stream::default()));
        let stream = &raw mut deflater.0;
        // SAFETY: the stream is boxed and new, and the dictionary is only read during the call.
        let is_ready = unsafe {
            let version = z::zlibVersion();
            z::deflateInit2_(stream, level, z::Z_DEFLATED, window_bits, memory_level, strategy, version, STREAM_SIZE)
                == Z_OK
                && (mode == GZIP
                    || dictionary.is_empty()
                    || z::deflateSetDictionary(stream, dictionary.as_ptr(), dictionary_length) == Z_OK)
        };
        return is_ready.then_some(deflater);
    }

    let stream = z::z_stream::default();
    let mut inflater =
        Box::new(Inflater { stream, mode, single_member: single_member != 0, dictionary: dictionary.to_vec() });
    // SAFETY: the stream is boxed and new.
    let status = unsafe { z::inflateInit2_(&mut inflater.stream, window_bits, z::zlibVersion(), STREAM_SIZE) };
    // Raw data has no header with which to ask for its dictionary.
    let is_ready = status == Z_OK && (mode != INFLATE_RAW || dictionary.is_empty() || inflater.use_dictionary());
    is_ready.then_some(inflater)
}

type Engine = unsafe extern "C" fn(*mut z::z_stream, c_int) -> c_int;

fn run(engine: Engine, stream: &mut z::z_stream, buffers: &mut Buffers, flush: u32) -> c_int {
    let offered = u32::try_from(buffers.input.len()).unwrap_or(u32::MAX);
    let room = u32::try_from(buffers.output.len()).unwrap_or(u32::MAX);
    (stream.next_in, stream.avail_in) = (buffers.input.as_ptr(), offered);
    (stream.next_out, stream.avail_out) = (buffers.output.as_mut_ptr(), room);
    // SAFETY: the stream was initialised for this engine, and points within the two slices.
    let status = unsafe { engine(stream, flush.cast_signed()) };
    buffers.advance((offered - stream.avail_in) as usize, (room - stream.avail_out) as usize);
    (stream.next_in, stream.avail_in) = (NonNull::dangling().as_ptr(), 0);
    (stream.next_out, stream.avail_out) = (NonNull::dangling().as_ptr(), 0);
    status
}

fn failure(errno: c_int, message: &str) -> Failure {
    Failure { library: "zlib", errno, message: message.into() }
}

fn judge(status: c_int, stream: &z::z_stream, buffers: &Buffers, flush: u32) -> Result<(), Failure> {
    match status {
        Z_OK | Z_BUF_ERROR if flush.cast_signed() == Z_FINISH && !buffers.output.is_empty() => {
            Err(Failure::truncated())
        }
        Z_OK | Z_BUF_ERROR | Z_STREAM_END => Ok(()),
        _ if stream.msg.is_null() => Err(failure(status, "zlib error")),
        // SAFETY: zlib's messages are static C strings.
        _ => Err(failure(status, &unsafe { CStr::from_ptr(stream.msg) }.to_string_lossy())),
    }
}

struct Deflater(z::z_stream);

impl Codec for Deflater {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        let status = run(z::deflate, &mut self.0, buffers, flush);
        judge(status, &self.0, buffers, flush)
    }

    fn retune(&mut self, level: i32, strategy: i32) {
        // SAFETY: the stream is initialised, and has no buffers: the caller has just flushed it.
        unsafe { z::deflateParams(&mut self.0, level, strategy) };
    }
}

impl Drop for Deflater {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again, and zlib ignores one that failed to initialise.
        unsafe { z::deflateEnd(&mut self.0) };
    }
}

struct Inflater {
    stream: z::z_stream,
    mode: u32,
    single_member: bool,
    dictionary: Vec<u8>,
}

impl Inflater {
    fn use_dictionary(&mut self) -> bool {
        let Ok(length) = u32::try_from(self.dictionary.len()) else { return false };
        // SAFETY: the stream is initialised, and the dictionary is only read during the call.
        unsafe { z::inflateSetDictionary(&mut self.stream, self.dictionary.as_ptr(), length) == Z_OK }
    }

    /// Zeros after a gzip member are padding. Anything else has to be another member.
    fn member_follows(&self, input: &[u8]) -> bool {
        self.mode == GUNZIP && !self.single_member && input.first().is_some_and(|&byte| byte != 0)
    }
}

impl Codec for Inflater {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        if let (UNZIP, Some(&first)) = (self.mode, buffers.input.first()) {
            self.mode = if first == GZIP_FIRST_BYTE { GUNZIP } else { INFLATE };
        }
        loop {
            match run(z::inflate, &mut self.stream, buffers, flush) {
                Z_NEED_DICT if self.dictionary.is_empty() => return Err(failure(Z_NEED_DICT, "Missing dictionary")),
                Z_NEED_DICT if self.use_dictionary() => {}
                Z_NEED_DICT => return Err(failure(Z_NEED_DICT, "Bad dictionary")),
                Z_STREAM_END if self.member_follows(buffers.input) => {
                    // SAFETY: the stream is initialised.
                    unsafe { z::inflateReset(&mut self.stream) };
                }
                status => return judge(status, &self.stream, buffers, flush),
            }
        }
    }
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again, and zlib ignores one that failed to initialise.
        unsafe { z::inflateEnd(&mut self.stream) };
    }
}
