"""What recording costs: commands that change many files, in a run and bare."""

import json
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from harness import HERE, Server, expect, median, output, row, table, verdict

FILES = 10_000
GIT = "git -c user.name=Bench -c user.email=bench@example.com -c maintenance.auto=false -c gc.auto=0"
FRESH_SOURCES = "rm -rf src; git checkout -q -f one -- src; git reset -q --hard one"

# Each has what is done beforehand, what is timed, a check whose output must agree, and the most that it may cost.
CASES = {
    "`npm ci`": (
        "rm -rf node_modules",
        "npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error >/dev/null",
        "find node_modules -type f | wc -l",
        1.15,
    ),
    "`git checkout` of 10,000 files": (FRESH_SOURCES, "git checkout -q --detach two", "cat src/*/* | cksum", 1.4),
    "`sed -i` of 1,000 files": (FRESH_SOURCES, "sed -i s/one/three/ src/?/*", "cat src/*/* | cksum", 1.5),
    "`rm -rf` of 10,000 files": (FRESH_SOURCES, "rm -rf src", "ls -d s* || true", 2.2),
    "`grep -r` of 10,000 files": ("test -d src || git checkout -q -f one -- src", "grep -rc one src | wc -l", ":", 1.05),
}


def shell(script: str, cwd: Path) -> str:
    return output(["bash", "-euc", f"exec 2>/dev/null; {script}"], cwd)


def prepare(project: Path) -> None:
    project.mkdir()
    for name in ("package.json", "package-lock.json"):
        shutil.copy(HERE.parent / "shims" / name, project)
    shell("git init -q", project)
    for version in ("one", "two"):
        for number in range(FILES):
            file = project / "src" / str(number // 100) / f"{number}.ts"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"export const {version}{number} = {number};\n" * 60)
        shell(f"git add src; {GIT} commit -qm {version}; git tag {version}", project)
    shell("git repack -adq", project)


def run(binary: Path, scratch: Path, rounds: int | None) -> None:
    project = scratch.with_name("changes")
    prepare(project)
    server = Server(binary, project)

    def confined(script: str) -> str:
        result = server.run(f"return (await $`bash -euc ${{{json.dumps(script)}}}`).stdout")
        expect("a run", result.get("error"), None)
        return result["value"]

    ways: list[Callable[[str], str]] = [confined, lambda script: shell(script, project)]
    table("Changing files", "Work", "In a run, ms", "Bare, ms", "Ratio", "Goal")
    for name, (before, work, check, goal) in CASES.items():
        times: list[list[float]] = [[], []]
        for _ in range(1 + (rounds or 7)):
            answers = []
            for way, samples in zip(ways, times, strict=True):
                shell(f"{before}; sync -f .", project)
                start = time.perf_counter()
                answer = way(work)
                samples.append((time.perf_counter() - start) * 1000)
                answers.append(answer + shell(check, project))
            expect(name, *answers)
        # The first round fills the caches.
        ours, bare = (median(samples[1:]) for samples in times)
        row(name, round(ours), round(bare), ours / bare, verdict(ours / bare <= goal, f"{goal}x"))
    server.communicate()
