//! Adds up the layers: the global file, the project's file, and the flags. An untrusted layer only restricts.

use std::path::{Path, PathBuf};

use run_code_policy::{Note, Profile, Remedy, Topic, expand, quote};

use crate::file::{ConfigFile, FILE_NAME};
use crate::project::Choice;
use crate::settings::{Change, Deny, Listed, Origin, Setting, Settings};
use crate::sprites::{self, SpritesFile};
use crate::survey::Survey;
use crate::{BackendKind, ConfigError, Flags, Project, Scope, trust};

pub struct Merged {
    pub settings: Settings,
    pub notes: Vec<Note>,
    /// The project's file, if it chooses a remote back end and is ignored.
    pub ignored_backend: Option<PathBuf>,
}

/// Describes the config file of the project at `base`.
fn origin<'o>(config: &'o ConfigFile, base: &'o Path, project: &'o Project) -> Origin<'o> {
    Origin { file: Some(&config.path), scope: Scope::Project, base, home: &project.home }
}

impl Merged {
    pub fn load(project: &Project, flags: &Flags, survey: &mut Survey) -> Result<Self, ConfigError> {
        let from_flags = flags.layer()?;
        let mut merged = Self::before_project(project, flags.default_timeout_ms, survey)?;
        let settings = &mut merged.settings;
        let mut untrusted = None;
        if let Some(config) = ConfigFile::of_project(project.path(), survey)? {
            let origin = origin(&config, project.path(), project);
            if !flags.no_trust && (flags.trust || trust::is_trusted(project, &config, survey)) {
                settings.apply(&config.layer, origin);
            } else {
                let mut layer = config.layer.clone();
                let is_kept = !flags.no_trust && trust::is_backend_trusted(project, &config, survey);
                layer.backend.take_if(|_| is_kept).inspect(|backend| settings.backend.apply(backend, origin));
                let changes = settings.loosened_by("", &layer);
                let is_remote = |change: &Change| matches!(change, Change::Place(kind) if *kind != BackendKind::Local);
                merged.ignored_backend = changes.iter().any(is_remote).then(|| config.path.clone());
                untrusted = Some((config.path.clone(), changes));
                settings.restrict(&layer, origin);
            }
        }
        let (base, home) = (project.cwd(), &project.home);
        settings.apply(&from_flags, Origin { file: None, scope: Scope::Project, base, home });
        settings.credentials.deny(&settings.deny.env.entries);
        if flags.unsandboxed {
            (settings.profile, settings.deny, settings.allow.shell.refused_in) = (Profile::Host, Deny::default(), None);
        }
        merged.finish();
        if let Some((file, mut ignored)) = untrusted {
            ignored.retain(|change| !merged.has_made(change));
            merged.notes.extend((!ignored.is_empty()).then(|| untrusted_note(&file, &ignored, flags)));
        }
        Ok(merged)
    }

    /// Says whether all of `config` applies without trust, as long as no flag is given.
    pub fn only_narrowed_by(mut self, config: &ConfigFile, project: &Project) -> bool {
        let changes = self.settings.loosened_by("", &config.layer);
        self.settings.restrict(&config.layer, origin(config, project.path(), project));
        self.finish();
        changes.iter().all(|change| self.has_made(change))
    }

    fn has_made(&self, change: &Change) -> bool {
        matches!(change, Change::Host(host, _) if self.settings.allow.net.entries.contains(host))
    }

    /// Adds up all that comes before the project's own file.
    pub fn before_project(
        project: &Project,
        default_timeout_ms: Option<u64>,
        survey: &mut Survey,
    ) -> Result<Self, ConfigError> {
        let mut settings = Settings::default();
        settings.limits.timeout_ms.value = default_timeout_ms.unwrap_or(settings.limits.timeout_ms.value);
        settings.backend.selects_sprite = sprites::selects_sprite(SpritesFile::global(project, survey)?.as_slice());
        if let Some(config) = ConfigFile::read(project.agent_dir().join(FILE_NAME), survey)? {
            settings.apply(&config.layer, Origin { scope: Scope::Global, ..origin(&config, project.path(), project) });
        }
        let mut merged = Self { settings, notes: Vec::new(), ignored_backend: None };
        if project.choice == Choice::Marker {
            merged.inherit(project, survey)?;
        }
        Ok(merged)
    }

    /// Keeps the restrictions of each enclosing project, since its runs can make any of its directories look like a
    /// project by adding `.git` or `.pi/`.
    fn inherit(&mut self, project: &Project, survey: &mut Survey) -> Result<(), ConfigError> {
        let mut enclosing = Vec::from_iter(project.enclosing());
        enclosing.retain(|directory| survey.kind(&project.state.record_of(directory)).is_some());
        for list in [&mut self.settings.deny.read.entries, &mut self.settings.deny.write.entries] {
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
            self.settings.restrict(&config.layer, origin(&config, base, project));
            let file = quote::path(&config.path);
            let fact = format!("The restrictions in {file} apply too, because this project lies inside that one.");
            self.notes
                .push(Note::config(fact).with(Remedy::NameProject(project.path().to_string_lossy().into_owned())));
        }
        Ok(())
    }

    /// Settles what depends on the final profile.
    fn finish(&mut self) {
        let Settings { profile, allow, .. } = &mut self.settings;
        if *profile == Profile::Workspace && allow.net.entries.is_empty() {
            allow.net.entries = allow.net.narrowing.take().unwrap_or_default();
        }
        if let Some(file) = allow.shell.refused_in.as_deref().filter(|_| *profile != Profile::None) {
            self.notes.push(Note::config(format!(
                "\"shell\": false in {} does not stop commands, because allow only adds to the {profile} profile. \
                 Only the none profile runs no commands.",
                quote::path(file),
            )));
        }
    }
}

fn untrusted_note(file: &Path, changes: &[Change], flags: &Flags) -> Note {
    const SHOWN: usize = 8;
    let shortened = |change: &Change| String::from_iter(change.to_string().chars().take(200));
    let mut listed = Vec::from_iter(changes.iter().take(SHOWN).map(shortened));
    if changes.len() > SHOWN {
        listed.push(format!("and {} more", changes.len() - SHOWN));
    }
    let (file, listed) = (quote::path(file), listed.join("; "));
    trust_note(
        format!("{file} is not trusted, so it only restricts. What it would loosen is ignored: {listed}."),
        flags,
    )
}

pub fn trust_note(fact: String, flags: &Flags) -> Note {
    Note::new(Topic::Trust, fact).with(if flags.no_trust { Remedy::TrustIsRefused } else { Remedy::TrustProject })
}
