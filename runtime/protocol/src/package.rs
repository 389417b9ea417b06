use serde::{Deserialize, Serialize};

/// A configured package, as a run gets it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageGlobal {
    pub global: String,
    pub name: String,
    /// Holds the `node_modules` that it is in.
    pub directory: String,
    /// If it is not installed, the message to throw. Whatever is in `directory` must then not be loaded.
    pub failure: Option<String>,
}
