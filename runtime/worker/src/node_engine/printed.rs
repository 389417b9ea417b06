//! What the isolate printed before the run started again on Node.js, which must not be printed twice.

use std::collections::VecDeque;

use run_code_protocol::Level;

/// A run that has printed more stays in the isolate.
const MAX_BYTES: usize = 1 << 20;
/// What keeping a line costs besides its bytes.
const LINE_BYTES: usize = 32;

#[derive(Default)]
pub struct Printed {
    lines: VecDeque<(Level, Vec<u8>)>,
    bytes: usize,
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n')
}

impl Printed {
    /// Keeps a write, and says whether there was room.
    pub fn add(&mut self, level: Level, bytes: &[u8]) -> bool {
        self.bytes += bytes.len() + LINE_BYTES * lines(bytes).count();
        let has_room = self.bytes <= MAX_BYTES;
        self.lines.extend(lines(bytes).take_while(|_| has_room).map(|line| (level, line.to_vec())));
        has_room
    }

    /// Passes on a write, less the lines that were printed at the same place before. One that differs, as a random id
    /// does, has to be seen.
    pub fn pass_new(&mut self, level: Level, mut bytes: &[u8], mut print: impl FnMut(&[u8])) {
        while let Some(line) = lines(bytes).next()
            && let Some(index) = self.lines.iter().position(|(earlier, _)| *earlier == level)
        {
            if self.lines.remove(index).is_some_and(|(_, earlier)| earlier != line) {
                print(line);
            }
            bytes = &bytes[line.len()..];
        }
        print(bytes);
    }
}
