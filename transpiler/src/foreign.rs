//! Recognises Python and shell, to tell their author what runs here.

use std::ops::Range;

use swc_core::ecma::ast::{Expr, Ident, Module, ModuleItem, Stmt};

use crate::SyntaxError;
use crate::text::{Lines, is_word_char, line_around};

#[derive(Clone, Copy)]
pub(crate) enum Language {
    Python,
    Shell,
    /// All that was seen is a `#` comment.
    Either,
}

/// Commands that make sense with no arguments.
const LONE_COMMANDS: &[&str] = &[
    "date", "df", "du", "env", "free", "hostname", "id", "ll", "ls", "make", "nproc", "printenv", "ps", "pwd",
    "pytest", "tree", "uname", "uptime", "whoami",
];

const OTHER_COMMANDS: &[&str] = &[
    "apt", "apt-get", "awk", "bash", "brew", "bun", "cargo", "cat", "cd", "chmod", "chown", "cp", "curl", "cut",
    "deno", "diff", "docker", "echo", "find", "gcc", "gh", "git", "go", "grep", "head", "jq", "kill", "kubectl", "ln",
    "mkdir", "mv", "node", "npm", "npx", "pip", "pip3", "pnpm", "printf", "python", "python3", "rg", "rm", "rmdir",
    "rustc", "sed", "seq", "sh", "sleep", "sort", "source", "ssh", "stat", "sudo", "tail", "tar", "touch", "tsc",
    "uniq", "unzip", "uv", "wc", "wget", "which", "xargs", "yarn",
];

impl Language {
    /// The language of a fence's tag or a shebang's interpreter, if it is a foreign one.
    pub fn named(label: &str) -> Option<Self> {
        let name = label.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        match name.to_ascii_lowercase().as_str() {
            "py" | "python" => Some(Self::Python),
            "bash" | "dash" | "fish" | "ksh" | "sh" | "shell" | "zsh" => Some(Self::Shell),
            _ => None,
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Python => {
                "This looks like Python, but only TypeScript and JavaScript run here. \
                 Rewrite it in one of them."
            }
            Self::Shell => {
                "This looks like shell, but only TypeScript and JavaScript run here. \
                 To run a command, write await $`...`, as in await $`ls -la`."
            }
            Self::Either => {
                "This looks like Python or shell, but only TypeScript and JavaScript run here. \
                 Comments start with //. To run a command, write await $`...`."
            }
        }
    }
}

/// Adds advice to a parser's error if the code looks foreign. Only the opening lines and the failing
/// one count, because JavaScript often holds other languages in its templates.
pub(crate) fn advise(source: &str, code: Range<usize>, mut error: SyntaxError) -> SyntaxError {
    let failing = (error.position)
        .and_then(|position| Lines::new(source).offset(source, position))
        .map(|offset| line_around(source, offset).trim());
    let opening = (source[code].lines().map(str::trim)).find(|line| !line.is_empty() && !line.starts_with('#'));
    let language = (failing.into_iter().chain(opening))
        .find_map(language_of_line)
        .or_else(|| failing.is_some_and(has_hash_comment).then_some(Language::Either));
    if let Some(language) = language {
        let message = error.message.trim_end_matches('.');
        error.message = format!("{message}. {}", language.advice());
    }
    error
}

fn has_hash_comment(line: &str) -> bool {
    line == "#" || line.starts_with("# ") || line.starts_with("##") || line.contains(" # ")
}

fn language_of_line(line: &str) -> Option<Language> {
    if is_shell(line) { Some(Language::Shell) } else { is_python(line).then_some(Language::Python) }
}

