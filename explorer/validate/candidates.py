"""The changed programs that a validation tries."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from overdub.explorer.model.masking import mask
from overdub.explorer.model.options import Changes, Swap, texts
from overdub.logfmt.errors import BadInput

UNCHANGED = "unchanged"

_PRERELEASES = ("dev", "alpha", "beta", "pre", "rc")
_VERSION_PART = re.compile(
    rf"(\d+)|[-_.]?(~|(?<![a-z])(?:{'|'.join(_PRERELEASES)})(?![a-z]))|(.)",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)


@dataclass(frozen=True)
class Candidate:
    name: str
    changes: Changes
    swap: Swap | None = None
    """The one of its swaps that sets it apart from the others, if there is one."""

    @classmethod
    def of(cls, changes: Changes) -> Self:
        """Name the changes after their first NEW path, or else after what they set."""
        if changes.swaps:
            return cls(str(changes.swaps[0].new), changes)
        words = [*(f"{name}={value}" for name, value in changes.env), *changes.command]
        return cls(mask(shlex.join(words)) or UNCHANGED, changes)


def candidates(each: Iterable[str] = (), changes: Changes = Changes()) -> tuple[Candidate, ...]:
    """Return a candidate for every match of every "OLD=GLOB", each glob's in version order.

    All have `changes` besides. With no glob, those make the one candidate.
    """
    swaps = dict.fromkeys(swap for text in texts(each) for swap in _expand(text))
    found = tuple(Candidate(str(swap.new), _joined(swap, changes), swap) for swap in swaps)
    return found or (Candidate.of(changes),)


def version_key(name: str) -> tuple[list[tuple[int, int]], str]:
    """Sort numbers by value, and a prerelease such as "2.0-rc1" or "2.0~x" before "2.0"."""
    key = []
    for number, prerelease, other in _VERSION_PART.findall(name):
        if prerelease:
            key.append((-1, ("~", *_PRERELEASES).index(prerelease.lower())))
        elif other == "/":
            key.append((0, 1))
        else:
            key.append((1, int(number)) if number else (2, ord(other)))
    return [*key, (0, 0)], name


def _expand(text: str) -> Iterator[Swap]:
    """Either side may hold "=", so this takes the first reading that matches anything."""
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    readings = [(old, pattern) for old, pattern in splits if old and pattern]
    if not readings:
        raise BadInput(f"--each takes OLD=GLOB, not {text!r}")
    for old, pattern in readings:
        # No shell expands a tilde in the middle of a quoted word.
        pattern = os.path.expanduser(pattern)
        if paths := [pattern] if os.path.lexists(pattern) else _matches(pattern):
            for path in sorted(paths, key=version_key):
                yield Swap(Path(old).expanduser(), Path(path).absolute())
            return
    raise BadInput(f"--each found no candidate: nothing matches {readings[0][1]}")


def _matches(pattern: str) -> list[str]:
    """`glob` passes over a directory that it may not read, which would leave candidates untried."""
    for step in (Path(pattern), *Path(pattern).parents):
        for directory in filter(os.path.isdir, glob.glob(str(step.parent))):
            needed = os.X_OK | (os.R_OK if glob.has_magic(step.name) else 0)
            if not os.access(directory, needed, effective_ids=True):
                raise BadInput(f"--each cannot look in {directory}: permission denied")
    return glob.glob(pattern)


def _joined(swap: Swap, changes: Changes) -> Changes:
    """A swap may lie inside an earlier one, so the candidate's goes after those that hold it."""
    around = [other for other in changes.swaps if swap.old.is_relative_to(other.old)]
    rest = [other for other in changes.swaps if other not in around]
    return replace(changes, swaps=(*around, swap, *rest))
