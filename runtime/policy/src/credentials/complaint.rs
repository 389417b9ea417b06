//! Explains a command's complaint that it has no login, where the supervisor has had no part in that.

use crate::{Location, Note, Policy, Profile};

/// What a command has complained of lacking.
#[derive(Clone, Copy)]
pub enum Lack {
    HttpsLogin,
    SshKey,
    KnownHost,
    SigningKey,
}

impl Policy {
    pub fn explain_lack(&self, lack: Lack) -> Option<Note> {
        if self.location != Location::Local {
            return Some(Note::login(
                "a command wanted a login. The user's logins and keys work only on the local back end.",
            ));
        }
        let fact = match lack {
            Lack::HttpsLogin => {
                "a command wanted a login, and none was found for it. The user's files with logins are hidden. The user can \
                 log in with git, gh, npm or pip outside the sandbox, or name a token under \"credentials\" in the config."
            }
            Lack::SshKey => {
                "ssh had no key that the server takes. The user's key files are hidden, and only their agent's keys can be \
                 used. The user can add the key with ssh-add, and start pi-run-code where SSH_AUTH_SOCK is set."
            }
            Lack::KnownHost => {
                "ssh does not know the server. It is told of one only if the user's known_hosts lists it, and pi-run-code \
                 was started with an SSH agent. The user can connect to it once, outside the sandbox."
            }
            Lack::SigningKey => {
                "git could not sign. The user's key files are hidden. Signing works with a key in their SSH agent, or \
                 with GnuPG, if git's config had user.signingKey when this call began."
            }
        };
        (self.profile != Profile::Host).then(|| Note::login(fact))
    }
}
