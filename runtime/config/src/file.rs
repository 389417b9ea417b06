//! One `pi-run-code.json`, and the files that it refers to.

use std::path::{Path, PathBuf};

use run_code_policy::{Kind, expand};

use crate::settings::Layer;
use crate::state::sha256;
use crate::survey::Survey;
use crate::{ConfigError, Project, packages, parse};

pub const FILE_NAME: &str = "pi-run-code.json";
const MAX_PACKAGE_ENTRIES: usize = 2000;

pub struct ConfigFile {
    pub path: PathBuf,
    pub layer: Layer,
    /// Of the very bytes that `layer` was made from.
    pub sha256: String,
}

impl ConfigFile {
    pub fn of_project(project: &Path, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        Self::read(project.join(".pi").join(FILE_NAME), survey)
    }

    pub fn read(path: PathBuf, survey: &mut Survey) -> Result<Option<Self>, ConfigError> {
        let Some(bytes) = contents(&path, survey)? else { return Ok(None) };
        let layer = serde_json::from_value(parse::parse(&path, &bytes)?);
        let layer = layer.map_err(|error| ConfigError::unreadable(&path, error))?;
        Ok(Some(Self { sha256: sha256(&bytes), layer, path }))
    }

    pub fn dockerfile(&self, project: &Project) -> Option<PathBuf> {
        Some(expand(self.layer.backend.as_ref()?.dockerfile()?.as_ref(), project.path(), &project.home))
    }

    /// Lists the Dockerfile, and the files of local packages that decide what an install does.
    pub fn referred_files(&self, project: &Project, survey: &mut Survey) -> Result<Vec<PathBuf>, ConfigError> {
        let mut files = Vec::from_iter(self.dockerfile(project));
        for package in self.layer.packages.iter().flat_map(packages::listed_in) {
            let Some(local) = package.local_path() else { continue };
            let path = expand(Path::new(local), project.path(), &project.home);
            if package.scripts {
                // They run outside the jail, and may load any file of the package.
                files.extend(files_beneath(&path, survey)?);
            } else if survey.resolve(&path).kind == Some(Kind::Directory) {
                files.push(path.join("package.json"));
            } else {
                files.push(path);
            }
        }
        Ok(files)
    }
}

/// Lists the files beneath a directory. Anything else stands for itself.
fn files_beneath(top: &Path, survey: &mut Survey) -> Result<Vec<PathBuf>, ConfigError> {
    let (mut files, mut ahead) = (Vec::new(), vec![top.to_owned()]);
    for _ in 0..MAX_PACKAGE_ENTRIES {
        let Some(path) = ahead.pop() else { return Ok(files) };
        let resolved = survey.resolve(&path);
        if resolved.kind == Some(Kind::Directory) {
            ahead.extend(survey.list(&resolved.real).iter().map(|(name, _)| path.join(name)));
        } else {
            files.push(path);
        }
    }
    Err(ConfigError::LargePackage { directory: top.to_owned(), most: MAX_PACKAGE_ENTRIES })
}

/// Reads a config file, or gives `None` if there is none. Passing over a broken link would drop the file's restrictions.
pub fn contents(file: &Path, survey: &mut Survey) -> Result<Option<Vec<u8>>, ConfigError> {
    match survey.read(file) {
        Ok(None) if file.is_symlink() => Err(ConfigError::unreadable(file, "it is a symlink to nothing")),
        read => read.map_err(|error| ConfigError::unreadable(file, error)),
    }
}
