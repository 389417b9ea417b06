//! Compiled programs are kept, checked, and out of a run's reach.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::{TOOLS, populated, with_tool};
use kit::project::{Project, eventually};

const CACHE: &str = ".local/state/pi-run-code/v1/wasi";

pub fn entries(project: &Project, extension: &str) -> Vec<PathBuf> {
    let paths = project.home().join(CACHE).read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().unwrap_or_default() == extension).collect()
}

/// Changes whenever an entry is compiled again.
fn stamps(project: &Project) -> Vec<(i64, i64)> {
    entries(project, "")
        .iter()
        .map(|entry| entry.metadata().unwrap())
        .map(|file| (file.ctime(), file.ctime_nsec()))
        .collect()
}

#[track_caller]
fn assert_runs(project: &Project, program: &str) {
    let finished = project.cli_with_input(&["run", program, "--", "cat"], b"works");
    assert_eq!(finished.stdout, "works", "{finished:?}");
}

#[test]
fn one_entry_serves_a_program_however_it_is_given() {
    let project = populated();
    with_tool(&project, &[], TOOLS[0], "await Promise.all([1, 2, 3].map(() => tool('cat')))").assert_ok();
    let first = stamps(&project);
    assert_eq!(first.len(), 1);
    fs::copy(project.path(TOOLS[0]), project.path("copy.wasm")).unwrap();
    assert_runs(&project, "copy.wasm");
    project.run_with(&["--memory-mb", "64"], "await wasi.run('tool.wasm', { args: ['cat'] })").assert_ok();
    assert_eq!(stamps(&project), first);
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    for program in TOOLS {
        let project = populated();
        assert_runs(&project, program);
        let entry = entries(&project, "").remove(0);
        let whole = fs::read(&entry).unwrap();
        let overwrite = || {
            let (file, time) =
                (File::options().write(true).open(&entry).unwrap(), entry.metadata().unwrap().modified());
            file.write_all_at(&[0xcc; 4096], 4096).and_then(|()| file.set_modified(time?))
        };
        // As on a failing disk: `stat` says what the stamp does, and the entry was last read yesterday.
        let rot = || {
            overwrite()?;
            let (found, stamp) = (entry.metadata()?, entry.with_extension("stamp"));
            let mut words = Vec::from_iter(fs::read_to_string(&stamp)?.split(' ').map(String::from));
            words[3] = format!("{}.{}", found.ctime(), found.ctime_nsec());
            fs::write(&stamp, words.join(" "))?;
            File::open(&stamp)?.set_modified(SystemTime::now() - Duration::from_secs(86_400))
        };
        let damages: [&dyn Fn() -> std::io::Result<()>; 6] = [
            &overwrite,
            &rot,
            &|| fs::write(&entry, &whole[..whole.len() / 2]),
            &|| fs::write(&entry, ""),
            &|| fs::remove_file(&entry),
            &|| fs::write(entry.with_extension("stamp"), "?"),
        ];
        for damage in damages {
            damage().unwrap();
            assert_runs(&project, program);
            assert!(fs::read(&entry).unwrap() == whole);
        }
        // As after `chmod -R`, or a restore from a backup.
        fs::write(&entry, &whole).unwrap();
        let before = stamps(&project);
        assert_runs(&project, program);
        assert_eq!(stamps(&project), before, "an entry that is whole is kept");
    }
}

#[test]
fn an_edit_is_noticed_after_the_files_digest_was_remembered() {
    let project = populated();
    let last_words = || project.cli(&["run", "tool.wasm", "--", "trap"]).stderr;
    eventually("the digest is remembered", || {
        last_words().starts_with("about") && !entries(&project, "memo").is_empty()
    });
    fs::write(entries(&project, "memo").remove(0), [0; 64]).unwrap();
    assert!(last_words().starts_with("about"));

    let path = project.path("tool.wasm");
    let at = fs::read(&path).unwrap().windows(5).position(|word| word == b"about").unwrap();
    let (file, time) = (File::options().write(true).open(&path).unwrap(), path.metadata().unwrap().modified().unwrap());
    file.write_all_at(b"going", at as u64).and_then(|()| file.set_modified(time)).unwrap();
    assert!(last_words().starts_with("going"));
}

#[test]
fn programs_run_when_nothing_can_be_cached() {
    let project = populated();
    project.run("1").assert_ok();
    fs::write(project.home().join(CACHE), "in the way").unwrap();
    TOOLS.into_iter().for_each(|program| assert_runs(&project, program));
}

#[test]
fn a_run_cannot_reach_the_cache_even_with_home_granted() {
    let project = populated();
    assert_runs(&project, TOOLS[0]);
    let (entry, before) = (entries(&project, "").remove(0), stamps(&project));
    let snippet = format!("return [await tool('write', {entry:?}), await tool('write', `${{home}}/other`)]");
    assert_eq!(with_tool(&project, &["--allow-write", "~"], TOOLS[0], &snippet).value(), json!(["errno 02\n", ""]));
    assert_eq!(stamps(&project), before);
}

#[test]
fn machine_code_is_not_taken_for_a_program() {
    let project = populated();
    assert_runs(&project, TOOLS[0]);
    fs::copy(entries(&project, "").remove(0), project.path("native.wasm")).unwrap();
    project.run("await wasi.run('native.wasm')").assert_fails("runtime", "is not WebAssembly");
    assert_eq!(entries(&project, "stamp").len(), 1);
}
