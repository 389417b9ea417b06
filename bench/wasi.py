"""A cached esbuild, against a bare embedding of the same wasmtime and against Node's node:wasi."""

import shutil
import sys
import time
import zlib
from pathlib import Path

from harness import HERE, Server, expect, median, output, peer, row, table, verdict

ESBUILD = HERE.parent / "tests/wasi/node_modules/@esbuild/wasi-preview1/esbuild.wasm"
UNDER_NODE = """
const { WASI } = require("node:wasi");
const args = process.argv.slice(1);
const wasi = new WASI({ version: "preview1", args, env: { PWD: process.cwd() }, preopens: { "/": "/" } });
const module = new WebAssembly.Module(require("node:fs").readFileSync(args[0]));
process.exitCode = wasi.start(new WebAssembly.Instance(module, wasi.getImportObject()));
"""
JOBS = {
    "Compile one line": ["line.ts"],
    "Bundle and minify lodash": ["lodash.ts", "--bundle", "--minify"],
}
# Long enough for a new spare to be ready.
PAUSE_SECONDS = 0.2


def take_answer(project: Path) -> str:
    answer = (project / "out.js").read_bytes()
    (project / "out.js").unlink()
    return f"{len(answer)} bytes with the checksum {zlib.crc32(answer)}"


def run(binary: Path, project: Path, rounds: int | None) -> None:
    rounds = rounds or 51
    bare = binary.parent / "examples/bare-wasmtime"
    if not (bare.exists() and ESBUILD.exists()):
        sys.exit("this part needs the bare embedding and esbuild; `make bench-wasi` gets both")
    for name in ("package.json", "package-lock.json"):
        shutil.copy(HERE / name, project)
    output(["npm", "ci", "--silent"], project)
    (project / "line.ts").write_text("export const answer: number = 6 * 7\n")
    (project / "lodash.ts").write_text("import lodash from './node_modules/lodash/lodash.js'\nconsole.log(lodash)\n")
    output([bare, "compile", ESBUILD, "esbuild.code"], project)

    headings = ["Work", "Way", "Median ms", "Bare ms", "x bare", "node:wasi ms", "x node:wasi", "Goals"]
    table(f"A cached esbuild ({rounds} rounds)", *headings)
    with Server(binary, project) as server:
        for title, job in JOBS.items():
            # Not to stdout, of which node:wasi loses all but a pipe's worth.
            args = [*job, "--outfile=out.js", "--log-level=warning"]
            snippet = f"return (await wasi.run({str(ESBUILD)!r}, {{ args: {args!r} }})).exitCode"
            ways = {
                "`wasi.run` through `serve`": lambda: server.run(snippet)["value"],
                "Cold `run esbuild.wasm`": lambda: output([binary, "run", ESBUILD, "--", *args], project),
                "bare": lambda: output([bare, "run", "esbuild.code", *args], project),
                "node": lambda: output([peer("node"), "--no-warnings", "-e", UNDER_NODE, ESBUILD, *args], project),
            }
            # This fills the caches, too.
            ways["bare"]()
            right = take_answer(project)
            for name, way in ways.items():
                way()
                expect(name, take_answer(project), right)
            times = {name: [] for name in ways}
            for _ in range(rounds):
                for name, way in ways.items():
                    time.sleep(PAUSE_SECONDS)
                    began = time.perf_counter()
                    way()
                    times[name].append((time.perf_counter() - began) * 1000)
                    expect(name, take_answer(project), right)
            bare_ms, node_ms = median(times.pop("bare")), median(times.pop("node"))
            for name, samples in times.items():
                ms = median(samples)
                goals = f"{verdict(ms <= 1.2 * bare_ms, '1.2x bare')}; {verdict(ms < node_ms, 'under node:wasi')}"
                row(title, name, ms, bare_ms, ms / bare_ms, node_ms, ms / node_ms, goals)
