//! The journal of a run that has not been sealed. Each entry is written before the change that it is about.
//!
//! An entry is its length in four bytes, and then postcard's encoding. The recorder holds a lock on the file, so a
//! journal that nobody has locked belongs to a run that is over.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use run_code_policy::path_bytes;
use serde::{Deserialize, Serialize};

use crate::change::Blob;
use crate::contents::Attributes;
use crate::state::Time;
use crate::{FileId, RunId, State};

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry {
    /// What was at a path before its first change.
    Saved {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        state: Option<State>,
        at: Time,
    },
    /// A snapshot has saved every entry of this directory, so whatever else is found in it later is new.
    Listed(#[serde(with = "path_bytes")] PathBuf),
    /// A snapshot has passed over this path, which the run cannot write.
    Skipped(#[serde(with = "path_bytes")] PathBuf),
    /// Where the contents of a file are kept. A later entry wins.
    Kept(FileId, Blob),
    /// A snapshot has the contents of this file under this name.
    Cached(FileId, String),
    /// This file is too large to copy, and may be written in place.
    Unsaved(FileId),
    /// The extended attributes of a file, if it had any or if they are about to change.
    Extended(FileId, Attributes),
    /// This many more bytes of the store's room were taken.
    Reserved(u64),
    /// The record is of an undo of that run.
    Undoes(RunId),
    /// An undo is about to fill this file, which may take long.
    Filling(#[serde(with = "path_bytes")] PathBuf),
    /// The run can change nothing any more.
    Ended(Time),
    /// The record is of a job.
    Job,
    /// When a job last began to change a path, before anybody else did.
    LastChange(#[serde(with = "path_bytes")] PathBuf, Time),
}

pub struct Journal {
    file: File,
    length: u64,
    unwritten: Vec<u8>,
}

impl Journal {
    /// Takes a new file that is locked, and open for appending.
    pub fn new(file: File) -> Self {
        Self { file, length: 0, unwritten: Vec::new() }
    }

    pub fn push(&mut self, entry: &Entry) -> io::Result<()> {
        let bytes = postcard::to_stdvec(entry).map_err(io::Error::other)?;
        self.unwritten.extend((bytes.len() as u32).to_le_bytes());
        self.unwritten.extend(bytes);
        Ok(())
    }

    /// Writes what was pushed. After a failure the file is as it was, and the next call tries again.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Err(error) = self.file.write_all(&self.unwritten) {
            return self.file.set_len(self.length).and(Err(error));
        }
        self.length += self.unwritten.len() as u64;
        self.unwritten.clear();
        Ok(())
    }
}

/// Reads a journal. An entry that was cut short is left out, since its change was not made.
pub fn read(mut file: &File) -> io::Result<Vec<Entry>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let (mut rest, mut entries) = (&bytes[..], Vec::new());
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((entry, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
        && let Ok(entry) = postcard::from_bytes(entry)
    {
        entries.push(entry);
        rest = after;
    }
    Ok(entries)
}
