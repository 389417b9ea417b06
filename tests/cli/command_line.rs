//! `pi-run-code run` without `--json`.

use std::io::Read;
use std::process::Stdio;

use kit::project::Project;

#[test]
fn output_streams_and_the_value_comes_last() {
    let code =
        "console.log('out'); console.error('err'); process.stdout.write('open'); setTimeout(() => {}, 1e6); return [1]";
    let finished = Project::new().cli(&["run", "-e", code]);
    assert_eq!((finished.status, finished.stdout.as_str()), (Some(0), "out\nopen\n[\n  1\n]\n"));
    assert!(finished.stderr.starts_with("err\nNote: timers"), "{}", finished.stderr);
}

#[test]
fn a_snippet_comes_from_a_file_or_standard_input() {
    let project = Project::new();
    project.write(
        "sub/upper.ts",
        "[process.argv.slice(2), path.basename(process.cwd()), fs.readFileSync(0, 'utf8')].join()",
    );
    let from_file = project.cli_with_input(&["run", "sub/upper.ts", "--cwd", "sub", "--", "-a", "b c"], b"data");
    assert_eq!(from_file.stdout, "-a,b c,sub,data\n");
    assert_eq!(project.cli_with_input(&["run", "-"], b"1 + 1").stdout, "2\n");
    assert_eq!(project.cli_with_input(&["run"], b"1 + 2").stdout, "3\n");
    let lines =
        "for await (const line of require('readline').createInterface({ input: process.stdin })) print(line + '!')";
    assert_eq!(project.cli_with_input(&["run", "-e", lines], b"a\nb").stdout, "a!\nb!\n");
}

#[test]
fn a_snippet_in_another_encoding_is_read_or_refused_but_never_misread() {
    let project = Project::new();
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(project.cli_with_input(&["run"], &utf16("\u{feff}'Zoë'")).stdout, "Zoë\n");
    let huge = utf16(&format!("\u{feff}1{}+ 1", " ".repeat(3 << 20)));
    assert!(project.cli_with_input(&["run"], &huge).stderr.contains("larger than 4 MB"));
    let refused = project.write("old.ts", b"1;\r\n'Zo\xeb'").cli(&["run", "old.ts"]);
    assert!(refused.status == Some(2) && refused.stderr.contains("line 2 of old.ts is not UTF-8"), "{refused:?}");
}

#[test]
fn the_exit_status_tells_the_kind_of_ending() {
    let project = Project::new();
    for (args, status, words) in [
        (&["-e", "throw new Error('no')"][..], 1, "Failed with a runtime error at line 1, column 7: no"),
        (&["-e", "process.exit(3)"], 3, "status 3"),
        (&["-e", "process.exitCode = 4"], 4, "status 4"),
        (&["-e", "for (;;);", "--cpu-ms", "50"], 124, "--cpu-ms"),
        (&["-e", "await sleep(1e6)", "--timeout-ms", "50"], 124, "--timeout-ms"),
        (&["-e", "Buffer.alloc(2 ** 25)", "--memory-mb", "16"], 137, "--memory-mb"),
        (&["-e", "1", "--memory-mb", "0"], 2, "--memory-mb"),
        (&["-e", "1", "--cwd", "nowhere"], 2, "nowhere"),
        (&["-e", "1", "--backend", "local"], 0, ""),
        (&["-e", "1", "--backend", "podman"], 2, "possible values: local, docker, sprite"),
        (&["missing.ts"], 2, "cannot read the snippet from missing.ts"),
    ] {
        let finished = project.cli(&[&["run"], args].concat());
        assert!(finished.status == Some(status) && finished.stderr.contains(words), "{args:?}: {finished:?}");
    }
}

#[test]
fn streamed_output_is_exact_and_has_no_limit() {
    let code = "const block = Buffer.alloc(2 ** 20, 0xff); for (let i = 0; i < 70; i++) process.stdout.write(block)";
    let output = Project::new().command().args(["run", "-e", code]).output().unwrap();
    assert!(
        output.status.success() && output.stdout.len() == 70 << 20 && output.stdout.iter().all(|byte| *byte == 0xff)
    );
}

#[test]
fn a_reader_that_leaves_ends_the_run() {
    let project = Project::new();
    let mut command = project.command();
    let mut child =
        command.args(["run", "-e", "setInterval(() => print('y'), 1)"]).stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 2]).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(141));
}

#[test]
fn the_time_zone_follows_the_environment() {
    let project = Project::new();
    let code = "const hour = () => new Date(0).getHours(); const first = hour(); process.env.TZ = 'Asia/Dubai'; [first, hour()].join()";
    assert_eq!(project.env("TZ", "Asia/Tokyo").run(code).value(), "9,4");
}
