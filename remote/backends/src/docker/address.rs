//! Finds the engine that Docker's own client would use.

use std::path::{Path, PathBuf};

use run_code_config::Machine;
use serde_json::Value;

use crate::{BackendError, Result};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const REMEDY: &str = "Choose another with `docker context use`, or set DOCKER_HOST";

/// An absent file is null. One that is damaged is an error, since the default engine may be the wrong one.
pub fn read_json(file: &Path) -> Result<Value> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        BackendError(format!("cannot read {}: {cause}. Correct it, or set DOCKER_HOST", file.display()))
    };
    match std::fs::read(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Value::Null),
        Err(error) => Err(unreadable(&error)),
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(Value::Null),
        Ok(bytes) => serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| unreadable(&error)),
    }
}

fn host_of_context(directory: &Path, name: &str) -> Result<String> {
    let refusal = |why: &str| BackendError(format!("the Docker context {name:?} {why}. {REMEDY}"));
    let mut stored = std::fs::read_dir(directory.join("contexts/meta")).into_iter().flatten().flatten();
    let found = stored.find_map(|entry| {
        let context = read_json(&entry.path().join("meta.json")).ok().filter(|context| context["Name"] == name)?;
        Some((entry.file_name(), context["Endpoints"]["docker"]["Host"].as_str()?.to_owned()))
    });
    match found.ok_or_else(|| refusal("does not exist"))? {
        (id, _) if directory.join("contexts/tls").join(&id).exists() => {
            Err(refusal("has certificates, which pi-run-code takes only from DOCKER_CERT_PATH"))
        }
        (_, host) if host.starts_with("ssh://") => Err(refusal("uses ssh://, which pi-run-code does not support")),
        (_, host) => Ok(host),
    }
}

pub fn engine_address(machine: &Machine) -> Result<String> {
    if let Some(host) = machine.variable("DOCKER_HOST") {
        return Ok(host.to_owned());
    }
    let in_home = || Some(Path::new(machine.variable("HOME")?).join(".docker"));
    let Some(directory) = machine.variable("DOCKER_CONFIG").map(PathBuf::from).or_else(in_home) else {
        return Ok(DEFAULT_HOST.to_owned());
    };
    let name = match machine.variable("DOCKER_CONTEXT") {
        Some(name) => name.into(),
        None => read_json(&directory.join("config.json"))?.get("currentContext").cloned().unwrap_or_default(),
    };
    match name.as_str().unwrap_or_default() {
        "" | "default" => Ok(DEFAULT_HOST.to_owned()),
        name => host_of_context(&directory, name),
    }
}
