//! What the user can do about a refusal, and how each front says it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Entry, Limit, quote};

/// The way in which the user reaches the runtime. It decides which remedies they can act on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Front {
    /// The only front that has flags to pass.
    CommandLine,
    Pi,
    Mcp,
    #[default]
    Library,
}

/// One of the lists in `allow` and `deny`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum List {
    Read,
    Write,
    Net,
    Env,
    Login,
    /// Its only entry is `commands`.
    Unconfined,
}

impl fmt::Display for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Net => "net",
            Self::Env => "env",
            Self::Login => "login",
            Self::Unconfined => "unconfined",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    /// Add this entry to an `allow` list, of a call or of the config.
    Grant(List, String),
    /// Add these entries to the config's `allow`. A call's own would be refused.
    Configure(Vec<(List, String)>),
    /// Create this file, or with a slash this directory, and grant writing it. The kernel cannot grant what is absent.
    CreateAndGrant(String),
    /// Name this variable as a credential, or else grant it.
    HideOrGrant(String),
    AllowCommands,
    UseHostProfile,
    RemoveDeny(List, Entry),
    Raise(Limit),
    TrustProject,
    /// Nothing can be done in this session, which refuses to trust the project.
    TrustIsRefused,
    /// Name this directory as the project.
    NameProject(String),
    NameSprite,
    NameImage,
    NameRemoteDirectory,
    UseLocalBackend,
    /// A sentence that is the same on every front.
    Advice(String),
}

const OPENING: &str = "To allow it, the user can";

impl Remedy {
    /// Gives the entry of a call's `allow` that does what this advises, if there is one.
    pub fn for_call(&self) -> Option<(List, &str)> {
        match self {
            // What a call is granted is made for it.
            Self::CreateAndGrant(place) if kind_is_plain(place) => Some((List::Write, place.as_str())),
            Self::Grant(list, entry) => Some((*list, entry.as_str())),
            _ => None,
        }
        .filter(|(_, entry)| !looks_like_ours(entry))
    }

