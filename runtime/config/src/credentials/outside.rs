//! Finds the programs that run outside the jail for a credential, and keeps all that a run can write away from them.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use run_code_policy::{Policy, holds, quote};

use crate::survey::{Survey, is_program};
use crate::{Machine, Project};

/// The kernel reads no more of a `#!` line.
const MAX_INTERPRETER_BYTES: u64 = 256;

pub struct Outside<'o> {
    pub project: &'o Project,
    pub policy: &'o Policy,
    pub machine: &'o Machine,
}

impl Outside<'_> {
    /// Prepares a command that starts in `/`, with the user's variables less those that name a writable place.
    /// The error says what is wrong and how to mend it.
    pub fn command(&self, words: &[String]) -> Result<Command, String> {
        let survey = &mut Survey::new();
        let (name, arguments) = words.split_first().ok_or("the command is empty")?;
        let directories = self.search_path(survey);
        let candidates = directories.iter().map(|directory| Path::new(directory).join(name));
        let program = candidates
            .filter(|path| is_program(path))
            .find(|path| !self.is_writable(path, survey))
            .ok_or_else(|| {
                format!(
                    "there is no program {} outside the places that runs can write; install it elsewhere",
                    quote::json(name)
                )
            })?;
        arguments.iter().chain([&interpreter_line(&program)]).try_for_each(|text| self.check(text))?;
        let mut command = Command::new(program);
        let is_safe = |(name, value): &&(String, String)| name == "HOME" || self.writable_in(value, survey).is_none();
        command.args(arguments).current_dir("/").env_clear().envs(self.machine.env.iter().filter(is_safe).cloned());
        command.env("PATH", directories.join(":"));
        Ok(command)
    }

    /// Lists the directories of the user's `PATH` that no run can write.
    fn search_path(&self, survey: &mut Survey) -> Vec<&str> {
        let listed = self.machine.variable("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin").split(':');
        listed.filter(|each| each.starts_with('/') && !self.is_writable(each.as_ref(), survey)).collect()
    }

    /// Fails if a text, such as an argument or a line of shell, names a place or a program that a run can write.
    pub fn check(&self, text: &str) -> Result<(), String> {
        let survey = &mut Survey::new();
        let programs = self.programs_in(text, survey);
        let mut texts = [text.to_owned()].into_iter().chain(programs.iter().map(|program| interpreter_line(program)));
        let named = texts.find_map(|text| self.writable_in(&text, survey));
        named.or_else(|| programs.into_iter().find(|program| self.is_writable(program, survey))).map_or(Ok(()), uses)
    }

    /// Finds the programs that the bare words of a text would start, as a shell's commands or as git's helpers.
    fn programs_in(&self, text: &str, survey: &mut Survey) -> Vec<PathBuf> {
        let directories = self.search_path(survey);
        let bare = words_of(text).filter(|word| !word.is_empty() && !word.contains('/'));
        let names = bare.flat_map(|word| [word.to_owned(), format!("git-credential-{word}")]);
        let find =
            |name: String| directories.iter().map(|each| Path::new(each).join(&name)).find(|path| is_program(path));
        names.filter_map(find).collect()
    }

    /// Gives the path that a word stands for. It may start with `~` or with a variable.
    pub(super) fn expand(&self, word: &str, base: &Path) -> PathBuf {
        let (first, rest) = word.split_at(word.find('/').unwrap_or(word.len()));
        let value = first.strip_prefix('$').and_then(|name| self.machine.variable(name.trim_matches(['{', '}'])));
        run_code_policy::expand(format!("{}{rest}", value.unwrap_or(first)).as_ref(), base, self.project.home())
    }

    fn writable_in(&self, text: &str, survey: &mut Survey) -> Option<PathBuf> {
        // Quotes often end after a variable, in the middle of a path. A path may also have a space in it.
        let unquoted = text.replace('"', "");
        let words = text.split(':').chain(words_of(text)).chain(words_of(&unquoted));
        let paths = words.filter(|word| word.starts_with('/') || (word.starts_with(['~', '$']) && word.contains('/')));
        paths.map(|word| self.expand(word, "/".as_ref())).find(|path| self.is_writable(path, survey))
    }

    pub(super) fn is_writable(&self, path: &Path, survey: &mut Survey) -> bool {
        is_writable(self.project, self.policy, path, survey)
    }
}

/// Says whether a run of this project or another could have had a say in where a path leads, or in what is there.
pub fn runs_can_write(project: &Project, policy: &Policy, path: &Path) -> bool {
    is_writable(project, policy, path, &mut Survey::new())
}

fn is_writable(project: &Project, policy: &Policy, path: &Path, survey: &mut Survey) -> bool {
    let resolved = survey.resolve(path);
    resolved.links.iter().chain([&resolved.real]).any(|real| {
        let mut above = real.ancestors().take_while(|directory| !project.is_home_or_above(directory));
        policy.writes_host(real)
            || holds(project.state_dir(), real)
            || above.any(|directory| survey.kind(&project.state.record_of(directory)).is_some())
    })
}

pub(super) fn uses(place: PathBuf) -> Result<(), String> {
    Err(format!("it uses {}, which runs can write; move that elsewhere", quote::path(&place)))
}

pub(crate) fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split([':', '=', ' ', '\t', '\n', '"', '\'', ';', '!', '<', '(', ')', '|', '&', '`'])
}

fn interpreter_line(program: &Path) -> String {
    let mut start = Vec::new();
    // A program that cannot be read is no script.
    let _ = File::open(program).and_then(|file| file.take(MAX_INTERPRETER_BYTES).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    String::from_utf8_lossy(line.unwrap_or_default()).into_owned()
}
