//! Finds out whether the index of npm's cache can be shown. npm writes each URL there whole, with any login in it.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use run_code_policy::variables::without_url_users;

use super::Planner;
use crate::state;
use crate::survey::read_file;

/// Reading more would hold up a run for too long.
const MAX_FILES: usize = 30_000;
/// The index has two levels of directories above its files.
const LEVELS: usize = 3;

fn has_no_login(index: &Path) -> bool {
    let mut entries = vec![index.to_owned()];
    for _ in 0..LEVELS {
        let listed = entries.iter().filter_map(|directory| directory.read_dir().ok()).flatten().flatten();
        entries = Vec::<PathBuf>::from_iter(listed.map(|entry| entry.path()).take(MAX_FILES + 1));
    }
    let is_clean = |bytes: Vec<u8>| {
        String::from_utf8_lossy(&bytes)
            .split('"')
            .filter(|word| word.contains("://"))
            .all(|url| without_url_users(url) == url)
    };
    entries.len() <= MAX_FILES && entries.iter().all(|file| read_file(file).is_ok_and(is_clean))
}

impl Planner<'_> {
    /// Judges the index in this `_cacache`. The verdict is kept until npm next writes, which it does through `tmp`.
    pub(super) fn can_show_npm_index(&mut self, cache: &Path) -> bool {
        let stamps = ["tmp", "index-v5"].map(|name| {
            self.survey.list(&cache.join(name));
            cache.join(name).metadata().ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
        });
        let record =
            self.project.state_dir().join("npm-index").join(&state::sha256(cache.as_os_str().as_bytes())[..20]);
        let line = |is_clean: bool| format!("version 1: {stamps:?} {is_clean}").into_bytes();
        let known =
            read_file(&record).ok().and_then(|known| [true, false].into_iter().find(|verdict| known == line(*verdict)));
        known.unwrap_or_else(|| {
            let is_clean = has_no_login(&cache.join("index-v5"));
            // Without the record, the next plan reads the index again.
            let _ = state::store(&record, &line(is_clean));
            is_clean
        })
    }
}
