//! All of a configured package that bears on what is installed.

use std::collections::BTreeMap;
use std::path::PathBuf;

use run_code_config::{Package, Project, Scope};
use run_code_policy::expand;
use serde::{Deserialize, Serialize};

use crate::record::Stamp;

pub(crate) type Requests = BTreeMap<String, Request>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Request {
    /// As in the dependencies of a `package.json`.
    pub spec: String,
    pub scripts: bool,
    pub local: Option<Local>,
}

/// A tarball or a directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Local {
    pub path: PathBuf,
    pub is_directory: bool,
    /// The tarball or the directory's `package.json`. A change to it is a change to the request.
    telltale: (PathBuf, Option<Stamp>),
}

impl Request {
    pub fn new(package: &Package, scope: Scope, project: &Project) -> Self {
        let local = package.local_path().map(|spelled| {
            // The global packages serve every project, so none may supply them.
            let base = if scope == Scope::Global { project.agent_dir() } else { project.path() };
            let path = expand(spelled.as_ref(), base, project.home());
            let is_directory = path.is_dir();
            let file = if is_directory { path.join("package.json") } else { path.clone() };
            let file = file.canonicalize().unwrap_or(file);
            let stamp = Stamp::of(&file);
            Local { path, is_directory, telltale: (file, stamp) }
        });
        let spec =
            local.as_ref().map_or_else(|| package.version.clone(), |local| format!("file:{}", local.path.display()));
        Self { spec, scripts: package.scripts, local }
    }

    pub fn watched(&self) -> Option<(PathBuf, Option<Stamp>)> {
        self.local.as_ref().map(|local| local.telltale.clone())
    }
}
