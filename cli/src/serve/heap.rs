//! Gives memory back to the system when a server is at rest. glibc would keep what the busiest moment took.

use std::convert::Infallible;
use std::time::Duration;

const QUIET: Duration = Duration::from_millis(500);
/// Up to this much stays, since the next call would only have to fault it in again.
const KEPT_BYTES: usize = 12 << 20;

/// Gives this process's resident memory that no file backs.
fn anonymous_bytes() -> Option<usize> {
    let statm = std::fs::read_to_string("/proc/self/statm").ok()?;
    let pages = |field| statm.split(' ').nth(field)?.parse::<usize>().ok();
    Some(pages(1)?.saturating_sub(pages(2)?) * rustix::param::page_size())
}

/// Trims the heap once, unless work comes first and the caller drops this.
pub async fn rest() -> Infallible {
    tokio::time::sleep(QUIET).await;
    if anonymous_bytes().is_some_and(|bytes| bytes > KEPT_BYTES) {
        // SAFETY: it takes the allocator's locks, and touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
    std::future::pending().await
}
