"""One command, an undo and a clone, against other sandboxes and against doing the same bare."""

import http.server
import json
import os
import shutil
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from changes import FRESH_SOURCES, GIT, prepare, shell
from harness import CACHE, Server, expect, median, output, peer, row, table, verdict
from startup import LINE, PAUSE_S, WARM_UP_ROUNDS, call, command

SCRIPT = "echo 42"
BASH = ["bash", "-c", SCRIPT]
SYSTEM = [path for path in ("/usr", "/bin", "/lib", "/lib64", "/etc") if os.path.exists(path)]
CLONE_MB = 100

Timed = Callable[[], float]


def install_peers() -> tuple[Path, Path]:
    if missing := [name for name in ("bwrap", "socat", "rg") if not shutil.which(name)]:
        sys.exit(f"the other sandboxes need {', '.join(missing)}: install bubblewrap, socat and ripgrep")
    sandlock, runtime = CACHE / "sandlock", CACHE / "sandbox-runtime"
    if not sandlock.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", sandlock, "sandlock"], check=True)
    if not runtime.exists():
        npm = ["npm", "install", "--silent", "--ignore-scripts", "--prefix", runtime, "@anthropic-ai/sandbox-runtime"]
        subprocess.run(npm, check=True)
    return sandlock, runtime / "node_modules/@anthropic-ai/sandbox-runtime/dist/cli.js"


def in_sandlock(library: Path, project: Path) -> Timed:
    """It is a library, so it is timed in this process, with no start of Python."""
    sys.path.insert(0, str(library))
    from sandlock import Sandbox

    def timed() -> float:
        began = time.perf_counter()
        result = Sandbox(fs_readable=SYSTEM, fs_writable=[str(project)]).run(BASH)
        elapsed = time.perf_counter() - began
        expect("sandlock", result.stdout, b"42\n")
        return elapsed * 1000

    return timed


def served(server: Server) -> Timed:
    """Does as Pi's confined `bash` does."""
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "exec", "params": {"argv": BASH}}).encode() + b"\n"

    def timed() -> float:
        began = time.perf_counter()
        server.send(request)
        line = server.response_line()
        elapsed = time.perf_counter() - began
        expect("exec", json.loads(line)["result"]["exitCode"], 0)
        return elapsed * 1000

    return timed


def medians(cases: dict[str, Timed], rounds: int, warm_up: int = WARM_UP_ROUNDS) -> dict[str, float]:
    times = {name: [] for name in cases}
    for _ in range(warm_up + rounds):
        for name, timed in cases.items():
            time.sleep(PAUSE_S)
            times[name].append(timed())
    return {name: median(samples[warm_up:]) for name, samples in times.items()}


