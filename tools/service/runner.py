"""The process that carries out one job, and writes its progress and its result to the database.

Usage: python -m overdub.tools.service.runner DATA JOB SLOTS SCHEDULER
"""

import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from overdub.explorer.cluster import Cluster, open_cluster
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.options import Changes, Comparison, Swap
from overdub.explorer.model.validation_report import Result
from overdub.explorer.validate.candidates import Candidate
from overdub.explorer.validate.validation import validate
from overdub.logfmt.errors import OverdubError
from overdub.tools.service import indexing, work
from overdub.tools.service.errors import NotFound
from overdub.tools.service.jobs import MUTATED, TESTIMONY, Job, Jobs, Kind, State
from overdub.tools.service.settings import JobLimits
from overdub.tools.service.stamps import stamp
from overdub.tools.service.uploads import discard

T = TypeVar("T")
_Outcome = tuple[str | None, object]
"""A verdict and a report."""

_INTERVAL = 0.2
_GRACE = 10
"""Seconds that the work gets to stop. It notices at once, unless it is checking a recording."""
_EXCHANGES_SHOWN = 50
_DIFFERENCES_SHOWN = 3
_DIFF_VERDICTS = {True: "same", False: "different", None: "inconclusive"}


class Runner:
    def __init__(self, jobs: Jobs, job: Job, slots: int, scheduler: str | None) -> None:
        self._jobs, self._job, self._request = jobs, job, job.request
        self._slots = slots
        self._scheduler = None if job.kind is Kind.INDEX else scheduler
        self._limits = JobLimits(**job.request["limits"])
        self._show_secrets: bool = job.request.get("show_secrets", False)
        self._stop, self._over = threading.Event(), threading.Event()
        self._news = threading.Lock()
        self._progress: dict[str, Any] = {"stage": "starting", "done": 0, "total": 0}
        self._details: object = None
        self._is_news = True
        self._interrupted = False

    def interrupt(self) -> None:
        """Stop, and leave the job to a later runner. A signal handler may call this."""
        self._interrupted = True

    def run(self) -> None:
        id = self._job.id
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            verdict, report = self._carry_out()
        except Exception as error:
            if not self._stop.is_set():
                self._publish()
                self._jobs.end(id, State.FAILED, error=_explanation(error))
        else:
            self._publish()
            if self._jobs.end(id, State.DONE, verdict=verdict, report=report):
                self._follow_up(report)
            else:
                discard(self._jobs.results(id), self._jobs.data)
        finally:
            self._over.set()
            watcher.join()

    def _carry_out(self) -> _Outcome:
        folder = self._jobs.folder(self._job.id)
        for leftover in [path for path in folder.iterdir() if path.is_dir()]:
            discard(leftover, self._jobs.data)
        with private_directory(folder, "scratch-") as scratch:
            os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)
            if self._job.kind is Kind.VALIDATION:
                return self._validate()
            with open_cluster(self._scheduler, jobs=1) as cluster:
                if self._job.kind is Kind.EXPLORATION:
                    return self._explore(cluster)
                if indexing.CONTENTS in self._request:
                    return self._index_contents(cluster)
                if "first" in self._request:
                    return self._diff(cluster)
                self._task(cluster, work.events_task, cluster.ship(self._request["recording"]))
                return None, None

    def _explore(self, cluster: Cluster) -> _Outcome:
        request = self._request
        changes = self._changes(request["swap"])
        found = self._task(
            cluster,
            work.exploration_task,
            cluster.ship(request["recording"]),
            [cluster.ship(swap.new) for swap in changes.swaps],
            changes,
            _comparison(request),
            request["timeout"],
        )
        self._hear({"details": found["details"]})
        return found["report"]["verdict"], found["report"]

    def _diff(self, cluster: Cluster) -> _Outcome:
        request = self._request
        explored = request.get("exploration")
        if explored and stamp(Path(request["first"])) != request["stamp"]:
            raise OverdubError(f"{request['first']} has changed or gone since it was explored")
        found = self._task(
            cluster,
            work.diff_task,
            [cluster.ship(request[side]) for side in ("first", "second")],
            tuple(request["names"]),
            self._jobs.report(explored)["outputs"] if explored else not request["events_only"],
            request.get("timeout"),
            self._show_secrets,
        )
        return _DIFF_VERDICTS[found["same"]], found

    def _index_contents(self, cluster: Cluster) -> _Outcome:
        """Of a recording by itself, or of those of the job that the request is `of`."""
        sides = self._request[indexing.CONTENTS]
        options: dict[str, Any] = {"masks_events": False}
        if "of" in self._request:
            job = self._jobs.get(self._request["of"])
            if stale := indexing.stale_recordings(job):
                raise OverdubError(stale[0])
            options = {
                "comparison": _comparison(job.request),
                "report": self._jobs.report(job.id) if job.kind is Kind.EXPLORATION else None,
                "replays": not job.request.get("events_only"),
            }
            if (testimony := self._jobs.results(job.id) / TESTIMONY).exists():
                options["testimony"] = testimony
        shipped = {side: cluster.ship(path) for side, path in sides.items()}
        self._task(cluster, work.contents_task, shipped, options)
        return None, None

    def _validate(self) -> _Outcome:
        request = self._request
        candidates = [
            Candidate(
                one["name"], self._changes(one["swap"]), one["own"] and Swap.parse(one["own"])
            )
            for one in request["candidates"]
        ]
        cells: list[dict[str, Any]] = []
        total = len(candidates) * len(request["recordings"])
        self._hear({"stage": "validating", "total": total})

        def add(result: Result) -> None:
            cells.append(_cell(result))
            self._hear({"done": len(cells), "details": list(cells)})

        validation = validate(
            request["recordings"],
            candidates,
            _comparison(request),
            jobs=None if self._scheduler else self._slots,
            scheduler=self._scheduler,
            timeout=request["timeout"],
            on_result=add,
            stop=self._stop,
            call=partial(work.validation_task, self._limits),
        )
        self._hear({"details": list(map(_cell, validation))})
        return validation.verdict, validation.to_json()

    def _follow_up(self, report: Any) -> None:
        if not self._request.get("index"):
            return
        if report["exchanges"]:
            indexing.of_contents(self._jobs, self._job, self._request["limits"])
        if (self._jobs.results(self._job.id) / MUTATED).exists():
            indexing.of_diff(self._jobs, self._job, self._request["limits"])

    def _changes(self, swaps: list[str]) -> Changes:
        return Changes.parse(swaps, self._request["env"], self._request["command"])

    def _task(self, cluster: Cluster, function: Callable[..., T], *arguments: object) -> T:
        results = self._jobs.results(self._job.id)
        return cluster.run(
            function, self._limits, *arguments, listen=self._hear, into=results, stop=self._stop
        ).value

    def _hear(self, news: dict[str, Any]) -> None:
        with self._news:
            self._details = news.pop("details", self._details)
            self._progress |= news
            self._is_news = True

    def _publish(self) -> None:
        with self._news:
            if self._is_news:
                self._jobs.note(self._job.id, self._progress, self._details)
            self._details, self._is_news = None, False

    def _watch(self) -> None:
        """Publish the progress, until the job is over or must stop."""
        id, seconds = self._job.id, self._limits.seconds
        deadline = time.monotonic() + seconds
        while not self._over.wait(_INTERVAL):
            try:
                self._publish()
                if self._jobs.get(id).state is not State.RUNNING:
                    break
            except NotFound:
                break
            except OverdubError:
                traceback.print_exc()  # The limit holds even while the database cannot be used.
            if self._interrupted or time.monotonic() > deadline:
                break
        else:
            return
        self._stop.set()
        with suppress(OverdubError):
            if self._interrupted:
                self._jobs.requeue(id)
            elif time.monotonic() > deadline:
                error = f"it went over its time limit of {seconds:g} s"
                self._jobs.end(id, State.FAILED, error=error)
        if not self._over.wait(_GRACE):
            os._exit(1)


