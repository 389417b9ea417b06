//! Splits a shell's one output stream into plain bytes and our own frames.
//!
//! A frame is a marker, a letter, a line of text and a newline. The shell prints it in one write that
//! is shorter than a pipe's atomic size, so nothing lands inside it. The marker is random for each shell.

use bytes::{Buf, Bytes, BytesMut};

/// No UTF-8 has this byte, so text is never held back as the possible start of a marker.
const LEAD: u8 = 0o365;
const MAX_FRAME_BYTES: usize = 8192;

#[derive(Debug, PartialEq, Eq)]
pub enum Piece {
    Bytes(Bytes),
    Frame(u8, String),
}

pub struct Frames {
    marker: Vec<u8>,
    pub unread: BytesMut,
}

impl Frames {
    pub fn new(nonce: &str) -> Self {
        Self { marker: [&[LEAD], nonce.as_bytes()].concat(), unread: BytesMut::new() }
    }

    /// Writes the line that tells `frame` in `prelude.sh` the marker, as a format for `printf`.
    pub fn marker_variable(nonce: &str) -> String {
        format!("marker='\\{LEAD:o}{nonce}'\n")
    }

    /// Takes the next piece, or gives `None` if more has to be read first.
    pub fn next(&mut self) -> Option<Piece> {
        let may_start_marker = |at: &usize| {
            let rest = &self.unread[*at..];
            rest.starts_with(&self.marker) || self.marker.starts_with(rest)
        };
        let plain = memchr::memchr_iter(LEAD, &self.unread).find(may_start_marker).unwrap_or(self.unread.len());
        if plain > 0 {
            return Some(Piece::Bytes(self.unread.split_to(plain).freeze()));
        }
        let body = self.unread.get(self.marker.len()..)?;
        // What lies past the limit is never looked at, so the result does not depend on how much has arrived.
        let Some(end) = memchr::memchr(b'\n', &body[..body.len().min(MAX_FRAME_BYTES + 1)]) else {
            // Not ours, so it is not worth more memory.
            return (body.len() > MAX_FRAME_BYTES).then(|| Piece::Bytes(self.unread.split_to(1).freeze()));
        };
        // A terminal puts a carriage return before the newline.
        let text = body.get(1..end).unwrap_or_default().trim_ascii_end();
        let frame = Piece::Frame(body[0], String::from_utf8_lossy(text).into_owned());
        self.unread.advance(self.marker.len() + end + 1);
        Some(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_too_long_for_a_frame_is_plain_even_if_it_arrives_whole() {
        for (length, is_frame) in [(MAX_FRAME_BYTES, true), (MAX_FRAME_BYTES + 1, false)] {
            let mut frames = Frames::new("nonce");
            frames.unread.extend_from_slice(&[&b"\xf5nonce"[..], &vec![b'x'; length], b"\n"].concat());
            assert_eq!(matches!(frames.next(), Some(Piece::Frame(..))), is_frame);
        }
    }

    #[test]
    fn any_split_gives_the_same_bytes_and_frames() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let (mut stream, mut plain, mut texts) = (Vec::new(), Vec::new(), Vec::new());
            for number in 0..random.usize(1..6) {
                let near_misses: [&[u8]; 5] = [b"\xf5", b"\xf5no", b"\xf5nonc", b"\n", b"x"];
                let bytes =
                    Vec::from_iter((0..random.usize(..6)).flat_map(|_| random.choice(near_misses).unwrap().to_vec()));
                plain.extend_from_slice(&bytes);
                stream.extend([&bytes, &b"\xf5nonceX"[..], number.to_string().as_bytes(), b"\n"].concat());
                texts.push(number.to_string());
            }
            let (mut frames, mut found_plain, mut found_texts) = (Frames::new("nonce"), Vec::new(), Vec::new());
            for chunk in stream.chunks(random.usize(1..20)) {
                frames.unread.extend_from_slice(chunk);
                while let Some(piece) = frames.next() {
                    match piece {
                        Piece::Bytes(bytes) => found_plain.extend(bytes),
                        Piece::Frame(_, text) => found_texts.push(text),
                    }
                }
            }
            assert_eq!((found_plain, found_texts), (plain, texts));
        }
    }
}
