//! Explains what the programs of a line of shell will miss without a complaint.

use std::path::{Path, PathBuf};

use crate::complaints::ExplainPath;
use crate::{Access, Note, Policy, normalize};

#[rustfmt::skip]
const BEFORE_PROGRAM: &[&str] = &[
    "!", "bash", "bunx", "command", "do", "elif", "else", "env", "exec", "if", "nohup", "npx", "pipefail", "python",
    "python3", "sh", "then", "time", "timeout", "until", "uvx", "while", "xargs",
];
/// These say nothing if a file is absent, or list only what is there.
const PROBING_PROGRAMS: [&str; 6] = ["ls", "find", "du", "tree", "test", "["];

/// Names the program of each simple command, with its first operand. It reads no quotes, so it may find one too many.
fn programs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    line.split(['\n', ';', '|', '&', '(', '`', '{']).filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['\'', '"', '$', ')']));
        let is_option = |word: &&str| word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let mut words = words.filter(|word| !is_option(word));
        let mut names = words.by_ref().filter_map(|word| word.rsplit('/').next());
        let name = names.find(|name| !BEFORE_PROGRAM.contains(name))?;
        Some((name, words.find(|word| *word != "!").unwrap_or_default()))
    })
}

impl Policy {
    pub fn explain_command_line(&self, line: &str, directory: &Path, explain_path: ExplainPath<'_>) -> Vec<Note> {
        let mut notes = Vec::new();
        for (program, operand) in programs(line) {
            let probed = PROBING_PROGRAMS.contains(&program).then(|| self.hidden_place(operand, directory)).flatten();
            notes.extend(probed.and_then(|path| explain_path(&[Access::Read], &path)));
            notes.extend(self.explain_program(program));
        }
        notes
    }

    fn hidden_place(&self, word: &str, directory: &Path) -> Option<PathBuf> {
        let home = self.home.as_ref().map(|home| &home.path);
        let path = match ["~", "HOME"].iter().find_map(|start| Path::new(word).strip_prefix(start).ok()) {
            Some(rest) => home?.join(rest),
            None => directory.join(Some(word).filter(|word| word.starts_with('/') || word.starts_with(".."))?),
        };
        let path = normalize(&path).into_owned();
        let is_hidden = self.may_tell_absence(&path) && !self.allows(Access::Inspect, &path);
        (is_hidden || Some(&path) == home).then_some(path)
    }
}

#[cfg(test)]
mod tests {
    use super::programs;

    #[test]
    fn finds_the_programs_of_a_line_and_not_their_operands() {
        let line =
            "cd ps && A=1 timeout 5 ./gradlew build | grep aws; if python3 -m pip list; then x=$(pgrep node); fi";
        let names = Vec::from_iter(programs(line).map(|(name, _)| name));
        assert_eq!(names, ["cd", "gradlew", "grep", "pip", "pgrep", "fi"]);
    }

    #[test]
    fn finds_the_first_operand_past_options_and_quotes() {
        let found = Vec::from_iter(programs("ls -la $'../a'; if [ ! -d \"$HOME/b\" ]"));
        assert_eq!(found, [("ls", "../a"), ("[", "HOME/b")]);
    }
}
