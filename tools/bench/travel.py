"""What checkpoints, going backwards, a history and a trace cost."""

import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from overdub.explorer.travel.start import open_timeline
from overdub.explorer.travel.stepper import stepping
from overdub.logfmt import Recording
from overdub.tools.bench import memory, recordings
from overdub.tools.bench.processes import Failure, compile_source, run, scratch, start
from overdub.tools.bench.results import Row, Series, Target, Unit, difference, ratio
from overdub.tools.bench.rounds import Settings, interleave

_REQUESTS_PER_SECOND = 500_000
_TRACED_PER_SECOND = 20_000
_TRACED_ROUNDS = 3000
_GROWTH = 10
_REQUEST = "*(long *)&request"
_TIMED = """
define timed
python import time; began = time.perf_counter()
python gdb.execute($arg0); print("took", time.perf_counter() - began)
end
set debug-file-directory /absent
"""


def measure_checkpoint(target: Target, settings: Settings) -> list[Row]:
    times = []
    with scratch() as folder:
        recording = _record(folder, 1000, megabytes=100)
        with stepping(recording) as stepper:
            timeline = open_timeline(recording, stepper, event=recording.event_count - 900)
            for _ in range(settings.rounds):
                timeline.seek_event(timeline.halt.event + 10)
                began = time.perf_counter()
                timeline.save()
                times.append((time.perf_counter() - began) * 1e3)
    return [Row("a checkpoint of 100 MB", Series(times, Unit.MILLISECONDS), target)]


def measure_reverse(target: Target, settings: Settings) -> list[Row]:
    rows = []
    for count in (settings.seconds * _REQUESTS_PER_SECOND * n for n in (1, _GROWTH)):
        script = ["continue", "break handle", 'timed "reverse-continue"', f"print {_REQUEST}"]
        with scratch() as folder:
            _record(folder, count)
            times = [_debug(folder, script, f"= {count - 1}\n")[0] for _ in range(settings.rounds)]
        title = f"reverse-continue at the end of {count:,} requests"
        rows.append(Row(title, Series(times, Unit.SECONDS), target))
    return rows


def measure_history(
    slowdown: Target, size: Target, search: Target, settings: Settings
) -> list[Row]:
    count = settings.seconds * _REQUESTS_PER_SECOND
    sought = count // 3
    plain = ["break main", "continue", "delete", 'timed "continue"']
    taking = ["history take handle", *plain, f'timed "history search {_REQUEST} >= {sought}"']
    with scratch() as folder:
        _record(folder, count)
        without, taken = interleave(
            settings.rounds,
            partial(_debug, folder, plain, "exit 0"),
            partial(_debug, folder, taking, f"at checkpoint {sought} of {count}"),
        )
        # Sampling slows a replay down, so it has runs of its own.
        peaks = []
        for script in (plain, taking):
            with start(_command(folder, script), folder) as job:
                peaks.append([memory.peak(job) / 1e6])
    runs = [[times[0] for times in side] for side in (without, taken)]
    return [
        ratio(
            f"replay in gdb with {count:,} checkpoints, to none",
            runs[0],
            runs[1],
            Unit.SECONDS,
            slowdown,
        ),
        difference("memory that they add", peaks[0], peaks[1], Unit.MEGABYTES, size),
        Row("a bisection over them", Series([times[1] for times in taken], Unit.SECONDS), search),
    ]


def measure_trace(target: Target, settings: Settings) -> list[Row]:
    def trace(jobs: int) -> float:
        command = ["overdub", "trace", recordings.NAME, f"--jobs={jobs}", f"--output={jobs}.out"]
        return run(command, folder).seconds

    with scratch() as folder:
        _record(folder, settings.seconds * _TRACED_PER_SECOND, rounds=_TRACED_ROUNDS)
        two, one = interleave(settings.rounds, partial(trace, 2), partial(trace, 1))
        if (folder / "1.out").read_text() != (folder / "2.out").read_text():
            raise Failure("one worker and two gave different traces")
    return [ratio("time on one worker, to that on two", two, one, Unit.SECONDS, target)]


def _record(folder: Path, count: int, megabytes: int = 1, rounds: int = 10) -> Recording:
    program = compile_source("travel", folder)
    run(recordings.recorded([program, str(count), str(megabytes), str(rounds)]), folder)
    return recordings.check(folder, count)


def _command(folder: Path, script: Sequence[str]) -> list[str]:
    (folder / "script.gdb").write_text(_TIMED + "\n".join(script) + "\n")
    return ["overdub", "debug", recordings.NAME, "--batch", "-x", "script.gdb"]


def _debug(folder: Path, script: Sequence[str], expected: str) -> list[float]:
    """Return the seconds that each timed command took."""
    output = run(_command(folder, script), folder).output
    if expected not in output:
        raise Failure(f"gdb did not say {expected!r}:\n{output}")
    return [float(seconds) for seconds in re.findall(r"^took (\S+)", output, re.MULTILINE)]
