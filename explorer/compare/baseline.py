"""What the recorded run wrote. Most logs hold only checksums, so an exact replay makes it again."""

import fcntl
import itertools
import os
import pickle
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from overdub.abi.control import Ending
from overdub.abi.plan import ObjectKind
from overdub.explorer.compare.transcript import transcribe
from overdub.explorer.engine.conversation import End
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.spool import Spool
from overdub.explorer.engine.watch import Watch
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.tree import Tree
from overdub.explorer.sandbox.upper import Effects
from overdub.explorer.tls.session import Session


@dataclass(frozen=True)
class Baseline:
    tree: Tree
    spool: Spool
    effects: Effects
    tls: Mapping[int, Session] = field(default_factory=dict)
    """By socket, for those that are spooled from their start."""
    has_recorded_files: bool = True
    """If not, `effects` are only those of some run of the recorded program, or none."""


def exact_run(driver: Driver) -> Run:
    """Replay exactly, spooling every output whole. Raises Inconclusive."""
    run = driver.exact("comparing", _everything(driver))
    _require_finished(driver, run.end)
    return run


def new_baseline(driver: Driver, spool_from: Mapping[int, int] | None = None) -> Baseline:
    """By default it has every output whole. Raises Inconclusive."""
    wanted = _everything(driver) if spool_from is None else spool_from
    if driver.recording.facts.parallel:
        spool = transcribe(driver.plan, wanted, driver.new_folder() / "spool")
        return Baseline(driver.recorded, spool, Effects({}, {}, {}), has_recorded_files=False)
    run, tls = _replay(driver, wanted)
    _require_finished(driver, run.end)
    return Baseline(run.tree, run.spool, run.upper.effects(), tls)


def whole_baseline(driver: Driver, cache: Path | None) -> Baseline:
    return shared_baseline(driver, cache) if cache else new_baseline(driver)


def shared_baseline(driver: Driver, cache: Path) -> Baseline:
    """Return the baseline in `cache`. The first process to ask makes it, while the others wait."""
    folder = cache / "baseline"
    with locked(cache / "baseline.lock", driver.watch):
        if not (folder / "index").exists():
            run, tls = _replay(driver, _everything(driver))
            if run.end.ending is Ending.FAILED:
                _require_finished(driver, run.end)  # As a timeout, it may not recur: keep nothing.
            keep_baseline(Baseline(run.tree, run.spool, run.upper.effects(), tls), cache, run.end)
    end, *parts = pickle.loads((folder / "index").read_bytes())
    if end:
        _require_finished(driver, end)
    return Baseline(driver.recorded, Spool(folder / "spool"), *parts)


def _everything(driver: Driver) -> dict[int, int]:
    outputs = driver.plan.objects.of_kinds(ObjectKind.SOCKET, ObjectKind.STREAM)
    return {output.number: 0 for output in outputs}


def _replay(driver: Driver, spool_from: Mapping[int, int]) -> tuple[Run, Mapping[int, Session]]:
    plan = driver.plan
    whole = {number for number, offset in spool_from.items() if not offset}
    if not any(one.number in whole for one in plan.objects.of_kinds(ObjectKind.SOCKET)):
        return driver.exact("comparing", spool_from), {}
    from overdub.explorer.compare.tls_secrets import SecretFinder  # It is slow to load.

    finder = SecretFinder(plan, whole)
    run = driver.exact("comparing", spool_from, inspector=finder if finder.objects else None)
    return run, finder.sessions(run.spool) if run.end.finished else {}


def _require_finished(driver: Driver, end: End) -> None:
    if not end.finished:
        what = f"the exact replay of {driver.recording.path}, needed for comparison, failed"
        raise Inconclusive(f"{what}: {end.reason}", end.event)


def keep_baseline(baseline: Baseline, cache: Path, end: End | None = None) -> None:
    """The index comes last, so a process that dies here leaves nothing that looks complete."""
    folder = cache / "baseline"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700)
    shutil.move(baseline.spool.path, folder / "spool")
    numbers = itertools.count()
    effects = baseline.effects.moved(lambda path: shutil.move(path, f"{folder}/{next(numbers)}"))
    (folder / "index.new").touch(0o600)  # It holds the sessions' secrets.
    parts = end, effects, baseline.tls, baseline.has_recorded_files
    (folder / "index.new").write_bytes(pickle.dumps(parts))
    (folder / "index.new").rename(folder / "index")


@contextmanager
def locked(path: Path, watch: Watch) -> Iterator[None]:
    with opened(path, os.O_RDWR | os.O_CREAT) as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                watch.wait()
        yield
