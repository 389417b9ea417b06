//! Keeps the store within `history.maxMb` and `history.days`, over all projects.
//!
//! A counter in `usage` settles most questions. Only when that says the store is full, or once an hour, is it swept.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use cap_std::fs::{Dir, MetadataExt};
use run_code_policy::MB;

use crate::History;
use crate::change::Blob;
use crate::journal::{self, Entry};
use crate::state::{SECOND, now};
use crate::store::{OPEN, SNAPSHOT, open_records, remove_record};
use crate::summary::{self, Summary};

const HOUR: i64 = 3600 * SECOND as i64;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy, Default)]
struct Usage {
    bytes: u64,
    swept: i64,
}

impl Usage {
    /// Reads the counter. A new or damaged one asks for a sweep, which counts afresh.
    fn read(file: &File) -> Self {
        let mut words = [[0; 8]; 2];
        let read = file.read_exact_at(words.as_flattened_mut(), 0);
        read.map_or(Self::default(), |()| Self {
            bytes: u64::from_le_bytes(words[0]),
            swept: i64::from_le_bytes(words[1]),
        })
    }

    fn write(self, file: &File) -> io::Result<()> {
        file.write_all_at([self.bytes.to_le_bytes(), self.swept.to_le_bytes()].as_flattened(), 0)
    }

    fn is_due(self) -> bool {
        !(0..HOUR).contains(&(now() as i64).saturating_sub(self.swept))
    }
}

/// One project's part of the store, during a sweep.
struct Project {
    own: Dir,
    summaries: Vec<Summary>,
    is_changed: bool,
}

impl History {
    pub(crate) fn max_bytes(&self) -> u64 {
        u64::from(self.settings.max_mb) * MB as u64
    }

    /// Takes room for copies, dropping old records if need be. It gives false if that cannot make enough.
    pub(crate) fn reserve(&self, bytes: u64) -> io::Result<bool> {
        let file = self.lock()?;
        let (mut usage, mut fits) = (Usage::read(&file), true);
        if usage.is_due() || usage.bytes + bytes > self.max_bytes() {
            let fixed;
            (usage, fixed) = self.sweep(bytes)?;
            fits = fixed + bytes <= self.max_bytes();
        }
        Usage { bytes: usage.bytes + if fits { bytes } else { 0 }, ..usage }.write(&file).map(|()| fits)
    }

    /// Trades what a record had reserved for what it takes now that it is sealed. `file` is the store's lock.
    pub(crate) fn settle(&self, file: &File, reserved: u64, taken: u64) -> io::Result<()> {
        let mut usage = Usage::read(file);
        usage.bytes = (usage.bytes + taken).saturating_sub(reserved);
        if usage.is_due() || usage.bytes > self.max_bytes() {
            usage = self.sweep(0)?.0;
        }
        usage.write(file)
    }

    /// Drops what the bounds no longer allow.
    pub(crate) fn expire(&self) -> io::Result<()> {
        let file = self.lock()?;
        self.sweep(0)?.0.write(&file)
    }

    /// Drops records until `wanted` more bytes fit. It gives the usage, and how much of that is copies that must stay.
    fn sweep(&self, wanted: u64) -> io::Result<(Usage, u64)> {
        let moment = now() as i64;
        let age = |summary: &Summary| moment.saturating_sub(summary.ended);
        let mut projects = Vec::new();
        let (mut bytes, mut fixed) = (0, 0);
        for own in self.all.entries()?.flatten().filter_map(|entry| entry.open_dir().ok()) {
            let (mut summaries, reserved) = (summary::read(&own), reserved_by_open_records(&own));
            let lifetime = DAY.saturating_mul(self.settings.days.into());
            let expired = summaries.extract_if(.., |summary| age(summary) > lifetime);
            let is_changed = expired.inspect(|summary| remove_record(&own, summary.id)).count() > 0;
            bytes += reserved + summaries.iter().map(|summary| summary.bytes).sum::<u64>();
            fixed +=
                reserved + summaries.iter().filter(|each| age(each) < DAY).map(|each| each.copied_bytes).sum::<u64>();
            projects.push(Project { own, summaries, is_changed });
        }
        let snapshots = Vec::from_iter(projects.iter().map(|project| snapshot_bytes(&project.own)));
        bytes += snapshots.iter().sum::<u64>();
        // What can never fit is no reason to drop anything.
        let wanted = if fixed + wanted > self.max_bytes() { 0 } else { wanted };
        let most = self.max_bytes() - wanted;

        for (Project { own, .. }, size) in projects.iter().zip(snapshots).filter(|(_, size)| *size > 0) {
            let last_used = || own.metadata(OPEN).map_or(0, |open| open.mtime().saturating_mul(SECOND as i64));
            if !open_records(own).is_empty() {
                fixed += size;
            } else if bytes > most || moment.saturating_sub(last_used()) > DAY {
                own.remove_dir_all(SNAPSHOT)?;
                bytes -= size;
            }
        }
        let records = projects.iter_mut().flat_map(|Project { own, summaries, .. }| {
            let own = &*own;
            summaries.iter_mut().map(move |summary| (own, summary))
        });
        let mut records = Vec::from_iter(records);
        records.sort_by_key(|(_, summary)| summary.ended);
        let is_over = bytes > most;
        for (own, summary) in &mut records {
            if bytes > most && summary.rebuildable_bytes > 0 {
                // An undo may have taken it all.
                let _ = own.remove_dir_all(Blob::directory(summary.id, true));
                bytes -= summary.rebuildable_bytes;
                summary.bytes -= std::mem::take(&mut summary.rebuildable_bytes);
            }
        }
        for (own, summary) in records {
            if bytes > most && age(summary) >= DAY {
                remove_record(own, summary.id);
                bytes -= std::mem::take(&mut summary.bytes);
            }
        }
        for Project { own, summaries, .. } in projects.iter_mut().filter(|project| project.is_changed || is_over) {
            summaries.retain(|summary| summary.bytes > 0);
            summary::write(own, summaries)?;
        }
        Ok((Usage { bytes, swept: moment }, fixed))
    }
}

fn reserved_by_open_records(own: &Dir) -> u64 {
    let read = |id| journal::read(&own.open(format!("{OPEN}/{id}")).ok()?.into_std()).ok();
    let entries = open_records(own).into_iter().filter_map(read).flatten();
    entries.map(|entry| if let Entry::Reserved(bytes) = entry { bytes } else { 0 }).sum()
}

fn snapshot_bytes(own: &Dir) -> u64 {
    let entries = own.read_dir(SNAPSHOT).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.blocks() * 512).sum()
}
