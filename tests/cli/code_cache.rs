//! The cache of compiled modules.

use std::fs::File;
use std::path::PathBuf;
use std::time::SystemTime;

use serde_json::json;

use kit::project::{Project, eventually};
use kit::server::Server;

const CACHE: &str = ".local/state/pi-run-code/v1/code";

/// Large enough to be cached, with `code` on its second line.
fn large(code: &str) -> String {
    format!("// {}\n{code}\n", "padding ".repeat(20_000))
}

fn entries(project: &Project) -> Vec<PathBuf> {
    let listing = project.home().join(CACHE).read_dir().into_iter().flatten();
    let is_finished = |path: &PathBuf| path.file_name().unwrap().len() == 64;
    listing.map(|entry| entry.unwrap().path()).filter(is_finished).collect()
}

/// Through `serve`, since `run` waits only a moment for its builders.
fn fill(project: &Project, snippet: &str, count: usize) {
    let mut server = Server::start(project, &[]);
    server.run(snippet).assert_ok();
    eventually("the modules are cached", || entries(project).len() == count);
}

#[test]
fn a_cached_module_behaves_as_a_fresh_one() {
    let project = Project::new();
    let about = "() => [new Error().stack.match(/\\w+\\/\\w+\\.\\w+:\\d+/)[0], () => import('./near.mjs')]";
    for directory in ["first", "moved"] {
        project.write(format!("{directory}/a.cjs"), large(&format!("exports.about = {about} // é")));
        project.write(format!("{directory}/b.mjs"), large(&format!("export const about = {about} // ✓")));
        project.write(format!("{directory}/near.mjs"), format!("export default {directory:?}"));
    }
    let snippet = |directory: &str| {
        format!(
            "const found = [];
             for (const {{ about }} of [require('./{directory}/a.cjs'), await import('./{directory}/b.mjs')]) {{
                 const [place, load] = about();
                 found.push(place, (await load()).default, String(about));
             }}
             return found"
        )
    };
    fill(&project, &snippet("first"), 2);
    for directory in ["first", "moved"] {
        for entry in entries(&project) {
            File::open(entry).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let (a, b) = (format!("{directory}/a.cjs:2"), format!("{directory}/b.mjs:2"));
        assert_eq!(project.run(&snippet(directory)).value(), json!([a, directory, about, b, directory, about]));
        let was_used = |entry: &PathBuf| entry.metadata().unwrap().modified().unwrap() > SystemTime::UNIX_EPOCH;
        assert_eq!(Vec::from_iter(entries(&project).iter().map(was_used)), [true, true]);
    }
}

#[test]
fn a_one_shot_run_fills_it_and_the_builder_runs_nothing() {
    let project = Project::new();
    project.write("a.js", large("require('fs').appendFileSync('loads', 'x')"));
    let mut runs = 0;
    eventually("the module is cached", || {
        project.run("require('./a.js')").assert_ok();
        runs += 1;
        entries(&project).len() == 1
    });
    assert_eq!(project.read("loads"), "x".repeat(runs));
}

#[test]
fn neither_an_edit_nor_damage_gives_wrong_code() {
    let project = Project::new();
    project.write("a.js", large("module.exports = 1"));
    fill(&project, "require('./a.js')", 1);
    let entry = entries(&project).remove(0);
    let whole = std::fs::read(&entry).unwrap();
    let mut scrambled = whole.clone();
    scrambled[64..whole.len() - 64].reverse();
    for damaged in [&scrambled[..], &whole[..whole.len() / 2], b""] {
        std::fs::write(&entry, damaged).unwrap();
        assert_eq!(project.run("require('./a.js')").value(), 1);
    }
    std::fs::write(&entry, whole).unwrap();
    // V8 itself would compare only the length.
    project.write("a.js", large("module.exports = 2"));
    assert_eq!(project.run("require('./a.js')").value(), 2);
}

#[test]
fn a_run_cannot_reach_the_cache_even_with_home_granted() {
    let project = Project::new();
    project.write("a.js", large(""));
    fill(&project, "require('./a.js')", 1);
    let entry = entries(&project).remove(0);
    let whole = std::fs::read(&entry).unwrap();
    let attempt = |file: &PathBuf| {
        let snippet = format!(
            "const file = {file:?}, sh = $({{ nothrow: true, quiet: true }});
             return [(await sh`cat ${{file}}`).ok, (await sh`echo >> ${{file}}`).ok]"
        );
        project.run_with(&["--allow-write", "~"], &snippet).value()
    };
    assert_eq!(attempt(&project.path("a.js")), json!([true, true]));
    assert_eq!(attempt(&entry), json!([false, false]));
    assert_eq!(std::fs::read(&entry).unwrap(), whole);
}
