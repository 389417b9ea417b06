//! Notices a `deny` that misses the file that was meant, by a difference that is hard to see.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use icu_normalizer::ComposingNormalizerBorrowed;
use run_code_policy::{Note, Policy, quote};

use super::Planner;

/// A note is not worth a long wait in a huge directory.
const MAX_ENTRIES: usize = 2000;

impl Planner<'_> {
    pub(super) fn note_missed_denials(&mut self, policy: &Policy) {
        for (path, most, _) in &self.denied {
            let Some(absent) = path.ancestors().take_while(|part| part.symlink_metadata().is_err()).last() else {
                continue;
            };
            // One that is out of reach anyway must not be named.
            if let Some(meant) = lookalike(absent).filter(|meant| policy.right_at(meant) > *most) {
                self.notes.push(Note::config(format!(
                    "A deny entry names {}, which does not exist. It does not cover {}, which differs in case or in \
                     how its characters are encoded. The user can copy that name into the entry.",
                    quote::path(path),
                    quote::path(&meant)
                )));
            }
        }
    }
}

/// Not through the survey: a new file in this directory is no reason to load again.
fn lookalike(absent: &Path) -> Option<PathBuf> {
    let folded =
        |name: &OsStr| ComposingNormalizerBorrowed::new_nfkc().normalize(&name.to_string_lossy()).to_lowercase();
    let wanted = folded(absent.file_name()?);
    let mut entries = absent.parent()?.read_dir().ok()?.take(MAX_ENTRIES).flatten();
    entries.find(|entry| folded(&entry.file_name()) == wanted).map(|entry| entry.path())
}
