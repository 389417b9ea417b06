//! Zstandard.

use zstd_safe::zstd_sys::ZSTD_EndDirective::*;
use zstd_safe::{CCtx, CParameter, DCtx, DParameter, InBuffer, OutBuffer, Strategy};

use super::{Buffers, Codec, Failure, Parameters};

const END: u32 = 2;
const WINDOW_LOG_MAX: i32 = 100;
const FRAME_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// The library is built without its messages, so `shims/node/zlib/errors.ts` supplies them.
fn failure(code: usize) -> Failure {
    Failure { library: "zstd", errno: code.wrapping_neg() as i32, message: String::new() }
}

fn strategy(number: i32) -> Option<Strategy> {
    use Strategy::*;
    let all = [
        ZSTD_fast,
        ZSTD_dfast,
        ZSTD_greedy,
        ZSTD_lazy,
        ZSTD_lazy2,
        ZSTD_btlazy2,
        ZSTD_btopt,
        ZSTD_btultra,
        ZSTD_btultra2,
    ];
    all.into_iter().find(|&strategy| strategy as i32 == number)
}

struct Encoder {
    context: CCtx<'static>,
    /// Told to end again, the library would add an empty frame.
    has_ended: bool,
}

pub fn encoder(parameters: &Parameters, dictionary: &[u8], pledged_size: Option<u64>) -> Option<Box<dyn Codec>> {
    let mut context = CCtx::try_create()?;
    for &[number, value] in parameters {
        let size = value.cast_unsigned();
        let parameter = match number {
            100 => CParameter::CompressionLevel(value),
            101 => CParameter::WindowLog(size),
            102 => CParameter::HashLog(size),
            103 => CParameter::ChainLog(size),
            104 => CParameter::SearchLog(size),
            105 => CParameter::MinMatch(size),
            106 => CParameter::TargetLength(size),
            // Zero asks for the default.
            107 if value == 0 => continue,
            107 => CParameter::Strategy(strategy(value)?),
            160 => CParameter::EnableLongDistanceMatching(value == 1),
            161 => CParameter::LdmHashLog(size),
            162 => CParameter::LdmMinMatch(size),
            163 => CParameter::LdmBucketSizeLog(size),
            164 => CParameter::LdmHashRateLog(size),
            200 => CParameter::ContentSizeFlag(value != 0),
            201 => CParameter::ChecksumFlag(value != 0),
            202 => CParameter::DictIdFlag(value != 0),
            // These share the work among threads, and here one does it all.
            400..=402 => continue,
            _ => return None,
        };
        context.set_parameter(parameter).ok()?;
    }
    context.load_dictionary(dictionary).ok()?;
    context.set_pledged_src_size(pledged_size).ok()?;
    if pledged_size.is_some() {
        // Were its first call also its last, the library would replace the pledge instead of checking it.
        context.compress_stream(&mut OutBuffer::around(&mut [0; 0][..]), &mut InBuffer::around(&[])).ok()?;
    }
    Some(Box::new(Encoder { context, has_ended: false }))
}

impl Codec for Encoder {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        if self.has_ended && buffers.input.is_empty() {
            return Ok(());
        }
        let directive = match flush {
            0 => ZSTD_e_continue,
            END => ZSTD_e_end,
            _ => ZSTD_e_flush,
        };
        let (mut input, mut output) = (InBuffer::around(buffers.input), OutBuffer::around(buffers.output));
        let held_back = self.context.compress_stream2(&mut output, &mut input, directive).map_err(failure)?;
        self.has_ended = flush == END && held_back == 0;
        let (read, written) = (input.pos(), output.pos());
        buffers.advance(read, written);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    InFrame,
    /// With this many bytes seen that may be the start of another frame.
    AfterFrame(usize),
}

struct Decoder {
    context: DCtx<'static>,
    place: Place,
    magic: [u8; 4],
}

pub fn decoder(parameters: &Parameters, dictionary: &[u8]) -> Option<Box<dyn Codec>> {
    let mut context = DCtx::try_create()?;
    for &[number, value] in parameters {
        let parameter = (number == WINDOW_LOG_MAX).then_some(DParameter::WindowLogMax(value.cast_unsigned()))?;
        context.set_parameter(parameter).ok()?;
    }
    context.load_dictionary(dictionary).ok()?;
    Some(Box::new(Decoder { context, place: Place::InFrame, magic: [0; 4] }))
}

fn may_start_frame(start: &[u8]) -> bool {
    let is_skippable = matches!(start, [0x50..=0x5f, rest @ ..] if [0x2a, 0x4d, 0x18].starts_with(rest));
    is_skippable || FRAME_MAGIC.starts_with(start)
}

impl Decoder {
    fn decode(&mut self, buffers: &mut Buffers) -> Result<(), Failure> {
        let (mut input, mut output) = (InBuffer::around(buffers.input), OutBuffer::around(buffers.output));
        let awaited = self.context.decompress_stream(&mut output, &mut input).map_err(failure)?;
        self.place = if awaited == 0 { Place::AfterFrame(0) } else { Place::InFrame };
        let (read, written) = (input.pos(), output.pos());
        buffers.advance(read, written);
        Ok(())
    }

    /// Reads the magic number of a further frame. Anything else is left unread, as trailing garbage.
    fn enter_frame(&mut self, seen: usize, buffers: &mut Buffers) -> Result<bool, Failure> {
        let taken = buffers.input.len().min(self.magic.len() - seen);
        self.magic[seen..seen + taken].copy_from_slice(&buffers.input[..taken]);
        let magic = self.magic;
        if !may_start_frame(&magic[..seen + taken]) {
            return Ok(false);
        }
        buffers.advance(taken, 0);
        self.place = Place::AfterFrame(seen + taken);
        if seen + taken == magic.len() {
            self.decode(&mut Buffers { input: &magic, output: &mut [] })?;
        }
        Ok(self.place == Place::InFrame)
    }
}

impl Codec for Decoder {
    fn step(&mut self, buffers: &mut Buffers, flush: u32) -> Result<(), Failure> {
        loop {
            if let Place::AfterFrame(seen) = self.place
                && !self.enter_frame(seen, buffers)?
            {
                return Ok(());
            }
            self.decode(buffers)?;
            if self.place == Place::InFrame {
                let is_truncated = flush == END && !buffers.output.is_empty();
                return if is_truncated { Err(Failure::truncated()) } else { Ok(()) };
            }
        }
    }
}
