//! The user's environment without what the project put there. npm runs outside any jail.

use std::path::{Path, PathBuf};

use run_code_config::Project;
use run_code_policy::{Policy, Profile, normalize};

/// What a clone or a run has a say in.
#[derive(Clone, Copy)]
pub(crate) struct Reach<'a> {
    pub project: &'a Project,
    pub policy: &'a Policy,
}

impl Reach<'_> {
    /// A project that is home holds the user's own tools too, and is not given to runs.
    pub fn project_directory(&self) -> Option<&Path> {
        let home = self.project.home();
        let home = home.canonicalize().unwrap_or_else(|_| home.to_owned());
        Some(self.project.path()).filter(|project| !home.starts_with(project))
    }

    /// Whether the way to `path` leads through the project, or through a `node_modules` above it.
    pub fn is_of_project(&self, path: &Path) -> bool {
        let modules = self.project.path().ancestors().map(|above| above.join("node_modules"));
        let places = Vec::from_iter(modules.chain(self.project_directory().map(Path::to_owned)));
        let mut steps = path.ancestors().filter_map(|step| step.canonicalize().ok());
        steps.any(|real| places.iter().any(|place| real.starts_with(place)))
    }

    fn is_writable(&self, path: &Path) -> bool {
        // Under `host` all is writable, and a run has nothing to gain.
        self.policy.profile != Profile::Host && self.policy.writes_host(&normalize(path))
    }

    fn spares(&self, path: &Path) -> bool {
        path.is_absolute()
            && !self.is_of_project(path)
            && !self.is_writable(path)
            && path.canonicalize().is_ok_and(|real| !self.is_writable(&real))
    }
}

pub(crate) struct Environment {
    pub variables: Vec<(String, String)>,
    directories: Vec<PathBuf>,
}

impl Environment {
    pub fn new(env: &[(String, String)], reach: Reach) -> Self {
        let value_of = |wanted: &str| env.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        let directories = value_of("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin").split(':');
        let directories = Vec::from_iter(directories.filter(|directory| reach.spares(Path::new(directory))));

        // `npm run` and `npx` hand down the settings of the project's `.npmrc` as variables.
        let npmrc = value_of("npm_config_local_prefix").map(|prefix| Path::new(prefix).join(".npmrc"));
        let npmrc = npmrc.filter(|file| file.is_file()).and_then(|file| std::fs::read(file).ok());
        let handed_down = variables_from(&String::from_utf8_lossy(&npmrc.unwrap_or_default()));
        let project = reach.project_directory().map(Path::to_string_lossy);
        let is_users = |(name, value): &&(String, String)| {
            !["PATH", "npm_config_local_prefix"].contains(&name.as_str())
                && !handed_down.contains(name)
                && project.as_ref().is_none_or(|project| !names_a_path_in(value, project))
        };
        let mut variables = Vec::from_iter(env.iter().filter(is_users).cloned());
        variables.push(("PATH".into(), directories.join(":")));
        Self { variables, directories: directories.into_iter().map(PathBuf::from).collect() }
    }

    pub fn find_program(&self, name: &str, reach: Reach) -> Option<PathBuf> {
        let is_program = |file: &Path| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
        self.directories
            .iter()
            .map(|directory| directory.join(name))
            .find(|file| is_program(file) && reach.spares(file))
    }
}

/// The names under which npm exports the settings of an `.npmrc`.
fn variables_from(npmrc: &str) -> Vec<String> {
    let key = |line: &str| {
        let key = line.split('=').next().unwrap_or(line);
        key.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'[]".contains(c)).to_lowercase()
    };
    npmrc.split(['\r', '\n']).map(|line| format!("npm_config_{}", key(line).replace('-', "_"))).collect()
}

/// As `NODE_OPTIONS` or `npm_config_userconfig` might. A URL that merely ends alike does not count.
fn names_a_path_in(value: &str, directory: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || "._-~".contains(c);
    value.match_indices(directory).any(|(at, _)| {
        let (before, after) = (&value[..at], &value[at + directory.len()..]);
        (before.ends_with("file://") || !before.ends_with(|c| c == '/' || is_in_name(c)))
            && !after.starts_with(is_in_name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_in_the_project_is_told_from_one_that_looks_like_it() {
        for value in ["/app", "/app/.npmrc", "--require /app/x.js", "/usr/lib:/app/lib", "--import=file:///app/x"] {
            assert!(names_a_path_in(value, "/app"), "{value}");
        }
        for value in ["/apple", "/app-data/x", "/srv/app", "https://app/npm", "https://host:8080/app/", ""] {
            assert!(!names_a_path_in(value, "/app"), "{value}");
        }
    }

    #[test]
    fn settings_are_found_in_a_file_as_people_save_it() {
        let found = variables_from("\u{feff}registry = x\r\n  Node-Options=--require=y\r\n\"script-shell\"=z\nca[]=a");
        for name in ["registry", "node_options", "script_shell", "ca"] {
            assert!(found.contains(&format!("npm_config_{name}")), "{name}");
        }
    }
}
