//! Gives each tool a home in which it can write, with the host's downloads in it, while the host's own stays untouched.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use run_code_policy::claims::Rank;
use run_code_policy::tools::HomeCopy;
use run_code_policy::variables::{is_secret, without_url_users};
use run_code_policy::{FileRule, Kind, Policy, Reason, Right, Source, expand, holds};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, ResolveFlags};

use super::Planner;
use super::tool_list::{Detour, Home, TOOLS, Tool};
use super::toolchains::matches;
use crate::state;

const XDG_PLACES: &[(&str, &str)] = &[
    ("~/.cache", "XDG_CACHE_HOME"),
    ("~/.config", "XDG_CONFIG_HOME"),
    ("~/.local/share", "XDG_DATA_HOME"),
    ("~/.local/state", "XDG_STATE_HOME"),
];

/// A tool's home on this machine.
pub(super) struct PlacedHome {
    /// The real path, if the tool has a place that can be made private.
    host: Option<PathBuf>,
    /// The same as the tool spells it. Cargo would build everything again for another spelling.
    spelled: Option<PathBuf>,
    private: PathBuf,
    detour: Detour,
}

/// Finds a key's value in a text of settings, in any format that has both on one line.
pub(super) fn value_of<'t>(text: &'t str, key: &str) -> Option<&'t str> {
    text.lines().rev().find_map(|line| {
        let rest =
            line.trim_start_matches([' ', '\t', '\u{feff}', '<', '"']).strip_prefix(key)?.trim_start_matches('"');
        let value = rest.strip_prefix(['=', ':', '>', ' ', '\t'])?.trim_start_matches(['=', ' ', '\t']);
        let quoted = value.strip_prefix(['"', '\'']).and_then(|rest| rest.split(['"', '\'']).next());
        quoted.or_else(|| Some(value.split('<').next()?.split(" #").next()?.trim()))
    })
}

/// Removes the files that were only made as mount points for settings which the host no longer has.
fn clear_mount_points(private: &Path, host: &Path) -> rustix::io::Result<()> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let directory = rustix::fs::openat2(CWD, private, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
    for entry in rustix::fs::Dir::read_from(&directory)?.flatten().filter(|entry| entry.file_type().is_file()) {
        let (name, found) =
            (entry.file_name(), rustix::fs::statat(&directory, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)?);
        let is_mount_point = found.st_size == 0 && Mode::from_raw_mode(found.st_mode) == Mode::RUSR;
        if is_mount_point && !host.join(std::ffi::OsStr::from_bytes(name.to_bytes())).exists() {
            rustix::fs::unlinkat(&directory, name, AtFlags::empty())?;
        }
    }
    Ok(())
}

