//! The policy's rules, as Docker's mounts.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use bollard::models;
use run_code_config::{DockerSettings, Mount, Project};
use run_code_policy::Right;
use serde_json::json;

use super::project::short_digest;
use super::{Fitting, ROLE_LABEL};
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

/// Gives the mounts, and apart from them the tmpfs mounts with their options. On Docker, the project's containers share
/// one `/tmp`, so that its files outlast a change of policy.
pub fn mount_list(
    project: &Project,
    settings: &DockerSettings,
    mounts: &[Mount],
    fitting: &Fitting,
) -> Result<(Vec<models::Mount>, HashMap<String, String>)> {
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
        Some(match (right, is_directory) {
            (Right::Hidden, true) => return None,
            (Right::Hidden, false) => {
                json!({ "Type": "bind", "Source": cover.to_string_lossy(), "Target": path, "ReadOnly": true })
            }
            // Older engines leave what is mounted beneath a read-only mount writable.
            (Right::Read, _) => {
                json!({ "Type": "bind", "Source": source.to_string_lossy(), "Target": path, "ReadOnly": true, "BindOptions": { "NonRecursive": true } })
            }
            (Right::Write, _) => json!({ "Type": "bind", "Source": path, "Target": path }),
        })
    };
    let hidden = mounts.iter().filter(|mount| mount.right == Right::Hidden && mount.is_directory);
    let mut tmpfs =
        HashMap::from_iter(hidden.map(|mount| (mount.path.to_string_lossy().into_owned(), fitting.cover_options())));
    let mut listed = Vec::from_iter(mounts.iter().filter_map(described));
    match mounts.iter().any(|mount| mount.path == Path::new("/tmp")) {
        true => {}
        // It ignores a volume's options, and would keep the files on disk, with no limit and for good.
        false if fitting.is_podman => _ = tmpfs.insert("/tmp".into(), format!("{options},exec,notmpcopyup")),
        false => listed.push(temp),
    }
    let listed = serde_json::from_value(listed.into());
    Ok((listed.map_err(|error| BackendError(format!("cannot describe a mount: {error}")))?, tmpfs))
}
