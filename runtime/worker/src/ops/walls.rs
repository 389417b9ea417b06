//! Notes that explain what a run ran into. The broker sees only changes, so for a read or a connection that the
//! kernel refuses, and where there is no broker, the command's own complaint is all there is to go by.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use deno_core::{OpState, op2};
use memchr::memmem::Finder;
use run_code_files::{FileError, FileSystem};
use run_code_policy::credentials::Lack;
use run_code_policy::{Access, Denial, Front, Note, Policy, Source, normalize};
use run_code_protocol::worker::FromWorker;

use crate::cwd::Cwd;
use crate::link::Link;

/// Complaints come in small writes. Larger chunks are data, and are not worth searching.
const MAX_CHUNK_BYTES: usize = 16 * 1024;
/// The search is charged to the snippet, so a flood of complaints must not go on costing.
const MAX_COMPLAINTS: usize = 200;

#[derive(Clone, Copy)]
enum Wall {
    Files(&'static [Access]),
    ReadOnly,
    NotPermitted,
    Network,
    Processes,
    Secret(Lack),
}

/// Without their first letters, since Node and Go write those in lower case.
const COMPLAINTS: &[(&str, Wall)] = &[
    ("ead-only file system", Wall::ReadOnly),
    ("esource busy", Wall::Files(&[Access::Write, Access::Remove])),
    ("ermission denied", Wall::Files(&[Access::Read, Access::Write])),
    ("peration not permitted", Wall::NotPermitted),
    ("o such file or directory", Wall::Files(&[Access::Read])),
    ("o such process", Wall::Processes),
    ("etwork is unreachable", Wall::Network),
    ("ould not resolve host", Wall::Network),
    ("failure in name resolution", Wall::Network),
    ("n't connect to server", Wall::Network),
    ("EAI_AGAIN", Wall::Network),
    ("ould not read Username for", Wall::Secret(Lack::HttpsLogin)),
    ("ould not read Password for", Wall::Secret(Lack::HttpsLogin)),
    ("uthentication failed for", Wall::Secret(Lack::HttpsLogin)),
    ("run:  gh auth login", Wall::Secret(Lack::HttpsLogin)),
    ("set the GH_TOKEN environment", Wall::Secret(Lack::HttpsLogin)),
    ("code E401", Wall::Secret(Lack::HttpsLogin)),
    ("code ENEEDAUTH", Wall::Secret(Lack::HttpsLogin)),
    ("ERR_PNPM_FETCH_401", Wall::Secret(Lack::HttpsLogin)),
    ("401 Error, Credentials not correct", Wall::Secret(Lack::HttpsLogin)),
    ("in ask_input", Wall::Secret(Lack::HttpsLogin)),
    ("lack of valid authentication credentials", Wall::Secret(Lack::HttpsLogin)),
    ("ermission denied (publickey", Wall::Secret(Lack::SshKey)),
    ("ost key verification failed", Wall::Secret(Lack::KnownHost)),
    ("failed to sign the data", Wall::Secret(Lack::SigningKey)),
    ("ouldn't load public key", Wall::Secret(Lack::SigningKey)),
    ("o private key found for", Wall::Secret(Lack::SigningKey)),
    ("ouldn't get agent socket", Wall::Secret(Lack::SigningKey)),
];

static FINDERS: LazyLock<Vec<(Finder<'static>, Wall)>> =
    LazyLock::new(|| COMPLAINTS.iter().map(|(words, wall)| (Finder::new(words), *wall)).collect());

/// The pipes that carry commands' output, with the directory that each command began in.
#[derive(Default)]
pub struct CommandOutputs {
    directories: HashMap<u32, PathBuf>,
    /// Each pipe's line so far. `cat` and its like write a complaint in several pieces.
    open_lines: HashMap<u32, Vec<u8>>,
    complaints: usize,
}

impl CommandOutputs {
    pub fn forget(&mut self, pipe: u32) {
        self.directories.remove(&pipe);
        self.open_lines.remove(&pipe);
    }
}

fn note(state: &OpState, note: Note) {
    state.borrow::<Arc<Link>>().send(&FromWorker::Note(note), &[]);
}

/// An empty chunk is the end of the output.
pub fn look_for_complaints(state: &mut OpState, pipe: u32, chunk: &[u8]) {
    let outputs = state.borrow_mut::<CommandOutputs>();
    let mut lines = outputs.open_lines.remove(&pipe).unwrap_or_default();
    if !outputs.directories.contains_key(&pipe) || chunk.len() > MAX_CHUNK_BYTES {
        return;
    }
    lines.extend_from_slice(chunk);
    let end = memchr::memrchr(b'\n', &lines).map_or(0, |newline| newline + 1);
    if !chunk.is_empty() && (1..=MAX_CHUNK_BYTES).contains(&(lines.len() - end)) {
        outputs.open_lines.insert(pipe, lines.split_off(end));
    }
    search(state, pipe, &lines);
}

fn search(state: &mut OpState, pipe: u32, chunk: &[u8]) {
    let outputs = state.borrow::<CommandOutputs>();
    let Some(directory) = outputs.directories.get(&pipe) else { return };
    let found = FINDERS.iter().flat_map(|(finder, wall)| finder.find_iter(chunk).map(move |at| (at, *wall)));
    let mut count = 0;
    for (at, wall) in found.take(MAX_COMPLAINTS - outputs.complaints) {
        count += 1;
        let start = memchr::memrchr(b'\n', &chunk[..at]).map_or(0, |newline| newline + 1);
        let end = memchr::memchr(b'\n', &chunk[at..]).map_or(chunk.len(), |length| at + length);
        let [before, after] = [&chunk[start..at], &chunk[at..end]].map(String::from_utf8_lossy);
        let policy = state.borrow::<Arc<Policy>>();
        let explain = |accesses: &[Access]| {
            let accesses =
                &Vec::from_iter(accesses.iter().copied().filter(|access| !policy.brokered || *access == Access::Read));
            let paths = named_paths(&before, &after);
            paths.into_iter().find_map(|path| explain_path(state, accesses, &directory.join(path)))
        };
        let explanation = match wall {
            Wall::Network => policy.explain_network(),
            Wall::Processes => policy.explain_processes(),
            Wall::Secret(lack) => policy.explain_lack(lack),
            Wall::NotPermitted => explain(&[Access::Write]).or_else(|| policy.explain_unix_sockets()),
            Wall::Files(accesses) => explain(accesses),
            Wall::ReadOnly => explain(&[Access::Write]).or_else(|| policy.explain_read_only_remote()),
        };
        explanation.into_iter().for_each(|text| note(state, text));
    }
    state.borrow_mut::<CommandOutputs>().complaints += count;
}

/// What is in quotes on the line, or else what stands just before the complaint.
fn named_paths<'a>(before: &'a str, after: &'a str) -> Vec<&'a str> {
    let in_quotes = |text: &'a str| text.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    // An apostrophe, as in "can't", would turn the quotes inside out.
    let before = before.rsplit("n't ").next().unwrap_or(before);
    let mut paths = Vec::from_iter(in_quotes(before).chain(in_quotes(after)).filter(|path| !path.is_empty()));
    paths.reverse();
    if paths.is_empty() {
        let subject = before.rsplit(": ").nth(1).unwrap_or_default();
        let absolute =
            if subject.starts_with('/') { Some(subject) } else { subject.find(" /").map(|at| &subject[at + 1..]) };
        paths.extend(absolute.or(subject.rsplit(' ').next()));
    }
    paths
}

/// Names the program of each simple command in a line of shell. It reads no quotes, so it may find one too many.
fn programs(line: &str) -> impl Iterator<Item = &str> {
    #[rustfmt::skip]
    const BEFORE_PROGRAM: &[&str] = &[
        "!", "bash", "bunx", "command", "do", "elif", "else", "env", "exec", "if", "nohup", "npx", "python", "python3", "sh",
        "then", "time", "timeout", "until", "uvx", "while", "xargs",
    ];
    line.split(['\n', ';', '|', '&', '(', '`', '{']).filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['\'', '"', '$', ')']));
        let is_operand = |word: &&str| word.contains('=') || word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        words
            .filter(|word| !is_operand(word))
            .filter_map(|word| word.rsplit('/').next())
            .find(|name| !BEFORE_PROGRAM.contains(name))
    })
}

