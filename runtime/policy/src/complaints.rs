//! Explains what a command says that it ran into. The broker sees only changes, so for a read or a connection that the
//! kernel refuses, and where there is no broker, the command's own complaint is all there is to go by.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::credentials::Lack;
use crate::{Access, Note, Policy};

/// Complaints come in small writes. Larger chunks are data, and are not worth searching.
const MAX_CHUNK_BYTES: usize = 16 * 1024;
/// The search is charged to the run, so a flood of complaints must not go on costing.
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

/// Gives the note for a path that a command has failed on in one of these ways. It may look at the files, as we do not.
pub type ExplainPath<'e> = &'e dyn Fn(&[Access], &Path) -> Option<Note>;

/// One stream of a command's output.
pub struct Output {
    /// Where the command began.
    directory: PathBuf,
    /// `cat` and its like write a complaint in several pieces.
    open_line: Vec<u8>,
}

impl Output {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, open_line: Vec::new() }
    }

    /// Gives the complaints in the lines that a chunk completes. `count` is that of the whole run. An empty chunk is the end.
    pub fn read(&mut self, chunk: &[u8], count: &mut usize) -> Vec<Complaint> {
        let mut lines = std::mem::take(&mut self.open_line);
        if chunk.len() > MAX_CHUNK_BYTES {
            return Vec::new();
        }
        lines.extend_from_slice(chunk);
        let end = memchr::memrchr(b'\n', &lines).map_or(0, |newline| newline + 1);
        if !chunk.is_empty() && (1..=MAX_CHUNK_BYTES).contains(&(lines.len() - end)) {
            self.open_line = lines.split_off(end);
        }
        let found = FINDERS.iter().flat_map(|(finder, wall)| finder.find_iter(&lines).map(move |at| (at, *wall)));
        let complaints = Vec::from_iter(found.take(MAX_COMPLAINTS.saturating_sub(*count)).map(|(at, wall)| {
            let start = memchr::memrchr(b'\n', &lines[..at]).map_or(0, |newline| newline + 1);
            let end = memchr::memchr(b'\n', &lines[at..]).map_or(lines.len(), |length| at + length);
            let [before, after] = [&lines[start..at], &lines[at..end]].map(String::from_utf8_lossy);
            let paths = named_paths(&before, &after).into_iter().map(|path| self.directory.join(path)).collect();
            Complaint { wall, paths }
        }));
        *count += complaints.len();
        complaints
    }
}

pub struct Complaint {
    wall: Wall,
    paths: Vec<PathBuf>,
}

impl Complaint {
    pub fn explain(&self, policy: &Policy, explain_path: ExplainPath<'_>) -> Option<Note> {
        let explain = |accesses: &[Access]| {
            let is_unseen = |access: &Access| !policy.brokered || *access == Access::Read;
            let accesses = Vec::from_iter(accesses.iter().copied().filter(is_unseen));
            self.paths.iter().find_map(|path| explain_path(&accesses, path))
        };
        match self.wall {
            Wall::Network => policy.explain_network(),
            Wall::Processes => policy.explain_processes(),
            Wall::Secret(lack) => policy.explain_lack(lack),
            Wall::NotPermitted => explain(&[Access::Write]).or_else(|| policy.explain_unix_sockets()),
            Wall::Files(accesses) => explain(accesses),
            Wall::ReadOnly => explain(&[Access::Write]).or_else(|| policy.explain_read_only_remote()),
        }
    }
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

#[cfg(test)]
mod tests {
    use super::named_paths;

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
