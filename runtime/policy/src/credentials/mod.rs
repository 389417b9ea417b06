//! The rules about secrets that a run may use and not see: where they go, who gets them unasked, and what stands in.

mod client;
mod complaint;
mod login;
mod placeholder;

use serde::{Deserialize, Serialize};

pub use self::client::Client;
pub use self::complaint::Lack;
pub use self::login::LoginRight;
pub use self::placeholder::placeholder;
use crate::Pattern;

/// Which of commands' connections the broker offers to the supervisor, which may add a secret to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Diverted {
    #[default]
    Nothing,
    /// Those of the programs that the user's logins are for.
    KnownClients,
    Everything,
}

#[rustfmt::skip]
const AUTHENTICATION_HEADERS: &[&str] = &[
    "authorization", "x-authorization", "private-token", "job-token", "deploy-token", "circle-token", "x-token",
    "x-vault-token", "x-consul-token", "x-nomad-token", "x-figma-token", "x-auth-key", "x-functions-key",
    "x-postmark-server-token", "x-jfrog-art-api", "x-honeycomb-team", "x-hasura-admin-secret", "dd-application-key",
    "fastly-key",
];
/// Services put their own names before these, as in `x-goog-api-key`.
const AUTHENTICATION_ENDINGS: &[&str] = &[
    "api-key",
    "apikey",
    "api_key",
    "api-token",
    "auth-token",
    "access-token",
    "subscription-key",
    "subscription-token",
];

/// Says whether a header, in lower case, is one that servers take a secret from. They may store or echo any other.
pub fn is_authentication_header(name: &str) -> bool {
    // Object stores keep each `x-amz-meta-...` header with the object.
    let is_stored = name.contains("meta-");
    AUTHENTICATION_HEADERS.contains(&name)
        || (!is_stored && AUTHENTICATION_ENDINGS.iter().any(|end| name.ends_with(end)))
}

/// Parses one of a credential's hosts. A wildcard could cover a host that anybody can rent.
pub fn one_host(entry: &str) -> Result<Pattern, String> {
    let advice = "name each host that may get the secret, as api.example.com or api.example.com:8443";
    match Pattern::parse(entry) {
        Ok(pattern) if pattern.only_host().is_some() => Ok(pattern),
        Ok(_) => Err(format!("this covers many hosts; {advice}")),
        Err(_) if entry.contains("://") => Err(format!("this is a URL; {advice}")),
        Err(_) => Err(format!("this is no host; {advice}")),
    }
}
