//! The end of a job's output.

use std::collections::VecDeque;

/// A result shows less than this, and a snippet can still search it.
const MAX_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct Log {
    end: VecDeque<u8>,
    dropped: usize,
}

impl Log {
    pub fn add(&mut self, bytes: &[u8]) {
        self.end.extend(bytes);
        let excess = self.end.len().saturating_sub(MAX_BYTES);
        self.end.drain(..excess);
        self.dropped += excess;
    }

    pub fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.end.make_contiguous());
        match self.dropped {
            0 => text.into_owned(),
            dropped => format!("[{dropped} earlier bytes left out]\n{text}"),
        }
    }
}
