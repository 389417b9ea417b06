//! Where `$` differs from zx on Node. What is the same is in the corpus and in `tests/snippets`.

use serde_json::json;

use kit::project::Project;

#[test]
fn a_command_result_shows_its_output() {
    let project = Project::new();
    assert_eq!(project.run("await $`echo hi`").value(), "hi");
    assert_eq!(
        project.run("print(await $`echo hi`); return { nested: await $`echo ho`}").text(),
        "hi\n\n{\n  \"nested\": \"ho\"\n}"
    );
    assert_eq!(project.run("return $`echo so far; exit 2`.nothrow()").value(), "so far\n[exit code 2]");
}

#[test]
fn a_failing_command_names_its_line() {
    let project = Project::new();
    for call in ["await $", "$.sync"] {
        let run = project.run(&format!("let a: 1;\n{call}`echo broke >&2; exit 3`; print('not reached')"));
        assert_eq!(run.assert_fails("runtime", "exit code: 3").position().0, 2);
        assert!(run.text().starts_with("broke\n\nFailed") && run.result["logs"].as_array().unwrap().len() == 1);
    }
    assert_eq!(
        project.run("try { $.sync`exit 4` } catch (error) { await sleep(5); return error.exitCode }").value(),
        4
    );
    assert_eq!(project.run("$({ sync: true, nothrow: true, timeout: '50ms' })`sleep 600`.signal").value(), "SIGTERM");
    project.run("await $`kill -9 $$`").assert_fails("runtime", "SIGKILL");
}

#[test]
fn characters_survive_being_written_in_pieces_and_bytes_stay_bytes() {
    let run = Project::new().run(
        r"const pieces = ['-c', String.raw`printf '\360\237'; sleep 0.05; printf '\230'; sleep 0.05; printf '\200\n\342'`];
          const output = await $`sh ${pieces}`;
          return [output.stdout, output.lines(), [...output.buffer()], (await $`yes é€ | head -100000 || true`).stdout.includes('\ufffd')]",
    );
    assert_eq!(run.value(), json!(["😀\n\u{fffd}", ["😀", "\u{fffd}"], [240, 159, 152, 128, 10, 226], false]));
}

#[test]
fn stdin_is_the_null_device_unless_the_command_is_fed() {
    let project = Project::new();
    let kind = "`if [ -p /dev/fd/0 ]; then echo pipe $(cat); else echo null; fi`";
    for (code, expected) in [
        (format!("await ${kind}"), "null"),
        (format!("$.sync{kind}"), "null"),
        (format!("const held = ${kind}; await sleep(20); await held"), "null"),
        (format!("await ${kind}.pipe($`cat`)"), "null"),
        (format!("await $({{ input: 'a' }}){kind}"), "pipe a"),
        (format!("await $`echo b`.pipe(${kind})"), "pipe b"),
        (format!("await $`echo c`.pipe{kind}"), "pipe c"),
        (format!("await require('stream').Readable.from(['d']).pipe(${kind})"), "pipe d"),
        (format!("const p = ${kind}; p.stdin.end('e'); await p"), "pipe e"),
        (format!("const p = ${kind}; await sleep(20); p.stdin.end('f'); await p"), "pipe f"),
        (format!("const p = ${kind}; await sleep(20); await p // stdin"), "pipe"),
    ] {
        assert_eq!(project.run_with(&["--timeout-ms", "20000"], &code).value(), expected, "{code}");
    }
    project.run("const p = $`sleep 600`; await sleep(20); $`echo late`.pipe(p)").assert_fails("runtime", "stdio");
}

#[test]
fn unread_input_is_no_error_and_a_failed_pipeline_rejects_once() {
    let run = Project::new().run(
        "await $({ input: 'x'.repeat(1e6) })`true`;
         try { await $`exit 5`.pipe($`cat`) } catch (error) { await sleep(20); return error.exitCode }",
    );
    assert_eq!(run.value(), 5);
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    let run = Project::new().run("await $({ timeout: 200, nothrow: true })`setsid sleep 600 & sleep 600; echo no`");
    assert_eq!((run.value(), run.notes()), (json!("[signal SIGTERM]"), String::new()));
}

#[test]
fn commands_start_in_the_order_of_their_calls() {
    let code = "const first = $`touch made`; $.sync`until [ -e made ]; do sleep 0.01; done`; await first";
    Project::new().run_with(&["--timeout-ms", "20000"], code).assert_ok();
}

#[test]
fn a_value_inside_quotes_is_explained() {
    let project = Project::new();
    project.run("await $`echo \"${'a b'}\"`").assert_note("inside quotes");
    assert_eq!(project.run("await $`echo \"$(echo ${'a b'})\" 'it' \"${'plain'}\" ${'c d'}`").notes(), "");
}

#[test]
fn without_bash_values_still_stay_text() {
    let project = Project::new();
    project.env("PATH", "/nowhere");
    assert_eq!(project.run(r#"await $`printf %s ${"it's $HOME; `exit 1`"}`"#).value(), "it's $HOME; `exit 1`");
}

#[test]
fn a_commands_stderr_does_not_displace_the_last_expression() {
    let project = Project::new();
    assert_eq!(project.run("(await $`echo warning >&2; echo answer`).stdout.trim()").text(), "warning\n\nanswer");
    assert_eq!(project.run("console.error('own'); await $`echo warning >&2`; 1").text(), "own\nwarning");
}

#[test]
fn a_miswritten_command_is_explained() {
    let project = Project::new();
    project
        .run(r"await $`sed 's/\(a\)/\1/' ${'file'}`")
        .assert_fails("runtime", "Malformed command")
        .assert_note("double each backslash");
    project.run("await $('echo hi')").assert_note("runs nothing");
    assert_eq!(project.run("require('zx').$ === $").value(), true);
}

#[test]
fn a_command_that_meets_the_wall_limit_shows_how_far_it_came() {
    let code = "await $`printf 'all %s' done`; await $`seq 100000; printf 'so %s' far; sleep 600 &`";
    let run = Project::new().run_with(&["--timeout-ms", "3000"], code);
    run.assert_fails("timeout", "");
    assert!(run.text().contains("100000\nso far"), "{}", run.text());
    assert!(!run.text().contains("all done") && run.text().len() < 5000, "{}", run.text());
}

#[test]
fn a_child_that_is_unreferenced_does_not_hold_the_run_by_inherited_output() {
    let code = "require('child_process').spawn('sleep', ['600'], { stdio: 'inherit' }).unref(); print('over')";
    assert_eq!(Project::new().run_with(&["--timeout-ms", "20000"], code).kind(), "ok");
}
