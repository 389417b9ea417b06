//! The `package.json` that governs a file. oxc_resolver's own search does not stop at
//! `node_modules`, as Node's does.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use run_code_files::FileSystem;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PackageType {
    CommonJs,
    Module,
}

#[derive(Clone, Debug)]
pub struct PackageScope {
    pub manifest: PathBuf,
    /// Its `"type"`, if it has a valid one.
    pub package_type: Option<PackageType>,
}

/// For each directory that was looked at, the manifest in it.
#[derive(Default)]
pub(crate) struct Scopes(HashMap<PathBuf, Option<PackageScope>>);

impl Scopes {
    pub fn find(&mut self, files: &dyn FileSystem, file: &Path) -> Option<PackageScope> {
        (file.ancestors().skip(1))
            .take_while(|directory| !directory.ends_with("node_modules"))
            .find_map(|directory| self.0.entry(directory.into()).or_insert_with(|| read(files, directory)).clone())
    }
}

fn read(files: &dyn FileSystem, directory: &Path) -> Option<PackageScope> {
    #[derive(Deserialize)]
    struct Manifest {
        r#type: PackageType,
    }
    let manifest = directory.join("package.json");
    let bytes = files.read(&manifest).ok()?;
    let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    // Resolving the file has already reported a manifest that is not JSON.
    let package_type = serde_json::from_slice::<Manifest>(json).ok().map(|parsed| parsed.r#type);
    Some(PackageScope { manifest, package_type })
}