impl Planner<'_> {
    /// Finds a place as the list of tools writes it. `settings` is the text of the tool's settings.
    pub(super) fn locate(&self, place: &str, settings: &str) -> Option<PathBuf> {
        let (place, home) = (Path::new(place), &self.project.home);
        if place.is_absolute() {
            return rustix::process::geteuid().is_root().then(|| place.to_owned());
        }
        let Some(name) = place.iter().next()?.to_str()?.strip_prefix('$') else {
            let moved =
                |(usual, name): &(&str, &str)| Some(self.machine.path(name)?.join(place.strip_prefix(usual).ok()?));
            return Some(XDG_PLACES.iter().find_map(moved).unwrap_or_else(|| expand(place, home, home)));
        };
        // Go takes the first of a list.
        let value = self.machine.variable(name).or_else(|| value_of(settings, name))?.split(':').next()?;
        let value =
            ["${user.home}", "${HOME}", "$HOME"].iter().fold(value.to_owned(), |value, own| value.replace(own, "~"));
        let start = Some(expand(value.as_ref(), "".as_ref(), home)).filter(|start| start.is_absolute())?;
        Some(start.iter().chain(place.iter().skip(1)).collect())
    }

    /// Reads a file of the user's settings. A run could have made one that it can write name any place.
    pub(super) fn users_text(&mut self, file: &Path) -> String {
        let is_users = self.follow(file).is_some_and(|found| !self.is_writable_here(&found.real));
        is_users.then(|| self.survey.text(file)).flatten().unwrap_or_default()
    }

    /// Plans every tool's home, and gives the installations that are shown.
    pub(super) fn add_tool_homes(&mut self) -> Vec<PathBuf> {
        let mut shown = Vec::new();
        for tool in TOOLS {
            let settings = self.settings_text(tool);
            let keeps_token = self.has_token_in_url(tool, &settings);
            for home in tool.homes {
                let place = home.places.iter().find_map(|place| self.locate(place, &settings));
                let shared = if keeps_token { &[] } else { home.shared };
                self.add_tool_home(&Home { shared, ..*home }, place);
            }
            for place in Vec::from_iter(tool.installations.iter().filter_map(|place| self.locate(place, ""))) {
                shown.extend(self.add_installation(&place));
            }
        }
        self.add_pnpm_store();
        self.keep_yarns_packages_in_project();
        shown
    }

    /// Reads the settings of the tool that has this program.
    pub(super) fn settings_of(&mut self, program: &str) -> String {
        TOOLS
            .iter()
            .rfind(|tool| tool.programs.contains(&program))
            .map(|tool| self.settings_text(tool))
            .unwrap_or_default()
    }

    fn settings_text(&mut self, tool: &Tool) -> String {
        let files = Vec::from_iter(tool.settings.iter().filter_map(|(file, ..)| self.locate(file, "")));
        Vec::from_iter(files.iter().map(|file| self.users_text(file))).join("\n")
    }

    /// Says whether a tool reaches its registry by a URL with a token in its path, which its cache would give away.
    fn has_token_in_url(&self, tool: &Tool, settings: &str) -> bool {
        let is_own = |name: &str| {
            tool.programs.iter().any(|program| name.to_ascii_lowercase().starts_with(&format!("{program}_")))
        };
        let variables = self.machine.env.iter().filter(|(name, _)| is_own(name)).map(|(_, value)| value.as_str());
        let words = variables
            .chain([settings])
            .flat_map(|text| text.split(|c: char| c.is_whitespace() || "\"'<>,".contains(c)));
        words
            .filter_map(|word| word.get(word.find("http")?..))
            .any(|url| url.contains("://") && is_secret("", &without_url_users(url)))
    }

    /// Says whether a place can be made private without the run's losing sight of the user's other files.
    fn can_be_private(&self, real: &Path) -> bool {
        self.uses_host_tools() && !self.project.is_home_or_above(real) && !holds(real, self.project.path())
    }

    pub(super) fn add_tool_home(&mut self, home: &Home, place: Option<PathBuf>) {
        let found = place.as_ref().and_then(|place| self.follow(place));
        let found = found.filter(|found| matches!(found.kind, None | Some(Kind::Directory)));
        let mut parts = Vec::new();
        for (found, pattern) in found.iter().flat_map(|found| home.shared.iter().map(move |pattern| (found, pattern))) {
            let places = match *pattern {
                "" => vec![found.real.clone()],
                // An install from a lock file needs only the contents.
                "_cacache" if !self.can_show_npm_index(&found.real.join(pattern)) => {
                    matches(self.survey, &found.real, "_cacache/content-*")
                }
                pattern => matches(self.survey, &found.real, pattern),
            };
            parts.extend(
                places
                    .iter()
                    .filter(|place| !holds(place, self.project.path()))
                    .filter_map(|place| self.show_toolchain(place)),
            );
        }
        let Some(private) = self.uses_host_tools().then(|| self.project.state.private_home(home.private)).flatten()
        else {
            return;
        };
        let found = found.filter(|found| self.can_be_private(&found.real));
        if let Some(found) = &found {
            self.show_links(found, Rank::Implied);
            if self.machine.namespaces {
                // If this fails, a tool meets an empty file of settings.
                let _ = clear_mount_points(&private, &found.real);
                self.claims.make_private(&found.real, private.clone(), Reason::ToolHome);
                for part in parts.iter().chain([&found.real]) {
                    let fallback =
                        part.strip_prefix(&found.real).ok().filter(|_| !matches!(home.detour, Detour::HostOr(_)));
                    self.layer(part, fallback.map(|rest| private.iter().chain(rest).collect()));
                }
            }
        }
        self.tool_homes.push(PlacedHome {
            host: found.map(|found| found.real),
            spelled: place,
            private,
            detour: home.detour,
        });
    }

    pub(super) fn layer(&mut self, real: &Path, fallback: Option<PathBuf>) {
        if self.machine.namespaces && self.survey.kind(real) == Some(Kind::Directory) && self.can_be_private(real) {
            self.claims.layer(real, fallback);
        }
    }

    /// Shows a directory of installed programs under a layer. Without mounts, only a version manager's shims can be written.
    pub(super) fn add_installation(&mut self, place: &Path) -> Option<PathBuf> {
        let real = self.show_toolchain(place)?;
        self.layer(&real, None);
        let shims = real.join("shims");
        if !self.machine.namespaces && self.can_be_private(&real) && self.survey.kind(&shims) == Some(Kind::Directory) {
            let name = format!("shims-{}", &state::sha256(real.as_os_str().as_bytes())[..8]);
            let placed =
                |private| PlacedHome { host: Some(shims), spelled: None, private, detour: Detour::Redirect(None) };
            self.tool_homes.extend(self.project.state.private_home(&name).map(placed));
        }
        Some(real)
    }

    /// Drops each private directory that would have no mount point: an absent dot-entry of a home that is shown.
    pub(super) fn drop_unmountable_homes(&mut self, policy: &mut Policy) {
        let mut index = 1;
        while let Some(rule) = policy.files.get(index) {
            let has_room = |around: &FileRule| {
                matches!(around.source, Source::Replaced(_))
                    || (around.right == Right::Hidden && around.found.is_some())
            };
            let around = policy.files[..index].iter().rfind(|around| holds(&around.path, &rule.path));
            let is_private = rule.reason.is_private() && matches!(rule.source, Source::Replaced(_));
            if is_private
                && self.machine.namespaces
                && !around.is_some_and(has_room)
                && self.survey.kind(&rule.path).is_none()
            {
                let path = rule.path.clone();
                policy.files.retain(|other| !holds(&path, &other.path) || other.right == Right::Hidden);
            } else {
                index += 1;
            }
        }
    }

    /// Leads each tool that cannot write in its home to the private directory, and gives the tools' variables.
    pub(super) fn add_detours(&mut self, policy: &mut Policy) -> Vec<(&'static str, PathBuf)> {
        let mut variables = Vec::new();
        for PlacedHome { host, spelled, private, detour } in std::mem::take(&mut self.tool_homes) {
            let is_writable = |host: &PathBuf| {
                policy.writes_host(host) || (policy.namespaces && policy.right_at(host) == Right::Write)
            };
            if host.as_ref().is_some_and(is_writable) {
                if let Detour::Variable(name) | Detour::Empty(name) = detour {
                    variables.extend(spelled.map(|spelled| (name, spelled)));
                }
                continue;
            }
            let host = host.filter(|host| !self.denied.iter().any(|(denied, ..)| holds(denied, host)));
            let is_redirected = matches!(detour, Detour::Redirect(_));
            let is_copied =
                (is_redirected || matches!(detour, Detour::Variable(_))) && policy.brokered && !policy.namespaces;
            let copy = host.clone().filter(|_| is_copied).map(|host| HomeCopy {
                host,
                private: private.clone(),
                is_redirected,
            });
            variables.extend(match detour {
                Detour::Variable(name) | Detour::Empty(name) | Detour::EmptyInstead(name) => Some((name, private)),
                Detour::HostOr(name) => {
                    Some((name, host.filter(|host| self.survey.kind(host).is_some()).unwrap_or(private)))
                }
                Detour::Redirect(name) => name.filter(|_| copy.is_none()).map(|name| (name, private)),
            });
            policy.tools.copies.extend(copy);
        }
        variables
    }
}

#[cfg(test)]
mod tests {
    use super::value_of;

    #[test]
    fn a_key_is_found_in_each_format_as_people_save_it() {
        for text in [
            "\u{feff}cache=/a b\r\n",
            "cache = /old\n; cache = /x\ncache-dir = /y\n  cache = '/a b' # mine",
            "cache: /a b # mine",
            "\"cache\" \"/a b\"",
            "<settings>\n\t<cache>/a b</cache>\n</settings>",
        ] {
            assert_eq!(value_of(text, "cache"), Some("/a b"), "{text}");
        }
        assert_eq!(value_of("cached = 1\n# cache = 2", "cache"), None);
    }
}