def _comparison(request: dict[str, Any]) -> Comparison:
    only, ignore, fields = (request.get(name, ()) for name in ("only", "ignore", "ignore_field"))
    return Comparison.parse(only, ignore, request.get("show_secrets", False), fields)


def _cell(result: Result) -> dict[str, Any]:
    """A result, less the outputs that the table has no room for."""
    differences = result.differences
    counts = {"differing": len(differences), "ignored": result.report.ignored}
    report = replace(result.report, outputs=tuple(differences[:_DIFFERENCES_SHOWN]))
    if report.exchanges:
        report = replace(report, exchanges=report.exchanges.abridged(_EXCHANGES_SHOWN))
    if report.upstream:
        report = replace(report, upstream=report.upstream.abridged(_EXCHANGES_SHOWN))
    return replace(result, report=report).to_json() | counts


def _explanation(error: Exception) -> str:
    if isinstance(error, OverdubError | OSError):
        return str(error)
    traceback.print_exc()
    return f"internal error: {error!r}"


def main() -> None:
    data, id, slots, scheduler = sys.argv[1:]
    jobs = Jobs(Path(data))
    runner = Runner(jobs, jobs.get(id), int(slots), scheduler or None)
    signal.signal(signal.SIGTERM, lambda *_: runner.interrupt())
    runner.run()


if __name__ == "__main__":
    main()
