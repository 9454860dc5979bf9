"""Makes the search's runs, each from the latest checkpoint on its way or else from the start.

A checkpoint is a frozen fork of each process, taken at a divergence, with a snapshot of the files.
Its sandbox outlasts the run, halted, and a later run can take that run's place there.
kernel/user/replay/checkpoint/backtrack.c is the other half.
"""

import itertools
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from overdub.abi.control import Do, Ending, Msg
from overdub.explorer.engine.control import Message
from overdub.explorer.engine.conversation import End
from overdub.explorer.engine.driver import Driver, Run, Stage
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.open_files import find_open_files
from overdub.explorer.sandbox.snapshot import Irreversible, Snapshot
from overdub.explorer.search.attempt import Trip
from overdub.explorer.search.guide import SearchGuide
from overdub.explorer.search.search import Advisor
from overdub.logfmt.errors import BadInput

_MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Policy:
    """When a checkpoint is worth taking, and what all of them may hold."""

    memory: int = 512 * _MEGABYTE
    count: int = 16
    spacing: float = 0.1
    """The least seconds of replay between two."""
    thrift: float = 20
    """After each attempt, the replay goes on for this many times as long as that took."""
    copy_rate: float = 100 * _MEGABYTE
    """The bytes that one may copy, for each second of replay since the last."""


def chosen_policy() -> Policy:
    megabytes = os.environ.get("OVERDUB_SEARCH_MEMORY")
    if not megabytes:
        return Policy()
    if not megabytes.isdecimal():
        raise BadInput(f"OVERDUB_SEARCH_MEMORY takes a number of megabytes, not {megabytes!r}")
    return Policy(memory=int(megabytes) * _MEGABYTE)


@dataclass(eq=False)
class _Site:
    """A sandbox, and the run that is or was the last in it."""

    stage: Stage
    stack: ExitStack


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    site: _Site
    slot: int
    stage: Stage
    """A branch that is never run."""
    trips: Sequence[Trip]
    regrets: Sequence[int]
    counts: EventCounts
    snapshot: Snapshot
    descriptor_limit: int
    untouched: Sequence[str]
    spooled: int
    size: int
    worth: float
    """The seconds of replay since the checkpoint before it."""


