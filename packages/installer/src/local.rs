//! Finds the local files that would steer npm, and that a run may have written. npm works outside the jail, so a
//! dependency in one of those could copy a hidden directory or reach any host.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use run_code_config::credentials::runs_can_write;
use run_code_config::{Scope, local_path};
use run_code_policy::{Profile, expand};

use crate::environment::Reach;
use crate::request::Request;
use crate::stage::read_json;

const DEPENDENCIES: [&str; 3] = ["dependencies", "optionalDependencies", "peerDependencies"];

/// Gives the first such file of a package, or of the local packages that it depends on. The user has trusted the package
/// that a project's config names, but nobody has looked at the rest.
pub(crate) fn untrusted_file(request: &Request, scope: Scope, Reach { project, policy }: Reach) -> Option<PathBuf> {
    // Under `host` all is writable, and a run has nothing to gain.
    let top = &request.local.as_ref().filter(|_| policy.profile != Profile::Host)?.path;
    let (mut ahead, mut seen) = (vec![top.clone()], HashSet::new());
    while let Some(package) = ahead.pop() {
        let file = if package.is_dir() { package.join("package.json") } else { package.clone() };
        let is_trusted = scope == Scope::Project && seen.is_empty();
        if !is_trusted && runs_can_write(project, policy, &file) {
            return Some(file);
        }
        let is_new = seen.insert(file.canonicalize().unwrap_or_default());
        let manifest = (is_new && package.is_dir()).then(|| read_json(&file)).flatten().unwrap_or_default();
        let versions = DEPENDENCIES.iter().filter_map(|key| manifest[key].as_object()).flat_map(|all| all.values());
        let paths = versions.filter_map(|version| local_path(version.as_str()?));
        ahead.extend(paths.map(|path| expand(Path::new(path), &package, project.home())));
    }
    None
}