fn explain_path(state: &OpState, accesses: &[Access], path: &Path) -> Option<Note> {
    let (path, policy) = (normalize(path), state.borrow::<Arc<Policy>>());
    let exists =
        |path: &Path| state.borrow::<Arc<Link>>().host_has(path) && (policy.may_tell_absence(path) || path.exists());
    let explain = |path: &Path| accesses.iter().find_map(|access| policy.explain(*access, path, exists));
    // Asking a remote back end would cost a round trip for each complaint.
    let real = || {
        (!policy.is_remote(&path) && !accesses.is_empty())
            .then(|| state.borrow::<Arc<dyn FileSystem>>().real_path(&path))
    };
    explain(&path).or_else(|| match real()? {
        Ok(real) => explain(&real),
        Err(FileError::Denied(denial)) => Some(Note::of_denial("The sandbox stood in the way", *denial)),
        Err(FileError::Os(_)) => None,
    })
}

/// Passes on the outcome of a look at a path. If that failed, the snippet may take a hidden file for an absent one.
pub fn explain_if_unseen<T>(
    state: &OpState,
    path: &Path,
    outcome: run_code_files::Result<T>,
) -> run_code_files::Result<T> {
    // There is none while the snapshot is made.
    let Some(policy) = state.try_borrow::<Arc<Policy>>() else { return outcome };
    let is_replaced =
        || policy.rule_at(&normalize(path)).is_some_and(|rule| matches!(rule.source, Source::Replaced(_)));
    match &outcome {
        Err(FileError::Denied(denial)) => {
            note(state, Note::of_denial("The sandbox stood in the way", (**denial).clone()))
        }
        Err(FileError::Os(libc::ENOENT)) if is_replaced() => {
            explain_path(state, &[Access::Read], path).into_iter().for_each(|text| note(state, text));
        }
        _ => {}
    }
    outcome
}

