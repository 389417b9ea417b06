//! What the test targets share: a throwaway project for the real binary, a client of `serve`, and the Sprites stand-in.

pub mod kernel;
pub mod project;
pub mod server;
pub mod shell;
pub mod stand_in;
pub mod terminal;
pub mod tree;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Gives the binary that `make build` made. It lies above the test's own executable.
pub fn binary() -> &'static str {
    built("pi-run-code")
}

/// Gives the path of a file that cargo has built for the same profile.
pub fn built(name: &str) -> &'static str {
    static DIRECTORY: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::current_exe().unwrap().ancestors().nth(2).unwrap().into());
    let path = DIRECTORY.join(name);
    assert!(path.exists(), "{} is missing; run the tests through make", path.display());
    path.to_str().unwrap().to_owned().leak()
}

/// Gives the top of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
