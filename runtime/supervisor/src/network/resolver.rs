//! The one place where names become addresses. A connection goes only to an address given here.

use std::io;
use std::net::SocketAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LookupError(io::Error);

impl LookupError {
    /// The standard library keeps only the words of `getaddrinfo`'s error: here glibc's and musl's.
    pub fn code(&self) -> &'static str {
        let words = self.0.to_string();
        if words.contains("Temporary failure") || words.contains("Try again") { "EAI_AGAIN" } else { "ENOTFOUND" }
    }
}

/// Not asked about a host that is already an address.
pub struct Resolver;

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(look_up(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

async fn look_up(name: &str) -> Result<Vec<SocketAddr>, LookupError> {
    // The connector puts the URL's port in place of 0, and tries every address.
    Ok(tokio::net::lookup_host((name, 0)).await.map_err(LookupError)?.collect())
}
