"""The cases of work.ts, timed inside the snippet, against Node."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import HERE, expect, median, output, p99, peer, row, table, verdict

# Each case's title, the highest ratio that meets its goal, and its memory limit in MB.
CASES = {
    "recursion": ("Recursion", 1.05, 128),
    "sorting": ("Sorting", 1.05, 128),
    "regex": ("Regex over 20 MB", 1.05, 128),
    "json": ("JSON of 20 MB", 1.05, 512),
    "allocation": ("An allocation-heavy loop", 1.05, 128),
    "walk-sync": ("Walk, stat and read 10,000 files, sync", 0.9, 128),
    "walk-async": ("The same, async", 0.9, 128),
    "stream": ("Stream 1 GB", 0.9, 128),
    "sha256": ("SHA-256 of 50 MB", 1.0, 512),
    "gzip": ("Gzip of 50 MB", 1.0, 512),
    "base64": ("Base64 of 50 MB, and back", 1.0, 512),
    "small-fetches": ("500 small fetches", 1.0, 128),
    "large-fetch": ("A fetch of 500 MB", 1.0, 128),
    "commands": ("100 `` $`true` ``", 0.9, 128),
    "packages": ("Load and use typescript, lodash, zod and cheerio", 0.6, 128),
}


def furnish(project: Path, names: list[str]) -> None:
    for name in ("work.ts", "package.json", "package-lock.json"):
        shutil.copy(HERE / name, project)
    output(["npm", "ci", "--silent"], project)
    for number in range(10_000):
        file = project / "tree" / str(number // 100) / f"{number}.txt"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"line {number}\n" * 50)
    if "stream" in names:
        with open(project / "gigabyte", "wb") as file:
            file.writelines(b"x" * 2**20 for _ in range(1024))


def run(binary: Path, project: Path, rounds: int | None, names: list[str] = list(CASES)) -> None:
    rounds = rounds or 11
    furnish(project, names)
    server = subprocess.Popen([peer("node"), HERE / "server.ts"], stdout=subprocess.PIPE, text=True)
    try:
        origin = f"http://127.0.0.1:{int(server.stdout.readline())}"
        table(f"Work ({rounds} rounds)", "Work", "Median ms", "p99 ms", "Node's median", "x Node", "Goal")
        for name in names:
            title, goal, memory_mb = CASES[name]
            ours = [binary, "run", "work.ts", "--memory-mb", str(memory_mb), "--", name, origin]
            theirs = [peer("node"), "work.ts", name, origin]
            pairs = [[json.loads(output(argv, project)) for argv in (ours, theirs)] for _ in range(rounds + 1)]
            for our, their in pairs:
                expect(name, our["answer"], their["answer"])
            # The first round fills caches, on both sides.
            our_ms, their_ms = ([pair[side]["ms"] for pair in pairs[1:]] for side in (0, 1))
            ratio = median(our_ms) / median(their_ms)
            row(title, median(our_ms), p99(our_ms), median(their_ms), ratio, verdict(ratio <= goal, f"{goal}x"))
    finally:
        server.terminate()
        server.wait()
