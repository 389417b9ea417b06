//! Config, trust and profiles: decides what a run may do.

mod api;
mod denial;
mod profile;
mod rule;

pub use api::*;
pub use denial::Denial;
pub use profile::Profile;
pub use rule::{Entry, FileRule, Found, Kind, Reason, Right, Source};
