"""Runs a command in namespaces of its own, and finds what it leaves behind."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PATIENCE = 20
"""Seconds that processes are given to end, once the command has."""


class Leftovers(NamedTuple):
    status: int
    stdout: str
    stderr: str
    processes: list[str]
    mounts: list[str]
    scratch: list[str]
    """What is in $TMPDIR and /dev/shm."""

    def require_none(self):
        assert (self.processes, self.mounts, self.scratch) == ([], [], []), self.stderr
        return self


def leftovers(folder, *command):
    """The command runs in `folder`. What it signals or mounts cannot reach the machine."""
    (folder / "scratch").mkdir(exist_ok=True)
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child", "--mount-proc"]
    words = [*unshare, sys.executable, __file__, *command]
    environment = {**os.environ, "TMPDIR": str(folder / "scratch")}
    result = subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, errors="replace", timeout=180
    )
    assert result.returncode == 0, result.stderr
    status, *found = json.loads((folder / "leftovers.json").read_text())
    return Leftovers(status, result.stdout, result.stderr, *found)


def _mounts():
    return set(Path("/proc/self/mounts").read_text().splitlines())


def _others():
    """This process is the namespace's first, so it inherits every orphan."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    names = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            names += [path.read_text(errors="replace")] if path.parent.name != "1" else []
    return names


def _watch(command):
    subprocess.run(["mount", "-t", "tmpfs", "shm", "/dev/shm"], check=True)
    before = _mounts()
    status = subprocess.call(command)
    deadline = time.monotonic() + PATIENCE
    while (processes := _others()) and time.monotonic() < deadline:
        time.sleep(0.02)
    scratch = os.listdir(os.environ["TMPDIR"]) + os.listdir("/dev/shm")
    found = [status, processes, sorted(_mounts() - before), scratch]
    Path("leftovers.json").write_text(json.dumps(found))


if __name__ == "__main__":
    _watch(sys.argv[1:])
