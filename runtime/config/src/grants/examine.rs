//! Turns a call's `allow` into the grants that it still lacks, or finds why it cannot have them.

use std::path::{Path, PathBuf};

use run_code_policy::variables::{self, VariablePolicy};
use run_code_policy::{
    Access, Cause, Denial, Kind, List, Note, Pattern, Policy, Profile, Remedy, Right, expand, quote,
};

use super::own::OwnPlaces;
use super::warnings::Comparison;
use super::{Allow, Grant};
use crate::shape::check_path;
use crate::survey::Survey;
use crate::{Backend, Config, ConfigError, Flags, Machine, Project};

/// Nobody reads a longer list before saying yes.
const MAX_ENTRIES: usize = 20;
const MAX_ENTRY_BYTES: usize = 1024;
const SHOWN_CHARACTERS: usize = 100;

/// A grant that a call lacks.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub grant: Grant,
    /// What it allows, on one line that is safe to print.
    pub words: String,
    pub warnings: Vec<&'static str>,
}

#[derive(Debug)]
pub enum GrantError {
    Invalid(String),
    /// No answer of the user's could allow it.
    Refused(Note),
    Config(ConfigError),
}

impl From<Box<Denial>> for GrantError {
    fn from(denial: Box<Denial>) -> Self {
        Self::Refused(Note::of_denial("allow cannot grant this", *denial))
    }
}

/// Quotes the start of what a call wrote.
fn excerpt(entry: &str) -> String {
    let more = entry.chars().nth(SHOWN_CHARACTERS).map(|_| '…');
    quote::json(&String::from_iter(entry.chars().take(SHOWN_CHARACTERS).chain(more)))
}

fn invalid(list: List, entry: &str, problem: &str) -> GrantError {
    GrantError::Invalid(format!("allow.{list} has {}: {problem}", excerpt(entry)))
}

fn ours(place: &Path) -> GrantError {
    GrantError::Refused(Note::run(format!(
        "allow cannot open {}, which decides what later runs may do. Ask for a path apart from it, or leave it to the user.",
        quote::path(place)
    )))
}

fn source_of_credential(place: &Path) -> GrantError {
    GrantError::Refused(Note::run(format!(
        "allow cannot open {}, which holds a credential. Runs can use that already, without seeing it.",
        quote::path(place)
    )))
}

fn access_of(list: List) -> (Access, Right) {
    if list == List::Write { (Access::Write, Right::Write) } else { (Access::Read, Right::Read) }
}

/// Says whether a run has this machine's own file. A private stand-in, or a copy without credentials, is not that.
fn has_file(policy: &Policy, grant: &Grant) -> bool {
    let path = grant.path();
    match grant.list {
        List::Write => policy.writes_host(path),
        _ => policy.right_at(path) > Right::Hidden && policy.host_path(path) == path,
    }
}

impl Wanted {
    pub fn hosts(pattern: &Pattern) -> Self {
        let many =
            pattern.only_host().is_none().then_some("Wide: these are many hosts, and it can send any what it reads.");
        let grant = Grant { list: List::Net, entry: pattern.to_string() };
        Self { words: format!("Connect to {}", quote::plain(&grant.entry)), grant, warnings: Vec::from_iter(many) }
    }
}

pub struct Examiner<'e> {
    /// What a run would get without the call's `allow`.
    pub config: &'e Config,
    pub project: &'e Project,
    pub flags: &'e Flags,
    pub machine: &'e Machine,
}

