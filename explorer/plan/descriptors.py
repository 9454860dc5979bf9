"""Follows each task's descriptors through a recording, to tell what its calls act on."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass

from overdub.logfmt import ArgType, Event, Family, ItemType, Slot

CLONE_FILES = 0x400
CLONE_THREAD = 0x10000
AT_FDCWD = -100
_STANDARD = {0: "stdin", 1: "stdout", 2: "stderr"}
_PATHS = (ArgType.PATH, ArgType.CHANGED_PATH)


@dataclass
class Target:
    """What a descriptor refers to. Its copies share it, since connect renames them all."""

    identity: str
    """The same in another run of the program: it holds no descriptor number or client's port."""
    label: str

    @classmethod
    def named(cls, name: str) -> "Target":
        return cls(name, name)


_UNKNOWN = Target("", "")
_Table = dict[int, Target]


def int32(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def field(data: bytes, offset: int, size: int) -> int:
    """Read an unsigned number. What lies past the end of `data` reads as zero."""
    return int.from_bytes(data[offset : offset + size], "little")


def address_text(address: bytes) -> str:
    """Format a sockaddr."""
    family, port = field(address, 0, 2), int.from_bytes(address[2:4], "big")
    if family == socket.AF_INET and len(address) >= 8:
        return f"{socket.inet_ntop(family, address[4:8])}:{port}"
    if family == socket.AF_INET6 and len(address) >= 24:
        return f"[{socket.inet_ntop(family, address[8:24])}]:{port}"
    if family != socket.AF_UNIX:
        return f"family {family}"
    if address[2:3] == b"\0":
        return "@" + os.fsdecode(address[3:].rstrip(b"\0"))
    return os.fsdecode(address[2:].partition(b"\0")[0]) or "unnamed"


class Descriptors:
    """Answers for the moment before the first event that `follow` has not been given."""

    def __init__(self) -> None:
        self._tables: dict[int, _Table] = {}
        self._effects: dict[Family, Callable[[_Table, Event], None]] = {
            Family.ACCEPT: self._accept,
            Family.BIND: self._address,
            Family.CLONE: self._clone,
            Family.CLOSE: self._close,
            Family.CONNECT: self._address,
            Family.CREATE: self._create,
            Family.DUPLICATE: self._duplicate,
            Family.EXEC: self._exec,
            Family.EXIT: self._exit,
            Family.OPEN: self._open,
            Family.PAIR: self._pair,
            Family.READ: self._receive,
        }

    def target(self, task: int, fd: int) -> Target:
        table = self._tables.get(task)
        return table.get(int32(fd), _UNKNOWN) if table else _UNKNOWN

    def path(self, event: Event, index: int) -> str:
        """Return the path in an argument, joined to the directory that comes before it."""
        path = os.fsdecode(event.item(ItemType.INPUT, index) or b"")
        if event.row is None or not index or event.row.arguments[index - 1].type != ArgType.DIRFD:
            return path
        if _fd(event, index - 1) == AT_FDCWD:
            return path
        base = self.target(event.task, _fd(event, index - 1)).identity
        return os.path.join(base, path) if path else base

    def follow(self, event: Event) -> None:
        row = event.row
        effect = self._effects.get(row.family) if row else None
        if row is None or effect is None:
            return
        # A connection that is still being made counts as an error.
        if event.result >= 0 or row.family == Family.CONNECT:
            effect(self._tables.setdefault(event.task, {}), event)

    def _open(self, table: _Table, event: Event) -> None:
        types = event.row.arg_types if event.row else ()
        paths = (self.path(event, index) for index, kind in enumerate(types) if kind in _PATHS)
        table[event.result] = Target.named(next(paths, "file"))

    def _create(self, table: _Table, event: Event) -> None:
        table[event.result] = Target.named(event.name.rstrip("0123456789").removesuffix("_create"))

    def _pair(self, table: _Table, event: Event) -> None:
        ends = event.item(ItemType.OUTPUT, Slot.OTHER) or b""
        for offset in range(0, len(ends), 4):
            table[field(ends, offset, 4)] = Target.named(event.name.removesuffix("2"))

    def _duplicate(self, table: _Table, event: Event) -> None:
        table[event.result] = self.target(event.task, _fd(event, 0))

    def _close(self, table: _Table, event: Event) -> None:
        # Other ways to close need no care: whatever takes the number next replaces the entry.
        if event.name == "close":
            table.pop(_fd(event, 0), None)

    def _address(self, table: _Table, event: Event) -> None:
        target, address = table.get(_fd(event, 0)), event.item(ItemType.INPUT, 1)
        if target and target is not _UNKNOWN and address:
            target.identity = target.label = address_text(address)

    def _accept(self, table: _Table, event: Event) -> None:
        identity = f"client of {self.target(event.task, _fd(event, 0)).identity}"
        peer = event.item(ItemType.PEER)
        table[event.result] = Target(identity, address_text(peer) if peer else identity)

    def _receive(self, table: _Table, event: Event) -> None:
        if event.name == "recvmsg":
            table.update((fd, Target.named("received")) for fd in _descriptors(event))

    def _exec(self, table: _Table, event: Event) -> None:
        inherited = {fd: Target.named(f"inherited {fd}") for fd in _descriptors(event)}
        if not table and event.task == 1:
            inherited |= {fd: Target.named(name) for fd, name in _STANDARD.items()}
        self._tables[event.task] = table | inherited

    def _clone(self, table: _Table, event: Event) -> None:
        if child := event.item(ItemType.CHILD):
            shares = field(child, 8, 8) & CLONE_FILES
            self._tables[field(child, 0, 8)] = table if shares else dict(table)

    def _exit(self, table: _Table, event: Event) -> None:
        del self._tables[event.task]


def _fd(event: Event, index: int) -> int:
    return int32(event.args[index]) if index < len(event.args) else -1


def _descriptors(event: Event) -> list[int]:
    return [field(item.data, 0, 4) for item in event.items if item.type == ItemType.DESCRIPTOR]
