"""What the benchmarks share: the peers, a `serve` client, and the table."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pi-run-code" / "bench"
# At level 0, a bash whose stdin is a socket, as under Node, reads ~/.bashrc.
ENV = {**os.environ, "SHLVL": "1", "NO_COLOR": "1", "DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1"}


def peer(name: str) -> Path:
    prefix = CACHE / name
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            sys.exit("the peers are installed with micromamba: https://mamba.readthedocs.io")
        package = "nodejs=26" if name == "node" else name
        subprocess.run(["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", package], check=True)
    return prefix / "bin" / name


def output(argv: list, cwd: Path | None = None, env: dict = ENV) -> str:
    return subprocess.run(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True, text=True
    ).stdout


def expect(name: str, answer, right) -> None:
    if answer != right:
        sys.exit(f"{name} answered {answer!r}, not {right!r}")


class Server(subprocess.Popen):
    def __init__(self, binary: Path, cwd: Path, *flags: str):
        super().__init__([binary, "serve", *flags], cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    @staticmethod
    def request(code: str, id: int = 1, **params) -> bytes:
        return json.dumps({"jsonrpc": "2.0", "id": id, "method": "run", "params": {"code": code, **params}}).encode() + b"\n"

    def send(self, request: bytes) -> None:
        self.stdin.write(request)
        self.stdin.flush()

    def response_line(self) -> bytes:
        """Leaves the parsing to the caller, who can stop the clock first."""
        while b'"method"' in (line := self.stdout.readline())[:40]:
            pass
        return line

    def result(self) -> dict:
        return json.loads(self.response_line())["result"]

    def run(self, code: str) -> dict:
        self.send(self.request(code))
        return self.result()


median = statistics.median


def p99(samples: list[float]) -> float:
    return sorted(samples)[min(len(samples) - 1, int(0.99 * len(samples)))]


def row(*cells) -> None:
    shown = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(shown)} |", flush=True)


def table(title: str, *headings: str) -> None:
    print(f"\n## {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def verdict(is_met: bool, goal: str) -> str:
    return f"{goal}: {'met' if is_met else 'MISSED'}"