impl Examiner<'_> {
    /// Gives what `allow` adds. If that is nothing, there is nothing to ask.
    pub fn examine(&self, allow: &Allow) -> Result<Vec<Wanted>, GrantError> {
        if allow.entries().count() > MAX_ENTRIES {
            let problem = format!("allow has more than {MAX_ENTRIES} entries; name a directory, or ask for less");
            return Err(GrantError::Invalid(problem));
        }
        let survey = &mut Survey::new();
        let own = OwnPlaces::find(self.project, self.machine, survey).with_those_of(&self.config.policy);
        let mut wanted = Vec::new();
        for (list, entry) in allow.entries() {
            match list {
                _ if entry.len() > MAX_ENTRY_BYTES => return Err(invalid(list, entry, "that is too long")),
                List::Read | List::Write => wanted.extend(self.file(list, entry, &own, survey)?),
                List::Net => wanted.extend(self.hosts(entry)?),
                List::Env => wanted.extend(self.variables(entry)?),
                // These are asked for when they are needed.
                List::Login | List::Unconfined => {}
            }
        }
        wanted.sort_by(|one, other| one.grant.cmp(&other.grant));
        wanted.dedup_by(|one, other| one.grant == other.grant);
        if !wanted.is_empty() {
            self.try_out(&mut wanted, &own, survey)?;
        }
        Ok(wanted)
    }

    fn file(
        &self,
        list: List,
        entry: &str,
        own: &OwnPlaces,
        survey: &mut Survey,
    ) -> Result<Option<Wanted>, GrantError> {
        check_path(entry).map_err(|problem| invalid(list, entry, &problem))?;
        let Config { policy, backend, .. } = self.config;
        // An environment's files need no grant, and it can be given none of this machine's.
        if *backend != Backend::Local && !backend.mounts_project() {
            return Ok(None);
        }
        let resolved = survey.resolve(&expand(Path::new(entry), self.project.cwd(), self.project.home()));
        if resolved.kind == Some(Kind::Link) {
            return Err(invalid(list, entry, "its symlinks lead in a circle"));
        }
        let real =
            resolved.real.to_str().ok_or_else(|| invalid(list, entry, "it leads to a path that is not UTF-8"))?;
        let grant = Grant { list, entry: real.to_owned() };
        if has_file(policy, &grant) {
            return Ok(None);
        }
        if let Some(place) = own.over(&grant, survey) {
            return Err(ours(&place));
        }
        if let Some(source) = self.config.credentials.sources.iter().find(|source| *source == grant.path()) {
            return Err(source_of_credential(source));
        }
        let verb = if list == List::Write { "Read and write" } else { "Read" };
        let what = match resolved.kind {
            Some(Kind::Directory) => "all in ",
            Some(_) => "",
            None => "what will be at ",
        };
        let spelled =
            if resolved.links.is_empty() { String::new() } else { format!(" (where {} leads)", excerpt(entry)) };
        Ok(Some(Wanted { words: format!("{verb} {what}{}{spelled}", quote::plain(real)), grant, warnings: Vec::new() }))
    }

    fn hosts(&self, entry: &str) -> Result<Option<Wanted>, GrantError> {
        let pattern = Pattern::parse(entry).map_err(|problem| invalid(List::Net, entry, &problem))?;
        let network = &self.config.policy.network;
        // No entry names port 0, so only one about all ports refuses it.
        match pattern.only_host().map(|host| network.check_host(&host, pattern.port.unwrap_or(0))) {
            Some(Ok(())) => Ok(None),
            Some(Err(denial)) if !matches!(denial.cause, Cause::UnlistedHost | Cause::NoNetwork(_)) => {
                let fact = format!("allow cannot grant {pattern}: {}.", denial.cause);
                Err(GrantError::Refused(Note::run(fact).with(denial.remedy)))
            }
            _ => Ok((!network.lists(&pattern)).then(|| Wanted::hosts(&pattern))),
        }
    }

    /// A prefix stands for the variables that it covers now, so that the user sees each name.
    fn variables(&self, entry: &str) -> Result<Vec<Wanted>, GrantError> {
        variables::check_entry(entry).map_err(|problem| invalid(List::Env, entry, &problem))?;
        let Config { policy, environment, withheld, .. } = self.config;
        let mut wanted = Vec::new();
        for (name, value) in &self.machine.env {
            let is_named = entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start));
            let is_missing = withheld.contains(name) || environment.iter().all(|(passed, _)| passed != name);
            if !is_named || !is_missing || name.ends_with('*') || variables::check_entry(name).is_err() {
                continue;
            }
            let note = policy.variable_note(name);
            if matches!(note.remedy, Some(Remedy::Grant(..) | Remedy::HideOrGrant(_))) {
                let is_secret = !VariablePolicy::default().passes(Profile::Workspace, name, value);
                wanted.push(Wanted {
                    grant: Grant { list: List::Env, entry: name.clone() },
                    words: format!("See the variable {}", quote::plain(name)),
                    warnings: Vec::from_iter(is_secret.then_some("Private: it looks like a secret.")),
                });
            } else if entry == name {
                let fact = format!("allow cannot grant {}. {}", quote::plain(name), note.fact);
                return Err(GrantError::Refused(Note { fact, ..note }));
            }
        }
        Ok(wanted)
    }

    /// Plans the policy with the grants, so that the user is asked for nothing that a `deny` or a protection would undo.
    fn try_out(&self, wanted: &mut [Wanted], own: &OwnPlaces, survey: &mut Survey) -> Result<(), GrantError> {
        let Self { config, project, flags, machine } = *self;
        let grants = Vec::from_iter(config.given.iter().chain(wanted.iter().map(|each| &each.grant)).cloned());
        let trial = Config::load_with(project, flags, machine, grants).map_err(GrantError::Config)?;
        if let Some(refusal) = trial.backend_refusal {
            return Err(GrantError::Refused(Note {
                fact: format!("allow cannot be had here: {}", refusal.fact),
                ..refusal
            }));
        }
        if let Some(place) = own.opened(&config.policy, &trial.policy) {
            return Err(ours(place));
        }
        let is_opened = |source: &&PathBuf| trial.policy.right_at(source) > config.policy.right_at(source);
        if let Some(source) = config.credentials.sources.iter().find(is_opened) {
            return Err(source_of_credential(source));
        }
        let comparison = Comparison { before: &config.policy, after: &trial.policy, project, machine };
        for each in wanted.iter_mut().filter(|each| matches!(each.grant.list, List::Read | List::Write)) {
            trial.policy.check_file(access_of(each.grant.list).0, each.grant.path(), Path::exists)?;
            each.warnings = comparison.warnings(&each.grant, survey);
        }
        Ok(())
    }
}
