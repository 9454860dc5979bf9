"""What to change in a replay, and what counts when its outputs are compared."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from overdub.explorer.model.descriptors import DescriptorSets, read_descriptor_sets
from overdub.explorer.model.report import Kind, Role
from overdub.logfmt.errors import BadInput

_KINDS: dict[str, Kind | Role] = {
    "sockets": Kind.SOCKET,
    "clients": Role.CLIENT,
    "upstreams": Role.UPSTREAM,
    "files": Kind.FILE,
    "stdout": Kind.STDOUT,
    "stderr": Kind.STDERR,
}
_FIELD_PATH = re.compile(r"""[^\s.\[\]]+(?:\.[^\s.\[\]]+|\[(?:\d+|\*|"(?:[^"\\]|\\.)*")\])*""")


@dataclass(frozen=True)
class Swap:
    """The replay finds today's `new` at the recorded path `old`."""

    old: Path
    new: Path
    relative: Path | None = field(default=None, compare=False)
    """`old` as it was given, if not absolute. It may be meant from the recorded directory."""
    optional: bool = field(default=False, compare=False)
    """The replay has a verdict even if it never uses this swap, as one of a validation does."""

    def __post_init__(self) -> None:
        if not os.path.isabs(self.old):
            object.__setattr__(self, "relative", Path(self.old))
            object.__setattr__(self, "old", Path(self.old).absolute())

    def __str__(self) -> str:
        return f"{self.relative or self.old}={self.new}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read "OLD=NEW" or "PATH", relative to the current directory.

        Either path may hold "=", so this takes the first reading whose NEW exists.
        """
        splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
        readings = [(old, new) for old, new in [(text, text), *splits] if old and new]
        for old, new in readings:
            if os.path.exists(new):
                return cls(Path(old), Path(new).absolute())
        if not readings or (splits and len(readings) == 1):
            raise BadInput(f"--swap takes OLD=NEW or PATH, not {text!r}")
        missing = readings[1 if splits else 0][1]
        raise BadInput(f"cannot swap in {missing}: {_why_missing(missing)}")


def _why_missing(path: str) -> str:
    try:
        os.stat(path)
    except OSError as error:
        return str(error.strerror).lower()
    except ValueError:
        pass
    return "no such file or directory"


@dataclass(frozen=True)
class Changes:
    """False when there are none: the replay is then exact."""

    swaps: tuple[Swap, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    command: tuple[str, ...] = ()
    forward: tuple[tuple[str, str], ...] = ()
    """Connections to each first address go to a real server at the second."""

    def __post_init__(self) -> None:
        # Two names that lead to one file can only be told from the recording, when it is replayed.
        seen: dict[Path, Swap] = {}
        for swap in self.swaps:
            if earlier := seen.get(swap.relative or swap.old):
                raise BadInput(f"{swap.old} is swapped twice: for {earlier.new} and {swap.new}")
            seen[swap.relative or swap.old] = swap

    @classmethod
    def parse(
        cls,
        swaps: Iterable[str] = (),
        env: Iterable[str] = (),
        command: Iterable[str] = (),
        forward: Iterable[str] = (),
    ) -> Self:
        """Read the texts of --swap, --env and --forward, and the words after "--"."""
        return cls(
            tuple(map(Swap.parse, texts(swaps))),
            tuple(map(_variable, texts(env))),
            texts(command),
            _forwards(texts(forward)),
        )

    def __bool__(self) -> bool:
        return bool(self.swaps or self.env or self.command or self.forward)


@dataclass(frozen=True)
class Comparison:
    only: frozenset[Kind | Role] = frozenset()
    """The kinds of output that decide the verdict; empty for all."""
    ignore: tuple[re.Pattern[bytes], ...] = ()
    show_secrets: bool = False
    """The report quotes credentials as they are, and does not mask them."""
    ignore_fields: tuple[str, ...] = ()
    """Paths of decoded fields. Each takes in all beneath it, and * is any name or index."""
    descriptor_sets: DescriptorSets = field(default=(), repr=False)
    """They give the fields of gRPC messages their names and types."""

    @classmethod
    def parse(
        cls,
        only: Iterable[str] = (),
        ignore: Iterable[str] = (),
        show_secrets: bool = False,
        ignore_fields: Iterable[str] = (),
        descriptor_sets: Iterable[str | os.PathLike[str]] = (),
    ) -> Self:
        """Read the texts of --only, --ignore and --ignore-field. "^" and "$" match at each line.

        `descriptor_sets` are the files of --descriptor-set.
        """
        return cls(
            frozenset(map(_kind, texts(only))),
            tuple(map(_pattern, texts(ignore))),
            show_secrets,
            tuple(map(_field_path, texts(ignore_fields))),
            read_descriptor_sets(descriptor_sets),
        )

    def decides(self, kind: Kind, role: Role | None = None) -> bool:
        """A socket with no known role counts as both a client's and an upstream's."""
        roles = () if kind is not Kind.SOCKET else (role,) if role else tuple(Role)
        return not self.only or kind in self.only or not self.only.isdisjoint(roles)

    def ignores_field(self, path: str) -> bool:
        return bool(self.ignore_fields and self._ignored_fields.match(path))

    @cached_property
    def _ignored_fields(self) -> re.Pattern[str]:
        paths = "|".join(map(re.escape, self.ignore_fields))
        paths = paths.replace(r"\[\*\]", r"\[\d+\]").replace(r"\*", r"[^.\[]*")
        return re.compile(rf"(?:{paths})(?:[.\[]|\Z)")


def texts(given: Iterable[str]) -> tuple[str, ...]:
    """A lone string is one text, though Python would go through it letter by letter."""
    return (given,) if isinstance(given, str) else tuple(given)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals or "\0" in text:
        raise BadInput(f"--env takes NAME=VALUE, not {text!r}")
    return name, value


def _forwards(given: Iterable[str]) -> tuple[tuple[str, str], ...]:
    pairs: dict[str, str] = {}
    for text in given:
        recorded, _, real = text.partition("=")
        if not _is_address(recorded) or not _is_address(real):
            raise BadInput(f"--forward takes RECORDED=REAL, each HOST:PORT or a path, not {text!r}")
        if pairs.setdefault(recorded, real) != real:
            raise BadInput(f"--forward sends {recorded} to two servers")
    return tuple(pairs.items())


def _is_address(text: str) -> bool:
    if text.startswith(("/", "@")):
        return "\0" not in text
    internet = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):([1-9]\d{0,4})", text, re.ASCII)
    return bool(internet and int(internet[1]) < 1 << 16)


def _field_path(text: str) -> str:
    if not _FIELD_PATH.fullmatch(text) or not text.strip("*"):
        example = "header.server or body.items[*].rank"
        raise BadInput(f"--ignore-field takes a path such as {example}, not {text!r}")
    return text.lower() if text.lower().startswith(("header.", "trailer.")) else text


def _kind(text: str) -> Kind | Role:
    if text not in _KINDS:
        raise BadInput(f"--only takes {', '.join(_KINDS)}, not {text!r}")
    return _KINDS[text]


def _pattern(text: str) -> re.Pattern[bytes]:
    try:
        return re.compile(os.fsencode(text), re.MULTILINE)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadInput(f"--ignore {text!r} is not a regular expression: {error}") from None
