//! Whether a shell command is known to change nothing.
//!
//! It lists what is harmless, so a program or a piece of syntax that it does not know counts as
//! destructive. That costs one checkpoint, where the opposite mistake would cost someone's work.

/// These change no file, whatever their arguments.
const READERS: &[&str] = &[
    ":",
    "[",
    "basename",
    "cat",
    "cd",
    "cksum",
    "cmp",
    "comm",
    "cut",
    "df",
    "diff",
    "dirname",
    "du",
    "echo",
    "egrep",
    "false",
    "fgrep",
    "free",
    "grep",
    "head",
    "id",
    "jq",
    "ls",
    "md5sum",
    "nl",
    "nproc",
    "od",
    "printenv",
    "printf",
    "ps",
    "pwd",
    "readlink",
    "realpath",
    "seq",
    "sha1sum",
    "sha256sum",
    "sleep",
    "stat",
    "tac",
    "tail",
    "test",
    "tr",
    "true",
    "type",
    "uname",
    "uptime",
    "wc",
    "which",
    "whoami",
];
const GIT_READERS: &[&str] =
    &["blame", "cat-file", "describe", "diff", "log", "ls-files", "ls-tree", "rev-list", "rev-parse", "show", "status"];
const FIND_ACTIONS: &[&str] = &["-delete", "-exec", "-ok", "-fprint", "-fls"];
const HARMLESS_REDIRECTIONS: &[&str] = &[">/dev/null", "> /dev/null", ">&1", ">&2"];

pub fn only_reads(script: &str) -> bool {
    split(script).is_some_and(|commands| commands.iter().all(|words| is_reader(words)))
}

fn is_reader(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return true };
    // A variable or a brace could turn into any option.
    let lacks = |prefixes: &[&str]| {
        !arguments.iter().any(|word| word.contains(['$', '{']) || prefixes.iter().any(|start| word.starts_with(start)))
    };
    match (program.as_str(), arguments) {
        ("date" | "env" | "hostname", []) => true,
        ("find", _) => lacks(FIND_ACTIONS),
        ("rg", _) => lacks(&["--pre", "--hostname-bin"]),
        ("sort", _) => lacks(&["--"]) && !arguments.iter().any(|word| word.starts_with('-') && word.contains('o')),
        ("git", [verb, ..]) => GIT_READERS.contains(&verb.as_str()) && lacks(&["--ou", "--ext"]),
        ("sed", [quiet, lines, files @ ..]) => {
            let range = lines.strip_suffix('p').unwrap_or("?");
            let is_file = |word: &String| !word.starts_with(['-', '$', '{']);
            quiet == "-n" && range.chars().all(|c| c.is_ascii_digit() || c == ',') && files.iter().all(is_file)
        }
        (program, _) => READERS.contains(&program),
    }
}

/// The simple commands of a list or a pipeline. `None` for all other syntax.
fn split(script: &str) -> Option<Vec<Vec<String>>> {
    let mut commands = vec![Vec::new()];
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut rest = script;
    while let Some(character) = rest.chars().next() {
        let here = rest;
        rest = &rest[character.len_utf8()..];
        let mut ends_command = false;
        match (quote, character) {
            (Some(open), _) if open == character => {
                quote = None;
                continue;
            }
            (Some('\''), _) => {}
            (_, '`') => return None,
            (_, '$') if rest.starts_with(['(', '[', '{', '\'', '\\']) => return None,
            (_, '\\') => {
                let escaped = rest.chars().next().filter(|&escaped| escaped != '\n')?;
                rest = &rest[escaped.len_utf8()..];
                word.get_or_insert_default().push(escaped);
                continue;
            }
            (Some(_), _) => {}
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
                continue;
            }
            // A comment could hide a quote, and so could a here-document.
            (None, '(' | ')' | '<' | '#') => return None,
            (None, '>') => {
                let after = HARMLESS_REDIRECTIONS.iter().find_map(|harmless| here.strip_prefix(harmless))?;
                rest = (after.is_empty() || after.starts_with([' ', '\t', '\n', ';', '|', '&'])).then_some(after)?;
                word.take_if(|word| word == "1" || word == "2");
                continue;
            }
            (None, ' ' | '\t') => {
                commands.last_mut()?.extend(word.take());
                continue;
            }
            (None, ';' | '|' | '&' | '\n') => ends_command = true,
            (None, _) => {}
        }
        if ends_command {
            commands.last_mut()?.extend(word.take());
            commands.push(Vec::new());
        } else {
            word.get_or_insert_default().push(character);
        }
    }
    commands.last_mut()?.extend(word);
    quote.is_none().then_some(commands)
}

#[cfg(test)]
mod tests {
    use super::only_reads;

    const READING: &[&str] = &[
        "ls -la",
        "cd src && grep -rn 'rm -rf > x' . | head -5",
        "git log --oneline -3; git status",
        "cat \"a b\" 2>/dev/null || echo $HOME >&2",
        "find . -name '*.rs' | sort -u | wc -l",
        "sed -n 10,20p file",
        "rg install",
    ];
    const CHANGING: &[&str] = &[
        "rm x",
        "echo x > file",
        "echo x >>file",
        "echo x >/dev/null.bak",
        "echo x >&1x",
        "dd if=a of=b",
        "truncate -s0 a",
        "rmdir a",
        "find . -delete",
        "find . -de'le'te",
        "git restore .",
        "git diff --output=a",
        "npm ci",
        "sed -i s/a/b/ file",
        "sed -n 1p -i file",
        "sed -n 'w out' file",
        "sort -uo a a",
        "echo $(rm x)",
        "echo \"`rm x`\"",
        "cat <(rm x)",
        "env rm x",
        "PATH=. ls",
        "./ls",
        "ls # it's\nrm x # '",
        "echo $'\\''; rm x; echo \\'",
        "a-program-that-nobody-knows",
    ];

    #[test]
    fn a_list_only_reads_if_each_of_its_commands_does() {
        assert_eq!(READING.iter().find(|command| !only_reads(command)), None);
        assert_eq!(CHANGING.iter().find(|command| only_reads(command)), None);
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let mut commands: Vec<_> = (0..3).map(|_| READING[random.usize(..READING.len())]).collect();
            let joint = [";", " && ", "||", " | ", "\n", " & "][random.usize(..6)];
            assert!(only_reads(&commands.join(joint)), "{commands:?}");
            commands.insert(random.usize(..=3), CHANGING[random.usize(..CHANGING.len())]);
            assert!(!only_reads(&commands.join(joint)), "{commands:?}");
        }
    }
}
