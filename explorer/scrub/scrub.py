"""Replays the program on stand-ins, and keeps that run if it went as the recorded one did."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from overdub.explorer.compare.baseline import exact_run, new_baseline
from overdub.explorer.compare.channels import channels
from overdub.explorer.engine.driver import Driver, Run, driving
from overdub.explorer.engine.watch import Progress, Watch
from overdub.explorer.host.destinations import check_destinations
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.plan.plan import require_order
from overdub.explorer.replay.exploration import explore
from overdub.explorer.replay.saving import publish, staging
from overdub.explorer.sandbox.mutation import unchanged
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.explorer.scrub.finder import Finder
from overdub.explorer.scrub.leaks import find_leak
from overdub.explorer.scrub.rewriting import rewrite
from overdub.explorer.scrub.stand_ins import numbered, stand_ins
from overdub.explorer.steady.likeness import is_binary, words
from overdub.explorer.steady.side_outputs import MOST_READ, contents_of
from overdub.logfmt import OverdubError, Recording
from overdub.logfmt.joining import with_startup

_HASH = re.compile(rb"(?=.*\d).{8,}|.{20,}")


class CannotScrub(OverdubError):
    """The program needs a real value, or a secret lies where it cannot be replaced."""


@dataclass(frozen=True)
class Scrubbed:
    """Secrets are named by their places in the list, from 1."""

    replaced: tuple[int, ...]
    absent: tuple[int, ...]
    """The recording did not hold them."""


def scrub(
    recording: Recording | str | os.PathLike[str],
    secrets: Iterable[str],
    output: str | os.PathLike[str],
    *,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Scrubbed:
    """Save at `output` a recording with a stand-in for each of `secrets`. Raises CannotScrub."""
    lines = numbered([secrets] if isinstance(secrets, str) else secrets)
    drawn, output = stand_ins(lines), Path(output)
    if not isinstance(recording, Recording):
        recording = Recording(recording)
    require_order(recording)
    check_destinations({"the new recording": output})
    scrubber = _Scrubber(Finder(lines, drawn), Finder(lines, drawn, True), Watch(timeout, progress))
    try:
        with staging(output) as stage:
            clean = scrubber.run(recording, stage / "run")
            if startup := recording.startup:
                clean = with_startup(clean, scrubber.run(startup, stage / "start"), stage / "both")
            publish(clean.path, output)
    except Inconclusive as error:
        raise CannotScrub(scrubber.masked(str(error))) from None
    found = scrubber.finder.found | scrubber.in_memory.found
    return Scrubbed(tuple(sorted(found)), tuple(sorted({*lines.values()} - found)))


@dataclass(frozen=True)
class _Scrubber:
    finder: Finder
    in_memory: Finder
    watch: Watch

    def masked(self, text: str) -> str:
        return os.fsdecode(self.finder.replaced(os.fsencode(text)))

    def run(self, recording: Recording, stage: Path) -> Recording:
        stage.mkdir(0o700)
        with driving(recording, recorded_tree(recording), self.watch) as old:
            before = exact_run(old)
            clean = self._replay(old, stage)
            with driving(clean, recorded_tree(clean), self.watch) as new:
                baseline = new_baseline(new)
                if leak := find_leak(clean, new.plan, baseline, self.finder):
                    raise Inconclusive(f"{leak}, where it cannot be replaced")
                self._require_alike(old, before, new, exact_run(new))
        return clean

    def _replay(self, old: Driver, stage: Path) -> Recording:
        with private_directory() as scratch:
            given = rewrite(old.recording, old.plan, self.finder, self.in_memory, scratch / "given")
            tree = recorded_tree(given)
            with driving(given, tree, self.watch) as driver:
                # Both have their steps in the same places.
                driver = driver.hinted(old.surveyed().hints)
                run, _ = explore(driver, unchanged(given, tree), stage, None, share=1)
        if not run.end.finished or not run.saved:
            raise _needs_value(f"it stops at event {run.end.event}: {run.end.reason}")
        return Recording(run.saved)

    def _require_alike(self, old: Driver, before: Run, new: Driver, after: Run) -> None:
        """A hash of a secret may differ. Other words are a sign of another path."""
        if (status := after.results.status) != before.results.status:
            raise _needs_value(f"its exit status is {status}, not {before.results.status}")
        ours = {self.masked(name): one for name, one in _outputs(old, before)}
        theirs = dict(_outputs(new, after))
        for name in ours | theirs:
            (size, was), (new_size, now) = (one.get(name, (0, b"")) for one in (ours, theirs))
            was = self.finder.replaced(was)
            if not (size == new_size if is_binary(was) or not was else _is_same(was, now)):
                pairs = zip(was.splitlines(), now.splitlines(), strict=False)
                line = 1 + sum(1 for _ in takewhile(lambda pair: _is_same(*pair), pairs))
                raise _needs_value(f"it writes something else to {name}, from line {line} on")


def _is_same(old: bytes, new: bytes) -> bool:
    """But for hashes, and for the order in which a table of secrets may be listed."""
    ours, theirs = Counter(words(old)), Counter(words(new))
    lost, gained = ours - theirs, theirs - ours
    return lost.total() == gained.total() and all(map(_HASH.fullmatch, lost + gained))


def _needs_value(sign: str) -> Inconclusive:
    return Inconclusive(f"the program needs a secret's real value: with stand-ins, {sign}")


def _outputs(driver: Driver, run: Run) -> Iterator[tuple[str, tuple[int, bytes]]]:
    """The name and the size of each, with its bytes unless they are too many."""
    for one in channels(driver.plan, run):
        data = b"".join(run.spool.pieces(one.number, 0, one.size)) if one.size <= MOST_READ else b""
        yield one.name, (one.size, data)
    for path, node in run.written.items():
        yield path, (node.size if node else 0, contents_of(node) or b"")
