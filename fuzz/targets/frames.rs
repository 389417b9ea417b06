//! However a remote shell's output is cut, it gives the same bytes and frames, and little of it is held back.
#![no_main]

#[allow(dead_code)]
#[path = "../../remote/backends/src/frames.rs"]
mod frames;

use frames::{Frames, Piece};

const MAX_HELD_BYTES: usize = 9000;
/// This byte stands for a long run of text, so that short inputs reach the limit of a frame.
const LONG_RUN: u8 = 0xff;
const RUN_BYTES: usize = 2047;

/// Gives each frame with its place among the plain bytes, those bytes, and what is left unread.
fn read(stream: &[u8], piece_bytes: usize) -> (Vec<(usize, u8, String)>, Vec<u8>, Vec<u8>) {
    let (mut frames, mut found, mut plain) = (Frames::new("no"), Vec::new(), Vec::new());
    for piece in stream.chunks(piece_bytes) {
        frames.unread.extend_from_slice(piece);
        while let Some(piece) = frames.next() {
            match piece {
                Piece::Bytes(bytes) => plain.extend_from_slice(&bytes),
                Piece::Frame(letter, text) => found.push((plain.len(), letter, text)),
            }
        }
        assert!(frames.unread.len() <= MAX_HELD_BYTES, "it holds {} bytes", frames.unread.len());
    }
    (found, plain, frames.unread.to_vec())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&size, input)) = input.split_first() else { return };
    let stream = Vec::from_iter(input.splitn(16, |&byte| byte == LONG_RUN)).join(&[b'x'; RUN_BYTES][..]);
    assert!(read(&stream, usize::from(size) + 1) == read(&stream, usize::MAX), "the split has changed the result");
});
