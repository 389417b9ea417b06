//! The rules of a run, and the decisions that follow from them.
//!
//! A [`Policy`] answers every question about files, hosts, commands and variables. A refusal is a [`Denial`], which
//! carries a [`Remedy`]. Both stay typed until they are shown, and are then worded for the [`Front`] in use.
//! This crate touches no disk: `run-code-config` looks at the files, and fills in the policy.

pub mod accounts;
pub mod claims;
mod command_line;
pub mod complaints;
pub mod credentials;
mod denial;
pub mod git;
mod history;
mod limits;
mod markers;
mod network;
mod note;
pub mod path_bytes;
mod paths;
mod policy;
mod profile;
pub mod quote;
mod remedy;
mod rule;
pub mod tools;
pub mod variables;

pub use denial::{Cause, Denial, Refused};
pub use history::{HistorySettings, RunId};
pub use limits::{ChosenLimits, Limit, Limits, MB};
pub use markers::{END_OF_RUN, READ_ONLY_OPEN, SETTLE};
pub use network::{NetworkPolicy, Pattern, Reach};
pub use note::{Note, Topic};
pub use paths::{expand, holds, normalize};
pub use policy::{Access, Location, Policy};
pub use profile::Profile;
pub use remedy::{Front, List, Remedy};
pub use rule::{Entry, FileRule, Found, Kind, Reason, Right, Source};
