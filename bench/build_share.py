#!/usr/bin/env python3
"""Prints wasmtime's share of a cold build, from the report of `cargo build --release --workspace --timings`.

Its share is the crates that nothing else needs, and ours that instantiates its generics.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

GOAL = 0.4


def crates(*flags: str) -> set[tuple[str, str]]:
    argv = ["cargo", "tree", "--workspace", "--exclude", "run-code-wasi", "--prefix", "none", "-e", "normal,build", *flags]
    lines = subprocess.run(argv, stdout=subprocess.PIPE, check=True, text=True).stdout.splitlines()
    return {(words[0], words[1].removeprefix("v")) for words in map(str.split, lines) if words}


report = Path(sys.argv[1] if len(sys.argv) > 1 else "target/cargo-timings/cargo-timing.html").read_text()
units = json.loads(re.search(r"const UNIT_DATA = (\[.*?\n\]);", report, re.DOTALL)[1])
its_own = crates() - crates("--prune", "run-code-wasi")
if not any(unit["name"] == "cranelift-codegen" and unit["duration"] > 1 for unit in units):
    sys.exit("that build did not compile wasmtime; remove target/ and build again")
total = sum(unit["duration"] for unit in units)
share = sum(unit["duration"] for unit in units if (unit["name"], unit["version"]) in its_own)
print(f"wasmtime: {share:.0f} s of {total:.0f} s of compiling, {share / total:.0%}; the goal is at most {GOAL:.0%}")
