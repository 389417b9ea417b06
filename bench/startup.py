"""Calls and cold runs, against a peer's whole run of one line of TypeScript."""

import ctypes
import json
import shutil
import time
from pathlib import Path

from harness import Server, expect, median, output, p99, peer, row, table, verdict

LINE = "const answer: number = 6 * 7; console.log(answer)"
# As between an agent's calls.
PAUSE_S = 0.2
WARM_UP_ROUNDS = 3
BACK_TO_BACK_CALLS = 1000


def call(server: Server, code: str, **params):
    request = Server.request(code, **params)

    def timed() -> float:
        began = time.perf_counter()
        server.send(request)
        line = server.response_line()
        elapsed = time.perf_counter() - began
        expect(code, json.loads(line)["result"]["text"], "42")
        return elapsed * 1000

    return timed


def command(argv: list, cwd: Path):
    def timed() -> float:
        began = time.perf_counter()
        printed = output(argv, cwd)
        elapsed = time.perf_counter() - began
        expect(argv[0], printed, "42\n")
        return elapsed * 1000

    return timed


def latency(binary: Path, project: Path, server: Server, rounds: int) -> None:
    # Each of ours, with its peer and the highest ratio that meets its goal.
    ours = {
        "A trivial call through `serve`": (call(server, LINE), "Bun", 0.04),
        "The same, reading a file": (call(server, "fs.readFileSync('answer.txt', 'utf8')"), "Bun", 0.07),
        "The same, with `` await $`true` ``": (call(server, f"await $`true`; {LINE}"), "Bun", 0.4),
        "Cold `run -e`": (command([binary, "run", "-e", LINE], project), "Deno", 0.85),
    }
    cases = {name: timed for name, (timed, *_) in ours.items()}
    cases |= {name: command([peer(name.lower()), "run", "line.ts"], project) for name in ("Bun", "Deno")}
    times = {name: [] for name in cases}
    for index in range(WARM_UP_ROUNDS + rounds):
        for name, timed in cases.items():
            time.sleep(PAUSE_S)
            elapsed = timed()
            if index >= WARM_UP_ROUNDS:
                times[name].append(elapsed)

    table(f"Start-up ({rounds} rounds)", "Work", "Median ms", "p99 ms", "x Bun", "x Deno", "Goal")
    for name, samples in times.items():
        ratios = {other: median(samples) / median(times[other]) for other in ("Bun", "Deno")}
        goals = []
        if name in ours:
            _, other, goal = ours[name]
            goals.append(verdict(ratios[other] <= goal, f"{goal}x {other}"))
        if name == next(iter(ours)):
            goals.append(verdict(p99(samples) <= 0.15 * median(times["Bun"]), "p99 0.15x Bun"))
        row(name, median(samples), p99(samples), *(f"{ratio:.3f}" for ratio in ratios.values()), "; ".join(goals))


def throughput(project: Path, server: Server) -> None:
    ours, theirs = call(server, LINE), command([peer("bun"), "run", "line.ts"], project)
    our_ms = their_ms = 0.0
    for _ in range(5):
        our_ms += sum(ours() for _ in range(BACK_TO_BACK_CALLS // 5))
        time.sleep(PAUSE_S)
        their_ms += sum(theirs() for _ in range(BACK_TO_BACK_CALLS // 5))
    table("Back to back", "Work", "Per second", "Bun's", "x Bun", "Goal")
    rates = [BACK_TO_BACK_CALLS * 1000 / ms for ms in (our_ms, their_ms)]
    row(f"{BACK_TO_BACK_CALLS:,} trivial calls", *rates, their_ms / our_ms, verdict(their_ms >= 1.2 * our_ms, "1.2x"))


def on_node(binary: Path, project: Path, rounds: int) -> None:
    with Server(binary, project) as server:
        cases = {
            "`node -e`": command([shutil.which("node"), "-e", "console.log(6 * 7)"], project),
            'A trivial call with `engine: "node"`': call(server, LINE, engine="node"),
            "One that `auto` sends to Node.js": call(server, f"import 'node:worker_threads'; {LINE}"),
        }
        times = {name: [] for name in cases}
        for _ in range(WARM_UP_ROUNDS + rounds):
            for name, timed in cases.items():
                time.sleep(PAUSE_S)
                times[name].append(timed())
    table(f"On Node.js ({rounds} rounds)", "Work", "Median ms", "x `node -e`")
    medians = {name: median(samples[WARM_UP_ROUNDS:]) for name, samples in times.items()}
    for name, value in medians.items():
        row(name, value, value / medians["`node -e`"])


def stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()


def children(parent: int) -> list[int]:
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            found += [int(entry.name)] * (int(stat(int(entry.name))[1]) == parent)
        except OSError:
            pass
    return found


def dirty_mb(pid: int) -> float:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon:")) / 1024


def cpu_ms(pid: int) -> float:
    """Reads the process's own CPU clock, which still counts the threads that have ended."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value) * 1e3


def idleness(server: Server) -> None:
    time.sleep(1)
    [fork_server] = children(server.pid)
    init = children(fork_server)[0]
    groups = {"A spare: init and worker": ([init, *children(init)], 20), "The supervisor and its fork server": ([server.pid, fork_server], 10)}
    before = {name: sum(map(cpu_ms, pids)) for name, (pids, _) in groups.items()}
    time.sleep(10)
    table("Idle", "Processes", "Dirty MB", "CPU ms in 10 s", "Goal")
    for name, (pids, goal) in groups.items():
        memory, used = sum(map(dirty_mb, pids)), sum(map(cpu_ms, pids)) - before[name]
        row(name, memory, used, verdict(memory <= goal and used == 0, f"{goal} MB, no CPU"))


def run(binary: Path, project: Path, rounds: int | None) -> None:
    (project / "line.ts").write_text(LINE)
    (project / "answer.txt").write_text("42")
    with Server(binary, project) as server:
        latency(binary, project, server, rounds or 100)
        throughput(project, server)
        idleness(server)
    on_node(binary, project, rounds or 30)
