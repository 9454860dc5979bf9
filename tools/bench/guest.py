"""The part of `make kernel-bench` that runs in the guest. It leaves its figures in FIGURES."""

import json
import os
import resource
import sys
from functools import partial
from pathlib import Path

from overdub.tools.bench import recordings
from overdub.tools.bench.processes import run, scratch
from overdub.tools.bench.rounds import interleave
from overdub.tools.recording.recorder import Request, drain_command

FIGURES = "figures.json"
PROGRAMS = {
    "a pipeline": "seq 200000 | sort -r | gzip | gzip -d | wc -l",
    "100 execs": "for i in $(seq 100); do /bin/true; done",
    "one-byte reads and writes": "dd if=/dev/zero of=/dev/null bs=1 count=200000",
}
_ROUNDS_PER_SECOND = 300
_SWITCH = Path("/proc/sys/kernel/overdub")


def time_threads(rounds: int, seconds: int) -> list[list[float]]:
    """Return the seconds under the kernel and user recorders, then unrecorded on 2 CPUs and 1."""
    count = seconds * _ROUNDS_PER_SECOND
    command = [os.path.abspath("two_threads"), str(count)]

    def record(recorder: str) -> float:
        with scratch() as folder:
            words = drain_command(Request(command, recorder=recorder), recordings.NAME)
            output = run(words, folder).output
            recordings.check(folder, 2 * count)
            return float(output.split()[0])

    def with_control(recorder: str, processors: str) -> tuple[float, float]:
        return record(recorder), float(run(["taskset", "-c", processors, *command], Path()).output)

    sides = interleave(
        rounds, partial(with_control, "kernel", "0,1"), partial(with_control, "user", "0")
    )
    return [[pair[which] for pair in side] for which in (0, 1) for side in sides]


def time_programs(rounds: int) -> dict[str, tuple[list[float], list[float]]]:
    """Return each program's unrecorded CPU seconds with the recorder off, then with it on."""

    def compare(script: str) -> tuple[list[float], list[float]]:
        _cpu_seconds(script)  # This fills the caches.
        return interleave(rounds, partial(measure, script, "0"), partial(measure, script, "1"))

    def measure(script: str, setting: str) -> float:
        _SWITCH.write_text(setting)
        return _cpu_seconds(script)

    return {name: compare(script) for name, script in PROGRAMS.items()}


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
