"""Replays a changed program again if it may have missed times or random bytes that were its own.

Each such replay is as much a run of that program as the first. Only what chance gives it differs.
"""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.model.report import Report, Verdict
from overdub.explorer.replay.exploration import explore
from overdub.explorer.sandbox.mutation import Mutation, unchanged
from overdub.explorer.sandbox.tree import Node, within
from overdub.explorer.tls import openssl


@dataclass(frozen=True)
class Attempt:
    driver: Driver
    program: Mutation
    run: Run
    report: Report
    statistics: dict[str, int]


Attempter = Callable[[Driver, Mutation], Attempt]


def closest(first: Attempt, attempt: Attempter) -> Attempt:
    return _without_strays(_with_library_draws(first, attempt), attempt)


def _with_library_draws(first: Attempt, attempt: Attempter) -> Attempt:
    """The original is overheard, and the changed program gets what its library drew."""
    driver, hooks = first.driver, _Hooks(first.driver.new_folder())
    if not (original := hooks.placed_in(unchanged(driver.recording, driver.recorded))):
        return first
    listener = driver.hinted(replace(driver.hints, overhears=True))
    overheard, _ = explore(listener, original, None, None, share=0)
    if not (draws := overheard.spool.draws()) or not (program := hooks.placed_in(first.program)):
        return first
    again = attempt(driver.hinted(replace(driver.hints, draws=draws)), program)
    is_worse = again.run.results.repeated < first.run.results.repeated
    return first if is_worse or not again.run.end.finished else again


def _without_strays(first: Attempt, attempt: Attempter) -> Attempt:
    if not first.run.results.misread or first.report.verdict is not Verdict.DIFFERENT_OUTPUT:
        return first
    hints = replace(first.driver.hints, strays=first.run.spool.strays())
    again = attempt(first.driver.hinted(hints), first.program)
    is_closer = again.run.results.repeated > first.run.results.repeated
    return again if is_closer and again.report.verdict is not Verdict.INCONCLUSIVE else first


class _Hooks:
    """Copies of libraries whose draws pass through the replayer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._copies: dict[str, str | None] = {}

    def placed_in(self, program: Mutation) -> Mutation | None:
        """None if it has no such library. One that the program rewrites is data."""
        tree = program.tree
        hooked = {
            path: replace(node, source=copy)
            for path, node in tree.nodes.items()
            if (copy := self._copy_of(node)) and not within(path, tree.changed)
        }
        tree = replace(tree, nodes={**tree.nodes, **hooked})
        return replace(program, tree=tree, edited=tuple(hooked)) if hooked else None

    def _copy_of(self, node: Node) -> str | None:
        if node.source and node.source not in self._copies:
            self._copies[node.source] = self._edited(node.source)
        return self._copies.get(node.source or "")

    def _edited(self, source: str) -> str | None:
        with open(source, "rb") as file:
            if not (edits := openssl.edits(file)):
                return None
        copy = shutil.copyfile(source, self._folder / str(len(self._copies)))
        with open(copy, "r+b") as file:
            for offset, data in edits.items():
                file.seek(offset)
                file.write(data)
        return str(copy)
