"""Puts today's files in the place of recorded ones."""

import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, count
from pathlib import Path

from overdub.explorer.model.options import Swap
from overdub.explorer.sandbox.tree import (
    DIRECTORY,
    Node,
    Tree,
    add,
    host_node,
    parents,
    resolve,
    within,
)
from overdub.logfmt.errors import BadInput


@dataclass(frozen=True)
class Placed:
    """Where a swap went."""

    given: str
    resolved: str
    optional: bool


class ClashingSwaps(BadInput):
    """One swap would undo another, whose name the result might yet bear."""


def apply_swaps(recorded: Tree, swaps: Sequence[Swap], cwd: str) -> tuple[Tree, tuple[Placed, ...]]:
    """Return the tree of a mutated replay. A swap may lie inside an earlier one.

    `cwd` is the directory in which the recorded program started.
    """
    tree = recorded.deferring()
    placed: dict[str, tuple[Swap, Placed]] = {}
    for given in swaps:
        swap = _as_meant(given, recorded, cwd)
        try:
            tree, resolved = _apply(tree, swap)
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}"
            raise BadInput(f"cannot swap {swap.new} in at {swap.old}: {reason}") from None
        for path, (earlier, _) in placed.items():
            if path == resolved:
                raise ClashingSwaps(f"{path} is swapped twice: for {earlier.new} and {swap.new}")
            if within(path, {resolved}):
                clash = f"the swap of {swap.old} would hide that of {earlier.old}"
                raise ClashingSwaps(f"{clash}: give the directory first")
        placed[resolved] = swap, Placed(posixpath.normpath(swap.old), resolved, swap.optional)
    return tree, tuple(place for _, place in placed.values())


def _as_meant(swap: Swap, recorded: Tree, cwd: str) -> Swap:
    """A relative path starts here, unless the recording knows it better from its own directory."""

    def strangeness(old: Path) -> tuple[int, bool]:
        try:
            path = resolve(str(old), partial(look_up, recorded))
        except OSError:
            path = str(old)
        steps = (path, *parents(path))
        known = (step in recorded.nodes or step in recorded.missing for step in steps)
        return next(compress(count(), known)), path not in recorded.nodes

    if swap.relative is None or not cwd.startswith("/"):
        return swap
    return replace(swap, old=min(swap.old, cwd / swap.relative, key=strangeness))


def look_up(tree: Tree, path: str) -> Node | None:
    """Return what a mutated replay would find at `path`, whose parents are no links."""
    if path in tree.nodes:
        return tree.nodes[path]
    if within(path, tree.missing) or within(path, tree.swapped):
        return None
    return host_node(path)


def _apply(tree: Tree, swap: Swap) -> tuple[Tree, str]:
    nodes = dict(tree.nodes)

    def look(path: str) -> Node | None:
        # Today's links on the way become part of the tree, or the program might not get there.
        node = look_up(tree, path)
        if node and (node.is_link or node.is_directory):
            add(nodes, path, node)
        return node

    old = resolve(str(swap.old), look)
    new = dict(_read(os.path.realpath(swap.new, strict=True)))
    _check_fit(swap, old, nodes, new[""])
    nodes = {path: node for path, node in nodes.items() if not path.startswith(f"{old}/")}
    for suffix, node in new.items():
        add(nodes, old + suffix, node)
    return replace(tree, nodes=nodes, swapped=tree.swapped | {old}), old


def _check_fit(swap: Swap, old: str, nodes: dict[str, Node], new: Node) -> None:
    if old == "/" or (within(old, {"/proc", "/dev"}) and not old.startswith("/dev/shm/")):
        raise BadInput(f"cannot swap {swap.old}: the sandbox provides {old} itself")
    if new.source is None and not new.is_directory:
        raise BadInput(f"cannot swap in {swap.new}: it is neither a regular file nor a directory")
    if old in nodes and nodes[old].is_directory != new.is_directory:
        raise BadInput(f"cannot swap {swap.new} in at {swap.old}: only one of them is a directory")
    for parent in parents(old):
        if not nodes.get(parent, DIRECTORY).is_directory:
            raise BadInput(f"cannot swap {swap.old}: {parent} is not a directory")


def _read(top: str) -> Iterator[tuple[str, Node]]:
    """Yield `top` and all that is under it, each by the part of its path after `top`."""
    pending = [""]
    while pending:
        suffix = pending.pop()
        status = os.lstat(top + suffix)
        if stat.S_ISDIR(status.st_mode):
            pending += [f"{suffix}/{name}" for name in os.listdir(top + suffix)]
        elif stat.S_ISREG(status.st_mode):
            os.close(os.open(top + suffix, os.O_RDONLY))  # An unreadable file is bad input.
        yield suffix, Node.of(top + suffix, status)
