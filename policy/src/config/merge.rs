//! Adds the layers up, taking from an untrusted one only what tightens.

use std::path::{Path, PathBuf};

use super::sprites::{self, SpritesFile};
use super::{BackendLayer, ConfigFile, FILE_NAME, Layer, LimitSettings, PACKAGES, Package, PackageSet, Scope};
use crate::network::Pattern;
use crate::project::{Choice, expand};
use crate::survey::Survey;
use crate::{BackendFlags, ConfigError, Entry, Flags, Profile, Project, quote, trust};

/// The runtime's defaults. A project that asks for more needs trust.
const MEMORY_MB: u32 = 128;
const CPU_MS: u64 = 15_000;
const TIMEOUT_MS: u64 = 300_000;

/// A path in a list: absolute, but not yet resolved.
#[derive(Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub entry: Entry,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub profile: Profile,
    pub allow_read: Vec<Listed>,
    pub allow_write: Vec<Listed>,
    pub allow_net: Vec<Pattern>,
    pub allow_env: Vec<String>,
    pub allow_shell: bool,
    pub allow_tools: Vec<String>,
    pub deny_read: Vec<Listed>,
    pub deny_write: Vec<Listed>,
    pub deny_net: Vec<(Pattern, Entry)>,
    pub deny_env: Vec<Entry>,
    pub limits: LimitSettings,
    pub require_jail: bool,
    pub packages: Vec<PackageSet>,
    pub backend: BackendLayer,
    pub notes: Vec<String>,
    /// By the global `sprites.json`.
    selects_sprite: bool,
    /// The first untrusted `allow.net` list. It counts only if the network would otherwise be open.
    narrowing_hosts: Option<Vec<Pattern>>,
    /// The file that set `allow.shell` to false, if no later layer set it to true.
    shell_refused_in: Option<PathBuf>,
}

/// One thing that a layer would loosen or install.
pub struct Change {
    /// The end of "It would ...", safe to print.
    pub text: String,
    /// Set for an entry of `allow.net`, which may turn out to restrict.
    host: Option<Pattern>,
}

/// Where a layer comes from.
#[derive(Clone, Copy)]
struct Origin<'o> {
    file: Option<&'o Path>,
    /// Where its relative paths start.
    base: &'o Path,
    home: &'o Path,
}

impl Origin<'_> {
    fn entry(self, text: &str) -> Entry {
        Entry { text: text.to_owned(), file: self.file.map(Path::to_owned) }
    }

    fn paths(self, entries: &[String]) -> impl Iterator<Item = Listed> {
        entries
            .iter()
            .map(move |text| Listed { path: expand(Path::new(text), self.base, self.home), entry: self.entry(text) })
    }
}

fn patterns(entries: &[String]) -> impl Iterator<Item = (Pattern, &String)> {
    entries.iter().filter_map(|text| Some((Pattern::parse(text).ok()?, text)))
}

impl Merged {
    pub fn load(
        project: &Project,
        flags: &Flags,
        backend: &BackendFlags,
        survey: &mut Survey,
    ) -> Result<Self, ConfigError> {
        let from_flags = Layer::of_flags(flags, backend)?;
        let home = &project.home;
        let mut merged = Self::before_project(project, survey)?;
        let mut untrusted = None;
        if let Some(config) = ConfigFile::of_project(project.path(), survey)? {
            let origin = Origin { file: Some(&config.path), base: project.path(), home };
            if !flags.no_trust && (flags.trust || trust::is_trusted(project, &config, survey)) {
                merged.apply(&config.layer, origin);
                merged.add_packages(&config.layer, Scope::Project, &project.path().join(".pi"));
            } else {
                let mut changes = merged.loosened_by(&config.layer);
                if !flags.no_trust && trust::is_backend_trusted(project, &config, survey) {
                    let made = merged.backend.changed_by(&config.layer.backend, merged.selects_sprite);
                    changes.retain(|change| !made.contains(&change.text));
                    merged.backend.add_file(&config.layer.backend, project.path(), home);
                }
                // Under `mcp` the default is lower, and a file that needs no trust must not raise it.
                merged.limits.timeout_ms = merged.limits.timeout_ms.or(flags.default_timeout_ms);
                merged.tighten(&config.layer, origin);
                untrusted = Some((config.path, changes));
            }
        }
        merged.apply(&from_flags, Origin { file: None, base: project.cwd(), home });
        if flags.unsandboxed {
            merged.lift_restrictions();
        }
        merged.finish();
        if let Some((file, mut ignored)) = untrusted {
            ignored.retain(|change| !merged.has_made(change));
            merged.notes.extend((!ignored.is_empty()).then(|| untrusted_note(&file, &ignored, flags.no_trust)));
        }
        Ok(merged)
    }

