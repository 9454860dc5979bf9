"""Usage: wanderer.py SEED FOLDER [filtered]. Reads and changes the tree in FOLDER at random."""

import ctypes
import os
import random
import struct
import sys
from contextlib import suppress
from pathlib import Path

NAMES = "dddeeffg"


def allow_everything():
    """Under a seccomp filter, the recorder asks the drain about every name."""
    code = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", 1, ctypes.addressof(code)), 0, 0) == 0


def path():
    return "/".join(random.choices(NAMES, k=random.randint(1, 4)))


def walk(top):
    for _, _, names, fd in os.fwalk(top):
        for name in names:
            with suppress(OSError):
                os.stat(name, dir_fd=fd)
                os.close(os.open(name, os.O_RDONLY, dir_fd=fd))


def look_and_read(name):
    os.stat(name)
    os.close(os.open(name, os.O_RDONLY))


READS = os.stat, os.lstat, os.listdir, look_and_read, lambda name: Path(name).read_bytes()
CHANGES = (
    os.mkdir,
    os.rmdir,
    os.unlink,
    walk,
    lambda name: os.chmod(name, 0o700),
    lambda name: Path(name).write_text("new"),
    lambda name: os.rename(name, path()),
    lambda name: os.link(name, path()),
    lambda name: os.symlink(os.path.abspath(path()), name),
)

if sys.argv[3:]:
    allow_everything()
random.seed(sys.argv[1])
for folder in sorted(Path(sys.argv[2]).absolute().iterdir()):
    os.chdir(folder)
    for _ in range(300):
        with suppress(OSError):
            random.choice(READS if random.random() < 0.7 else CHANGES)(path())
