"""The parts of jobs that run on a worker: in the runner's own process, or on a cluster.

Each `*_task` fetches its files, and does the rest in a confined process.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from overdub.explorer.cluster import Blob, Task
from overdub.explorer.diff.diff import diff
from overdub.explorer.diff.index import index_diff
from overdub.explorer.diff.rows import Alignment
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.index.contents import index_contents
from overdub.explorer.index.events import index_events
from overdub.explorer.index.testimony import recording_testimony
from overdub.explorer.model.options import Changes, Comparison
from overdub.explorer.model.report import Report
from overdub.explorer.replay.replay import replay
from overdub.explorer.search.log import SearchLog
from overdub.explorer.validate.validation import Work
from overdub.logfmt import Recording
from overdub.tools.service import written
from overdub.tools.service.confinement import Tell, confined
from overdub.tools.service.jobs import INDEX, MUTATED, TESTIMONY
from overdub.tools.service.settings import JobLimits

T = TypeVar("T")

_INTERVAL = 0.2
_DUTY = 20
"""Telling takes at most one part in this many of the time."""


def exploration_task(
    task: Task,
    limits: JobLimits,
    recording: Blob,
    swapped: Sequence[Blob],
    changes: Changes,
    comparison: Comparison,
    timeout: float | None,
) -> dict[str, Any]:
    pairs = zip(changes.swaps, swapped, strict=True)
    changes = replace(changes, swaps=tuple(replace(s, new=task.fetch(p)) for s, p in pairs))
    work = partial(_explore, task.fetch(recording), changes, comparison, timeout, task.outbox)
    return _confined(task, work, limits)


def validation_task(limits: JobLimits, task: Task, work: Work) -> Report:
    return _confined(task, partial(_validate, work), limits, *filter(None, [work.cache]))


def diff_task(
    task: Task,
    limits: JobLimits,
    recordings: Sequence[Blob],
    names: tuple[str, str],
    outputs: bool | list[dict[str, Any]],
    timeout: float | None,
    show_secrets: bool,
) -> dict[str, Any]:
    """`outputs` says whether to compare them, or gives them as a report has them."""
    paths = [task.fetch(recording) for recording in recordings]
    work = partial(_diff, paths, names, outputs, timeout, show_secrets, task.outbox)
    return _confined(task, work, limits)


def events_task(task: Task, limits: JobLimits, recording: Blob) -> None:
    _confined(task, partial(_index_events, task.fetch(recording), task.outbox), limits)


def contents_task(
    task: Task, limits: JobLimits, recordings: Mapping[str, Blob], options: dict[str, Any]
) -> None:
    """`options` are keywords of `index_contents`."""
    paths = {side: task.fetch(recording) for side, recording in recordings.items()}
    _confined(task, partial(_index_contents, paths, options, task.outbox), limits)


def _confined(task: Task, work: Callable[[Tell], T], limits: JobLimits, *folders: Path) -> T:
    task.tell({"worker": task.worker})
    return confined(work, limits, [task.outbox, *folders], task.tell, task.check)


class _Teller:
    """A progress callback that passes on a few calls a second."""

    def __init__(self, tell: Tell, log: SearchLog | None = None) -> None:
        self._tell, self._log = tell, log
        self._due = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        start = time.monotonic()
        if start >= self._due:
            details = {"details": self._log.to_json()} if self._log else {}
            self._tell({"stage": stage, "done": done, "total": total} | details)
            self._due = start + max(_INTERVAL, _DUTY * (time.monotonic() - start))


def _explore(
    path: Path,
    changes: Changes,
    comparison: Comparison,
    timeout: float | None,
    outbox: Path,
    tell: Tell,
) -> dict[str, Any]:
    log, recording = SearchLog(), Recording(path)
    can_save = not (recording.facts.snapshot and changes)
    testimony = recording_testimony(outbox / TESTIMONY, comparison.show_secrets)
    with private_directory() as scratch, testimony as witness:
        report = replay(
            recording,
            changes,
            comparison,
            output=outbox / MUTATED if can_save else None,
            export=scratch / "export",
            timeout=timeout,
            progress=_Teller(tell, log),
            search_log=log,
            witness=witness,
        )
        written.keep(scratch / "export", outbox)
    return {"report": report.to_json(), "details": log.to_json()}


def _validate(work: Work, _: Tell) -> Report:
    return work()


def _diff(
    paths: Sequence[Path],
    names: tuple[str, str],
    outputs: bool | list[dict[str, Any]],
    timeout: float | None,
    show_secrets: bool,
    outbox: Path,
    tell: Tell,
) -> dict[str, Any]:
    first, second = map(Recording, paths)
    alignment, progress = Alignment(), _Teller(tell)
    found = diff(
        first,
        second,
        outputs=outputs is True,
        timeout=timeout,
        progress=progress,
        alignment=alignment,
        show_secrets=show_secrets,
    ).to_json()
    if isinstance(outputs, list):
        same = found["same"] and all(output["same"] is not False for output in outputs)
        found |= {"outputs": outputs, "same": same}
    index_diff(found, alignment, (first, second), names, outbox / INDEX, progress, show_secrets)
    return {name: found[name] for name in ("same", "events", "exit", "outputs_error")}


def _index_contents(
    paths: Mapping[str, Path], options: dict[str, Any], outbox: Path, tell: Tell
) -> None:
    recordings = {side: Recording(path) for side, path in paths.items()}
    index_contents(recordings, outbox / INDEX, progress=_Teller(tell), **options)


def _index_events(path: Path, outbox: Path, tell: Tell) -> None:
    index_events(Recording(path), outbox / INDEX, _Teller(tell))
