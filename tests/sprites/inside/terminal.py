"""terminal.py ROWS COLUMNS PATH ARGV...: runs a program in a pty, which Node.js cannot make.

Standard output is the terminal's. Each line of standard input is JSON: {"keys": BASE64} or {"rows", "cols"}.
"""

import base64
import contextlib
import fcntl
import json
import os
import struct
import subprocess
import sys
import termios
import threading

rows, columns, path, *argv = sys.argv[1:]
master, slave = os.openpty()


def resize(rows: int, columns: int) -> None:
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def follow_input() -> None:
    for message in map(json.loads, sys.stdin):
        if "keys" in message:
            keys = base64.b64decode(message["keys"])
            while keys:
                keys = keys[os.write(master, keys) :]
        else:
            resize(message["rows"], message["cols"])


resize(int(rows), int(columns))
program = subprocess.Popen(
    argv,
    executable=path,
    stdin=slave,
    stdout=slave,
    stderr=slave,
    start_new_session=True,
    preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),  # noqa: PLW1509 - no thread has been started yet.
)
os.close(slave)
threading.Thread(target=follow_input, daemon=True).start()
# A master reports its end as an error.
with contextlib.suppress(OSError):
    while output := os.read(master, 65536):
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
status = program.wait()
os._exit(status if status >= 0 else 128 - status)
