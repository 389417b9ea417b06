//! The policy's rules, as Docker's mounts.

use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bollard::models;
use run_code_config::{DockerSettings, Mount, Project};
use run_code_policy::Right;
use serde_json::json;

use super::ROLE_LABEL;
use super::project::short_digest;
use crate::{BackendError, Result};

/// An empty file that cannot be opened. The null device would pass for an empty file, and swallow writes.
fn cover(project: &Project) -> Result<PathBuf> {
    let path = project.state_dir().join("cover");
    match std::fs::File::options().write(true).create_new(true).mode(0o000).open(&path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            Err(BackendError(format!("cannot create {}: {error}; set XDG_STATE_HOME to another place", path.display())))
        }
        _ => Ok(path),
    }
}

/// The project's containers share one `/tmp`, so that its files outlast a change of policy.
pub fn mount_list(project: &Project, settings: &DockerSettings, mounts: &[Mount]) -> Result<Vec<models::Mount>> {
    // It counts as memory. Filling it must fail a write, and not end the container.
    let options = format!("size={}k,mode=1777,nosuid,nodev", u64::from(settings.memory_mb) * 768);
    let temp = json!({
        "Type": "volume",
        "Source": format!("pi-run-code-tmp-{}", short_digest(&format!("{:?} {options}", project.path()))),
        "Target": "/tmp",
        "VolumeOptions": {
            "NoCopy": true,
            "Labels": { ROLE_LABEL: "temp" },
            "DriverConfig": { "Name": "local", "Options": { "type": "tmpfs", "device": "tmpfs", "o": options } },
        },
    });
    let cover = cover(project)?;
    let described = |Mount { path, right, is_directory, source, .. }: &Mount| {
        let path = path.to_string_lossy();
        match (right, is_directory) {
            (Right::Hidden, true) => json!({ "Type": "tmpfs", "Target": path, "ReadOnly": true }),
            (Right::Hidden, false) => {
                json!({ "Type": "bind", "Source": cover.to_string_lossy(), "Target": path, "ReadOnly": true })
            }
            // Older engines leave what is mounted beneath a read-only mount writable.
            (Right::Read, _) => {
                json!({ "Type": "bind", "Source": source.to_string_lossy(), "Target": path, "ReadOnly": true, "BindOptions": { "NonRecursive": true } })
            }
            (Right::Write, _) => json!({ "Type": "bind", "Source": path, "Target": path }),
        }
    };
    let is_temp_granted = mounts.iter().any(|mount| mount.path == Path::new("/tmp"));
    let listed = mounts.iter().map(described).chain((!is_temp_granted).then_some(temp)).collect();
    serde_json::from_value(listed).map_err(|error| BackendError(format!("cannot describe a mount: {error}")))
}
