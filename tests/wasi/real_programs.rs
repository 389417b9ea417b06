//! esbuild and CRuby, as npm has them. The cache is a project's own, so each has one test, and is compiled once.

use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::HERE;
use crate::cache::entries;
use kit::project::{Project, eventually};
use kit::server::{Server, descendants};

fn installed(path: &str) -> String {
    let path = Path::new(HERE).join("node_modules").join(path).canonicalize();
    path.expect("run `npm ci` in tests/wasi").to_str().unwrap().to_owned()
}

#[test]
fn esbuild_bundles_a_project() {
    let project = Project::new();
    std::fs::copy(installed("@esbuild/wasi-preview1/esbuild.wasm"), project.path("esbuild.wasm")).unwrap();
    project.write("src/main.ts", "import { half } from './half'\nexport const answer: number = half * 2");
    project.write("src/half.ts", "export const half = 21").write("src/leak.ts", "import '../private/key.js'");
    project.write("private/key.js", "console.log('fake')");
    let bundle = "const { exitCode } = await wasi.run('esbuild.wasm', { args: ['src/main.ts', '--bundle', '--format=cjs', '--outfile=out/main.js'] });
        return [exitCode, require('./out/main.js').answer]";

    // Cancelling a run ends its builder.
    let mut server = Server::start(&project, &[]);
    server.request(1, "run", json!({ "code": bundle }));
    assert!(server.message()["params"]["text"].as_str().unwrap().starts_with("compiling esbuild.wasm"));
    let is_compiling = |pid: u32| {
        std::fs::read_to_string(format!("/proc/{pid}/statm"))
            .is_ok_and(|sizes| sizes.split(' ').nth(1).unwrap().parse::<u64>().unwrap() * 4096 > 100 << 20)
    };
    let builders = || descendants(server.child.id()).into_iter().filter(|process| is_compiling(process.pid)).count();
    eventually("the builder is at work", || builders() == 1);
    let supervisor = server.child.id();
    server.request(2, "cancel", json!({ "id": 1 }));
    let answer = std::iter::repeat_with(|| server.message()).find(|message| message["id"] == 1).unwrap();
    assert!(answer["result"]["notes"].to_string().contains("was still being compiled"), "{answer}");
    eventually("the builder is gone", || !descendants(supervisor).iter().any(|process| is_compiling(process.pid)));

    // As the kernel ends one when memory runs out.
    server.request(3, "run", json!({ "code": bundle }));
    let builder = || descendants(supervisor).into_iter().find(|process| is_compiling(process.pid));
    eventually("another builder is at work", || builder().is_some());
    kill_process(Pid::from_raw(builder().unwrap().pid.cast_signed()).unwrap(), Signal::KILL).unwrap();
    let answer = std::iter::repeat_with(|| server.message()).find(|message| message["id"] == 3).unwrap();
    assert!(answer["result"]["text"].as_str().unwrap().contains("the compiler ended early"), "{answer}");
    assert!(entries(&project, "").is_empty());
    drop(server);

    // Compiling takes many times this CPU and memory.
    let first = project.cli(&["run", "esbuild.wasm", "--cpu-ms", "2000", "--memory-mb", "64", "--", "--version"]);
    assert!(first.stdout == "0.27.2\n" && first.stderr.starts_with("compiling esbuild.wasm"), "{first:?}");
    let second = project.cli_with_input(&["run", "esbuild.wasm", "--", "--loader=ts"], b"let a: number = 1");
    assert_eq!((second.stdout.as_str(), second.stderr.as_str()), ("let a = 1;\n", ""));

    for flags in
        [&[][..], &["--profile", "none", "--allow-read", "esbuild.wasm", "--allow-read", "src", "--allow-write", "out"]]
    {
        let run = project.run_with(flags, bundle);
        assert_eq!(run.value(), json!([0, 42]));
        assert!(run.result["effects"]["written"].as_array().unwrap().contains(&json!(project.path("out/main.js"))));
        assert_eq!(run.notes(), "");
        std::fs::remove_file(project.path("out/main.js")).unwrap();
    }
    let leak =
        |flags: &[&str]| project.cli(&[&["run", "esbuild.wasm"], flags, &["--", "src/leak.ts", "--bundle"]].concat());
    assert!(leak(&[]).stdout.contains("fake"));
    let refused = leak(&["--deny-read", "private"]);
    assert!(
        refused.status == Some(1) && refused.stdout.is_empty() && refused.stderr.contains("--deny-read"),
        "{refused:?}"
    );
}

