//! Random operations on files, and the two programs that carry them out.

use fastrand::Rng;
use kit::project::Project;
use serde_json::{Value, json};

use crate::support::Undoable;

const NAMES: [&str; 4] = ["a", "b", "d", "e"];
const MODES: [u32; 8] = [0o755, 0o700, 0o750, 0o555, 0o644, 0o600, 0o444, 0];
/// So many of those leave a directory open.
const OPEN_MODES: usize = 4;

/// What both programs can do. An operation that is named twice is twice as likely.
const COMMON: &[&str] = &[
    "write",
    "write",
    "append",
    "create",
    "patch",
    "truncate",
    "mkdir",
    "mkdir",
    "rmdir",
    "unlink",
    "unlink",
    "rename",
    "rename",
    "rename",
    "link",
    "symlink",
    "chmod",
    "utimes",
    "removeAll",
    "copy",
    "fchmod",
    "ftruncate",
    "writeRemoved",
];
/// What only a system call can do.
const OF_COMMANDS: &[&str] = &[
    "exchange",
    "noReplace",
    "map",
    "mkfifo",
    "setxattr",
    "removexattr",
    "tmpfile",
    "atDirectory",
    "viaProc",
    "umask",
];

#[derive(Clone, Copy, Debug)]
pub enum Through {
    Fs,
    Commands,
}

/// A name in a directory that cannot be entered counts as one outside the project. So a seed has either hard links or
/// closed directories.
fn has_hard_links(seed: u64) -> bool {
    !seed.is_multiple_of(3)
}

/// Makes files, directories and links under the names that operations use.
pub fn fill(project: &Project, seed: u64) {
    let link = if has_hard_links(seed) { "ln" } else { "cp" };
    project.outside(&format!(
        "mkdir -p d/d d/e e; for f in a d/a d/b d/d/a e/a; do echo \"old $f\" >$f; done; chmod 755 d/b
         {link} d/a e/b; ln -s d/d b; ln -s a e/e; python3 -c 'import os; os.setxattr(\"a\", \"user.note\", b\"old\")'
         find . -exec touch -h -d 2020-01-01 {{}} +"
    ));
}

fn path(random: &mut Rng) -> String {
    let names =
        Vec::from_iter((0..random.choice([1, 1, 2, 2, 2, 3]).unwrap()).map(|_| NAMES[random.usize(..4)])).join("/");
    match random.u8(..40) {
        0 => names + "/",
        1 => names + "/.",
        2 => format!("./{names}"),
        3 | 4 => format!("d/../{names}"),
        _ => names,
    }
}

pub fn random_operations(random: &mut Rng, seed: u64, through: Through, count: usize) -> Value {
    let mut kinds = [COMMON, if matches!(through, Through::Commands) { OF_COMMANDS } else { &[] }].concat();
    kinds.retain(|kind| *kind != "link" || has_hard_links(seed));
    let modes = if has_hard_links(seed) { &MODES[..OPEN_MODES] } else { &MODES };
    let operation = |_| {
        let (kind, mode) = (random.choice(&kinds).unwrap(), random.choice(modes).unwrap());
        json!([kind, path(random), path(random), mode, "x".repeat(random.usize(1..9)) + &random.u16(..).to_string()])
    };
    (0..count).map(operation).collect()
}

/// Gives a program that carries out the operations, and prints each one's errno, or 0, as a line of JSON.
pub fn program(through: Through, operations: &Value) -> String {
    match through {
        Through::Fs => {
            format!("{}\nconsole.log(JSON.stringify({operations}.map(attempt)));", include_str!("programs/operate.js"))
        }
        Through::Commands => format!(
            "{}\nprint(json.dumps([attempt(*each) for each in {operations}]))",
            include_str!("programs/operate.py")
        ),
    }
}
