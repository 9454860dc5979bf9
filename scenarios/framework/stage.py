"""Starts a session's program: under the recorder, or natively with the swaps mounted in place."""

import os
import re
import shlex
import signal
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from textwrap import dedent
from typing import TypeVar

from overdub import Changes
from overdub.tools.bench.processes import TIME_LIMIT, Command, Failure, Job, start
from overdub.tools.bench.servers import HOST

Item = TypeVar("Item")


@dataclass
class Stage:
    """One run of a session. Every run has the same folder, emptied, and the same port."""

    folder: Path
    port: int
    launcher: Command
    changes: Changes
    status: int | None = None
    """How the program ended, as a shell would say."""

    def write(self, name: str, contents: str | bytes) -> Path:
        return write(self.folder / name, contents)

    def run(self, command: Command, env: Mapping[str, str] = {}) -> str:
        """Run the program to its end, and return its stdout and stderr, less the recorder's."""
        with self._start(command, env) as job:
            self._reap(job)
            return re.sub(r"(?m)^overdub: .*\n", "", job.output())

    @contextmanager
    def serve(
        self, command: Command, env: Mapping[str, str] = {}, stop: int | None = signal.SIGTERM
    ) -> Iterator[Job]:
        """Run the program during the block, which begins once the port takes a connection.

        Afterwards the program gets the signal `stop`: SIGTERM or SIGINT, which the recorder
        forwards, or None if the block has told it to end.
        """
        with self._start(command, env) as job:
            self._await_port(job)
            yield job
            if stop is not None:
                job.process.send_signal(stop)
            self._reap(job)

    def connect(self) -> socket.socket:
        return socket.create_connection((HOST, self.port), timeout=TIME_LIMIT)

    @contextmanager
    def _start(self, command: Command, env: Mapping[str, str]) -> Iterator[Job]:
        if self.status is not None:
            raise Failure("a session starts one program on its stage")
        variables = [f"{name}={value}" for name, value in (*env.items(), *self.changes.env)]
        words = ["env", *variables, *self.launcher, *(self.changes.command or command)]
        with start(words, self.folder) as job:
            yield Job(Path(command[0]).name, job.process, job.started, job.log)

    def _await_port(self, job: Job) -> None:
        while job.process.poll() is None and time.monotonic() < job.started + TIME_LIMIT:
            with suppress(ConnectionRefusedError), self.connect():
                return
            time.sleep(0.02)
        raise job.failure("did not start to listen")

    def _reap(self, job: Job) -> None:
        try:
            status = job.process.wait(TIME_LIMIT)
        except TimeoutExpired:
            raise job.failure(f"did not end in {TIME_LIMIT} s") from None
        self.status = status if status >= 0 else 128 - status


Session = Callable[[Stage], bytes]
"""Returns what the compared outputs held, less whatever differs between two runs of one program."""


def native_launcher(changes: Changes) -> Command:
    """The words that run a command with each swap bound over its path, in a mount namespace."""
    mounts = [shlex.join(["mount", "--bind", str(s.new), str(s.old)]) for s in changes.swaps]
    unprivileged = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    script = " && ".join([*mounts, 'exec "$@"'])
    return ["unshare", "--mount", *unprivileged, "sh", "-c", script, "sh"]


def together(client: Callable[[Item], bytes], items: Iterable[Item]) -> bytes:
    """Run one client for each item, all at once, and join what they saw in the items' order."""
    work = list(items)
    with ThreadPoolExecutor(len(work)) as pool:
        return b"".join(pool.map(client, work))


def write(path: Path, contents: str | bytes) -> Path:
    """Text is dedented."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(dedent(contents).encode() if isinstance(contents, str) else contents)
    return path
