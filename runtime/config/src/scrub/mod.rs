//! Takes the credentials out of tools' config.
//!
//! Each function gives a text back unchanged if it holds no credential, and no comment that could hold one. Otherwise it
//! gives the other settings, without any comments, for those often keep an old token. Nothing can be said of a malformed
//! text, so it gives no settings.

mod activation;
mod bundler;
mod git;
mod judge;
mod lines;
mod maven;
mod npm;
mod toml;
mod urls;
mod yaml;

pub use activation::{conda_state, exports};
pub use bundler::bundler;
pub use git::git;
pub use lines::{ini, lines};
pub use maven::maven;
pub use npm::npm;
pub use toml::{cargo, toml};
pub use urls::urls;
pub use yaml::yaml;
