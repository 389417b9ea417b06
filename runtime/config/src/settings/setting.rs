//! What every setting must say about itself, and the macro that groups settings into a section.

use std::fmt;
use std::path::{Path, PathBuf};

use run_code_policy::{Entry, Pattern, Profile, expand, quote};

use crate::{BackendKind, Package, Scope};

/// The value of one key, as the layers add up.
///
/// No method has a default. So a key cannot exist until it says what trusting it would loosen.
pub trait Setting {
    /// The value as one layer writes it.
    type Written;

    /// Takes the value from a layer that is trusted.
    fn apply(&mut self, written: &Self::Written, origin: Origin<'_>);

    /// Takes, from a layer that is not trusted, only what restricts.
    fn restrict(&mut self, written: &Self::Written, origin: Origin<'_>);

    /// Lists what [`Self::apply`] would do beyond [`Self::restrict`]. The user is shown this before they trust a file.
    fn loosened_by(&self, key: &str, written: &Self::Written) -> Vec<Change>;
}

/// Where a layer comes from.
#[derive(Clone, Copy)]
pub struct Origin<'o> {
    /// The flags have none.
    pub file: Option<&'o Path>,
    pub scope: Scope,
    /// Where its relative paths start.
    pub base: &'o Path,
    pub home: &'o Path,
}

impl Origin<'_> {
    pub fn entry(self, text: &str) -> Entry {
        Entry { text: text.to_owned(), file: self.file.map(Path::to_owned) }
    }

    pub fn path(self, text: impl AsRef<Path>) -> PathBuf {
        expand(text.as_ref(), self.base, self.home)
    }
}

/// One thing that a layer would loosen or install. It displays as the end of "It would ...", safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Profile {
        from: Profile,
        to: Profile,
    },
    /// The words say what is done with the entry, as in "allow reading".
    Entry {
        words: &'static str,
        entry: String,
    },
    /// An entry of `allow.net`, which may turn out to restrict.
    Host(Pattern, String),
    Commands,
    WeakJail,
    FreeTools,
    Raise {
        key: String,
        from: u64,
        to: u64,
    },
    Set {
        key: String,
        value: String,
    },
    Place(BackendKind),
    Package(Package),
    /// Each part is safe to print.
    Credential {
        name: String,
        source: String,
        hosts: String,
    },
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Profile { from, to } => write!(out, "use the {to} profile in place of {from}"),
            Self::Entry { words, entry } => write!(out, "{words} {}", quote::json(entry)),
            Self::Host(_, entry) => write!(out, "allow connecting to {}", quote::json(entry)),
            Self::Commands => out.write_str("allow commands"),
            Self::WeakJail => out.write_str("allow runs without the whole jail (requireJail)"),
            Self::FreeTools => out.write_str("run Pi's own tools outside the sandbox (confineTools)"),
            Self::Raise { key, from, to } => write!(out, "raise {key} from {from} to {to}"),
            Self::Set { key, value } => write!(out, "set {key} to {value}"),
            Self::Place(BackendKind::Local) => out.write_str("run commands on this machine"),
            Self::Place(BackendKind::Docker) => out.write_str("run commands in Docker"),
            Self::Place(BackendKind::Sprite) => out.write_str("run commands on a Sprite"),
            Self::Credential { name, source, hosts } => {
                write!(out, "send {source} to {hosts} as the credential {name}")
            }
            Self::Package(Package { name, version, variable, scripts, .. }) => {
                let scripts = if *scripts { ", and run its install scripts outside the jail" } else { "" };
                write!(out, "install the package {name} at {} as the global {variable}{scripts}", quote::json(version))
            }
        }
    }
}

/// Defines an object of the config, from one entry for each key:
///
/// ```text
/// /// The description in the JSON Schema.
/// "key" => field: Kind = first_value, SHAPE;
/// ```
///
/// It makes the struct of merged values, the struct of what one layer writes, the keys that files are checked
/// against, and the [`Setting`] that passes each key on to its own kind.
macro_rules! section {
    ($(#[$about:meta])* $name:ident, written as $written:ident {
        $(#[doc = $description:literal] $key:literal => $field:ident: $kind:ty = $first:expr, $shape:expr;)*
    }) => {
        $(#[$about])*
        #[derive(Clone, Debug)]
        pub struct $name {
            $(#[doc = $description] pub $field: $kind,)*
        }

        #[derive(Clone, Debug, Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $written {
            $(#[serde(rename = $key)] pub $field: Option<<$kind as $crate::settings::Setting>::Written>,)*
        }

        impl $name {
            pub const KEYS: &[$crate::shape::Key] = &[$($crate::shape::key($key, $shape, $description.trim_ascii()),)*];
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $first,)* }
            }
        }

        impl $crate::settings::Setting for $name {
            type Written = $written;

            fn apply(&mut self, written: &$written, origin: $crate::settings::Origin<'_>) {
                $(written.$field.iter().for_each(|value| self.$field.apply(value, origin));)*
            }

            fn restrict(&mut self, written: &$written, origin: $crate::settings::Origin<'_>) {
                $(written.$field.iter().for_each(|value| self.$field.restrict(value, origin));)*
            }

            fn loosened_by(&self, key: &str, written: &$written) -> Vec<$crate::settings::Change> {
                let mut changes = Vec::new();
                $(if let Some(value) = &written.$field {
                    changes.extend(self.$field.loosened_by(format!("{key}.{}", $key).trim_start_matches('.'), value));
                })*
                changes
            }
        }
    };
}

pub(super) use section;
