"""Whether ten times the work takes at most ten times the time and memory, and whether calls are fair."""

import os
import time
from pathlib import Path

from harness import Server, expect, median, output, row, table, verdict

PAUSE_S = 0.3
# Measurements are noisy, so a little over ten passes.
MOST_GROWTH = 12


def long_snippet(lines: int) -> list[str]:
    functions = "".join(f"function f{n}(a: number): number {{ return a + {n}; }}\n" for n in range(lines))
    return [f"{functions}return f42(0)"]


def output_lines(lines: int) -> list[str]:
    return [f"for (let n = 0; n < {lines}; n++) console.log('line', n); return 42"]


def files(count: int) -> list[str]:
    return [
        f"""fs.mkdirSync('many');
        for (let n = 0; n < {count}; n++) fs.writeFileSync(`many/${{n}}`, 'x');
        for (const file of await glob('many/*')) fs.readFileSync(file);
        fs.rmSync('many', {{ recursive: true }});
        return 42"""
    ]


def calls(count: int) -> list[str]:
    return ["return 42"] * count


def measure(server: Server, snippets: list[str]) -> tuple[float, int]:
    requests = b"".join(Server.request(code, id) for id, code in enumerate(snippets))
    time.sleep(PAUSE_S)
    began = time.perf_counter()
    server.send(requests)
    results = [server.result() for _ in snippets]
    elapsed = (time.perf_counter() - began) * 1000
    for result in results:
        expect("a growing snippet", result.get("value", result["text"]), 42)
    return elapsed, max(1, *(result["usage"]["peakMemoryMb"] for result in results))


def submodules(project: Path, binary: Path, count: int) -> list:
    for number in range(count):
        directory = project / f".git/modules/m{number}"
        for part in (directory / "objects", directory / "refs", directory / "hooks", project / f"m{number}"):
            part.mkdir(parents=True)
        (directory / "HEAD").write_text("ref: refs/heads/main\n")
        (directory / "config").write_text(f"[core]\nworktree = ../../../m{number}\n")
        (project / f"m{number}/.git").write_text(f"gitdir: ../.git/modules/m{number}\n")
    (project / ".gitmodules").write_text("".join(f'[submodule "m{n}"]\npath = m{n}\n' for n in range(count)))
    return [binary, "run", "-e", "42"]


def recorded_runs(project: Path, binary: Path, count: int) -> list:
    with Server(binary, project) as server:
        for number in range(count):
            expect("a change", server.run(f"fs.writeFileSync('file', '{number}')")["ok"], True)
    return [binary, "history"]


def jobs(_: Path, binary: Path, count: int) -> list:
    return [binary, "run", "-e", f"for (let n = 0; n < {count}; n++) await jobs.start(`job${{n}}`, 'sleep 60')"]


def whole_commands(binary: Path, scratch: Path, rounds: int) -> None:
    table("Growth of whole commands", "Work", "ms", "Ten times, ms", "Goal")
    for title, prepare, size in [
        ("A cold run with 200 submodules", submodules, 200),
        ("`history` of 100 runs", recorded_runs, 100),
        ("A run that starts 1 job", jobs, 1),
    ]:
        ms = []
        for count in (size, 10 * size):
            project = scratch.with_name(f"{prepare.__name__}-{count}")
            output(["git", "init", "-q", project])
            argv, samples = prepare(project, binary, count), []
            for _ in range(rounds):
                time.sleep(PAUSE_S)
                began = time.perf_counter()
                output(argv, project)
                samples.append((time.perf_counter() - began) * 1000)
            ms.append(median(samples))
        row(title, *ms, verdict(ms[1] <= MOST_GROWTH * ms[0], "linear"))


def fairness(server: Server, rounds: int) -> None:
    def short_call() -> float:
        return median([measure(server, calls(1))[0] for _ in range(4 * rounds)])

    alone, spinners = short_call(), 2 * len(os.sched_getaffinity(0))
    for id in range(100, 100 + spinners):
        server.send(Server.request("while (true) {}", id))
    time.sleep(1)
    table("Fairness", "Work", "Alone, ms", f"Beside {spinners} spinning snippets, ms")
    row("A trivial call", alone, short_call())


def run(binary: Path, project: Path, rounds: int | None) -> None:
    rounds = rounds or 5
    table("Growth", "Work", "ms", "Ten times, ms", "Worker's MB", "Ten times, MB", "Goal")
    with Server(binary, project, "--cpu-ms", "600000") as server:
        for title, snippets, size in [
            ("A snippet of 1,000 lines", long_snippet, 1000),
            ("10,000 lines of output", output_lines, 10_000),
            ("1,000 files", files, 1000),
            ("20 calls at once", calls, 20),
        ]:
            samples = [[measure(server, snippets(n)) for n in (size, 10 * size)] for _ in range(rounds)]
            ms, mb = ([median(pair[side][part] for pair in samples) for side in (0, 1)] for part in (0, 1))
            is_linear = ms[1] <= MOST_GROWTH * ms[0] and mb[1] <= MOST_GROWTH * mb[0]
            row(title, *ms, *mb, verdict(is_linear, "linear"))
        fairness(server, rounds)
    whole_commands(binary, project, rounds)