fn is_python(line: &str) -> bool {
    let line = line.split(" # ").next().unwrap_or(line).trim_end();
    let (keyword, rest) = line.split_at(line.find(|c| !is_word_char(c)).unwrap_or(line.len()));
    let is_dotted_names = |text: &str| text.chars().all(|c| is_word_char(c) || " .,".contains(c));
    let by_keyword = match keyword {
        "def" | "elif" | "except" | "raise" => rest.starts_with([' ', ':']) && !rest.starts_with(" ="),
        "async" => rest.starts_with(" def "),
        "from" => rest.contains(" import "),
        "import" => {
            let names = rest.split(';').next().unwrap_or(rest);
            names.starts_with(' ') && is_dotted_names(names) && !names.contains(" from")
        }
        "for" => rest.contains(" in ") && rest.contains(':') && !rest.trim_start().starts_with('('),
        "class" | "else" | "if" | "try" | "while" | "with" => rest.ends_with(':'),
        _ => false,
    };
    let has_f_string = ["(f\"", "(f'", "= f\"", "= f'"].iter().any(|start| line.contains(start));
    let is_javascript = matches!(keyword, "const" | "let" | "var") || line.contains("=>");
    let has_comprehension = (line.split_once(" for ")).is_some_and(|(head, tail)| {
        let targets = tail.split_once(" in ").map(|(targets, _)| targets);
        head.contains(['[', '(', '{']) && targets.is_some_and(is_dotted_names)
    });
    let has_lambda = ["(lambda ", "=lambda ", "= lambda "].iter().any(|start| line.contains(start));
    by_keyword || !is_javascript && (has_f_string || has_lambda || has_comprehension)
}

fn is_shell(line: &str) -> bool {
    let line = line.strip_prefix("$ ").unwrap_or(line);
    let (command, arguments) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    let command = command.trim_end_matches(';');
    let arguments = arguments.trim_start();
    let is_setting = |word: &str| {
        word.split_once('=').is_some_and(|(name, value)| {
            let is_upper_case = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
            !name.is_empty() && is_upper_case && !value.is_empty()
        })
    };
    match command {
        "export" => is_setting(arguments),
        "set" => arguments.starts_with('-'),
        "for" | "if" | "while" => line.contains("; do") || line.contains("; then"),
        _ if command.starts_with("./") || command.starts_with("/usr/bin/") => true,
        _ if is_setting(command) => is_command(arguments.split(' ').next().unwrap_or_default()),
        _ => is_command(command) && !arguments.starts_with(['=', '(', ':']),
    }
}

fn is_command(word: &str) -> bool {
    LONE_COMMANDS.contains(&word) || OTHER_COMMANDS.contains(&word)
}

/// The command name in a shell line that happens to parse, as `ls -la` and `cat /etc/hosts` do.
/// The program must declare nothing, so that the name cannot be a variable of its own.
pub(crate) fn parsed_command(program: &Module) -> Option<&Ident> {
    fn expression(item: &ModuleItem) -> Option<&Expr> {
        item.as_stmt().and_then(Stmt::as_expr).map(|statement| &*statement.expr)
    }
    let whole = expression(program.body.first()?)?;
    let mut leftmost = whole;
    while let Expr::Bin(binary) = leftmost {
        leftmost = &binary.left;
    }
    let name = leftmost.as_ident()?;
    let is_evident = match whole {
        Expr::Ident(_) => LONE_COMMANDS.contains(&&*name.sym),
        _ => is_command(&name.sym) && is_shell_operator(whole),
    };
    (is_evident && program.body.iter().all(|item| expression(item).is_some())).then_some(name)
}

/// Whether the operator right after the name is one that a command line has there. Some of the
/// names are also globals, so `which === undefined` and `cd && 1` are real JavaScript.
fn is_shell_operator(expression: &Expr) -> bool {
    use swc_core::ecma::ast::BinaryOp::{BitOr, Div, Gt, LogicalAnd, Mul, RShift, Sub};

    let mut binary = expression.as_bin();
    while let Some(left) = binary.and_then(|binary| binary.left.as_bin()) {
        binary = Some(left);
    }
    binary.is_some_and(|binary| match binary.op {
        Sub | Div | Mul | BitOr | Gt | RShift => true,
        LogicalAnd => (binary.left.as_ident()).is_some_and(|name| LONE_COMMANDS.contains(&&*name.sym)),
        _ => false,
    })
}
