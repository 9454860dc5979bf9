"""The part of `make kernel-bench` that runs in the guest. It leaves its figures in FIGURES."""

import json
import os
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overdub.tools.bench import recordings
from overdub.tools.bench.processes import run, scratch
from overdub.tools.bench.rounds import interleave
from overdub.tools.recorder import Request, drain_command, has_kernel_recorder

FIGURES = "figures.json"
PROGRAMS = {
    "a pipeline": "seq 200000 | sort -r | gzip | gzip -d | wc -l",
    "100 execs": "for i in $(seq 100); do /bin/true; done",
    "one-byte reads and writes": "dd if=/dev/zero of=/dev/null bs=1 count=200000",
}
_ROUNDS_PER_SECOND = 300


def time_threads(rounds: int, seconds: int) -> tuple[list[float], list[float]]:
    """Return the seconds under the kernel recorder, then those under the user recorder."""
    count = seconds * _ROUNDS_PER_SECOND
    command = [os.path.abspath("two_threads"), str(count)]

    def record(recorder: str) -> float:
        with scratch() as folder:
            words = drain_command(Request(command, recorder=recorder), recordings.NAME)
            output = run(words, folder).output
            recordings.check(folder, 2 * count)
            return float(output.split()[0])

    return interleave(rounds, lambda: record("kernel"), lambda: record("user"))


def time_programs(rounds: int) -> dict[str, list[float]]:
    """Return the CPU seconds that each program takes unrecorded, once its files are cached."""
    with _another_recording():
        return {
            name: [_cpu_seconds(script) for _ in range(1 + rounds)][1:]
            for name, script in PROGRAMS.items()
        }


@contextmanager
def _another_recording() -> Iterator[None]:
    """Some hooks are switched off while nothing at all is recorded, which would flatter them."""
    if not has_kernel_recorder():
        yield
        return
    command = drain_command(Request(["head", "-n2"], recorder="kernel"), recordings.NAME)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as idle:
        while not Path(recordings.NAME, "log").exists() and idle.poll() is None:
            os.sched_yield()
        yield
    recordings.check(Path(), 1)
    shutil.rmtree(recordings.NAME)


def _cpu_seconds(script: str) -> float:
    def total() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = total()
    run(["sh", "-c", script], Path())
    return total() - before


if __name__ == "__main__":
    rounds, seconds = map(int, sys.argv[2:])
    figures = time_threads(rounds, seconds) if sys.argv[1] == "threads" else time_programs(rounds)
    Path(FIGURES).write_text(json.dumps(figures))
