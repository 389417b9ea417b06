//! Brotli. The encoder goes through the crate's C-shaped interface, which is compiled already:
//! its generic one would be compiled again with every build of this crate.

use std::ptr::{NonNull, null_mut};

use brotli::enc::StandardAlloc;
use brotli::enc::encode::BrotliEncoderParameter::*;
use brotli::ffi::compressor::{self as ffi, BrotliEncoderOperation::*};
use brotli::{BrotliDecompressStream, BrotliResult, BrotliState};

use super::{Buffers, Codec, Failure, Parameters};

const FINISH: u32 = 2;

struct Encoder(NonNull<ffi::BrotliEncoderState>);

pub fn encoder(parameters: &Parameters, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    // SAFETY: without functions of ours, the encoder uses the global allocator.
    let encoder = Encoder(NonNull::new(unsafe { ffi::BrotliEncoderCreateInstance(None, None, null_mut()) })?);
    for &[number, value] in parameters {
        let parameter = match number {
            0 => BROTLI_PARAM_MODE,
            1 => BROTLI_PARAM_QUALITY,
            2 => BROTLI_PARAM_LGWIN,
            3 => BROTLI_PARAM_LGBLOCK,
            4 => BROTLI_PARAM_DISABLE_LITERAL_CONTEXT_MODELING,
            5 => BROTLI_PARAM_SIZE_HINT,
            6 => BROTLI_PARAM_LARGE_WINDOW,
            _ => return None,
        };
        // SAFETY: the state is live.
        if unsafe { ffi::BrotliEncoderSetParameter(encoder.0.as_ptr(), parameter, value.cast_unsigned()) } == 0 {
            return None;
        }
    }
    if !dictionary.is_empty() {
        // SAFETY: the state is live, and copies the dictionary.
        unsafe { ffi::BrotliEncoderSetCustomDictionary(encoder.0.as_ptr(), dictionary.len(), dictionary.as_ptr()) };
    }
    Some(Box::new(encoder))
}

impl Codec for Encoder {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        let operation = match flush {
            0 => BROTLI_OPERATION_PROCESS,
            1 => BROTLI_OPERATION_FLUSH,
            FINISH => BROTLI_OPERATION_FINISH,
            _ => BROTLI_OPERATION_EMIT_METADATA,
        };
        let (mut input, mut unread) = (buffers.input.as_ptr(), buffers.input.len());
        let (mut output, mut room) = (buffers.output.as_mut_ptr(), buffers.output.len());
        let state = self.0.as_ptr();
        // SAFETY: the state is live, and the pointers and lengths are those of the two slices.
        let succeeded = unsafe {
            ffi::BrotliEncoderCompressStream(state, operation, &mut unread, &mut input, &mut room, &mut output, &mut 0)
        };
        buffers.advance(buffers.input.len() - unread, buffers.output.len() - room);
        if succeeded == 0 {
            return Err(Failure { library: "brotli-encoder", errno: -1, message: "Compression failed".into() });
        }
        Ok(())
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // SAFETY: the state is live, and is not used again.
        unsafe { ffi::BrotliEncoderDestroyInstance(self.0.as_ptr()) }
    }
}

struct Decoder(BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>);

pub fn decoder(parameters: &Parameters, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let heap = StandardAlloc::default();
    let mut state = BrotliState::new_with_custom_dictionary(heap, heap, heap, dictionary.to_vec().into());
    state.large_window = false;
    for &[number, value] in parameters {
        match number {
            // Asks that the window be allocated only once, which this decoder does anyway.
            0 => {}
            1 => state.large_window = value != 0,
            _ => return None,
        }
    }
    Some(Box::new(Decoder(state)))
}

impl Codec for Decoder {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        let (mut read, mut written) = (0, 0);
        let result = BrotliDecompressStream(
            &mut buffers.input.len(),
            &mut read,
            buffers.input,
            &mut buffers.output.len(),
            &mut written,
            buffers.output,
            &mut 0,
            &mut self.0,
        );
        buffers.advance(read.min(buffers.input.len()), written);
        match result {
            BrotliResult::ResultFailure => Err(Failure {
                library: "brotli",
                errno: self.0.error_code as i32,
                message: "Decompression failed".into(),
            }),
            BrotliResult::NeedsMoreInput if flush == FINISH && !buffers.output.is_empty() => Err(Failure::truncated()),
            _ => Ok(()),
        }
    }
}
