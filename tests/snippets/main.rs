//! Runs each `AREA/NAME.ts` beside this file through the binary. The snippets check themselves.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/snippets");
    let snippets = entries(&root).into_iter().filter(|area| area.is_dir()).flat_map(|area| entries(&area));
    let trials = snippets.filter(|path| path.extension().is_some_and(|extension| extension != "json")).map(|path| {
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        Trial::test(name.to_str().unwrap(), move || {
            let run = kit::project::Project::new()
                .run_with(&["--engine", "isolate", "--timeout-ms", "60000"], &fs::read_to_string(path)?);
            if run.kind() == "ok" { Ok(()) } else { Err(run.text().into()) }
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}
