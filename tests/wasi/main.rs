//! WASI programs, through the binary. `npm ci` in this folder brings the assembler, CRuby and esbuild.

mod cache;
mod calls;
mod files;
mod limits;
mod real_programs;
mod remote;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kit::project::{Project, Run};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/wasi");
/// `programs/tool.wat`, for WASI 0.1 and for WASI 0.2.
const TOOLS: [&str; 2] = ["tool.wasm", "tool-component.wasm"];

static PROGRAMS: LazyLock<Vec<(PathBuf, Vec<u8>)>> = LazyLock::new(|| {
    let directory = tempfile::tempdir().unwrap();
    let status = Command::new("node").arg(Path::new(HERE).join("assemble.mjs")).arg(directory.path()).status();
    assert!(status.unwrap().success(), "cannot assemble the programs; run `npm ci` in tests/wasi");
    let entries = directory.path().read_dir().unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into(), std::fs::read(entry.path()).unwrap())).collect()
});

/// A project that holds the assembled programs.
fn populated() -> Project {
    let project = Project::new();
    PROGRAMS.iter().for_each(|(name, bytes)| _ = project.write(name, bytes));
    project
}

/// Runs `code` with `program` as a constant, and `tool(...args)`, which gives its stdout. Its stdin is "new".
fn with_tool(project: &Project, flags: &[&str], program: &str, code: &str) -> Run {
    let bytes = std::fs::read(project.path(program)).unwrap();
    let prelude = format!(
        "const program = new Uint8Array({bytes:?}), home = {:?}; \
         const tool = async (...args) => (await wasi.run(program, {{ args, stdin: 'new' }})).stdout;",
        project.home()
    );
    project.run_with(flags, &format!("{prelude} {code}"))
}