    /// Whether all of `config` applies without trust, as long as no flag is given.
    pub fn only_narrowed_by(mut self, config: &ConfigFile, project: &Project) -> bool {
        let changes = self.loosened_by(&config.layer);
        self.tighten(&config.layer, Origin { file: Some(&config.path), base: project.path(), home: &project.home });
        self.finish();
        changes.iter().all(|change| self.has_made(change))
    }

    fn has_made(&self, change: &Change) -> bool {
        change.host.as_ref().is_some_and(|host| self.allow_net.contains(host))
    }

    /// All that the project's own file is added to.
    pub fn before_project(project: &Project, survey: &mut Survey) -> Result<Self, ConfigError> {
        let selects_sprite = sprites::selects_sprite(SpritesFile::global(project, survey)?.as_slice());
        let mut merged = Self { profile: Profile::Workspace, selects_sprite, ..Self::default() };
        if let Some(config) = ConfigFile::read(project.agent_dir().join(FILE_NAME), survey)? {
            merged.apply(&config.layer, Origin { file: Some(&config.path), base: project.path(), home: &project.home });
            merged.add_packages(&config.layer, Scope::Global, project.agent_dir());
        }
        if project.choice == Choice::Marker {
            merged.inherit(project, survey)?;
        }
        Ok(merged)
    }

    /// A run can make any directory of its project look like a project, by adding `.git` or `.pi/`.
    /// So what restricted the runs of an enclosing project goes on restricting.
    fn inherit(&mut self, project: &Project, survey: &mut Survey) -> Result<(), ConfigError> {
        let mut enclosing = Vec::from_iter(project.enclosing());
        enclosing.retain(|directory| survey.kind(&project.state.record_of(directory)).is_some());
        for list in [&mut self.deny_read, &mut self.deny_write] {
            let rebased = |base: &&Path| {
                let again = |Listed { entry, .. }: &Listed| Listed {
                    path: expand(Path::new(&entry.text), base, &project.home),
                    entry: entry.clone(),
                };
                Vec::from_iter(list.iter().map(again))
            };
            let more = Vec::from_iter(enclosing.iter().flat_map(rebased));
            list.extend(more);
        }
        for base in enclosing.into_iter().rev() {
            let Some(config) = ConfigFile::of_project(base, survey)? else { continue };
            self.tighten(&config.layer, Origin { file: Some(&config.path), base, home: &project.home });
            self.notes.push(format!(
                "The restrictions in {} apply too, because this project lies inside that one. Pass --project {} to leave them out.",
                quote::path(&config.path),
                quote::shell(&project.path().to_string_lossy()),
            ));
        }
        Ok(())
    }

    fn apply(&mut self, layer: &Layer, origin: Origin<'_>) {
        self.add_denials(layer, origin);
        self.profile = layer.profile.unwrap_or(self.profile);
        self.allow_read.extend(origin.paths(&layer.allow.read));
        self.allow_write.extend(origin.paths(&layer.allow.write));
        self.allow_net.extend(patterns(&layer.allow.net).map(|(pattern, _)| pattern));
        self.allow_env.extend_from_slice(&layer.allow.env);
        self.allow_tools.extend_from_slice(&layer.allow.tools);
        if layer.allow.shell == Some(true) {
            (self.allow_shell, self.shell_refused_in) = (true, None);
        }
        match origin.file {
            Some(_) => self.backend.add_file(&layer.backend, origin.base, origin.home),
            None => self.backend.add(layer.backend.clone()),
        }
        self.require_jail = layer.require_jail.unwrap_or(self.require_jail);
        self.limits = LimitSettings {
            memory_mb: layer.limits.memory_mb.or(self.limits.memory_mb),
            cpu_ms: layer.limits.cpu_ms.or(self.limits.cpu_ms),
            timeout_ms: layer.limits.timeout_ms.or(self.limits.timeout_ms),
        };
    }

    fn tighten(&mut self, layer: &Layer, origin: Origin<'_>) {
        fn lower<T: Ord + Copy>(limit: &mut Option<T>, asked: Option<T>, default: T) {
            *limit = asked.filter(|&asked| asked < limit.unwrap_or(default)).or(*limit);
        }
        self.add_denials(layer, origin);
        self.profile = layer.profile.map_or(self.profile, |asked| asked.min(self.profile));
        self.require_jail |= layer.require_jail == Some(true);
        lower(&mut self.limits.memory_mb, layer.limits.memory_mb, MEMORY_MB);
        lower(&mut self.limits.cpu_ms, layer.limits.cpu_ms, CPU_MS);
        lower(&mut self.limits.timeout_ms, layer.limits.timeout_ms, TIMEOUT_MS);
        if !layer.allow.net.is_empty() {
            self.narrowing_hosts
                .get_or_insert_with(|| patterns(&layer.allow.net).map(|(pattern, _)| pattern).collect());
        }
    }

