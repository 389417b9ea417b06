//! What an environment is like.

use crate::shell::Output;
use crate::{BackendError, Result, shell_call};

/// Commands and files are built on these tools.
const NEEDED: [&str; 6] = ["base64", "cat", "dd", "env", "grep", "stat"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// Where its shells start.
    pub cwd: String,
    pub home: String,
    pub user: String,
    pub uid: u32,
    pub gid: u32,
    pub hostname: String,
    pub bash: Option<String>,
    pub env: Vec<(String, String)>,
}

impl Facts {
    /// Writes the script whose output [`Self::parse`] reads.
    pub(crate) fn script() -> String {
        shell_call("print_facts", &NEEDED)
    }

    pub(crate) fn parse(output: &Output, place: &str) -> Result<Self> {
        let text = String::from_utf8_lossy(&output.stdout);
        let mut fields = text.split('\0');
        let mut field = || fields.next().unwrap_or_default().to_owned();
        let [missing, cwd, user, uid, gid, hostname, bash] = std::array::from_fn(|_| field());
        if !missing.is_empty() {
            return Err(BackendError(format!("{place} lacks{missing}; use an image with coreutils or busybox")));
        }
        let pairs = fields.filter_map(|entry| entry.split_once('='));
        let env = Vec::from_iter(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let home = env.iter().find(|(name, _)| name == "HOME").map_or("/", |(_, home)| home).to_owned();
        Ok(Self {
            cwd,
            home,
            user: if user.is_empty() { uid.clone() } else { user },
            uid: uid.parse().unwrap_or_default(),
            gid: gid.parse().unwrap_or_default(),
            hostname,
            bash: Some(bash).filter(|bash| !bash.is_empty()),
            env,
        })
    }
}
