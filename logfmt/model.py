"""What a recording holds. Times are CLOCK_MONOTONIC nanoseconds, unless a name says otherwise."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from overdub.abi.format import ItemType
from overdub.abi.table import ArgType, Family

EventKind = Literal["syscall", "signal", "own", "insn"]

UNLIMITED = 2**64 - 1


@dataclass(frozen=True)
class Facts:
    """The machine and the first process, as the recording began."""

    recorder: Literal["user", "kernel"] = "user"
    mutated: bool = False
    chaos: bool = False
    checked: bool = False
    parallel: bool = False
    snapshot: bool = False
    """It begins in mid-run, with events that only restore the state."""
    attached: bool = False
    realtime: int = 0
    """Nanoseconds since the epoch, at the moment of `monotonic`."""
    monotonic: int = 0
    seed: int = 0
    xcr0: int = 0
    pid: int = 0
    ppid: int = 0
    pgid: int = 0
    sid: int = 0
    uid: int = 0
    euid: int = 0
    gid: int = 0
    egid: int = 0
    umask: int = 0
    limits: tuple[tuple[int, int], ...] = ((UNLIMITED, UNLIMITED),) * 16
    """Soft and hard, by RLIMIT_ number."""
    uname: tuple[str, ...] = ("",) * 6
    cwd: str = "/"
    cpuid: tuple[tuple[int, ...], ...] = ()
    """Rows of leaf, subleaf, eax, ebx, ecx and edx."""
    raw: bytes = field(default=b"", compare=False, repr=False)
    """The struct od_facts that these were read from. A writer ignores it."""


@dataclass(frozen=True)
class Seal:
    """How the recording ended. The first process's `status` is negative for a signal."""

    status: int | None
    truncated: bool
    monotonic: int


@dataclass(frozen=True, slots=True)
class StoredFile:
    """One version of a file, whose bytes are at `path`."""

    id: int
    path: Path
    size: int
    hash: str
    blocks: int | None = None
    """If it is hashed and packed in its sparse form: how many blocks that has."""


@dataclass(frozen=True, slots=True)
class PathEntry:
    """What an absolute path was when the run first reached it."""

    path: str
    mode: int = 0
    """st_mode, or 0 if nothing was there."""
    changed: bool = False
    """The run went on to write, rename, link or remove it."""
    file: int = 0
    """The id of its stored contents, or 0."""
    size: int = 0
    mtime: int = 0
    """Nanoseconds since the epoch."""
    target: str = ""
    owner: tuple[int, int] | None = None
    """Its user and group. Like `identity`, recordings of version 1 lack it."""
    identity: tuple[int, int] | None = None
    """Its device and inode."""


@dataclass(frozen=True, slots=True)
class Task:
    """A thread, or a process's only thread. The first has number 1 and parent 0."""

    number: int
    parent: int
    pid: int
    tid: int
    event_count: int
    start: int
    end: int
    """The times of its first and last events. If it has none, both are that of its clone."""
    status: int | None
    """Its own exit code, or minus its fatal signal. None if it logged neither."""


@dataclass(frozen=True, slots=True)
class Item:
    """A part of an event. format.h gives the layout of `data` for each type."""

    type: ItemType
    slot: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Argument:
    """It spans `size` bytes, times the argument at index `count` if there is one."""

    type: ArgType
    count: int | None
    size: int


@dataclass(frozen=True, slots=True)
class Row:
    """What the system call table says about a call."""

    name: str
    variant: str | None
    reason: str | None
    family: Family
    arguments: tuple[Argument, ...]

    @property
    def arg_types(self) -> tuple[ArgType, ...]:
        return tuple(argument.type for argument in self.arguments)
