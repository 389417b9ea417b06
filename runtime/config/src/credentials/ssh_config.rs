//! Checks the user's settings for `ssh`, which reads them outside the jail and runs what they say.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::outside::{Outside, uses};
use crate::survey::Survey;

impl Outside<'_> {
    /// Fails if a run can write a file of `ssh`'s settings, one that it includes, or a program that either runs.
    pub fn check_ssh_config(&self, file: &Path) -> Result<(), String> {
        let (survey, mut ahead, mut seen) = (&mut Survey::new(), vec![file.to_owned()], HashSet::new());
        let base = file.with_file_name("");
        while let Some(file) = ahead.pop() {
            if self.is_writable(&file, survey) {
                return uses(file);
            }
            let text =
                seen.insert(survey.resolve(&file).real).then(|| survey.text(&file)).flatten().unwrap_or_default();
            let lines = text.lines().filter_map(|line| line.trim().split_once([' ', '\t', '=']));
            for (key, value) in lines.map(|(key, value)| (key.to_ascii_lowercase(), value.replace("%d", "~"))) {
                match &*key {
                    "match" => self.check(&value)?,
                    "include" => {
                        // A path may have a space in it.
                        let words = value.split('"').chain(value.split([' ', '\t', '=', '"'])).map(str::trim);
                        for word in words.filter(|word| !word.is_empty()) {
                            ahead.extend(candidates(&self.expand(word, &base), survey));
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// Lists every path that a pattern of `ssh`'s could match, and the pattern itself, which shows where a new one could appear.
fn candidates(pattern: &Path, survey: &mut Survey) -> Vec<PathBuf> {
    pattern.iter().fold(vec![PathBuf::new()], |paths, part| {
        let is_open = part.as_encoded_bytes().iter().any(|byte| b"*?[%".contains(byte));
        let mut longer = Vec::from_iter(paths.iter().map(|path| path.join(part)));
        for path in paths.iter().filter(|_| is_open) {
            let real = survey.resolve(path).real;
            longer.extend(survey.list(&real).iter().map(|(name, _)| path.join(name)));
        }
        longer
    })
}