def one_command(binary: Path, project: Path, rounds: int) -> None:
    sandlock, runtime = install_peers()
    settings = project.with_name("sandbox-runtime.json")
    files = {"denyRead": [], "allowWrite": [str(project)], "denyWrite": []}
    settings.write_text(json.dumps({"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}))
    bubblewrap = ["bwrap", "--unshare-all", "--share-net", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"]
    bubblewrap += ["--proc", "/proc", "--tmpfs", "/tmp", "--bind", project, project]
    with Server(binary, project) as server:
        ours = {
            "From a snippet, warm": (call(server, f"return (await $`{SCRIPT}`).text().trim()"), 0.7),
            "From Pi's `bash`, warm": (served(server), 0.7),
            "`exec`, cold": (command([binary, "exec", "--", *BASH], project), 1.5),
        }
        cases = {name: timed for name, (timed, _) in ours.items()} | {
            "Bare": command(BASH, project),
            "bubblewrap": command([*bubblewrap, *BASH], project),
            "sandlock": in_sandlock(sandlock, project),
            "sandbox-runtime": command([peer("node"), runtime, "--settings", settings, "-c", SCRIPT], project),
        }
        times = medians(cases, rounds)
    table(f"One `bash -c` ({rounds} rounds)", "Way", "Median ms", "x bubblewrap", "x sandlock", "Goal")
    for name, value in times.items():
        ratio, goal = value / times["bubblewrap"], ours.get(name, (None, None))[1]
        row(name, value, ratio, value / times["sandlock"], verdict(ratio <= goal, f"{goal}x") if goal else "")


def after(before: list, argv: list, project: Path, check: Callable[[], None]) -> Timed:
    def timed() -> float:
        output(before, project)
        shell("sync -f .", project)
        began = time.perf_counter()
        output(argv, project)
        elapsed = time.perf_counter() - began
        check()
        return elapsed * 1000

    return timed


def undo(binary: Path, project: Path, rounds: int) -> None:
    prepare(project)
    shell(FRESH_SOURCES, project)
    (project / "line.ts").write_text(LINE)
    remove, right = ["rm", "-rf", "src"], shell("cat src/*/* | cksum", project)

    def check() -> None:
        expect("the files", shell("cat src/*/* | cksum", project), right)

    pairs = {
        "`undo` of 10,000 removed files": (
            after([binary, "exec", "--", *remove], [binary, "undo"], project, check),
            "`git checkout`",
            after(remove, ["git", "checkout", "-q", "--", "src"], project, check),
        ),
        "`history`": (
            after(["true"], [binary, "history"], project, lambda: None),
            "Bun's start",
            command([peer("bun"), "run", "line.ts"], project),
        ),
    }
    table(f"The history ({rounds} rounds)", "Work", "Median ms", "Peer", "Its ms", "Ratio", "Goal")
    for name, (ours, other, theirs) in pairs.items():
        ours, theirs = medians({name: ours, other: theirs}, rounds, warm_up=1).values()
        row(name, ours, other, theirs, ours / theirs, verdict(ours <= theirs, "1.0x"))


class Repository(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self.headers["Authorization"] == "Bearer fake-token-for-the-benchmark":
            super().do_GET()
        else:
            self.send_error(403)

    def log_message(self, *_) -> None:
        pass


def clone(binary: Path, project: Path, rounds: int) -> None:
    origin = project.with_name("origin")
    origin.mkdir()
    certificate = "openssl req -x509 -newkey rsa:2048 -nodes -keyout ../key.pem -out ../cert.pem -subj /CN=localhost"
    shell(f"{certificate} -addext subjectAltName=DNS:localhost; git init -q", origin)
    shell(f"head -c {CLONE_MB}M /dev/urandom | split -b 1M; git add .; {GIT} commit -qm one; git repack -adq", origin)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(origin.with_name("cert.pem"), origin.with_name("key.pem"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Repository, directory=origin / ".git")) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host, trusted = f"localhost:{server.server_port}", origin.with_name("cert.pem")
        script = f'git -c http.extraHeader="Authorization: Bearer $TOKEN" clone -q --bare https://{host}/ clone'
        variables = ["env", "TOKEN=fake-token-for-the-benchmark", f"SSL_CERT_FILE={trusted}", f"GIT_SSL_CAINFO={trusted}"]
        right = shell("git rev-parse HEAD", origin)

        def timed(*confined) -> Timed:
            def check() -> None:
                expect("the clone", shell("git -C clone rev-parse HEAD", project), right)

            return after(["rm", "-rf", "clone"], [*variables, *confined, "bash", "-c", script], project, check)

        cases = {"ours": timed(binary, "exec", "--credential", f"TOKEN={host}", "--"), "direct": timed()}
        ours, direct = medians(cases, rounds, warm_up=1).values()
        server.shutdown()
    table(f"A clone of {CLONE_MB} MB over HTTPS ({rounds} rounds)", "Through the proxy, ms", "Direct, ms", "Ratio", "Goal")
    row(ours, direct, ours / direct, verdict(ours <= 1.15 * direct, "1.15x"))


def run(binary: Path, project: Path, rounds: int | None) -> None:
    one_command(binary, project, rounds or 40)
    undo(binary, project.with_name("undo"), min(rounds or 5, 5))
    clone(binary, project, min(rounds or 5, 5))