@dataclass
class Backtracker:
    """Close it before reading the files of any of its runs."""

    driver: Driver
    mutation: Mutation
    policy: Policy
    _sites: list[_Site] = field(default_factory=list)
    """The last is the current run's."""
    _kept: list[_Checkpoint] = field(default_factory=list)
    _since: float = 0
    """When the current run began, or last took a checkpoint."""
    _not_before: float = 0

    def run(self, advisor: Advisor) -> Run:
        guide = SearchGuide(advisor, self._consider)
        pending = self._resume(guide)
        if not pending:
            stack = ExitStack()
            stage = stack.enter_context(self.driver.staged(self.mutation, guide))
            self._sites.append(_Site(stage, stack))
        site, self._since = self._sites[-1], time.monotonic()
        end = site.stage.conversation.serve(pending)
        if not self._halt(site, end):
            self._forget(site)
        run = site.stage.outcome(end)
        self._close_empty_sites()
        return run

    def close(self) -> None:
        for checkpoint in self._kept:
            checkpoint.snapshot.discard()
        with ExitStack() as stack:
            for site in self._sites:
                stack.push(site.stack)

    def _halt(self, site: _Site, end: End) -> bool:
        """Say whether the sandbox now waits for another run."""
        if end.ending is Ending.FAILED or all(kept.site is not site for kept in self._kept):
            return False
        site.stage.conversation.direct(Do.HALT)
        try:
            site.stage.conversation.expect(Msg.IDLE)
        except Inconclusive:
            return False
        return True

    def _forget(self, site: _Site) -> None:
        for checkpoint in [kept for kept in self._kept if kept.site is site]:
            self._kept.remove(checkpoint)
            checkpoint.snapshot.discard()
        site.stage.close()

    def _close_empty_sites(self) -> None:
        for site in set(self._sites) - {checkpoint.site for checkpoint in self._kept}:
            self._sites.remove(site)
            site.stack.close()

    def _drop(self, checkpoint: _Checkpoint) -> None:
        self._kept.remove(checkpoint)
        checkpoint.site.stage.conversation.direct(Do.DROP, checkpoint.slot)
        checkpoint.snapshot.discard()

    def _resume(self, guide: SearchGuide) -> Message | None:
        """Thaw the latest checkpoint that serves, and return the divergence at which it waits."""
        for checkpoint in sorted(self._kept, key=lambda kept: len(kept.trips), reverse=True):
            if checkpoint not in self._kept or not guide.advisor.would_repeat(checkpoint.trips):
                continue
            try:
                self._thaw(checkpoint, guide)
            except (Irreversible, OSError):
                self._drop(checkpoint)
            except Inconclusive:
                self._forget(checkpoint.site)
            else:
                guide.resume(checkpoint.trips, checkpoint.regrets, checkpoint.counts)
                return checkpoint.stage.conversation.question
        self._close_empty_sites()
        return None

    def _thaw(self, checkpoint: _Checkpoint, guide: SearchGuide) -> None:
        site, folder = checkpoint.site, self.driver.new_folder()
        site.stage.upper.keep(folder / "kept")
        checkpoint.snapshot.restore()
        stage = checkpoint.stage.branch(guide, folder / "spool")
        for path in checkpoint.untouched:
            stage.upper.note_planted(path)
        with opened(stage.spool, os.O_RDWR | os.O_CREAT) as spool:
            _copy_start(checkpoint.stage.spool, spool, checkpoint.spooled)
            self.driver.begin("replaying")
            stage.conversation.direct(
                Do.THAW, checkpoint.slot, checkpoint.descriptor_limit, [spool]
            )
        stage.conversation.expect(Msg.THAWED)
        site.stage = stage
        self._sites.remove(site)
        self._sites.append(site)

    def _consider(self, guide: SearchGuide, counts: EventCounts) -> None:
        """Take a checkpoint at the divergence that waits for its decision, if that pays."""
        began = time.monotonic()
        worth = began - self._since
        if worth < self.policy.spacing or began < self._not_before or not self._can_freeze():
            return
        room = int(min(self.policy.memory, worth * self.policy.copy_rate))
        slot = next(n for n in itertools.count() if all(kept.slot != n for kept in self._kept))
        conversation = self._sites[-1].stage.conversation
        conversation.direct(Do.FREEZE, slot, room)
        frozen = conversation.expect(Msg.FROZEN)
        try:
            self._kept.append(self._complete(frozen, slot, room, guide, counts, worth))
            self._since = time.monotonic()
        except (Irreversible, OSError):
            conversation.direct(Do.DROP, slot)
        ended = time.monotonic()
        self._not_before = ended + self.policy.thrift * (ended - began)

    def _can_freeze(self) -> bool:
        conversation = self._sites[-1].stage.conversation
        question = conversation.question
        if not (self.policy.memory and question and question.value):
            return False
        # unionfs-fuse keeps state of its own, and writes mapped pages to the layer only later.
        return conversation.sandbox.union == "overlay" and all(
            kept.stage.conversation.question is not question for kept in self._kept
        )

    def _complete(
        self,
        frozen: Message,
        slot: int,
        room: int,
        guide: SearchGuide,
        counts: EventCounts,
        worth: float,
    ) -> _Checkpoint:
        """Add the files to the processes that were just frozen."""
        if not frozen.value:
            raise Irreversible("the processes could not be frozen")
        site = self._sites[-1]
        stage, root = site.stage, site.stage.conversation.sandbox.root
        open_files = find_open_files(root, int.from_bytes(frozen.body[:4], "little"))
        snapshot = Snapshot(root, stage.upper.directory, stage.tree, open_files)
        size = frozen.value + snapshot.size
        if snapshot.size > room or size > self.policy.memory:
            raise Irreversible("it would cost too much")
        self._make_room(size)
        snapshot.save(self.driver.new_folder())
        return _Checkpoint(
            site,
            slot,
            stage.branch(guide, stage.spool),
            tuple(guide.trips),
            tuple(guide.regrets),
            counts,
            snapshot,
            open_files.limit,
            stage.upper.untouched(),
            stage.spool.stat().st_size,
            size,
            worth,
        )

    def _make_room(self, size: int) -> None:
        while self._kept and (
            len(self._kept) >= self.policy.count
            or size + sum(kept.size for kept in self._kept) > self.policy.memory
        ):
            self._drop(min(self._kept, key=lambda kept: kept.worth))


def _copy_start(source: Path, file: int, size: int) -> None:
    with opened(source, os.O_RDONLY) as old:
        while size:
            if not (done := os.sendfile(file, old, None, size)):
                raise Irreversible("the spool has shrunk")
            size -= done
