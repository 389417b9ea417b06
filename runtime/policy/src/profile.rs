use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A starting set of rights. Each includes the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    #[default]
    None,
    ReadOnly,
    Workspace,
    Host,
}

impl Profile {
    pub const ALL: [Self; 4] = [Self::None, Self::ReadOnly, Self::Workspace, Self::Host];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::ReadOnly => "read-only",
            Self::Workspace => "workspace",
            Self::Host => "host",
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|profile| profile.name() == name);
        known.ok_or_else(|| format!("{name:?} is not a profile; use none, read-only, workspace or host"))
    }
}
