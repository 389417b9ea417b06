//! Words an uncaught failure of `$` for a model. The error's own message stays as zx has it, for programs.

/// Gives nothing for any other message. `is_shown` says whether the run's output has a text already.
pub fn reword(message: &str, is_shown: impl Fn(&str) -> bool) -> Option<String> {
    let (stderr, rest) = message.strip_prefix("ProcessOutput: ")?.split_once("\n    at snippet.ts:")?;
    let (_, ending) = rest.split_once("\n    exit code: ")?;
    let (line, more) = ending.split_at(ending.find('\n').unwrap_or(ending.len()));
    // zx adds what the number means to the shell, such as "Misuse of shell builtins". Programs mean other things by it.
    let code = line.split(' ').next()?;
    let stderr = Some(stderr.trim_end()).filter(|text| !text.is_empty() && !is_shown(text));
    Some(format!(
        "a command failed, exit code: {code}{more}{}",
        stderr.map(|text| format!("\n{text}")).unwrap_or_default()
    ))
}
