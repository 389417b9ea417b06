//! What services are to be, checked and put in order before any of them is touched.

use std::time::Duration;

use run_code_config::ServiceConfig;
use run_code_policy::quote;

use crate::provider::Service;
use crate::{Error, Executor, Result, ServiceDefinition, names};

const DEFAULT_WATCH: Duration = Duration::from_secs(5);
const MAX_WATCH: Duration = Duration::from_secs(240);

/// A service as it should be, and how long its start is watched.
pub type Wanted = (ServiceDefinition, Duration);

impl Executor {
    /// Each comes after those that it needs.
    pub(crate) fn configured_services(&self, cwd: &str, is_hosted: bool) -> Result<Vec<Wanted>> {
        let invalid = |why: String| Error::Config(format!("bootstrap.services in sprites.json: {why}"));
        let mut wanted: Vec<Wanted> = Vec::new();
        for ServiceConfig { definition: given, duration: watch } in self.config.bootstrap.services.iter().cloned() {
            if given.http_port.is_some() && !is_hosted {
                self.note(format!("httpPort of the service {} has no effect: {}", given.name, no_url()));
            }
            let (dir, http_port) = (Some(directory(cwd, given.dir.as_deref())), given.http_port.filter(|_| is_hosted));
            let definition = ServiceDefinition { dir, http_port, ..given };
            if wanted.iter().any(|(other, _)| other.name == definition.name) {
                return Err(invalid(format!("two are named {}", definition.name)));
            }
            let watch = check(&definition).and_then(|()| duration(watch.as_deref()));
            wanted.push((definition, watch.map_err(|error| invalid(error.to_string()))?));
        }
        in_order(wanted, |(definition, _)| definition).map_err(invalid)
    }
}

/// Lists what would newly be reachable through the environment's URL.
pub fn exposures(present: &[Service], wanted: &[Wanted]) -> Vec<String> {
    let new = wanted.iter().filter(|(definition, _)| !present.iter().any(|each| each.definition == *definition));
    let line = |(definition, _): &Wanted| {
        let (port, command) = (definition.http_port?, command_line(definition));
        Some(format!("+ the Sprite's URL leads to port {port}, of the service {}: {command}", definition.name))
    };
    new.filter_map(line).collect()
}

pub fn no_url() -> Error {
    Error::Refused("a Docker environment has no URL to route to a port; reach it with pi-run-code env proxy".into())
}

pub fn command_line(ServiceDefinition { cmd, args, .. }: &ServiceDefinition) -> String {
    shell_line([cmd].into_iter().chain(args))
}

/// Joins words into a line for a POSIX shell. People read it too, so plain words and `NAME=value` stay bare.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let is_plain = |word: &str| word.split('=').all(|part| quote::shell_for_display(part) == part);
    let quoted = |word: &String| if is_plain(word) { word.clone() } else { quote::shell(word) };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

pub fn directory(cwd: &str, given: Option<&str>) -> String {
    match given {
        None | Some("" | ".") => cwd.into(),
        Some(absolute) if absolute.starts_with('/') => absolute.into(),
        Some(relative) => format!("{cwd}/{relative}"),
    }
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub fn check(ServiceDefinition { name, cmd, args, env, dir, needs, http_port }: &ServiceDefinition) -> Result<()> {
    [name].into_iter().chain(needs).try_for_each(|name| names::check("a service's name", name))?;
    let problem = if cmd.trim().is_empty() || cmd.starts_with('-') {
        "needs a program to run".into()
    } else if let Some(variable) = env.keys().find(|variable| !is_variable_name(variable)) {
        format!("cannot have a variable {variable:?}: a name is letters, digits and _")
    } else if [cmd].into_iter().chain(args).chain(env.values()).chain(dir).any(|text| text.contains('\0')) {
        "cannot be given a NUL character".into()
    } else if needs.contains(name) {
        "cannot need itself".into()
    } else if *http_port == Some(0) {
        "cannot have the port 0".into()
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!("the service {name} {problem}")))
}

/// Parses a duration as Go writes one, which is what the Sprites API takes: `500ms`, `5s`, `1m30s`.
pub fn duration(text: Option<&str>) -> Result<Duration> {
    let Some(text) = text else { return Ok(DEFAULT_WATCH) };
    let parse = || {
        let (mut rest, mut seconds) = (if text == "0" { "0s" } else { text }, 0.0);
        loop {
            let (number, after) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != '.')?);
            let units = [("ms", 0.001), ("s", 1.0), ("m", 60.0)];
            let (unit, length) = units.into_iter().find(|(unit, _)| after.starts_with(unit))?;
            seconds += number.parse::<f64>().ok()? * length;
            rest = &after[unit.len()..];
            if rest.is_empty() {
                return Duration::try_from_secs_f64(seconds).ok().filter(|&watch| watch <= MAX_WATCH);
            }
        }
    };
    parse().ok_or_else(|| Error::Usage(format!("{text:?} is not a duration up to 4m, such as 500ms, 5s or 1m30s")))
}

/// Each comes after those of them that it needs, and otherwise keeps its place.
pub fn in_order<T>(mut left: Vec<T>, definition: fn(&T) -> &ServiceDefinition) -> std::result::Result<Vec<T>, String> {
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let is_ready = |each: &T| !left.iter().any(|other| definition(each).needs.contains(&definition(other).name));
        let Some(next) = left.iter().position(is_ready) else {
            let names = Vec::from_iter(left.iter().map(|each| definition(each).name.as_str())).join(", ");
            return Err(format!("the needs of {names} go in a circle; drop one of them"));
        };
        ordered.push(left.remove(next));
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_go_writes_them() {
        let milliseconds = |text| duration(Some(text)).ok().map(|watch| watch.as_millis());
        assert_eq!(["0", "250ms", "1.5s", "1m30s"].map(milliseconds), [0, 250, 1500, 90_000].map(Some));
        assert_eq!(["", "5", "s", "-1s", "1..s", "5m", "1é", "1s2"].map(milliseconds), [None; 8]);
    }
}
