//! Byte work for `node:buffer`: conversion to and from text, search and comparison.

mod codec;

use deno_core::{OpState, op2, v8};
use memchr::memmem;

use crate::huge_pages;
use crate::isolate::Restored;

/// Mirrors `Encoding` in `shims/node/buffer/encodings.ts`.
const UTF8: u32 = 0;
const UTF16LE: u32 = 1;
const LATIN1: u32 = 2;
const ASCII: u32 = 3;
const BASE64: u32 = 4;
const BASE64URL: u32 = 5;
const HEX: u32 = 6;

/// From this length on, V8 adopts our allocation instead of copying it into its heap.
const ADOPT_FROM: usize = 1 << 20;

type Text<'s> = Option<v8::Local<'s, v8::String>>;

/// Clamps a range from JavaScript to a buffer of `length` bytes.
fn clamp(start: f64, end: f64, length: usize) -> std::ops::Range<usize> {
    let end = (end as usize).min(length);
    (start as usize).min(end)..end
}

fn copy_latin1<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8]) -> Text<'s> {
    v8::String::new_from_one_byte(scope, bytes, v8::NewStringType::Normal)
}

pub fn adopt_latin1<'s>(scope: &v8::PinScope<'s, '_>, bytes: Vec<u8>) -> Text<'s> {
    if bytes.len() < ADOPT_FROM {
        return copy_latin1(scope, &bytes);
    }
    v8::String::new_external_onebyte(scope, bytes.into_boxed_slice())
}

fn base64(alphabet: &base64_simd::Base64, bytes: &[u8]) -> Vec<u8> {
    let mut text = huge_pages::vec_with_capacity(alphabet.encoded_length(bytes.len()));
    alphabet.encode_append(bytes, &mut text);
    text
}

fn utf16_text<'s>(scope: &v8::PinScope<'s, '_>, bytes: &[u8]) -> Text<'s> {
    // SAFETY: any two bytes are a valid `u16`.
    let (unaligned, units, _) = unsafe { bytes.align_to::<u16>() };
    if unaligned.is_empty() && cfg!(target_endian = "little") {
        return v8::String::new_from_two_byte(scope, units, v8::NewStringType::Normal);
    }
    let units: Vec<u16> = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair)).collect();
    v8::String::new_from_two_byte(scope, &units, v8::NewStringType::Normal)
}

/// Returns `null` if the text would be longer than a string can be.
#[op2]
fn op_bytes_to_text<'s>(
    scope: &mut v8::PinScope<'s, '_>,
    #[buffer] bytes: &[u8],
    start: f64,
    end: f64,
    encoding: u32,
) -> Option<v8::Local<'s, v8::String>> {
    let bytes = &bytes[clamp(start, end, bytes.len())];
    let length = match encoding {
        UTF16LE => bytes.len() / 2,
        BASE64 | BASE64URL => bytes.len().div_ceil(3) * 4,
        HEX => bytes.len() * 2,
        _ => bytes.len(),
    };
    if length > v8::String::MAX_LENGTH {
        return None;
    }
    match encoding {
        UTF16LE => utf16_text(scope, bytes),
        LATIN1 => copy_latin1(scope, bytes),
        ASCII | UTF8 if bytes.is_ascii() => copy_latin1(scope, bytes),
        ASCII => adopt_latin1(scope, bytes.iter().map(|byte| byte & 0x7f).collect()),
        BASE64 => adopt_latin1(scope, base64(&base64_simd::STANDARD, bytes)),
        BASE64URL => adopt_latin1(scope, base64(&base64_simd::URL_SAFE_NO_PAD, bytes)),
        HEX => adopt_latin1(scope, codec::encode_hex(bytes)),
        _ => v8::String::new_from_utf8(scope, bytes, v8::NewStringType::Normal),
    }
}

