"""What recording adds to one call, in a loop that does nothing else."""

from overdub.tools.bench import recordings
from overdub.tools.bench.processes import compile_source, run, scratch
from overdub.tools.bench.results import Row, Target, Unit, difference
from overdub.tools.bench.rounds import Settings, interleave

_CALLS_PER_SECOND = 2_500_000
"""Enough to fill the ring many times over, so that draining it is part of the cost."""


def measure(call: str, target: Target, settings: Settings, *, armed: bool) -> list[Row]:
    """With `armed`, the baseline runs under Syscall User Dispatch too."""
    count = settings.seconds * _CALLS_PER_SECOND
    with scratch() as build:
        command = [str(compile_source("call_loop", build)), call, str(count)]

        def plain() -> float:
            return float(run([*command, "armed"] if armed else command, build).output)

        def recorded() -> float:
            with scratch() as folder:
                output = run(recordings.recorded(command), folder).output
                recordings.check(folder, count)
                return float(output.split()[0])

        times = interleave(settings.rounds, plain, recorded)
    return [difference("time added to each call", *times, Unit.NANOSECONDS, target)]
