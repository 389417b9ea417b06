use serde::{Deserialize, Serialize};

/// What was refused, worded for the model that has to act on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Denial {
    #[error("reading {path} is not allowed by this run's policy")]
    Read { path: String },
    #[error("writing {path} is not allowed by this run's policy")]
    Write { path: String },
    #[error("running {program} is not allowed by this run's policy")]
    Command { program: String },
    #[error("connecting to {host}:{port} is not allowed by this run's policy")]
    Host { host: String, port: u16 },
}
