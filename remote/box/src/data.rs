//! The data directory: the image's recipe, Pi's config, the variables, and each project's sessions.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use run_code_config::{Machine, Project};
use serde_json::{Value, json};

use super::{BoxError, Result, at, env_file};

const MAX_NAME_BYTES: usize = 255;
const DIRECTORIES: [&str; 5] = ["config/extensions", "config/prompts", "config/skills", "config/themes", "projects"];
const FILES: [(&str, &str); 6] = [
    ("Dockerfile", concat!(include_str!("template/base.Dockerfile"), include_str!("template/tools.Dockerfile"))),
    (".env", include_str!("template/env")),
    ("config/models.json", "{\n  \"providers\": {}\n}\n"),
    ("config/settings.json", "{}\n"),
    ("config/SYSTEM.example.md", include_str!("template/config/SYSTEM.example.md")),
    ("config/APPEND_SYSTEM.example.md", include_str!("template/config/APPEND_SYSTEM.example.md")),
];

/// Gives a place in Pi's agent directory, which no snippet can read.
pub fn default_data_directory(project: &Project) -> PathBuf {
    project.agent_dir().join("pi-run-code-box")
}

/// Writes what a data directory lacks, changes nothing that it has, and gives the names of the new files.
pub fn init(directory: &Path) -> Result<Vec<&'static str>> {
    DIRECTORIES.iter().try_for_each(|name| create_private(&directory.join(name)))?;
    let mut written = Vec::new();
    for (name, content) in FILES {
        if write_new(&directory.join(name), content)? {
            written.push(name);
        }
    }
    Ok(written)
}

pub(super) fn create_private(directory: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(at(directory))
}

fn write_new(file: &Path, content: &str) -> Result<bool> {
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        opened => opened.and_then(|mut new| new.write_all(content.as_bytes())).map(|()| true).map_err(at(file)),
    }
}

pub(super) struct Data {
    /// This path is real and absolute.
    pub path: PathBuf,
}

impl Data {
    pub fn open(named: Option<&Path>, project: &Project) -> Result<Self> {
        let spelled = named.map_or_else(|| default_data_directory(project), Path::to_owned);
        let flag = named.map(|path| format!(" --data {}", path.display())).unwrap_or_default();
        let (shown, remedy) = (spelled.display(), format!("`pi-run-code box init{flag}`"));
        if !spelled.try_exists().map_err(at(&spelled))? {
            return Err(BoxError::Usage(format!("there is no data directory at {shown}; {remedy} makes it")));
        }
        if !spelled.is_dir() {
            return Err(BoxError::Usage(format!("{shown} is a file; give --data the data directory itself")));
        }
        if let Some(missing) = ["Dockerfile", "config/"].into_iter().find(|name| !spelled.join(name).exists()) {
            return Err(BoxError::Usage(format!("the data directory {shown} has no {missing}; {remedy} adds it")));
        }
        Ok(Self { path: spelled.canonicalize().map_err(at(&spelled))? })
    }

    pub fn config(&self) -> PathBuf {
        self.path.join("config")
    }

    pub fn variables(&self, host: &Machine) -> Result<Vec<(String, String)>> {
        let file = self.path.join(".env");
        match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            read => env_file::parse(&read.map_err(at(&file))?, host)
                .map_err(|problem| BoxError::Usage(format!("{}: {problem}", file.display()))),
        }
    }

    /// Gives the directory of the project's sessions and overrides, and makes it if need be.
    pub fn of_project(&self, project: &Path) -> Result<PathBuf> {
        let project = project.to_string_lossy();
        let directory = self.path.join("projects").join(safe_path(&project));
        create_private(&directory.join("sessions"))?;
        // `/a/b` and `/a--b` come to the same name.
        let record = directory.join("project.json");
        write_new(&record, &format!("{}\n", json!({ "version": 1, "path": project })))?;
        let recorded: Value = serde_json::from_slice(&fs::read(&record).map_err(at(&record))?).unwrap_or_default();
        match recorded["path"].as_str() {
            Some(owner) if owner != project => Err(BoxError::Usage(format!(
                "{} holds the sessions of another project, {owner}; rename one of the two, or use another --data",
                directory.display()
            ))),
            _ => Ok(directory),
        }
    }
}

fn safe_path(project: &str) -> String {
    let name = project.trim_start_matches('/').replace('/', "--");
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let mark = format!("-{}", &blake3::hash(project.as_bytes()).to_hex()[..16]);
    format!("{}{mark}", &name[..name.floor_char_boundary(MAX_NAME_BYTES - mark.len())])
}