/// Notes a word of a command line that names a hidden place. `ls` and `test` take that for absent, and do not complain.
#[op2(fast)]
fn op_explain_named_path(state: &mut OpState, #[string] directory: &str, #[string] word: &str) {
    let policy = state.borrow::<Arc<Policy>>();
    let home = policy.home.as_ref().map(|home| &home.path);
    let path = match Path::new(word).strip_prefix("~") {
        Ok(rest) => home.map(|home| home.join(rest)),
        Err(_) => Some(Path::new(directory).join(word)),
    };
    let is_hidden = |path: &PathBuf| policy.may_tell_absence(path) && !policy.allows(Access::Inspect, path);
    let hidden = path.map(|path| normalize(&path).into_owned()).filter(|path| is_hidden(path) || Some(path) == home);
    hidden.and_then(|path| explain_path(state, &[Access::Read], &path)).into_iter().for_each(|text| note(state, text));
}

/// Notes what the programs of a command line will miss without a complaint.
#[op2(fast)]
fn op_explain_programs(state: &mut OpState, #[string] line: &str) {
    let policy = state.borrow::<Arc<Policy>>();
    programs(line).flat_map(|program| policy.explain_program(program)).for_each(|text| note(state, text));
}

/// Words a denial for the error that the snippet is about to get.
#[op2]
#[string]
fn op_word_denial(state: &OpState, #[serde] denial: Denial) -> String {
    denial.words(state.try_borrow::<Front>().copied().unwrap_or_default())
}

#[op2(fast)]
fn op_watch_command_output(state: &mut OpState, pipe: u32, #[string] directory: String) {
    if state.borrow::<Arc<Policy>>().needs_jail() {
        state.borrow_mut::<CommandOutputs>().directories.insert(pipe, directory.into());
    }
}

#[op2(fast)]
fn op_explain_missing_file(state: &mut OpState, #[string] path: &str) {
    let path = state.borrow::<Cwd>().resolve(Path::new(path));
    explain_path(state, &[Access::Read], &path).into_iter().for_each(|text| note(state, text));
}

#[op2(fast)]
fn op_explain_variable(state: &mut OpState, #[string] name: &str) {
    let text = state.borrow::<Arc<Policy>>().variable_note(name);
    note(state, text);
}

deno_core::extension!(
    walls,
    ops = [
        op_watch_command_output,
        op_explain_missing_file,
        op_explain_named_path,
        op_explain_programs,
        op_explain_variable,
        op_word_denial
    ],
    state = |state| state.put(CommandOutputs::default()),
);

#[cfg(test)]
mod tests {
    use super::{named_paths, programs};

    #[test]
    fn finds_the_programs_of_a_line_and_not_their_operands() {
        let line =
            "cd ps && A=1 timeout 5 ./gradlew build | grep aws; if python3 -m pip list; then x=$(pgrep node); fi";
        assert_eq!(Vec::from_iter(programs(line)), ["cd", "gradlew", "grep", "pip", "pgrep", "fi"]);
    }

    #[test]
    fn finds_the_path_in_the_complaints_of_common_tools() {
        for (before, after, path) in [
            ("touch: cannot touch '/etc/a b': R", "", "/etc/a b"),
            ("mkdir: cannot create directory ‘/opt/x’: R", "", "/opt/x"),
            ("bash: line 1: /home/a b/c: R", "", "/home/a b/c"),
            ("sh: 1: cannot create /home/a b/c: R", "", "/home/a b/c"),
            ("error: could not write config file .git/config: Device or r", "", ".git/config"),
            ("python3: can't open file '/tmp/x.py': [Errno 2] N", "", "/tmp/x.py"),
            ("OSError: [Errno 30] R", "ead-only file system: '/x'", "/x"),
            ("Error: EROFS: r", "ead-only file system, open '/x'", "/x"),
            ("mv: cannot move 'a' to '.pi/b': R", "", ".pi/b"),
        ] {
            assert_eq!(named_paths(before, after).first(), Some(&path), "{before}");
        }
    }

    #[test]
    fn any_line_gives_only_its_own_parts() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces = ["'", "‘", "’", ": ", " /", " ", "n't ", "é", "a"];
        for _ in 0..2000 {
            let line: String = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
            assert!(named_paths(&line, &line).iter().all(|path| line.contains(path)));
        }
    }
}
