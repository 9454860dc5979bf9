"""Runs several jobs in the same seconds, each with the whole machine to itself in turn.

A virtual machine's speed changes from one second to the next, as the host moves its processors.
Jobs that run one after another therefore meet different machines. In short slices they do not.
"""

import os
import select
import signal
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.host import calls
from overdub.explorer.host.usage import process_tree
from overdub.tools.bench.processes import Command, Job, start

_SLICE = 0.05
"""Seconds."""


@dataclass(frozen=True)
class Party:
    command: Command
    folder: Path
    companions: Sequence[Job] = ()
    """They run only when the command does. A server's deferred work thus stays in its slices."""


@dataclass(frozen=True)
class Spent:
    output: str
    seconds: float
    """That its slices lasted."""
    processor_seconds: float
    """The command's own."""


def share(parties: Sequence[Party]) -> list[Spent]:
    """Run each party's command to its end, which must be a success."""
    with ExitStack() as stack:
        runners = [_Runner(party, stack) for party in parties]
        waiting = runners
        while waiting:
            waiting = [runner for runner in waiting if not runner.take_slice()]
        return [runner.spent for runner in runners]


class _Runner:
    def __init__(self, party: Party, stack: ExitStack) -> None:
        self._party, self._stack = party, stack
        self._job: Job | None = None
        self._seconds = 0.0
        self._stopped: list[int] = []
        stack.callback(self._resume)
        self._stop(party.companions)

    def take_slice(self) -> bool:
        """Return whether the command has ended, and so `spent` is set."""
        began = time.monotonic()
        self._resume()
        if not self._job:
            self._job = self._stack.enter_context(start(self._party.command, self._party.folder))
            self._stack.callback(self._resume)
        job = self._job
        with open(calls.pidfd_open(job.process.pid), "rb") as pidfd:
            ended = select.select([pidfd], [], [], _SLICE)[0]
        self._stop([*self._party.companions] if ended else [job, *self._party.companions])
        self._seconds += time.monotonic() - began
        if ended:
            before = _children_seconds()
            job.wait()
            self.spent = Spent(job.output(), self._seconds, _children_seconds() - before)
        elif self._seconds > job.limit:
            raise job.failure(f"did not end in {job.limit} s")
        return bool(ended)

    def _stop(self, jobs: Sequence[Job]) -> None:
        self._stopped = [*process_tree(*(job.process.pid for job in jobs))]
        _send(signal.SIGSTOP, reversed(self._stopped))

    def _resume(self) -> None:
        _send(signal.SIGCONT, self._stopped)
        self._stopped = []


def _send(number: int, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system
