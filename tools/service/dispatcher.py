"""Gives each queued job a runner, once a slot is free.

A runner is a process in its own session that needs nothing from the service, so it goes on if the
service is killed. Several services may share one data directory: the jobs' locks keep them apart.
"""

import logging
import os
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

from overdub.logfmt.errors import OverdubError
from overdub.tools.service.jobs import Job, Jobs, Kind, State
from overdub.tools.service.settings import Settings

ATTEMPTS = 3
"""How often a job may lose its runner."""
_INTERVAL = 0.5
_GRACE = 15
_log = logging.getLogger("overdub.service")


class Dispatcher:
    def __init__(self, jobs: Jobs, settings: Settings) -> None:
        self._jobs, self._settings = jobs, settings
        self._runners: list[subprocess.Popen[bytes]] = []
        self._woken, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name="dispatcher")

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        """Stop our runners, which put their jobs back in the queue."""
        self._stopping = True
        self._woken.set()
        self._thread.join()
        for runner in self._runners:
            runner.terminate()
        for runner in self._runners:
            with suppress(subprocess.TimeoutExpired):
                runner.wait(_GRACE)
            runner.kill()

    def _run(self) -> None:
        while not self._stopping:
            self._woken.clear()
            self._runners = [runner for runner in self._runners if runner.poll() is None]
            try:
                self._dispatch()
            except (OverdubError, OSError) as error:
                _log.error("cannot start jobs: %s", error)
            self._woken.wait(_INTERVAL)

    def _dispatch(self) -> None:
        # Indexes have slots of their own, so that browsing never waits behind a long replay.
        busy: Counter[bool] = Counter()
        for job in sorted(self._jobs.active(), key=lambda job: job.state is State.QUEUED):
            lane = job.kind is Kind.INDEX
            if job.state is State.QUEUED and busy[lane] >= self._settings.slots:
                continue
            busy[lane] += 1
            if (lock := self._jobs.lock(job.id)) is not None:
                try:
                    self._launch(job, lock)
                finally:
                    os.close(lock)

    def _launch(self, job: Job, lock: int) -> None:
        if job.attempts >= ATTEMPTS:
            error = f"its runner died {ATTEMPTS} times without a result"
            self._jobs.end(job.id, State.FAILED, error=error)
            return
        if not self._jobs.start(job.id):
            return
        settings = self._settings
        arguments = [str(settings.data), job.id, str(settings.slots), settings.scheduler or ""]
        environment = {name: text for name, text in os.environ.items() if name != "OVERDUB_TOKEN"}
        with (self._jobs.folder(job.id) / "runner.log").open("ab") as log:
            runner = subprocess.Popen(
                [sys.executable, "-P", "-m", "overdub.tools.service.runner", *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,
            )
        self._runners.append(runner)
