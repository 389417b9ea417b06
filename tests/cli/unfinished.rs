//! What becomes of the work that a snippet leaves at its `return`, and of output that is too large to keep.

use std::io::Write;
use std::time::Duration;

use kit::project::Project;

use crate::sites::serve_at;

const ENGINES: [[&str; 2]; 2] = [["--engine", "isolate"], ["--engine", "node"]];

/// Answers after a while, in two pieces, but `/never` not at all.
fn slow_site() -> String {
    let address = serve_at("127.0.0.1:0", |head, connection| {
        for piece in ["HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\nda", "ta"] {
            std::thread::sleep(Duration::from_millis(if head.contains("/never") { 30_000 } else { 100 }));
            connection.get_mut().write_all(piece.as_bytes())?;
        }
        Ok(())
    });
    format!("http://{address}")
}

#[test]
fn requests_and_short_commands_finish_with_what_follows_from_them() {
    let url = slow_site();
    for engine in ENGINES {
        for work in [
            format!("await (await fetch('{url}')).text()"),
            format!(
                "await require('stream/consumers').text(await new Promise((done) => require('http').get('{url}', done)))"
            ),
            format!("await require('stream/consumers').text((await fetch('{url}')).body)"),
            "(await $`printf data`).stdout".to_owned(),
        ] {
            let project = Project::new();
            let main = format!(
                "const text = {work}; await sleep(50); await fs.writeFile('a', text + await (await fetch('{url}')).text())"
            );
            let run = project.run_with(&engine, &format!("async function main() {{ {main} }} main(); return 'saved'"));
            assert_eq!(
                (run.value(), run.notes(), project.read("a")),
                ("saved".into(), String::new(), "datadata".into()),
                "{work}"
            );
        }
    }
}

#[test]
fn file_work_that_is_long_or_over_at_once_finishes_with_what_follows_from_it() {
    for engine in ENGINES {
        for first in [
            "fs.writeFile('big', Buffer.alloc(3e7))",
            "fs.readFile('old')",
            "fs.promises.readFile('old')",
            "fs.stat('.')",
        ] {
            let project = Project::new();
            let main = format!("await {first}; await sleep(50); await fs.writeFile('a', 'done')");
            let code = format!("async function main() {{ {main} }} main(); return 'saved'");
            let run = project.write("old", vec![0; 30_000_000]).run_with(&engine, &code);
            assert_eq!((run.notes(), project.path("a").exists()), (String::new(), true), "{engine:?} {first}");
        }
    }
}

#[test]
fn a_request_that_never_ends_is_cut_off_and_named() {
    let url = slow_site();
    std::thread::scope(|threads| {
        for engine in &ENGINES {
            threads.spawn(|| {
                let run = Project::new().run_with(engine, &format!("fetch('{url}/never'); return 1"));
                assert_eq!(run.assert_note(&format!("cut off: a request to {}", &url["http://".len()..])).value(), 1);
            });
        }
    });
}

#[test]
fn earlier_timers_hold_nothing_up_and_a_failure_is_told_beside_the_value() {
    let url = slow_site();
    for engine in ENGINES {
        let project = Project::new();
        let polling = format!(
            "(async () => {{ for (;;) await sleep(10) }})(); setInterval(() => {{}}, 5); fetch('{url}'); return 1"
        );
        let run = project.run_with(&[&engine[..], &["--timeout-ms", "9000"]].concat(), &polling);
        assert_eq!(run.assert_note("timers were still pending").value(), 1);
        let run = project.run_with(&engine, &format!("fetch('{url}').then(() => JSON.parse('x')); return 'saved'"));
        assert!(run.assert_fails("runtime", "JSON").assert_note("had not awaited").text().starts_with("saved"));
    }
}

#[test]
fn output_that_is_piped_or_iterated_is_not_also_kept() {
    const LINES: &str = "$`head -c 200000000 /dev/zero | tr '\\\\0' a | fold -w 99999`";
    let slow =
        "new (require('stream').Writable)({ write: (chunk, _, done) => { size += chunk.length; setImmediate(done) } })";
    for engine in ENGINES {
        let project = Project::new();
        for code in [
            format!("await {LINES}.pipe('a'); size = fs.statSync('a').size"),
            format!("await {LINES}.pipe(fs.createWriteStream('a')); await sleep(200); size = fs.statSync('a').size"),
            format!("size = Number(await {LINES}.pipe`sleep 2; wc -c`)"),
            format!("const sink = {slow}; {LINES}.pipe(sink); await require('events').once(sink, 'finish')"),
            format!("for await (const line of {LINES}) size += line.length + 1; size--"),
        ] {
            let flags = [&engine[..], &["--memory-mb", "64"]].concat();
            assert_eq!(
                project.run_with(&flags, &format!("let size = 0; {code}; return size")).value(),
                200_002_000,
                "{code}"
            );
        }
        let both = "const small = $`echo a`; await small.pipe('a'); const large = $`head -c 9000000 /dev/zero`; await large.pipe`wc -c`;
            return (await small).stdout + (await large).stdout";
        assert!(project.run_with(&engine, both).value().as_str().unwrap().starts_with("a\n[This output was piped"));
    }
}
