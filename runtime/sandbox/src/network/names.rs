//! The system's resolver.

use std::ffi::CStr;
use std::net::{IpAddr, SocketAddr};

use rustix::net::addr::SocketAddrArg;

/// The address that a host spells, with or without a URL's brackets.
pub fn literal(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Spells an address as the host of a URL.
pub fn spelled(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V6(address) => format!("[{address}]"),
        address => address.to_string(),
    }
}

pub fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}

/// Fails with Node's code.
pub async fn addresses_of(name: &str) -> Result<Vec<IpAddr>, &'static str> {
    // RFC 6761 reserves these, but glibc would put them to a name server.
    if is_localhost(name) && name != "localhost" {
        return Ok(super::egress::LOOPBACK.to_vec());
    }
    match tokio::net::lookup_host((name, 0)).await {
        Ok(found) => Ok(found.fold(Vec::new(), |mut addresses, found| {
            if !addresses.contains(&found.ip()) {
                addresses.push(found.ip());
            }
            addresses
        })),
        // The standard library keeps only the words of `getaddrinfo`'s error: here glibc's and musl's.
        Err(error) if ["Temporary failure", "Try again"].iter().any(|words| error.to_string().contains(words)) => {
            Err("EAI_AGAIN")
        }
        Err(_) => Err("ENOTFOUND"),
    }
}

/// The names of the host and of the service. Blocks.
pub fn names_of(address: SocketAddr) -> Result<Vec<String>, &'static str> {
    let (mut host, mut service) = ([0_u8; 1025], [0_u8; 32]);
    let address = address.as_any();
    // SAFETY: each pointer comes with the length of what it points to, which outlives the call.
    let status = unsafe {
        libc::getnameinfo(
            address.as_ptr().cast(),
            address.addr_len() as _,
            host.as_mut_ptr().cast(),
            host.len() as _,
            service.as_mut_ptr().cast(),
            service.len() as _,
            libc::NI_NAMEREQD,
        )
    };
    let text = |bytes: &[u8]| CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned();
    match status {
        0 => Ok(vec![text(&host), text(&service)]),
        libc::EAI_AGAIN => Err("EAI_AGAIN"),
        _ => Err("ENOTFOUND"),
    }
}
