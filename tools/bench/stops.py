"""What forced stops cost a process with a large heap."""

from overdub.tools.bench import recordings
from overdub.tools.bench.processes import compile_source, run, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings, interleave

_HEAP_MEGABYTES = 2048
_STEPS_PER_SECOND = 400_000_000


def measure(time_target: Target, log_target: Target, settings: Settings) -> list[Row]:
    sizes: list[float] = []
    delays: list[float] = []
    with scratch() as build:
        steps = settings.seconds * _STEPS_PER_SECOND
        command = [str(compile_source("large_heap", build)), str(_HEAP_MEGABYTES), str(steps)]

        def plain() -> float:
            return float(run(command, build).output.split()[0])

        def recorded() -> float:
            with scratch() as folder:
                seconds, delay = run(recordings.recorded(command), folder).output.split()[:2]
                recordings.check(folder, 1)
                sizes.append((folder / recordings.NAME / "log").stat().st_size / 1e6)
                delays.append(float(delay))
                return float(seconds)

        times = interleave(settings.rounds, plain, recorded)
    return [
        ratio("time for two threads to compute, on one core", *times, Unit.SECONDS, time_target),
        Row("size of the log", Series(sizes, Unit.MEGABYTES), log_target),
        Row("longest wait of a third thread", Series(delays, Unit.MILLISECONDS)),
    ]
