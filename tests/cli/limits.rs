use kit::project::Project;

/// Each with the kind of failure that it must end in.
pub const HOSTILE: &[(&str, &str)] = &[
    ("cpu", "while (true) {}"),
    ("cpu", "/^(a+)+$/.test('a'.repeat(64) + '!')"),
    ("cpu", "const again = () => { Promise.resolve().then(again) }; again()"),
    ("memory", "const kept = []; for (;;) kept.push(new Array(10_000).fill(kept.length))"),
    ("memory", "const kept = []; for (;;) kept.push(Buffer.alloc(1e6, 97).toString())"),
    ("memory", "let text = 'x'; for (;;) text += text"),
    ("memory", "const kept = []; for (;;) kept.push(new ArrayBuffer(1e6))"),
    ("memory", "const memory = new WebAssembly.Memory({ initial: 1 }); for (;;) memory.grow(16)"),
    ("memory", "new Array(3e8).fill(1.5)"),
    ("runtime", "const down = () => 1 + down(); down()"),
    ("runtime", "Promise.reject(new Error('nobody listens')); await sleep(60_000)"),
    ("runtime", "await new Promise(() => {})"),
    ("runtime", "for (;;) print('x'.repeat(1e6))"),
    ("exit", "process.exit(3)"),
];

#[test]
fn hostile_snippets_stop_at_their_limit_and_keep_their_output() {
    let project = Project::new();
    for (kind, code) in HOSTILE {
        let flags: &[&str] = if *kind == "cpu" { &["--cpu-ms", "200"] } else { &[] };
        let run = project.run_with(flags, &format!("print('earlier'); {code}"));
        assert_eq!(run.kind(), *kind, "{code}");
        assert!(run.text().starts_with("earlier\n"), "{code}");
    }
}

#[test]
fn the_default_cpu_limit_holds() {
    Project::new().run("while (true) {}").assert_fails("cpu", "15000 ms");
}

#[test]
fn heap_buffers_and_webassembly_memory_count_together() {
    let project = Project::new();
    let heap = "const heap = new Array(6e6).fill(0);";
    let buffer = "const buffer = new Uint8Array(48e6);";
    let wasm = "const wasm = new WebAssembly.Memory({ initial: 750 });";
    let hold = |parts: [&str; 3]| project.run(&format!("{} await sleep(1); return eval('1')", parts.concat()));
    for two in [[heap, buffer, ""], [heap, "", wasm], ["", buffer, wasm]] {
        hold(two).assert_ok();
    }
    hold([heap, buffer, wasm]).assert_fails("memory", "128 MB");
    hold([wasm, heap, buffer]).assert_fails("memory", "128 MB");
}

#[test]
fn webassembly_that_grows_its_own_memory_is_counted() {
    // (module (memory (export "m") 1) (func (export "grow") (param i32) (drop (memory.grow (local.get 0)))))
    let module = "0061736d0100000001050160017f00030201000503010001070c02016d02000467726f7700000a09010700200040001a0b";
    let grow = |pages| {
        let load = format!("const {{ instance }} = await WebAssembly.instantiate(Buffer.from('{module}', 'hex'));");
        Project::new().run(&format!("{load} instance.exports.grow({pages}); await sleep(1); instance.exports.grow(0)"))
    };
    grow(1000).assert_ok();
    grow(3000).assert_fails("memory", "128 MB");
}

#[test]
fn what_fits_succeeds_and_garbage_is_free() {
    let project = Project::new();
    for code in [
        "const kept = Buffer.alloc(100 * 2 ** 20, 1); await sleep(1); return kept.length > 0",
        "const kept = new Array(13e6).fill(1.5); await sleep(1); return kept.length > 0",
        "const kept = Array.from({ length: 100 }, () => Buffer.alloc(2 ** 20, 97).toString()); return kept.length > 0",
        "for (let i = 0; i < 20; i++) new WebAssembly.Memory({ initial: 500 }); return true",
        "for (let i = 0; i < 2048; i++) Buffer.alloc(2 ** 20, 1); return true",
        "const kept = Buffer.alloc(100 * 2 ** 20, 1); for (let i = 0; i < 1024; i++) new Uint8Array(2 ** 20); return !!kept",
    ] {
        assert_eq!(project.run(code).value(), true, "{code}");
    }
    let large = "return Buffer.alloc(200 * 2 ** 20, 1).length";
    project.run(large).assert_fails("memory", "--memory-mb");
    project.run_with(&["--memory-mb", "256"], large).assert_ok();
}

#[test]
fn waiting_and_commands_cost_no_cpu() {
    let code = "await sleep(1000); await $`timeout 1 sh -c 'while :; do :; done' || true`; $.sync`sleep 1`";
    Project::new().run_with(&["--cpu-ms", "500"], code).assert_ok();
}

#[test]
fn the_wall_limit_reaches_a_synchronous_call() {
    let code = "print('earlier'); require('child_process').execSync('sleep 600')";
    let run = Project::new().run_with(&["--timeout-ms", "2000"], code);
    assert!(run.assert_fails("timeout", "2000 ms").text().starts_with("earlier\n"));
}

#[test]
fn a_promise_that_can_never_settle_is_named() {
    Project::new()
        .run("setTimeout(() => {}, 1e6).unref(); await new Promise(() => {})")
        .assert_fails("runtime", "never settle");
}

#[test]
fn deep_nesting_is_a_syntax_error() {
    let project = Project::new();
    for (open, close) in [("[", "]"), ("(", ")"), ("{", "}"), ("!", ""), ("()=>", ""), ("`${", "}`")] {
        project.run(&format!("{}1{}", open.repeat(100_000), close.repeat(100_000))).assert_fails("syntax", "nest");
    }
}

#[test]
fn the_fixed_sizes_are_refused_just_past_their_limits() {
    let project = Project::new();
    let padded = |bytes: usize| format!("1//{}", "x".repeat(bytes - 3));
    project.run(&padded(4 << 20)).assert_ok();
    project.run(&padded((4 << 20) + 1)).assert_fails("syntax", "larger than 4 MB");
    project.run("return 'x'.repeat(16 * 2 ** 20 - 2)").assert_ok();
    project.run("return 'x'.repeat(16 * 2 ** 20)").assert_fails("runtime", "larger than 16 MB");
    let printing = |megabytes| format!("for (let i = 0; i < {megabytes}; i++) print('x'.repeat(2 ** 20 - 1))");
    project.run(&printing(64)).assert_ok();
    project.run(&printing(65)).assert_fails("runtime", "output limit of 64 MB");
}
