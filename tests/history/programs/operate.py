"""Carries out operations on files, each with as few system calls as it takes."""

import contextlib
import ctypes
import errno
import json  # noqa: F401 (the test appends the call)
import mmap
import os

AT_FDCWD = -100
libc = ctypes.CDLL(None, use_errno=True)


def opened(path, flags, use, mode=0o666, **where):
    # Without O_NONBLOCK, a FIFO would wait for ever.
    descriptor = os.open(path, flags | os.O_NONBLOCK, mode, **where)
    try:
        return use(descriptor)
    finally:
        os.close(descriptor)


def rename(path, other, flags):
    if libc.renameat2(AT_FDCWD, path.encode(), AT_FDCWD, other.encode(), flags):
        raise OSError(ctypes.get_errno(), "renameat2")


def attempt(kind, path, other, mode, text):
    data = text.encode()

    def write(file):
        os.write(file, data)

    def write_mapped(file):
        with contextlib.suppress(ValueError), mmap.mmap(file, 0) as mapped:
            mapped[0] = data[-1]

    def write_removed(file):
        os.unlink(path)
        write(file)

    def give_name(file):
        write(file)
        opened(".", os.O_PATH, lambda here: os.link(f"/proc/self/fd/{file}", other, dst_dir_fd=here))

    def remove_all():
        for name in os.listdir(path):
            attempt("unlink", f"{path}/{name}", "", 0, "")

    def copy():
        contents = opened(path, os.O_RDONLY, lambda file: os.read(file, 99))
        opened(other, replace, lambda file: os.write(file, contents))

    replace = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    operations = {
        "write": lambda: opened(path, replace, write),
        "append": lambda: opened(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, write),
        "create": lambda: opened(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, write, mode),
        "patch": lambda: opened(path, os.O_RDWR | os.O_NOFOLLOW, lambda file: os.pwrite(file, data, 1)),
        "truncate": lambda: os.truncate(path, 2),
        "ftruncate": lambda: opened(path, os.O_RDWR, lambda file: os.ftruncate(file, 20)),
        "mkdir": lambda: os.mkdir(path),
        "rmdir": lambda: os.rmdir(path),
        "unlink": lambda: os.unlink(path),
        "rename": lambda: os.rename(path, other),
        "link": lambda: os.link(path, other, follow_symlinks=False),
        "symlink": lambda: os.symlink(other, path),
        "chmod": lambda: os.chmod(path, mode),
        "fchmod": lambda: opened(path, os.O_RDONLY, lambda file: os.fchmod(file, mode)),
        "utimes": lambda: os.utime(path, (1e9, 1e9 + mode), follow_symlinks=len(text) % 2 == 0),
        "removeAll": remove_all,
        "copy": copy,
        "writeRemoved": lambda: opened(path, os.O_RDWR, write_removed),
        "exchange": lambda: rename(path, other, 2),
        "noReplace": lambda: rename(path, other, 1),
        "map": lambda: opened(path, os.O_RDWR, write_mapped),
        "mkfifo": lambda: os.mkfifo(path),
        "setxattr": lambda: os.setxattr(path, "user.note", data),
        "removexattr": lambda: os.removexattr(path, "user.note"),
        "tmpfile": lambda: opened(path, os.O_WRONLY | os.O_TMPFILE, give_name),
        "atDirectory": lambda: opened(path, os.O_PATH, lambda at: opened(other, replace, write, dir_fd=at)),
        "viaProc": lambda: opened(path, os.O_PATH, lambda file: opened(f"/proc/self/fd/{file}", replace, write)),
        "umask": lambda: os.umask(mode & 0o077),
    }
    try:
        operations[kind]()
    except OSError as error:
        return errno.errorcode[error.errno]
    return 0
