"""Runs a command in a folder and namespaces of its own, with no network but loopback."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from overdub.tools.recording.recorder import Request, drain_command

PATIENCE = 120
"""Seconds with no output, after which a run counts as hung."""
REPLAY_SECONDS = 3600
SEARCH_PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin"

_NAMESPACES = ("--map-root-user", "--pid", "--mount-proc", "--net", "--ipc", "--uts")
# The shell stays as the first process, which reaps orphans and gets no signals.
_SETUP = 'ip link set lo up && mount -t tmpfs shm /dev/shm && mount -t tmpfs run /run && "$@"; exit'


@dataclass(frozen=True)
class Execution:
    status: int | None
    """None if it hung."""
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Replay:
    stdout: str
    problem: str | None
    """None if it was identical."""


@contextlib.contextmanager
def folder() -> Iterator[Path]:
    """A short path, since tests make sockets below it."""
    with tempfile.TemporaryDirectory(prefix="oc", ignore_cleanup_errors=True) as name:
        yield Path(name)


def run(
    command: Sequence[str], place: Path, take: Path | None = None, check: bool = False
) -> Execution:
    """Run `command` in a new directory of `place`, and record it to `take` if that is given."""
    work = place / "w"
    work.mkdir()
    if take:
        command = drain_command(Request(command, recorder="user", check=check), take)
    environment = {
        "PATH": SEARCH_PATH,
        "HOME": str(work),
        "TMPDIR": str(work),
        "LANG": "C.UTF-8",
        "TERM": "xterm",
    }
    stdout, stderr = place / "stdout", place / "stderr"
    with (
        stdout.open("ab") as output,
        stderr.open("ab") as errors,
        subprocess.Popen(
            ["unshare", *_NAMESPACES, "--kill-child", "sh", "-c", _SETUP, "sh", *command],
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
        ) as process,
    ):
        try:
            status = _wait_while_growing(process, stdout)
        finally:
            process.kill()
    return Execution(status, stdout.read_text(errors="replace"), stderr.read_text(errors="replace"))


def _wait_while_growing(process: subprocess.Popen[bytes], output: Path) -> int | None:
    size = -1
    while size < (size := output.stat().st_size):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(PATIENCE)
    return None


def replay(take: Path) -> Replay:
    report = take.with_name("report.json")
    overdub = Path(sys.executable).with_name("overdub")
    done = subprocess.run(
        [overdub, "replay", take, "--json", report, "--timeout", str(REPLAY_SECONDS)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    stdout = done.stdout.decode(errors="replace")
    if not report.exists():
        return Replay(stdout, done.stderr.decode(errors="replace").strip()[-500:])
    fields = json.loads(report.read_text())
    exact = fields["verdict"] == "identical"
    return Replay(stdout, None if exact else fields.get("reason") or fields["verdict"])
