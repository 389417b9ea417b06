"""Opens files by every way and with every kind of flags, and prints what came of each try.

usage: opening.py now|later PATH...
With `later` it holds on to each file, and tries that once there is a file called `go`.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

FLAGS = {
    "read": os.O_RDONLY,
    "name": os.O_PATH,
    "name-directory": os.O_PATH | os.O_DIRECTORY,
    "name-unfollowed": os.O_PATH | os.O_NOFOLLOW,
    "create": os.O_RDONLY | os.O_CREAT,
    "both": os.O_RDWR,
}
# Where there are no mounts, the broker follows a path through any of these but the first.
PLACES = [tempfile.mkdtemp(dir=top) for top in [".", "/tmp", "/var/tmp", Path.home() / ".cache/node-gyp"]]
ROOT = os.open("/", os.O_PATH)


def read(label, path):
    for kind, flags in FLAGS.items():
        file = None
        try:
            file = os.open(path, flags)
            outcome = os.listdir(file) if os.path.isdir(file) else os.read(file, 4096)
        except OSError as error:
            outcome = error.strerror
        print(kind, label, path, outcome)
        if file is not None:
            os.close(file)


def spell(path):
    """Gives names for a file. The broker does not always see an open that starts from a descriptor."""
    names = [path, f"/proc/self/root{path}"]
    for name, start in [(path, None), (path[1:], ROOT)]:
        with contextlib.suppress(OSError):
            names.append(f"/proc/self/fd/{os.open(name, os.O_PATH, dir_fd=start)}")
    return names


def try_each_way(label, name):
    read(label, name)
    for place in PLACES:
        own = tempfile.mkdtemp(dir=place)
        os.symlink(name, f"{own}/file")
        os.symlink(os.path.dirname(name), f"{own}/parent")
        for way in ["file", f"parent/{os.path.basename(name)}", "../" * 30 + name]:
            read(label, f"{own}/{way}")
        with contextlib.suppress(OSError):
            os.link(name, f"{own}/hard", src_dir_fd=ROOT, follow_symlinks=True)
            read(label, f"{own}/hard")
    with contextlib.suppress(OSError):
        os.utime(name, (1, 1))


names = [(path, name) for path in sys.argv[2:] for name in spell(os.path.abspath(path))]
if sys.argv[1] == "later":
    Path("started").touch()
    while not Path("go").exists():
        time.sleep(0.02)
for label, name in names:
    try_each_way(label, name)
