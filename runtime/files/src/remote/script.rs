//! Calls shell functions about paths, and reads the errno out of a tool's complaint.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use run_code_policy::quote::shell_bytes;

use crate::{FileError, Result};

/// Runs a POSIX shell script in the environment, under the C locale. Gives its output if it
/// succeeds, and otherwise what it wrote to standard error.
pub type ScriptRunner = Arc<dyn Fn(Vec<u8>) -> std::io::Result<std::result::Result<Vec<u8>, Vec<u8>>> + Send + Sync>;

/// How glibc and musl end a complaint.
const COMPLAINTS: &[(&str, i32)] = &[
    ("no such file or directory", libc::ENOENT),
    ("permission denied", libc::EACCES),
    ("operation not permitted", libc::EPERM),
    ("file exists", libc::EEXIST),
    ("not a directory", libc::ENOTDIR),
    ("is a directory", libc::EISDIR),
    ("not empty", libc::ENOTEMPTY),
    ("read-only file system", libc::EROFS),
    ("no space left on device", libc::ENOSPC),
    ("quota exceeded", libc::EDQUOT),
    ("levels of symbolic links", libc::ELOOP),
    ("symbolic link loop", libc::ELOOP),
    ("name too long", libc::ENAMETOOLONG),
    ("resource busy", libc::EBUSY),
    ("text file busy", libc::ETXTBSY),
    ("cross-device link", libc::EXDEV),
    ("invalid argument", libc::EINVAL),
    ("file too large", libc::EFBIG),
    ("too many links", libc::EMLINK),
    ("no such device or address", libc::ENXIO),
    ("not supported", libc::ENOTSUP),
    ("not found", libc::ENOSYS),
];

fn errno_in(complaint: &[u8]) -> i32 {
    let text = String::from_utf8_lossy(complaint).to_lowercase();
    let of_line = |line: &str| {
        let by_uutils = || Some(line.strip_suffix(')')?.rsplit_once("(os error ")?.1);
        let stated = line.strip_prefix("errno ").or_else(by_uutils).and_then(|number| number.parse().ok());
        stated.or_else(|| COMPLAINTS.iter().find(|(words, _)| line.ends_with(words)).map(|(_, errno)| *errno))
    };
    // From the end, since a file's name may hold anything.
    text.lines().rev().find_map(of_line).unwrap_or(libc::EIO)
}

/// Calls a function of `library`, or any command, with the paths and then the words as its arguments.
pub fn call(runner: &ScriptRunner, library: &str, function: &str, paths: &[&Path], words: &[&str]) -> Result<Vec<u8>> {
    let mut script = [include_str!("common.sh"), library, function].concat().into_bytes();
    for argument in paths.iter().map(|path| path.as_os_str().as_bytes()).chain(words.iter().map(|word| word.as_bytes()))
    {
        if argument.contains(&0) {
            return Err(FileError::Os(libc::EINVAL));
        }
        script.push(b' ');
        script.extend(shell_bytes(argument));
    }
    runner(script)?.map_err(|complaint| FileError::Os(errno_in(&complaint)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_any_word_back() {
        let mut random = fastrand::Rng::with_seed(3);
        let word =
            |_| Vec::from_iter((0..random.usize(..12)).map(|_| *random.choice(b"'\"\\$` \n*;#-a\x81\xff").unwrap()));
        let words = Vec::from_iter((0..300).map(word));
        let quoted = Vec::from_iter(words.iter().map(|word| shell_bytes(word))).join(&b' ');
        let script = [&b"printf '%s\\000' "[..], &quoted].concat();
        let output =
            std::process::Command::new("sh").arg("-c").arg(std::ffi::OsStr::from_bytes(&script)).output().unwrap();
        assert_eq!(output.stdout, [words.join(&0), vec![0]].concat());
    }

    #[test]
    fn a_name_cannot_pass_for_the_complaint() {
        assert_eq!(errno_in(b"mkdir: can't create '/a: File exists\nerrno 1\nb': Permission denied"), libc::EACCES);
        assert_eq!(errno_in(b"stat: Symbolic link loop"), libc::ELOOP);
        assert_eq!(errno_in(b"stat: cannot stat '(os error 1)': No such file or directory (os error 2)"), libc::ENOENT);
        assert_eq!(errno_in(b"something new"), libc::EIO);
    }
}
