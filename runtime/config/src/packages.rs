//! The `packages` key: npm packages that snippets get as globals.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::settings::{Change, Origin, Setting};
use crate::shape::{Key, Shape, TEXT, key};

/// Beside each config file, this directory holds its packages.
pub const DIRECTORY: &str = "pi-run-code";

const VERSION: Shape = Shape::Text(check_version);

const PACKAGE: &[Key] = &[
    key("version", VERSION, "A version, range or tag, as npm takes it. The default is *."),
    key("as", Shape::Text(check_variable), "The global's name. The default is the name, camel-cased."),
    key("description", TEXT, "What the model is told about the package."),
    key("scripts", Shape::Boolean, "Runs the package's install scripts, outside the jail."),
];

pub const SHAPE: Shape = Shape::Map(check_name, &Shape::TextOr(&VERSION, &Shape::Object(PACKAGE)));

/// The packages of each trusted file. The global file's come first.
#[derive(Clone, Debug, Default)]
pub struct Packages(pub Vec<PackageSet>);

impl Setting for Packages {
    type Written = BTreeMap<String, Wanted>;

    /// The later file wins a package, and a global's name.
    fn apply(&mut self, written: &Self::Written, Origin { file, scope, .. }: Origin<'_>) {
        let Some(directory) = file.map(|file| file.with_file_name(DIRECTORY)) else { return };
        let packages = Vec::from_iter(listed_in(written));
        for earlier in &mut self.0 {
            let is_overridden =
                |old: &mut Package| packages.iter().any(|new| new.variable == old.variable || new.name == old.name);
            earlier.shadowed.extend(earlier.packages.extract_if(.., is_overridden));
        }
        self.0.push(PackageSet { scope, directory, packages, shadowed: Vec::new() });
        self.0.retain(|set| !set.packages.is_empty());
    }

    fn restrict(&mut self, _: &Self::Written, _: Origin<'_>) {}

    fn loosened_by(&self, _: &str, written: &Self::Written) -> Vec<Change> {
        listed_in(written).map(Change::Package).collect()
    }
}

pub fn listed_in(written: &BTreeMap<String, Wanted>) -> impl Iterator<Item = Package> {
    written.iter().map(|(name, wanted)| Package::new(name, wanted))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Global,
    Project,
}

/// The packages of one config file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageSet {
    pub scope: Scope,
    /// Holds `node_modules`.
    pub directory: PathBuf,
    pub packages: Vec<Package>,
    /// Those that a later file has overridden. They are installed all the same, for other projects.
    pub shadowed: Vec<Package>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The name of its global.
    pub variable: String,
    pub description: Option<String>,
    /// Whether its install scripts run.
    pub scripts: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Wanted {
    Version(String),
    Details {
        version: Option<String>,
        #[serde(rename = "as")]
        variable: Option<String>,
        description: Option<String>,
        #[serde(default)]
        scripts: bool,
    },
}

impl Package {
    fn new(name: &str, wanted: &Wanted) -> Self {
        let (version, variable, description, scripts) = match wanted {
            Wanted::Version(version) => (Some(version.clone()), None, None, false),
            Wanted::Details { version, variable, description, scripts } => {
                (version.clone(), variable.clone(), description.clone(), *scripts)
            }
        };
        Self {
            name: name.to_owned(),
            version: version.unwrap_or_else(|| "*".into()),
            variable: variable.unwrap_or_else(|| default_variable(name)),
            description,
            scripts,
        }
    }

    /// Gives the tarball or directory that the version names, if it is not from a registry.
    /// A relative one starts from the project.
    pub fn local_path(&self) -> Option<&str> {
        local_path(&self.version)
    }
}

/// Gives the tarball or directory that a dependency's version names, if it is not from a registry.
pub fn local_path(version: &str) -> Option<&str> {
    let lower = version.to_ascii_lowercase();
    if lower.starts_with("file:") {
        return Some(&version["file:".len()..]);
    }
    let is_archive = [".tgz", ".tar.gz", ".tar"].iter().any(|end| lower.ends_with(end));
    // With a single slash, npm takes it for a repository on GitHub.
    let slashes = version.split('#').next().unwrap_or(version).matches('/').count();
    let is_bare_path = !version.contains(':') && (is_archive || slashes > 1 || version.ends_with('/'));
    (is_bare_path || version.starts_with(['.', '/']) || version.starts_with("~/")).then_some(version)
}

/// Names a package's global: `@scope/foo-bar` becomes `fooBar`.
pub fn default_variable(name: &str) -> String {
    let unscoped = name.rsplit('/').next().unwrap_or(name);
    let mut words = unscoped.split(['-', '.', '_', '~']).filter(|word| !word.is_empty());
    let mut variable = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        variable.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    variable
}

pub fn check_name(name: &str) -> Result<(), String> {
    let is_part = |part: &str| {
        let safe = part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
        safe && !part.is_empty() && !part.starts_with(['.', '-'])
    };
    let valid = match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, rest)| is_part(scope) && is_part(rest)),
        None => is_part(name) && !name.starts_with('_') && name != "node_modules",
    };
    if valid && name.len() <= 214 {
        Ok(())
    } else {
        Err("give an npm package's name, such as yaml or @scope/name".into())
    }
}

pub fn check_version(version: &str) -> Result<(), String> {
    if version.starts_with('-') || version.contains(char::is_control) {
        return Err("give a version, range or tag, such as ^2 or *".into());
    }
    Ok(())
}

const RESERVED: &str = "arguments await break case catch class const continue debugger default delete do else enum eval \
    export extends false finally for function globalThis if implements import in Infinity instanceof interface let NaN \
    new null package private protected public return static super switch this throw true try typeof undefined var void \
    while with yield __proto__";

pub fn check_variable(name: &str) -> Result<(), String> {
    let is_identifier = name.starts_with(|first: char| !first.is_numeric())
        && name.chars().all(|character| character.is_alphanumeric() || "_$".contains(character));
    if !is_identifier {
        Err("that is not a JavaScript identifier".into())
    } else if RESERVED.split(' ').any(|word| word == name) {
        Err("JavaScript reserves that word".into())
    } else {
        Ok(())
    }
}
