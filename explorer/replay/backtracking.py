"""Makes the search's runs, each from the latest checkpoint on its way or else from the start.

Checkpoints are saved at divergences. Their sandbox outlasts the run, halted, and a later run can
take that run's place there.
"""

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from overdub.abi.control import Do, Ending
from overdub.explorer.engine import checkpoints
from overdub.explorer.engine.checkpoints import Checkpoint, Checkpoints
from overdub.explorer.engine.control import Message
from overdub.explorer.engine.conversation import End
from overdub.explorer.engine.driver import Driver, Run, Stage
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EventCounts
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.open_files import find_open_files
from overdub.explorer.sandbox.snapshot import Irreversible, Snapshot
from overdub.explorer.search.attempt import Decision
from overdub.explorer.search.guide import SearchGuide
from overdub.explorer.search.search import Advisor
from overdub.logfmt.errors import BadInput

_MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Policy(checkpoints.Policy):
    """The search can do without any checkpoint, so it is frugal."""

    memory: int = 512 * _MEGABYTE
    count: int = 16
    spacing: float = 0.1
    strict: bool = True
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


@dataclass(frozen=True)
class _Fork:
    """What the explorer knew of a run at one of its checkpoints."""

    site: _Site
    stage: Stage
    """A branch that is never run."""
    decisions: Sequence[Decision]
    regrets: Sequence[int]
    counts: EventCounts
    untouched: Sequence[str]
    spooled: int


class Backtracker:
    """Close it before reading the files of any of its runs."""

    def __init__(self, driver: Driver, mutation: Mutation, policy: Policy) -> None:
        self._driver, self._mutation, self._policy = driver, mutation, policy
        self._checkpoints: Checkpoints[_Fork] = Checkpoints(policy)
        self._sites: list[_Site] = []
        """The last is the current run's."""
        self._saved_at = self._tried_at = 0.0
        """When the current run last saved a checkpoint, and tried to; or else when it began."""

    def run(self, advisor: Advisor) -> Run:
        guide = SearchGuide(advisor, self._consider)
        pending = self._resume(guide)
        if not pending:
            stack = ExitStack()
            stage = stack.enter_context(self._driver.staged(self._mutation, guide))
            self._sites.append(_Site(stage, stack))
        site = self._sites[-1]
        self._saved_at = self._tried_at = time.monotonic()
        end = site.stage.conversation.serve(pending)
        if not self._halt(site, end):
            self._forget(site)
        run = site.stage.outcome(end)
        self._close_empty_sites()
        return run

    def close(self) -> None:
        self._checkpoints.forget(lambda _: True)
        with ExitStack() as stack:
            for site in self._sites:
                stack.push(site.stack)

    def _sites_in_use(self) -> set[_Site]:
        return {checkpoint.state.site for checkpoint in self._checkpoints}

    def _halt(self, site: _Site, end: End) -> bool:
        """Say whether the sandbox now waits for another run."""
        if end.ending is Ending.FAILED or site not in self._sites_in_use():
            return False
        site.stage.conversation.direct(Do.HALT)
        try:
            site.stage.conversation.obeyed()
        except Inconclusive:
            return False
        return True

    def _forget(self, site: _Site) -> None:
        self._checkpoints.forget(lambda checkpoint: checkpoint.state.site is site)
        site.stage.close()

    def _close_empty_sites(self) -> None:
        for site in set(self._sites) - self._sites_in_use():
            self._sites.remove(site)
            site.stack.close()

    def _resume(self, guide: SearchGuide) -> Message | None:
        """Restore the latest checkpoint that serves, and return the divergence there."""
        for kept in sorted(self._checkpoints, key=lambda kept: -len(kept.state.decisions)):
            fork = kept.state
            serves = kept in self._checkpoints and guide.advisor.would_repeat(fork.decisions)
            if serves and self._restore(kept, guide):
                guide.resume(fork.decisions, fork.regrets, fork.counts)
                return fork.stage.conversation.question
        self._close_empty_sites()
        return None

    def _restore(self, checkpoint: Checkpoint[_Fork], guide: SearchGuide) -> bool:
        fork, folder = checkpoint.state, self._driver.new_folder()
        site, stage = fork.site, fork.stage.branch(guide, folder / "spool")
        try:
            site.stage.upper.keep(folder / "kept")
            with opened(stage.spool, os.O_RDWR | os.O_CREAT) as spool:
                _copy_start(fork.stage.spool, spool, fork.spooled)
                self._driver.begin("replaying")
                self._checkpoints.restore(checkpoint, [spool])
        except (Irreversible, OSError):
            self._checkpoints.drop(lambda kept: kept is checkpoint)
            return False
        except Inconclusive:
            self._forget(site)
            return False
        for path in fork.untouched:
            stage.upper.note_planted(path)
        site.stage = stage
        self._sites.remove(site)
        self._sites.append(site)
        return True

    def _consider(self, guide: SearchGuide, counts: EventCounts) -> None:
        """Save a checkpoint at the divergence that waits for its decision, if that pays."""
        now, site = time.monotonic(), self._sites[-1]
        if now - self._tried_at < self._checkpoints.interval or not self._can_save():
            return
        stage, root = site.stage, site.stage.conversation.sandbox.root

        def state() -> _Fork:
            search = tuple(guide.decisions), tuple(guide.regrets), counts
            left = stage.upper.untouched(), stage.spool.stat().st_size
            return _Fork(site, stage.branch(guide, stage.spool), *search, *left)

        def layer(keeper: int) -> Snapshot:
            open_files, folder = find_open_files(root, keeper), self._driver.new_folder()
            return Snapshot(root, stage.upper.directory, stage.tree, open_files, folder)

        calls = counts.matched + counts.added + counts.replaced
        room = int(min(self._policy.memory, (now - self._saved_at) * self._policy.copy_rate))
        saved = self._checkpoints.save(stage.conversation, calls, state, layer=layer, room=room)
        self._tried_at = time.monotonic()
        if saved:
            self._saved_at = self._tried_at

    def _can_save(self) -> bool:
        conversation = self._sites[-1].stage.conversation
        question = conversation.question
        if not (self._policy.memory and question and question.value):
            return False
        # unionfs-fuse keeps state of its own, and writes mapped pages to the layer only later.
        return conversation.sandbox.union == "overlay" and all(
            kept.state.stage.conversation.question is not question for kept in self._checkpoints
        )


def _copy_start(source: Path, file: int, size: int) -> None:
    with opened(source, os.O_RDONLY) as old:
        while size:
            if not (done := os.sendfile(file, old, None, size)):
                raise Irreversible("the spool has shrunk")
            size -= done