/// Writes as much of `text` as fits between `start` and `end`, and returns the byte count.
#[op2(nofast)]
fn op_text_into_bytes(
    scope: &mut v8::PinScope<'_, '_>,
    text: v8::Local<v8::String>,
    #[buffer] bytes: &mut [u8],
    start: f64,
    end: f64,
    encoding: u32,
) -> f64 {
    use v8::ValueViewData::{OneByte, TwoByte};

    let range = clamp(start, end, bytes.len());
    let target = &mut bytes[range];
    let written = match encoding {
        _ if target.is_empty() => 0,
        UTF8 => text.write_utf8_v2(scope, target, v8::WriteFlags::kReplaceInvalidUtf8, None),
        LATIN1 | ASCII => {
            text.write_one_byte_v2(scope, 0, target, v8::WriteFlags::empty());
            text.length().min(target.len())
        }
        _ => match (encoding, v8::ValueView::new(scope, text).data()) {
            (UTF16LE, OneByte(units)) => codec::write_utf16(units, target),
            (UTF16LE, TwoByte(units)) => codec::write_utf16(units, target),
            (HEX, OneByte(units)) => codec::decode_hex(units, target),
            (HEX, TwoByte(units)) => codec::decode_hex(units, target),
            (_, OneByte(units)) => codec::decode_base64(units, target),
            (_, TwoByte(units)) => codec::decode_base64_leniently(units, target),
        },
    };
    written as f64
}

#[op2(nofast)]
fn op_utf8_length(scope: &mut v8::PinScope<'_, '_>, text: v8::Local<v8::String>) -> f64 {
    text.utf8_length(scope) as f64
}

#[op2(fast)]
fn op_bytes_compare(#[buffer] left: &[u8], #[buffer] right: &[u8]) -> i32 {
    left.cmp(right) as i32
}

/// The first or last place where `needle` lies wholly between `start` and `end`, or -1.
#[op2(fast)]
fn op_bytes_find(#[buffer] bytes: &[u8], #[buffer] needle: &[u8], start: f64, end: f64, last: bool) -> f64 {
    let range = clamp(start, end, bytes.len());
    let search = if last { memmem::rfind } else { memmem::find };
    search(&bytes[range.clone()], needle).map_or(-1.0, |index| (range.start + index) as f64)
}

#[op2(fast)]
fn op_bytes_find_byte(#[buffer] bytes: &[u8], byte: u32, start: f64, end: f64, last: bool) -> f64 {
    let range = clamp(start, end, bytes.len());
    let search = if last { memchr::memrchr } else { memchr::memchr };
    search(byte as u8, &bytes[range.clone()]).map_or(-1.0, |index| (range.start + index) as f64)
}

/// Reverses each group of 2, 4 or 8 bytes.
#[op2(fast)]
fn op_bytes_swap(#[buffer] bytes: &mut [u8], width: u32) {
    fn each<const N: usize>(bytes: &mut [u8], swap: impl Fn([u8; N]) -> [u8; N]) {
        bytes.as_chunks_mut().0.iter_mut().for_each(|group| *group = swap(*group));
    }
    match width {
        2 => each(bytes, |group| u16::from_be_bytes(group).to_le_bytes()),
        4 => each(bytes, |group| u32::from_be_bytes(group).to_le_bytes()),
        _ => each(bytes, |group| u64::from_be_bytes(group).to_le_bytes()),
    }
}

#[op2(fast)]
fn op_bytes_are_utf8(#[buffer] bytes: &[u8]) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok()
}

#[op2(fast)]
fn op_bytes_are_ascii(#[buffer] bytes: &[u8]) -> bool {
    bytes.is_ascii()
}

/// How many bytes to skip to reach an address that is a multiple of `alignment`.
#[op2(fast)]
fn op_alignment_gap(#[buffer] bytes: &[u8], alignment: u32) -> u32 {
    let gap = bytes.as_ptr().addr().wrapping_neg().checked_rem(alignment as usize);
    gap.unwrap_or(0) as u32
}

/// Makes `buffer` refuse a transfer, which would empty every Buffer that shares it.
/// Returns `false` before the snapshot is taken, since that would lose the mark.
#[op2(nofast)]
fn op_forbid_transfer(scope: &mut v8::PinScope<'_, '_>, state: &OpState, buffer: v8::Local<v8::ArrayBuffer>) -> bool {
    buffer.set_detach_key(v8::Symbol::new(scope, None).into());
    state.has::<Restored>()
}

deno_core::extension!(
    encoding,
    ops = [
        op_bytes_to_text,
        op_text_into_bytes,
        op_utf8_length,
        op_bytes_compare,
        op_bytes_find,
        op_bytes_find_byte,
        op_bytes_swap,
        op_bytes_are_utf8,
        op_bytes_are_ascii,
        op_alignment_gap,
        op_forbid_transfer,
    ]
);