    fn add_denials(&mut self, layer: &Layer, origin: Origin<'_>) {
        self.deny_read.extend(origin.paths(&layer.deny.read));
        self.deny_write.extend(origin.paths(&layer.deny.write));
        self.deny_net.extend(patterns(&layer.deny.net).map(|(pattern, text)| (pattern, origin.entry(text))));
        self.deny_env.extend(layer.deny.env.iter().map(|text| origin.entry(text)));
        if layer.allow.shell == Some(false) {
            (self.allow_shell, self.shell_refused_in) = (false, origin.file.map(Path::to_owned));
        }
    }

    /// The later file wins a package, and a global's name.
    fn add_packages(&mut self, layer: &Layer, scope: Scope, beside: &Path) {
        let packages = Vec::from_iter(layer.packages());
        for earlier in &mut self.packages {
            let is_overridden =
                |old: &mut Package| packages.iter().any(|new| new.variable == old.variable || new.name == old.name);
            earlier.shadowed.extend(earlier.packages.extract_if(.., is_overridden));
        }
        self.packages.push(PackageSet { scope, directory: beside.join(PACKAGES), packages, shadowed: Vec::new() });
        self.packages.retain(|set| !set.packages.is_empty());
    }

    fn lift_restrictions(&mut self) {
        self.profile = Profile::Host;
        self.deny_read.clear();
        self.deny_write.clear();
        self.deny_net.clear();
        self.deny_env.clear();
        self.shell_refused_in = None;
    }

    fn finish(&mut self) {
        if self.profile == Profile::Workspace && self.allow_net.is_empty() {
            self.allow_net = self.narrowing_hosts.take().unwrap_or_default();
        }
        if let Some(file) = self.shell_refused_in.as_deref().filter(|_| self.profile != Profile::None) {
            self.notes.push(format!(
                "\"shell\": false in {} does not stop commands, because allow only adds to the {} profile. \
                 Only the none profile runs no commands.",
                quote::path(file),
                self.profile,
            ));
        }
    }

    /// What `layer` would loosen or install if it were added.
    pub fn loosened_by(&self, layer: &Layer) -> Vec<Change> {
        let mut changes = Vec::new();
        if let Some(profile) = layer.profile.filter(|&asked| asked > self.profile) {
            changes.push(format!("use the {profile} profile in place of {}", self.profile));
        }
        changes.extend(self.backend.changed_by(&layer.backend, self.selects_sprite));
        let allow = &layer.allow;
        for (verb, entries) in [
            ("allow reading", &allow.read),
            ("allow writing", &allow.write),
            ("pass on the variable", &allow.env),
            ("allow calling, outside the jail, the tool", &allow.tools),
        ] {
            changes.extend(entries.iter().map(|entry| format!("{verb} {}", quote::json(entry))));
        }
        if allow.shell == Some(true) && !self.allow_shell {
            changes.push("allow commands".into());
        }
        if layer.require_jail == Some(false) && self.require_jail {
            changes.push("allow runs without the whole jail (requireJail)".into());
        }
        let (asked, now) = (layer.limits, self.limits);
        for (key, asked, now) in [
            ("memoryMb", asked.memory_mb.map(u64::from), now.memory_mb.unwrap_or(MEMORY_MB).into()),
            ("cpuMs", asked.cpu_ms, now.cpu_ms.unwrap_or(CPU_MS)),
            ("timeoutMs", asked.timeout_ms, now.timeout_ms.unwrap_or(TIMEOUT_MS)),
        ] {
            changes.extend(
                asked.filter(|&asked| asked > now).map(|asked| format!("raise limits.{key} from {now} to {asked}")),
            );
        }
        changes.extend(layer.packages().map(|package| {
            let scripts = if package.scripts { ", and run its install scripts outside the jail" } else { "" };
            let (name, version, variable) = (package.name, quote::json(&package.version), package.variable);
            format!("install the package {name} at {version} as the global {variable}{scripts}")
        }));
        let hosts = patterns(&allow.net).map(|(host, text)| Change {
            text: format!("allow connecting to {}", quote::json(text)),
            host: Some(host),
        });
        changes.into_iter().map(|text| Change { text, host: None }).chain(hosts).collect()
    }
}

fn untrusted_note(file: &Path, changes: &[Change], is_refused: bool) -> String {
    const SHOWN: usize = 8;
    let mut listed =
        Vec::from_iter(changes.iter().take(SHOWN).map(|change| String::from_iter(change.text.chars().take(200))));
    if changes.len() > SHOWN {
        listed.push(format!("and {} more", changes.len() - SHOWN));
    }
    let remedy = trust_remedy(is_refused);
    format!(
        "{} is not trusted, so it only restricts. What it would loosen is ignored: {}. {remedy}",
        quote::path(file),
        listed.join("; "),
    )
}

pub fn trust_remedy(is_refused: bool) -> &'static str {
    if is_refused {
        "Trust is refused for this session (--no-trust, or Pi does not trust the project)."
    } else {
        "The user can run `pi-run-code trust` (in Pi, /run-code trust), or pass --trust for one call."
    }
}
