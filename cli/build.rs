//! Bundles the shims and evaluates them into the V8 snapshot that the binary carries.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> io::Result<()> {
    let shims = Path::new("../shims");
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    for entry in fs::read_dir(shims)? {
        let path = entry?.path();
        if !path.ends_with("node_modules") {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
    // As under `cargo install`. npm writes this file last, and the bundler is a dev dependency.
    if !shims.join("node_modules/.package-lock.json").exists() {
        run(Command::new("npm").args(["ci", "--include=dev"]).current_dir(shims))?;
    }
    let bundle = out.join("bundle.js");
    run(Command::new("node").arg("bundle.mjs").arg(&bundle).current_dir(shims))?;
    run(Command::new("node").arg("node-engine/bundle.mjs").arg(out.join("node-engine.js")).current_dir(shims))?;
    fs::write(out.join("snapshot.bin"), run_code_worker::create_snapshot(&fs::read_to_string(bundle)?)?)
}

fn run(command: &mut Command) -> io::Result<()> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("{command:?} failed with {status}"))),
        Err(error) => Err(io::Error::other(format!("cannot start {command:?}: {error}. Install Node.js and npm."))),
    }
}
