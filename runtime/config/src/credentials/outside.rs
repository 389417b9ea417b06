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
        let listed = self.machine.variable("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin").split(':');
        let directories =
            Vec::from_iter(listed.filter(|each| each.starts_with('/') && !self.is_writable(each.as_ref(), survey)));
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

    /// Fails if a text, such as an argument or a line of shell, names a place that a run can write.
    pub fn check(&self, text: &str) -> Result<(), String> {
        self.writable_in(text, &mut Survey::new()).map_or(Ok(()), |place| {
            Err(format!("it uses {}, which runs can write; move that elsewhere", quote::path(&place)))
        })
    }

    fn writable_in(&self, text: &str, survey: &mut Survey) -> Option<PathBuf> {
        let words = text.split([':', '=', ' ', '\t', '\n', '"', '\'', ';', '!', '<', '(', ')']);
        // A path may have a space in it.
        let paths = text.split(':').chain(words).filter(|word| word.starts_with('/') || word.starts_with("~/"));
        let mut paths = paths.map(|word| run_code_policy::expand(word.as_ref(), "/".as_ref(), self.project.home()));
        paths.find(|path| self.is_writable(path, survey))
    }

    /// Says whether a run of this project or another could have had a say in where a path leads, or in what is there.
    fn is_writable(&self, path: &Path, survey: &mut Survey) -> bool {
        let (resolved, project) = (survey.resolve(path), self.project);
        resolved.links.iter().chain([&resolved.real]).any(|real| {
            let mut above = real.ancestors().take_while(|directory| !project.is_home_or_above(directory));
            self.policy.writes_host(real)
                || holds(project.state_dir(), real)
                || above.any(|directory| survey.kind(&project.state.record_of(directory)).is_some())
        })
    }
}

fn interpreter_line(program: &Path) -> String {
    let mut start = Vec::new();
    // A program that cannot be read is no script.
    let _ = File::open(program).and_then(|file| file.take(MAX_INTERPRETER_BYTES).read_to_end(&mut start));
    let line = start.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next());
    String::from_utf8_lossy(line.unwrap_or_default()).into_owned()
}
