//! Runs each `AREA/NAME.ts` beside this file through the binary, in the isolate and on Node.js 26.
//!
//! The snippets check themselves, and pass only if they reach their end. What is true of the isolate alone goes under
//! `if (inIsolate())`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use kit::project::Project;
use libtest_mimic::{Arguments, Failed, Trial};

const END: &str = "The snippet reached its end.";
const ENDED_EARLY: &str = "the snippet ended early";

/// The `PATH`, with Node.js 26 first.
static NODE_PATH: LazyLock<String> = LazyLock::new(|| {
    let mut asking = Command::new(kit::repository().join("tools/with-node-26"));
    let output = asking.args(["printenv", "PATH"]).output().unwrap();
    assert!(output.status.success(), "there is no Node.js 26: {}", String::from_utf8_lossy(&output.stderr));
    let path = String::from_utf8(output.stdout).unwrap().trim_end().to_owned();
    let run = Project::new().env("PATH", &path).run_with(&["--engine", "node"], "return process.version;");
    assert!(run.value().as_str().unwrap().starts_with("v26."), "the engine is not Node.js 26: {}", run.text());
    path
});

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()));
    paths.sort();
    paths
}

fn check(engine: &str, snippet: &str) -> Result<(), Failed> {
    let project = Project::new();
    if engine == "node" {
        project.env("PATH", NODE_PATH.as_str());
    }
    // The function is hoisted, so it can come last and leave the snippet's positions as they are.
    let in_isolate = engine == "isolate";
    let code = format!("{snippet}\n;globalThis.print({END:?});\nfunction inIsolate() {{ return {in_isolate}; }}\n");
    let run = project.run_with(&["--engine", engine, "--timeout-ms", "60000"], &code);
    assert_eq!(run.result["engine"], engine, "{}", run.text());
    if run.kind() != "ok" {
        return Err(run.text().into());
    }
    if !run.text().lines().any(|line| line == END) {
        return Err(format!("{ENDED_EARLY}\n{}", run.text()).into());
    }
    Ok(())
}

fn an_early_end_fails(engine: &str) -> Result<(), Failed> {
    // Each of these is a successful run.
    let endings = ["process.exit(0);", "if (Date.now()) return;", "process.on('uncaughtException', () => {}); null.x;"];
    for snippet in endings {
        let failure = check(engine, snippet).expect_err(snippet);
        assert!(failure.message().unwrap().starts_with(ENDED_EARLY), "{snippet}: {failure:?}");
    }
    check(engine, "await new Promise(() => {});").expect_err("it waits for what never comes");
    check(engine, "await sleep(1);")
}

fn main() {
    let root = kit::repository().join("tests/snippets");
    let mut trials = Vec::new();
    for engine in ["isolate", "node"] {
        trials.push(Trial::test(format!("{engine}::an_early_end_fails"), move || an_early_end_fails(engine)));
        let files = entries(&root).into_iter().filter(|area| area.is_dir()).flat_map(|area| entries(&area));
        for path in files.filter(|path| path.extension().is_some_and(|extension| extension != "json")) {
            let name = format!("{engine}::{}", path.strip_prefix(&root).unwrap().with_extension("").display());
            trials.push(Trial::test(name, move || check(engine, &fs::read_to_string(&path)?)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
