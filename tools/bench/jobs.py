"""How much longer a command takes while it is recorded, and how long its replay takes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from overdub.tools.bench import build, recordings
from overdub.tools.bench.processes import Command, Failure, compile_source, run, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit, ratio
from overdub.tools.bench.rivals import Wrap, rivals
from overdub.tools.bench.rounds import Settings, together

_SCRIPT = """
const table = new Uint32Array(1 << 12);
for (let i = 0, x = 1; i < {steps}; i++) table[(x = Math.imul(x, 1664525) + 1 | 0) >>> 20] += i;
"""


@dataclass(frozen=True)
class Task:
    title: str
    prepare: Callable[[Path, int], Command]
    """Takes a folder, and about how many seconds the command is to take there."""
    product: str | None = None
    """A file that must come out the same in every run."""
    record: Wrap = recordings.recorded


def measure(
    task: Task, target: Target, replay_target: Target | None, settings: Settings
) -> list[Row]:
    products: set[bytes] = set()
    replays: list[float] = []

    def timed(wrap: Wrap) -> float:
        with scratch() as folder:
            seconds = run(wrap(task.prepare(folder, settings.seconds)), folder).seconds
            if task.product:
                products.add((folder / task.product).read_bytes())
            if wrap is task.record:
                recordings.check(folder, 1)
                if replay_target:
                    replays.append(recordings.replay(folder))
            return seconds

    wraps: list[Wrap] = [list, task.record]
    (plain, recorded), control = together(
        settings.rounds, wraps, lambda sides: [*map(timed, sides)], key=float
    )
    rows = [ratio(task.title, plain, recorded, Unit.SECONDS, target)]
    if replay_target:
        title = "exact replay, to the unrecorded time"
        rows.append(ratio(title, plain, replays, Unit.SECONDS, replay_target))
    rows.append(control)
    for name, wrap in rivals():
        rows.append(ratio(f"time under {name}", [timed(list)], [timed(wrap)], Unit.SECONDS))
    if len(products) > 1:
        raise Failure(f"the runs did not all give the same {task.product}")
    return rows


def measure_start(target: Target, replay_target: Target, settings: Settings) -> list[Row]:
    recorded, replayed = [], []
    for _ in range(settings.rounds):
        with scratch() as folder:
            recorded.append(run(recordings.recorded(["true"]), folder).seconds * 1e3)
            replayed.append(recordings.replay(folder) * 1e3)
    return [
        Row("overdub record -- true", Series(recorded, Unit.MILLISECONDS), target),
        Row("its replay", Series(replayed, Unit.MILLISECONDS), replay_target),
    ]


def _copy(folder: Path, seconds: int) -> Command:
    """The tree is the system's C headers: thousands of small files."""
    return ["cp", "-a", "/usr/include", "copy"]


def _compute(folder: Path, seconds: int) -> Command:
    return [compile_source("call_loop", folder), "compute", str(seconds * 600_000_000)]


def _compute_in_threads(folder: Path, seconds: int) -> Command:
    return [compile_source("two_threads", folder), str(seconds * 3000)]


def _compile_just_in_time(folder: Path, seconds: int) -> Command:
    return ["node", "-e", _SCRIPT.format(steps=seconds * 400_000_000)]


BUILD = Task("time to build", build.prepare, product="program")
COPY = Task("time for cp -a", _copy)
COMPUTE = Task("time to compute in C", _compute)
THREADS = Task(
    "time for two threads to compute", _compute_in_threads, record=recordings.in_parallel
)
JIT = Task("time to compute in Node.js", _compile_just_in_time)
