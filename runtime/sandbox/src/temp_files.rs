//! Tells where on the host a run's writes to its private `/tmp` can be found.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use run_code_policy::Policy;
use run_code_protocol::Effects;
use rustix::time::Timespec;

const MAX_NAMED: usize = 5;
const MAX_EXAMINED: usize = 2000;

pub fn note(policy: &Policy, effects: &Effects, began: Timespec, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let temp = Path::new("/tmp");
    let host = policy.host_path(temp);
    let is_in_temp = |path: &&String| policy.host_path(Path::new(path)).starts_with(&host);
    if host == temp || (effects.commands.is_empty() && !effects.written.iter().any(|path| is_in_temp(&path))) {
        return None;
    }
    let written = effects.written.iter().filter(is_in_temp).map(|path| policy.host_path(Path::new(path)));
    let mut paths = Vec::from_iter(written.filter(|path| path.symlink_metadata().is_ok()));
    // A command's writes are known only by their times. Mount points, for what lies under the host's /tmp, are ours.
    for entry in std::fs::read_dir(&host).ok()?.flatten().take(MAX_EXAMINED) {
        let is_new = |found: std::fs::Metadata| (found.mtime(), found.mtime_nsec()) >= (began.tv_sec, began.tv_nsec);
        let is_mount_point = || policy.files.iter().any(|rule| rule.path.starts_with(temp.join(entry.file_name())));
        // The broker makes such links.
        let is_ours = entry.file_name().as_encoded_bytes().starts_with(b".prc-");
        let is_listed = paths.iter().any(|path| path.starts_with(entry.path()));
        if entry.metadata().is_ok_and(is_new) && !is_listed && !is_ours && !is_mount_point() {
            paths.push(entry.path());
        }
    }
    paths.retain(|path| {
        let first = path.strip_prefix(&host).ok().and_then(|inside| inside.iter().next());
        first.into_iter().chain(path.file_name()).any(|name| is_known(&name.to_string_lossy()))
    });
    let named = Vec::from_iter(paths.iter().take(MAX_NAMED).map(|path| path.to_string_lossy())).join(", ");
    let more = if paths.len() > MAX_NAMED { " and more" } else { "" };
    (!paths.is_empty()).then(|| {
        format!("/tmp is private to this project's runs. On the host, what was written there is {named}{more}")
    })
}
