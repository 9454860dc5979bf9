"""Runs programs, each in its own session and for a bounded time, and leaves none behind."""

import os
import select
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from overdub.explorer.host import calls
from overdub.logfmt.errors import BadInput, OverdubError

Command = Sequence[str | Path]

TIME_LIMIT = 120
"""Seconds that any one program gets to finish, as a rule."""

_PACKAGES = {
    "apache2": "apache2-bin",
    "go": "golang-go",
    "javac": "default-jdk-headless",
    "mariadb-slap": "mariadb-client",
    "mariadbd": "mariadb-server-core",
    "nginx": "nginx-light",
    "node": "nodejs",
    "pgbench": "postgresql",
    "redis-benchmark": "redis-tools",
}
"""The Debian packages that are not named after their program."""


class Failure(OverdubError):
    """A run went wrong, so its figures mean nothing."""


@dataclass(frozen=True)
class Job:
    name: str
    process: subprocess.Popen[bytes]
    started: float
    log: IO[bytes]
    limit: int = TIME_LIMIT

    def output(self) -> str:
        """Return what it has written to stdout and stderr."""
        fd = self.log.fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")

    def failure(self, what: str) -> Failure:
        last_lines = self.output().strip().splitlines()[-3:]
        return Failure(": ".join([f"{self.name} {what}", *last_lines]))

    def wait(self, status: int = 0) -> float:
        """Wait for it to exit with `status`, and return the seconds since it started."""
        # Popen.wait(timeout) polls, which would add up to 50 ms to the time.
        with open(calls.pidfd_open(self.process.pid), "rb") as pidfd:
            ended = select.select([pidfd], [], [], self.limit)[0]
        seconds = time.monotonic() - self.started
        if not ended:
            raise self.failure(f"did not end in {self.limit} s")
        if self.process.wait() != status:
            raise self.failure(f"exited with status {self.process.returncode}")
        return seconds


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float


def require(programs: Iterable[str]) -> None:
    """Name at once all the packages that are missing."""
    path = _environment()["PATH"]
    missing = {_PACKAGES.get(name, name) for name in programs if not shutil.which(name, path=path)}
    if missing:
        raise BadInput(f"programs are missing: sudo apt-get install {' '.join(sorted(missing))}")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="overdub-") as name:
        os.chmod(name, 0o755)  # Started by root, a server's workers become another user.
        yield Path(name).resolve()


@contextmanager
def start(command: Command, folder: Path, limit: int = TIME_LIMIT) -> Iterator[Job]:
    """Run `command` in `folder`, and kill what is left of it after the block."""
    with tempfile.TemporaryFile() as log:
        started = time.monotonic()
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Apache signals its whole process group when it stops.
        )
        try:
            yield Job(Path(command[0]).name, process, started, log, limit)
        finally:
            _end(process)


def run(command: Command, folder: Path, status: int = 0) -> Finished:
    with start(command, folder) as job:
        seconds = job.wait(status)
        return Finished(job.output(), seconds)


def compile_source(name: str, folder: Path) -> Path:
    """Build this package's `name`.c into `folder`."""
    source = Path(__file__).with_name(f"{name}.c")
    run(["gcc", "-O2", "-Wall", "-Wextra", "-o", name, source], folder)
    return folder / name


def _end(process: subprocess.Popen[bytes]) -> None:
    process.terminate()  # An interrupted replay needs the chance to remove its sandbox.
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout=2)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _environment() -> dict[str, str]:
    """Find this installation's `overdub` first, and pass on no flags from an outer make."""
    path = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath), "/usr/sbin"]
    path += map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    return {"PATH": os.pathsep.join(path), "TMPDIR": tempfile.gettempdir(), "LC_ALL": "C"}