#[test]
fn cruby_runs_scripts_on_project_files() {
    let (project, ruby) = (Project::new(), installed("@ruby/3.4-wasm-wasi/dist/ruby+stdlib.wasm"));
    project.write("../.pi/agent/pi-run-code.json", json!({ "allow": { "read": [ruby] } }).to_string());
    project.write("data.json", r#"{ "numbers": [1, 2, 3], "word": "é" }"#).write("private/key", "fake");
    project.write("lib/adder.rb", "def total(numbers) = numbers.sum").write(
        "report.rb",
        "require 'adder'\nrequire 'fileutils'\ndata = JSON.parse(File.read(ARGV[0]))\nFileUtils.mkdir_p('out/deep')\n\
         File.open('out/deep/total', 'w').print total(data['numbers'])\nat_exit { puts DATA.read }\n\
         puts data['word'], STDIN.read if __FILE__ == $0\nexit 3\n__END__\nlast",
    );
    let snippet = format!(
        "const {{ stdout, stderr, exitCode }} = await wasi.run({ruby:?}, {{ args: ['-Ilib', '-r', 'json', 'report.rb', 'data.json'], stdin: 'in' }});
         return [stdout, stderr, exitCode]"
    );
    let run = project.run(&snippet);
    assert_eq!(run.value(), json!(["é\nin\nlast\n", "", 3]));
    assert_eq!((project.read("out/deep/total").as_str(), run.notes().as_str()), ("6", ""));

    let command = |flags: &[&str], args: &[&str]| project.cli(&[&["run", &ruby], flags, &["--"], args].concat());
    let read_key = ["-e", "print File.read('private/key')"];
    assert_eq!(command(&[], &read_key).stdout, "fake");
    let refused = command(&["--deny-read", "private"], &read_key);
    assert!(refused.status == Some(1) && refused.stderr.contains("(Errno::EACCES)"), "{refused:?}");
    assert_eq!(command(&["--profile", "none"], &["-e", "require 'set'; p Set[6 * 7].first"]).stdout, "42\n");
    let hidden = command(&["--profile", "none", "--json"], &read_key);
    let denied = &serde_json::from_str::<serde_json::Value>(&hidden.stdout).unwrap()["effects"]["denied"];
    let names_key = |denial: &serde_json::Value| denial.as_str().unwrap().contains("/project/private/key");
    assert!(names_key(&denied[0]) && denied.as_array().unwrap().iter().all(names_key), "{denied}");
    assert_eq!(
        command(
            &["--cwd", "/usr/bin", "--project", project.path("").to_str().unwrap()],
            &["-e", "p File.exist?('env')"]
        )
        .stdout,
        "true\n"
    );
    assert_eq!(project.cli_with_input(&["run", &ruby], b"puts DATA.read\n__END__\nlast").stdout, "last\n");
    let ended = command(&[], &["-e", "at_exit { p $!; exit 4 }; raise 'early'"]);
    assert_eq!((ended.status, ended.stdout.as_str()), (Some(4), "#<RuntimeError: early>\n"));
    assert!(command(&[], &["missing.rb"]).stderr.starts_with("ruby: No such file"));
    assert!(command(&[], &["-e"]).stderr.contains("-e needs a value"));
    assert!(command(&[], &["--version"]).stdout.starts_with("ruby 3.4"));
    assert!(command(&[], &["-c", "report.rb"]).stderr.contains("cannot take -c"));
    assert_eq!(command(&[], &["-e", "all = []; loop { all << 'x' * 10_000_000 }"]).status, Some(137));
}
