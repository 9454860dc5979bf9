"""Turns the user's changes into what a mutated replay starts from."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from overdub.explorer.model.options import Changes
from overdub.explorer.sandbox.swaps import ClashingSwaps, Placed, apply_swaps, look_up
from overdub.explorer.sandbox.tree import Tree, resolve
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput


class BadChange(BadInput):
    """A change does not fit the recording."""


@dataclass(frozen=True)
class Mutation:
    tree: Tree
    swaps: tuple[Placed, ...]
    executable: str
    arguments: tuple[str, ...]
    environment: tuple[str, ...]
    edited: tuple[str, ...] = ()
    """Paths of files that are not as recorded, though no swap of the user's brought the change."""


def mutate(recording: Recording, recorded: Tree, changes: Changes) -> Mutation:
    try:
        tree, swaps = apply_swaps(recorded, changes.swaps, recording.facts.cwd)
    except ClashingSwaps:
        raise
    except BadInput as error:
        raise BadChange(str(error)) from None
    environment = _edit(recording.environment, changes.env)
    if not changes.command:
        return Mutation(
            tree, swaps, recording.executable, _as_given(recording, recorded), environment
        )
    executable = _find(changes.command[0], tree, recording.facts.cwd, environment)
    return Mutation(tree, swaps, executable, changes.command, environment)


def unchanged(recording: Recording, recorded: Tree) -> Mutation:
    """The recorded program, for a replay that need not repeat its events."""
    command = _as_given(recording, recorded)
    return Mutation(recorded, (), recording.executable, command, tuple(recording.environment))


def _as_given(recording: Recording, recorded: Tree) -> tuple[str, ...]:
    """The recorded command, less the words that a script's first line put in front of it."""
    command, look = recording.command, recorded.nodes.get
    with suppress(OSError, ValueError):
        node = look(resolve(posixpath.join(recording.facts.cwd, recording.executable), look))
        if node and node.source:
            with open(node.source, "rb") as file:
                if file.read(2) == b"#!":
                    return command[command.index(recording.executable, 1) :]
    return command


def _edit(recorded: Sequence[str], settings: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """A variable keeps its place, so that the program's walk over them changes least."""
    environment = list(recorded)
    for name, value in settings:
        prefix = f"{name}="
        environment = [prefix + value if old.startswith(prefix) else old for old in environment]
        if prefix + value not in environment:
            environment.append(prefix + value)
    return tuple(environment)


def _find(program: str, tree: Tree, cwd: str, environment: Sequence[str]) -> str:
    """Search the program's PATH, first in the recording and the swaps, then on the host."""
    search = next((text[5:] for text in environment if text.startswith("PATH=")), os.defpath)
    folders = [""] if "/" in program else search.split(":")
    for look in (tree.nodes.get, partial(look_up, tree)):
        for folder in folders:
            path = posixpath.join(folder, program)
            with suppress(OSError):
                node = look(resolve(posixpath.join(cwd, path), look))
                if node and node.source and node.mode & 0o111:
                    return path
    raise BadChange(f"cannot run {program}: no such program in the recording or on this machine")
