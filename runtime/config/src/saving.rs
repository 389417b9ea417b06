//! Tells a config file that is being saved from one that was deleted.
//!
//! Many editors rename a file away before they write the new one. A run that started in between would lose the file's
//! restrictions. So each config file leaves a mark in the state directory, where other processes see it too.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::file::FILE_NAME;
use crate::survey::Survey;
use crate::{Project, sprites, state};

/// A file that stays away for this long was deleted.
const LONGEST_SAVE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);

/// Starts a survey that has found each config file that was there before, unless it has been deleted. A survey keeps
/// what it found, so if such a file goes away later, reading it is an error.
pub fn survey_between_saves(project: &Project) -> Survey {
    let (files, start) = (config_files(project), Instant::now());
    loop {
        let mut survey = Survey::new();
        let (present, mut missed): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| survey.resolve(file).kind.is_some());
        missed.retain(|file| mark(project, file).exists());
        if missed.is_empty() || start.elapsed() > LONGEST_SAVE {
            // A full disk is no reason to refuse a run.
            present.iter().for_each(|file| _ = state::store(&mark(project, file), b""));
            missed.iter().for_each(|file| _ = std::fs::remove_file(mark(project, file)));
            return survey;
        }
        std::thread::sleep(PAUSE);
    }
}

fn config_files(project: &Project) -> Vec<PathBuf> {
    let global = [FILE_NAME, sprites::GLOBAL_NAME].map(|name| project.agent_dir().join(name));
    let own = sprites::PROJECT_NAMES.map(|name| project.path().join(".pi").join(name));
    let enclosing = project.enclosing().filter(|directory| project.state.record_of(directory).exists());
    let of_projects = enclosing.chain([project.path()]).map(|directory| directory.join(".pi").join(FILE_NAME));
    global.into_iter().chain(own).chain(of_projects).collect()
}

fn mark(project: &Project, file: &Path) -> PathBuf {
    project.state_dir().join("seen").join(state::sha256(file.as_os_str().as_bytes()))
}
