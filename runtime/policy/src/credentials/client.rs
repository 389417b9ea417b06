//! Tells the programs that a login is for from all others.
//!
//! A run can pass for any of them, so this grants nothing. It keeps a program that would not trust our certificate, such
//! as Java or a browser, from meeting it because the user happens to have a login for the same host.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    Git,
    Gh,
    /// npm, pip and their like.
    Installer,
    Other,
}

const INSTALLERS: &[&str] = &["npm", "npx", "pnpm", "pnpx", "yarn", "corepack", "pip", "pipx", "uv", "uvx"];

impl Client {
    /// Judges by `/proc/PID/cmdline`. An interpreter's script, or its module, is among the first words.
    pub fn of_command_line(line: &[u8]) -> Self {
        let line = String::from_utf8_lossy(line);
        let mut names = line.split('\0').take(3).map(|word| word.rsplit('/').next().unwrap_or(word));
        let program = names.next().unwrap_or_default();
        let is_interpreter = ["node", "python", "pypy"].iter().any(|name| program.starts_with(name));
        // npm writes its title over the arguments, and that may have a slash in it.
        let title = line.split([' ', '\0']).next().unwrap_or_default();
        match program {
            "gh" => Self::Gh,
            _ if program.starts_with("git-remote-http") || program == "git-lfs" => Self::Git,
            _ if is_installer(program) || is_installer(title) || (is_interpreter && names.any(is_installer)) => {
                Self::Installer
            }
            _ => Self::Other,
        }
    }

    /// Judges by the `User-Agent` of a request to the proxy. npm and pip send none there.
    pub fn of_user_agent(agent: Option<&str>) -> Self {
        match agent.map(|agent| agent.split('/').next().unwrap_or(agent)) {
            Some("git") => Self::Git,
            Some("Go-http-client") => Self::Gh,
            Some(name) if !is_installer(name) => Self::Other,
            _ => Self::Installer,
        }
    }
}

/// Takes `pip3.12`, `npm-cli.js` and `__pip-runner__.py` too.
fn is_installer(file: &str) -> bool {
    let stem = file.trim_start_matches('_').split(|character: char| !character.is_ascii_lowercase()).next();
    stem.is_some_and(|stem| INSTALLERS.contains(&stem))
}

#[cfg(test)]
mod tests {
    use super::Client::{self, *};

    #[test]
    fn knows_each_client_by_its_command_line() {
        for (line, client) in [
            ("/usr/lib/git-core/git-remote-https\0origin\0https://example.com/a", Git),
            ("gh\0pr\0list", Gh),
            ("npm install @scope/name\0\0\0", Installer),
            ("node\0/opt/pnpm/bin/pnpm.cjs\0add", Installer),
            ("/p/.venv/bin/python3\0/p/.venv/bin/pip3.12\0install", Installer),
            ("python\0-m\0pip\0install", Installer),
            ("python\0/lib/pip/__pip-runner__.py\0install", Installer),
            ("python\0pipeline.py", Other),
            ("curl\0https://example.com/npm", Other),
            ("java\0-jar\0gh", Other),
            ("", Other),
        ] {
            assert_eq!(Client::of_command_line(line.as_bytes()), client, "{line:?}");
        }
    }
}
