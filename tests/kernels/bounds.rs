//! Commands are held to a bound on their memory, and yield the CPU.

use kit::kernel::Kernel;
use kit::project::Project;

use crate::{lived_in, on_each_kernel};

const LIMIT: [&str; 2] = ["--command-memory-mb", "120"];

/// Gives a command that holds this much for a while.
fn holding(megabytes: u32, seconds: f32) -> String {
    format!("perl -e 'vec($x, {megabytes} << 20, 8) = 1; select(undef, undef, undef, {seconds})'")
}

#[test]
fn commands_are_bounded_together_and_the_largest_is_named() {
    // If a control group kills them, the largest at the last look is named. So the smaller one grows only after a look.
    let pause = if std::env::var_os("PI_RUN_CODE_TEST_BOOTED").is_some() { 3. } else { 0.25 };
    let smaller = format!("until test -e held; do sleep 0.05; done; sleep {pause}; {}", holding(50, 60.));
    let larger = "perl -e 'vec($x, 95 << 20, 8) = 1; mkdir(held); sleep 60'";
    on_each_kernel(|project| {
        let code = format!("await Promise.all([{smaller:?}, {larger:?}].map(line => $`eval ${{line}}`.nothrow()))");
        let run = project.run_with(&LIMIT, &code);
        run.assert_fails("memory", "120 MB")
            .assert_fails("memory", "95 << 20")
            .assert_fails("memory", "commandMemoryMb");
        assert!(run.result["usage"]["peakMemoryMb"].as_u64().unwrap() > 100, "{}", run.result);
    });
}

#[test]
fn shared_pages_count_once_and_usage_counts_commands() {
    let project = lived_in(Kernel::THIS);
    let forking = "perl -e 'vec($x, 60 << 20, 8) = 1; fork; fork; select(undef, undef, undef, 0.5); wait; wait'; nice";
    let run = project.shell_with(&LIMIT, forking);
    assert!(run.assert_ok().value().as_str().unwrap().parse::<u8>().unwrap() >= 5);
    // This child has its parent's memory for as long as it waits for the pipe.
    let spawning = "import os; held = b'x' * (75 << 20); os.mkfifo('pipe'); os.system('(sleep 0.5; : >pipe) &')
os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, 'pipe', os.O_RDONLY, 0)])";
    project.write("spawning.py", spawning).shell_with(&LIMIT, "python3 spawning.py").assert_command_worked();
    let quick = project.shell(&holding(80, 0.));
    assert!(quick.result["usage"]["peakMemoryMb"].as_u64().unwrap() >= 80, "{}", quick.result);
    assert!(quick.result["usage"]["commandCpuMs"].as_f64().unwrap() > 1.0, "{}", quick.result);
    let ended = project.cli(&["exec", LIMIT[0], LIMIT[1], "--", "sh", "-c", &holding(200, 60.)]);
    assert!(ended.status == Some(137) && ended.stderr.contains("memory limit of 120 MB"), "{ended:?}");
}

/// The booted guests have a delegated control group. Elsewhere, that cannot be counted on.
#[test]
fn a_control_group_is_used_only_where_one_is_delegated() {
    let (project, is_delegated) = (Project::new(), std::env::var_os("PI_RUN_CODE_TEST_BOOTED").is_some());
    let unmapped = "import os, time; time.sleep(1); print(open('/proc/self/cgroup').read(), flush=True); file = os.memfd_create('x')
for _ in range(200): os.write(file, bytes(1 << 20))";
    let run =
        project.write("unmapped.py", unmapped).run_with(&LIMIT, "await $({ verbose: true })`python3 unmapped.py`");
    if is_delegated || run.text().contains("/pi-run-code-") {
        run.assert_fails("memory", "unmapped.py");
    } else {
        assert!(run.assert_ok().text().contains("0::/"), "{}", run.text());
    }
}
