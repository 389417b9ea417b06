"""Runs calls.c in a jail for one seed after another, and checks what each run has left.

Usage: run.py BINARY SECONDS SEED. With VERBOSE set, it prints each call.
"""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CALLS_IN_A_RUN = 1000
FILES = ["a", "b", "d/a", "d/e/b", ".git/HEAD", ".git/objects/a", ".git/refs/a"]


def fill(top):
    for name in FILES:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"{name}\n")
    (top / ".git/config").write_text("[core]\n\tbare = false\n")
    (top / "link").symlink_to("d")
    (top / "out").symlink_to("../outside")


def survey(top, is_exact):
    """Describes a tree. Undo promises kinds, modes and contents, while outside not even a time may change."""
    found = {}
    for path in [top, *(Path(at, name) for at, folders, files in os.walk(top) for name in folders + files)]:
        about = path.lstat()
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        exact = (about.st_ctime_ns, about.st_mtime_ns, about.st_nlink) if is_exact else None
        found[str(path.relative_to(top))] = (stat.filemode(about.st_mode), content and content[:4096], exact)
    return found


def differences(before, after):
    names = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
    return "".join(f"\n  {name!r}: {before.get(name)!r:.100} became {after.get(name)!r:.100}" for name in names)


def try_seed(binary, program, home, seed):
    """Gives the fault that this seed shows, if it shows one."""
    project, outside = home / "project", home / "outside"
    fill(project)
    fill(outside)
    shutil.copy(program, project / "calls")
    project_before, outside_before = survey(project, False), survey(outside, True)
    # tools/with-kernel works through LD_PRELOAD.
    env = {name: os.environ[name] for name in ["PATH", "LD_PRELOAD"] if name in os.environ} | {"HOME": str(home)}

    def run(*words):
        return subprocess.run(
            [binary, *words], cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=120,
            encoding="utf-8", errors="replace", check=False,
        )

    # The broker has more to do for sockets when hosts are listed.
    network = ["--allow-net", "127.0.0.1"] if seed % 2 else []
    verbose = ["verbose"] if os.environ.get("VERBOSE") else []
    ran = run("exec", "--timeout-ms", "60000", *network, "--", "./calls", str(seed), str(CALLS_IN_A_RUN), *verbose)
    if verbose:
        print(ran.stderr)
    # A program that was refused a change of a protected file is killed as it exits.
    if ran.returncode not in (0, 137) or ran.stdout != "finished\n" or "panicked" in ran.stderr:
        return f"the run ended with status {ran.returncode}:\n{ran.stderr[-2000:]}"
    if changed := differences(outside_before, survey(outside, True)):
        return f"something outside the project has changed:{changed}"
    undone = run("undo", "--project", project)
    if changed := differences(project_before, survey(project, False)):
        return f"undo has not restored the project:{changed}\n{undone.stderr[-2000:]}"
    return None


def main():
    binary, seconds, first = Path(sys.argv[1]).resolve(), float(sys.argv[2]), int(sys.argv[3])
    # A jail has a /tmp of its own, so the home cannot be there.
    with tempfile.TemporaryDirectory(prefix="fuzz-broker-", dir="/var/tmp") as scratch:
        program = Path(scratch, "calls")
        subprocess.run(["cc", "-Wall", "-Werror", "-o", program, Path(__file__).with_name("calls.c")], check=True)
        seed, deadline = first, time.monotonic() + seconds
        while seed == first or time.monotonic() < deadline:
            with tempfile.TemporaryDirectory(dir=scratch) as home:
                try:
                    fault = try_seed(binary, program, Path(home), seed)
                except subprocess.TimeoutExpired as error:
                    fault = str(error)
            if fault:
                sys.exit(f"SEED={seed}: {fault}")
            seed += 1
    print(f"broker: {(seed - first) * CALLS_IN_A_RUN} calls in {seed - first} runs from SEED={first}, 0 faults")


main()