    /// Words it for a front. The words begin with a capital, and have no full stop.
    pub fn words(&self, front: Front) -> String {
        let (has_flags, can_ask) = (front == Front::CommandLine, matches!(front, Front::Pi | Front::Mcp));
        let flag_or = |flag: &str| if has_flags { format!("pass {flag} or ") } else { String::new() };
        let set = |flag: &str, line: &str| format!("{}put {line} in .pi/pi-run-code.json", flag_or(flag));
        let grant = |entries: &[(List, String)]| {
            let flag = |(list, entry): &(List, String)| format!("--allow-{list} {}", quote::shell_for_display(entry));
            set(&Vec::from_iter(entries.iter().map(flag)).join(" "), &allow_line(entries))
        };
        match self {
            _ if can_ask && let Some((list, entry)) = self.for_call() => {
                let entries = [(list, entry.to_owned())];
                let (line, config) = (allow_line(&entries), grant(&entries));
                format!(
                    r#"To allow it, call run_code with {line} and a "reason", which asks the user. Or the user can {config}"#
                )
            }
            Self::Grant(list, entry) => format!("{OPENING} {}", grant(&[(*list, entry.clone())])),
            Self::Configure(entries) => format!("{OPENING} {}", grant(entries)),
            Self::CreateAndGrant(place) => {
                let (kind, path) = place.strip_suffix('/').map_or(("file", &**place), |path| ("directory", path));
                format!(
                    "{OPENING} create the {kind} {}, and then {}",
                    quote::plain(path),
                    grant(&[(List::Write, path.to_owned())])
                )
            }
            Self::HideOrGrant(name) => {
                let (flag, key) = (quote::shell_for_display(&format!("{name}=HOST")), quote::json(name));
                let hidden = set(
                    &format!("--credential {flag}"),
                    &format!(r#""credentials": {{{key}: {{"hosts": ["HOST"]}}}}"#),
                );
                let shown = Self::Grant(List::Env, name.clone()).words(front);
                format!("{shown}. If it is a token for HTTPS, it can be used unseen: the user can {hidden}")
            }
            Self::AllowCommands => format!("{OPENING} {}", set("--allow-shell", r#""allow": {"shell": true}"#)),
            Self::UseHostProfile => format!("{OPENING} {}", set("--profile host", r#""profile": "host""#)),
            Self::RemoveDeny(list, entry) => format!("{OPENING} {}", removal(*list, entry, front)),
            Self::Raise(limit) => {
                let (flag, key) = match limit {
                    Limit::Memory => ("--memory-mb", "memoryMb"),
                    Limit::CommandMemory => ("--command-memory-mb", "commandMemoryMb"),
                    Limit::Cpu => ("--cpu-ms", "cpuMs"),
                    Limit::Timeout => ("--timeout-ms", "timeoutMs"),
                };
                let flag = if has_flags { format!("{flag}, or ") } else { String::new() };
                format!("The user can raise the limit with {flag}limits.{key} in the config")
            }
            Self::TrustProject => match front {
                Front::CommandLine => "The user can run `pi-run-code trust`, or pass --trust for one call".into(),
                Front::Pi => "The user can run /run-code trust".into(),
                Front::Mcp | Front::Library => "The user can run `pi-run-code trust` in the project".into(),
            },
            Self::TrustIsRefused => match front {
                Front::CommandLine => "Trust is refused for this session by --no-trust".into(),
                Front::Pi => "Trust is refused for this session, because Pi does not trust the project".into(),
                Front::Mcp | Front::Library => "Trust is refused for this session".into(),
            },
            Self::NameProject(path) if has_flags => {
                format!("Pass --project {} to leave them out", quote::shell_for_display(path))
            }
            Self::NameProject(_) => "The user can remove them there, or move this project out of that one".into(),
            Self::NameSprite => format!(r#"The user can {}set "sprite" in .pi/sprites.json"#, flag_or("--sprite NAME")),
            Self::NameImage => format!(
                r#"The user can {}set "image", "dockerfile" or "container" in "backend" of the config"#,
                flag_or("--image NAME or --container NAME,"),
            ),
            Self::NameRemoteDirectory => {
                let setting = if has_flags { "--sprite-cwd" } else { "backend.cwd in the config" };
                format!("Name a directory that exists there, with {setting} or the call's cwd")
            }
            Self::UseLocalBackend => {
                format!("The user can unset it, or {}", set("--backend local", r#""backend": "local""#))
            }
            Self::Advice(sentence) => sentence.clone(),
        }
    }
}

/// Says whether a call that names this absent place would get the right kind: a file has a dot, and a directory a slash.
fn kind_is_plain(place: &str) -> bool {
    place.rsplit('/').next().is_some_and(|name| name.is_empty() || name.contains('.'))
}

/// Writes entries as the `allow` of a config or a call.
fn allow_line(entries: &[(List, String)]) -> String {
    let lists =
        [List::Read, List::Write, List::Net, List::Env, List::Login, List::Unconfined].into_iter().filter_map(|list| {
            let own =
                Vec::from_iter(entries.iter().filter(|(each, _)| *each == list).map(|(_, entry)| quote::json(entry)));
            (!own.is_empty()).then(|| format!(r#""{list}": [{}]"#, own.join(", ")))
        });
    format!(r#""allow": {{{}}}"#, Vec::from_iter(lists).join(", "))
}

/// Knows our config and state by their usual names. Within a hidden place, a refusal's cause does not tell them apart.
/// This only chooses the words: `run-code-config` decides what a call may be granted.
fn looks_like_ours(path: &str) -> bool {
    let path = format!("{path}/");
    path.contains("/.pi/") || path.contains("/state/pi-run-code/")
}

fn removal(list: List, Entry { text, file }: &Entry, front: Front) -> String {
    let flag = format!("--deny-{list} {}", quote::shell_for_display(text));
    match (file, front) {
        (Some(file), _) => format!("remove {} from deny.{list} in {}", quote::json(text), quote::path(file)),
        (None, Front::CommandLine) => format!("drop {flag}"),
        (None, Front::Mcp | Front::Pi) => format!("drop {flag} from the command that starts the server"),
        (None, Front::Library) => format!("remove {} from the program's deny_{list}", quote::json(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_command_line_is_told_to_pass_a_flag() {
        for remedy in [
            Remedy::Grant(List::Net, "example.com".into()),
            Remedy::Configure(vec![(List::Env, "TOKEN".into())]),
            Remedy::CreateAndGrant("/new".into()),
            Remedy::HideOrGrant("TOKEN".into()),
            Remedy::AllowCommands,
            Remedy::UseHostProfile,
            Remedy::Raise(Limit::Memory),
            Remedy::TrustProject,
            Remedy::TrustIsRefused,
            Remedy::NameProject("/project".into()),
            Remedy::NameSprite,
            Remedy::NameImage,
            Remedy::NameRemoteDirectory,
            Remedy::UseLocalBackend,
        ] {
            let fronts = [Front::CommandLine, Front::Pi, Front::Mcp, Front::Library];
            assert_eq!(
                fronts.map(|front| remedy.words(front).contains(" --")),
                [true, false, false, false],
                "{remedy:?}"
            );
        }
    }
}
