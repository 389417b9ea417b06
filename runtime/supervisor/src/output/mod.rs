//! A run's output as the result keeps it: whole when short, else its two ends and a file.

mod clip;
mod saved;

use std::collections::VecDeque;
use std::path::PathBuf;

use encoding_rs::{Decoder, UTF_8};
use run_code_protocol::{Level, Log};

use clip::{Clip, Ends, MAX_LINES};
use saved::SavedOutput;

/// Where a log entry begins in the text.
#[derive(Clone, Copy)]
struct Mark {
    offset: usize,
    level: Level,
}

pub struct Transcript {
    clip: Clip,
    saved: SavedOutput,
    /// For stdout and stderr, on each of which a character may arrive in two writes.
    decoders: [Decoder; 2],
    /// The first and the latest entries. No more than a line limit's worth of either can be shown.
    marks: VecDeque<Mark>,
    /// The level of a line that has no newline yet.
    open_line: Option<Level>,
}

impl Transcript {
    pub fn new(directory: PathBuf) -> Self {
        Self {
            clip: Clip::default(),
            saved: SavedOutput::new(directory),
            decoders: [(); 2].map(|()| UTF_8.new_decoder_without_bom_handling()),
            marks: VecDeque::new(),
            open_line: None,
        }
    }

    /// Records the bytes, and gives them back as text.
    pub fn write(&mut self, level: Level, bytes: &[u8]) -> String {
        self.decode_and_record(level, bytes, false)
    }

    fn decode_and_record(&mut self, level: Level, bytes: &[u8], is_last: bool) -> String {
        let decoder = &mut self.decoders[usize::from(level.is_stderr())];
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        // With that capacity, all of the input is taken.
        let _ = decoder.decode_to_string(bytes, &mut text, is_last);
        if text.is_empty() {
            return text;
        }
        if self.open_line != Some(level) {
            self.close_line();
            if self.marks.len() == 2 * MAX_LINES {
                // Cheap in a ring only at its ends, so done for many at once.
                self.marks.drain(MAX_LINES / 2..MAX_LINES);
            }
            self.marks.push_back(Mark { offset: self.clip.len(), level });
        }
        self.append(&text);
        self.open_line = (!text.ends_with('\n')).then_some(level);
        text
    }

    fn close_line(&mut self) {
        if self.open_line.take().is_some() {
            self.append("\n");
        }
    }

    fn append(&mut self, text: &str) {
        self.saved.write(text);
        self.clip.push(text);
    }

    pub fn len(&self) -> usize {
        self.clip.len()
    }

    /// Says whether a text is in what will be shown.
    pub fn shows(&self, text: &str) -> bool {
        match self.clip.ends() {
            Ends::Whole(whole) => whole.contains(text),
            Ends::Cut { head, tail, .. } => head.contains(text) || tail.contains(text),
        }
    }

    /// Gives the logs, and the text that shows them followed by `ending`.
    pub fn finish(mut self, ending: impl FnOnce(bool) -> String) -> (Vec<Log>, String) {
        for level in [Level::Log, Level::Error] {
            self.decode_and_record(level, &[], true);
        }
        self.close_line();
        let logs = self.logs();
        let ending = ending(!logs.is_empty());
        if !logs.is_empty() && !ending.is_empty() {
            self.append("\n");
        }
        self.append(&ending);
        let mut text = match self.clip.ends() {
            Ends::Whole(text) => text.to_owned(),
            Ends::Cut { head, tail, omission } => {
                let whole = match self.saved.keep() {
                    Ok(path) => format!("the whole output is in {}", path.display()),
                    Err(error) => format!("the whole output could not be saved: {error}"),
                };
                format!("{}\n[{omission}; {whole}]\n{tail}", head.strip_suffix('\n').unwrap_or(head))
            }
        };
        if ending.is_empty() {
            text.pop();
        }
        (logs, text)
    }

    fn logs(&self) -> Vec<Log> {
        match self.clip.ends() {
            Ends::Whole(text) => self.entries(text, 0).collect(),
            Ends::Cut { head, tail, omission } => {
                let gap = Log { level: Level::Info, text: format!("[{omission}]") };
                self.entries(head, 0).chain([gap]).chain(self.entries(tail, self.clip.len() - tail.len())).collect()
            }
        }
    }

    /// Splits `text`, which begins at `start` in the whole, into its entries.
    fn entries(&self, text: &str, start: usize) -> impl Iterator<Item = Log> {
        let ends = self.marks.iter().skip(1).map(|next| next.offset).chain([usize::MAX]);
        self.marks.iter().zip(ends).filter_map(move |(mark, end)| {
            let within = |offset: usize| offset.saturating_sub(start).min(text.len());
            let entry = text.get(within(mark.offset)..within(end)).filter(|entry| !entry.is_empty())?;
            Some(Log { level: mark.level, text: entry.strip_suffix('\n').unwrap_or(entry).to_owned() })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::clip::MAX_BYTES;
    use super::*;

    #[test]
    fn any_output_is_shown_within_bounds_and_saved_whole() {
        let directory = tempfile::tempdir().unwrap();
        for seed in 0..150 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (count, longest) = random.choice([(3, 40_000), (1990, 4), (9000, 4), (200, 300)]).unwrap();
            let mut transcript = Transcript::new(directory.path().into());
            let mut written = Vec::new();
            for _ in 0..count + random.usize(..20) {
                let level = random.choice([Level::Log, Level::Warn]).unwrap();
                let length = random.usize(..longest);
                let text: String = (0..length).map(|_| random.choice(['a', 'é', '😀']).unwrap()).collect();
                let line = format!("{text}\n").into_bytes();
                let (first, second) = line.split_at(random.usize(..line.len()));
                transcript.write(level, first);
                transcript.write(level, second);
                written.push(Log { level, text });
            }
            let whole = written.iter().map(|log| format!("{}\n", log.text)).collect::<String>() + "\nend";
            let (logs, text) = transcript.finish(|_| "end".into());

            assert!(text.len() <= MAX_BYTES && text.lines().count() <= MAX_LINES, "seed {seed}");
            match text.split_once("the whole output is in ") {
                None => assert_eq!((&logs, &text), (&written, &whole), "seed {seed}"),
                Some((_, rest)) => {
                    let (path, tail) = rest.split_once("]\n").unwrap();
                    assert_eq!(std::fs::read_to_string(path).unwrap(), whole, "seed {seed}");
                    assert!(whole.ends_with(tail), "seed {seed}");
                }
            }
            let mut parts = logs.split(|log| log.level == Level::Info);
            for (kept, log) in parts.next().unwrap().iter().zip(&written) {
                assert!(kept.level == log.level && log.text.starts_with(&kept.text), "seed {seed}");
            }
            for (kept, log) in parts.next().unwrap_or_default().iter().rev().zip(written.iter().rev()) {
                assert!(kept.level == log.level && log.text.ends_with(&kept.text), "seed {seed}");
            }
        }
    }
}
