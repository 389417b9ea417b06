//! What a model is told about `run_code`. Every word is paid for in each request, so it is short.

use run_code_config::credentials::{Credential, Source};
use run_code_config::{Backend, Config};
use run_code_policy::{Policy, Profile, Reach, Reason, Right};

use super::{ConfiguredPackage, Status};

const SNIPPET: &str = "Run TypeScript or JavaScript as an async function's body, with Node.js APIs, `import` and `require`. \
    The result is what it prints and returns. Each call starts fresh in the working directory.";
const GLOBALS: &str = "Globals: Node's, `print`, `fs` (fs-extra), `path`, `os`, `glob`, `sleep`, `retry`, `cd`, \
    `which`, `chalk`, and `image(bytesOrPath)` to see a picture.";
const SHELL: &str = "Shell, as in zx: (await $`ls ${dir}`).stdout. It quotes the values, and throws on failure unless you \
    add `.nothrow()`.";
const JOBS: &str = "Only `await jobs.start(name, command)` outlives a call; see `.logs`, `.wait`, `.stop`, `.list`.";
const WASI: &str =
    "`await wasi.run(pathOrBytes, {args, env, stdin})` runs a .wasm, and gives `{stdout, stderr, exitCode}`.";
const UNDO: &str = "`await undo(id?)` takes back a call's changes to files, commands' too.";
/// A longer list is cut; a refusal names the rest.
const MAX_LISTED: usize = 8;

pub fn describe(status: &Status, Config { policy, backend, credentials, .. }: &Config) -> String {
    let mut lines = vec![SNIPPET.to_owned(), GLOBALS.to_owned()];
    if policy.commands || status.unsandboxed {
        lines.extend([SHELL, JOBS].map(str::to_owned));
    }
    let (limits, seconds) = (status.limits, |milliseconds: u64| milliseconds as f64 / 1000.0);
    let wall = seconds(limits.timeout_ms);
    if status.unsandboxed {
        lines.push(format!("No sandbox: it runs on Node.js with all the user's rights. Default timeout: {wall} s."));
    } else {
        lines.push(WASI.to_owned());
        if *backend != Backend::Local {
            let place = backend.describe();
            lines.push(format!(
                "Commands, `fs`, `process.env` and localhost are those of {place}, not the user's machine."
            ));
        }
        if *backend == Backend::Local || backend.mounts_project() {
            lines.push(format!("Sandbox ({} profile): {}.", policy.profile, rights(policy, backend).join("; ")));
        }
        let (memory, cpu) = (limits.memory_mb, seconds(limits.cpu_ms));
        lines.push(format!("Limits, commands aside: {memory} MB, {cpu} s of CPU. Default timeout: {wall} s."));
    }
    let named = credentials.named.iter().map(credential_words).collect();
    lines.extend(listed("Credentials, whose placeholders work in HTTPS auth headers:", named).map(|line| line + "."));
    if policy.history.is_some() {
        lines.push(UNDO.to_owned());
    }
    if !status.packages.is_empty() {
        lines.push("npm packages, as globals:".to_owned());
        lines.extend(status.packages.iter().map(package_line));
    }
    lines.join("\n")
}

fn credential_words(Credential { name, hosts, source }: &Credential) -> String {
    let hosts = Vec::from_iter(hosts.iter().map(ToString::to_string)).join(" ");
    if matches!(source, Source::Git(_)) { format!("git's login ({hosts})") } else { format!("${name} ({hosts})") }
}

fn package_line(ConfiguredPackage { name, global, description, .. }: &ConfiguredPackage) -> String {
    let name = if name == global { String::new() } else { format!(" ({name})") };
    let on_one_line = |text: &String| format!(": {}", Vec::from_iter(text.split_whitespace()).join(" "));
    format!("- `{global}`{name}{}", description.as_ref().map(on_one_line).unwrap_or_default())
}

fn rights(policy: &Policy, backend: &Backend) -> Vec<String> {
    let files = match policy.profile {
        Profile::None => "no files",
        Profile::ReadOnly if backend.mounts_project() => "the project is mounted read-only; writes only to os.tmpdir()",
        _ if backend.mounts_project() => "the project is mounted at its own path; writes to it and os.tmpdir()",
        Profile::ReadOnly => "reads the project, the system and toolchains; writes only to os.tmpdir()",
        Profile::Workspace => "reads the project, the system and toolchains; writes to the project and os.tmpdir()",
        Profile::Host => "all the user's files",
    };
    let paths = |is_grant: bool, right: Right| {
        let rules = policy.files.iter().filter(|rule| match rule.reason {
            Reason::Granted => is_grant && rule.right == right,
            Reason::Denied(_) => !is_grant && rule.right == right,
            _ => false,
        });
        Vec::from_iter(rules.map(|rule| rule.path.to_string_lossy().into_owned()))
    };
    let mut rights = vec![files.to_owned()];
    rights.extend(listed("may read", paths(true, Right::Read)));
    rights.extend(listed("may write", paths(true, Right::Write)));
    rights.extend(listed("may not read", paths(false, Right::Hidden)));
    rights.extend(listed("may not write", paths(false, Right::Read)));
    rights.push(match policy.network.reach() {
        Reach::None => "no network".to_owned(),
        _ => listed("network only to", policy.network.listed_hosts()).unwrap_or_else(|| "network".to_owned()),
    });
    rights.extend(listed("may not reach", policy.network.denied_hosts()));
    rights.extend((!policy.commands).then(|| "no commands".to_owned()));
    rights
}

fn listed(words: &str, mut entries: Vec<String>) -> Option<String> {
    if entries.len() > MAX_LISTED {
        let rest = entries.drain(MAX_LISTED..).count();
        entries.push(format!("and {rest} more"));
    }
    (!entries.is_empty()).then(|| format!("{words} {}", entries.join(", ")))
}
