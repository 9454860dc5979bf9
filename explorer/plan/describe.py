"""Describes an event in one line, as strace would. The line holds only printable characters."""

import errno
import os
import signal
from collections.abc import Callable, Mapping
from functools import lru_cache

from overdub.explorer.model.masking import quote
from overdub.explorer.model.text import printable, quoted
from overdub.explorer.plan._lines import Lines, Style
from overdub.explorer.plan._planner import Steps, address_text
from overdub.logfmt import (
    ArgType,
    DamagedRecording,
    Event,
    Family,
    ItemType,
    Recording,
    Row,
    Slot,
    invocation_of,
)

PREVIEW = 48
"""How many bytes of a buffer are shown, unless the caller says otherwise."""

_Text = Callable[..., str | None] | None

_MOST_ARGUMENTS = 6
_RESTART = -512
_SIGNAL_FAULT = 2
_ACCESS_MODES = ("O_RDONLY", "O_WRONLY", "O_RDWR", "O_ACCMODE")
_OPEN_FLAGS = {
    "O_CREAT": os.O_CREAT,
    "O_EXCL": os.O_EXCL,
    "O_NOCTTY": os.O_NOCTTY,
    "O_TRUNC": os.O_TRUNC,
    "O_APPEND": os.O_APPEND,
    "O_NONBLOCK": os.O_NONBLOCK,
    "O_DIRECTORY": os.O_DIRECTORY,
    "O_NOFOLLOW": os.O_NOFOLLOW,
    "O_CLOEXEC": os.O_CLOEXEC,
    "O_PATH": os.O_PATH,
}
_PROTECTIONS = {"PROT_READ": 1, "PROT_WRITE": 2, "PROT_EXEC": 4}
_MAP_FLAGS = {
    "MAP_SHARED": 0x1,
    "MAP_PRIVATE": 0x2,
    "MAP_FIXED": 0x10,
    "MAP_ANONYMOUS": 0x20,
    "MAP_DENYWRITE": 0x800,
    "MAP_NORESERVE": 0x4000,
    "MAP_STACK": 0x20000,
}
_NAMED_BITS = {("mmap", 2): _PROTECTIONS, ("mmap", 3): _MAP_FLAGS, ("mprotect", 2): _PROTECTIONS}
_OPEN_FLAGS_AT = {("open", 1), ("openat", 2)}
_VARIANT_AT = {
    "arch_prctl": 0,
    "epoll_ctl": 1,
    "fcntl": 1,
    "futex": 1,
    "ioctl": 1,
    "msgctl": 1,
    "prctl": 0,
    "semctl": 2,
    "shmctl": 1,
}
"""The argument that a row's variant names."""
_STYLES = {
    ArgType.INT: Style.INT,
    ArgType.LONG: Style.LONG,
    **dict.fromkeys((ArgType.FD, ArgType.DIRFD), Style.DESCRIPTOR),
    **dict.fromkeys((ArgType.PATH, ArgType.CHANGED_PATH, ArgType.STRING), Style.TEXT),
    **dict.fromkeys((ArgType.SEND, ArgType.SEND_IOVEC, ArgType.SEND_MESSAGE), Style.SENT),
}
_TIMES = {("clock_gettime", 1): Style.TIMESPEC, ("gettimeofday", 0): Style.TIMEVAL}
_RECEIVES = (ArgType.OUT_RESULT, ArgType.RECEIVE_IOVEC, ArgType.RECEIVE_MESSAGE)


def field(data: bytes, offset: int, size: int) -> int:
    """Read an unsigned number. What lies past the end of `data` reads as zero."""
    return int.from_bytes(data[offset : offset + size], "little")


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}" if number else "0"


def command_line(event: Event) -> tuple[str, ...]:
    """Return the arguments that a successful exec gave its program."""
    try:
        return invocation_of(event).command
    except ValueError as error:
        raise DamagedRecording(f"event {event.number} is damaged: {error}") from None


def data_read(recording: Recording, event: Event, limit: int) -> bytes | None:
    """Return up to `limit` of the bytes that a call gave the program, wherever they are kept."""
    span = event.item(ItemType.RANGE)
    if span is None:
        data = event.item(ItemType.OUTPUT, Slot.DATA)
        return None if data is None else data[:limit]
    stored, offset = recording.files.get(field(span, 0, 4)), field(span, 8, 8)
    if stored is None or offset > stored.size:
        return None
    with open(stored.path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), max(0, min(limit, event.result, stored.size)), offset)


class Describer(Lines):
    """Describes the events that `steps` gives, each before the next is taken."""

    def __init__(
        self, recording: Recording, preview: int = PREVIEW, show_secrets: bool = True
    ) -> None:
        super().__init__(Steps(recording), preview, show_secrets)
        self._recording = recording

    def form(self, event: Event) -> tuple[str, tuple[tuple[int, Style, _Text], ...], bool]:
        row = event.row
        assert row is not None
        types = row.arg_types or (ArgType.ADDRESS,) * _MOST_ARGUMENTS
        shown = ((index, kind) for index, kind in enumerate(types) if kind != ArgType.UNUSED)
        arguments = tuple((index, *_style(event.name, row, index, kind)) for index, kind in shown)
        is_count = row.family not in (Family.EXIT, Family.MEMORY)
        return event.name, arguments, is_count

    def other(self, event: Event) -> str:
        if event.kind == "signal":
            place, fatal = (*event.args, 0, 0)[:2]
            notes = ["fault"] * (place == _SIGNAL_FAULT) + ["fatal"] * bool(fatal)
            return f"--- {', '.join([event.name, *notes])} ---"
        if event.kind == "own":
            return f"[{' '.join([event.name, *map(hex, event.args[:1])])}]"
        if event.row is None:
            return f"{event.name} = {event.result % 2**64}"
        line = b"\0".join(map(os.fsencode, command_line(event)))
        line = quote(line, 0, len(line), self.show_secrets)
        words = ", ".join(quoted(word, self.preview) for word in line.split(b"\0"))
        return f"{event.name}({quoted(event.item(ItemType.INPUT) or b'')}, [{words}]) = 0"

    def result(self, event: Event) -> str:
        family, result = event.row and event.row.family, event.result
        if family == Family.EXIT:
            return "?"
        return hex(result) if family == Family.MEMORY and result > 0 else _failure(result)

    def stored(self, event: Event) -> bytes | None:
        return data_read(self._recording, event, self.preview)


def _style(name: str, row: Row, index: int, kind: ArgType) -> tuple[Style, _Text]:
    if function := _by_value(name, row, index, kind):
        return Style.BY_VALUE, lru_cache(function)
    if (name, index) == ("mmap", 4):
        return Style.DESCRIPTOR, None
    if kind in _RECEIVES and row.family not in (Family.POLL, Family.LIST):
        return Style.RECEIVED, None
    if kind == ArgType.SOCKADDR:
        return Style.BY_EVENT, lambda event, at: _address(event.item(ItemType.INPUT, at))
    if kind == ArgType.OUT_SOCKLEN:
        return Style.BY_EVENT, lambda event, _: _address(event.item(ItemType.PEER) or None)
    if kind == ArgType.OUT and row.family == Family.PAIR:
        return Style.BY_EVENT, lambda event, _: _pair(event.item(ItemType.OUTPUT, Slot.OTHER))
    return _TIMES.get((name, index), _STYLES.get(kind, Style.ADDRESS)), None


def _by_value(name: str, row: Row, index: int, kind: ArgType) -> Callable[[int], str] | None:
    if row.variant and _VARIANT_AT.get(name) == index:
        return lambda _: str(row.variant)
    if (name, index) in _OPEN_FLAGS_AT:
        return lambda v: "|".join([_ACCESS_MODES[v & 3], *_bits(v & 0xFFFFFFFC, _OPEN_FLAGS)])
    if names := _NAMED_BITS.get((name, index)):
        return lambda value: "|".join(_bits(value % 2**32, names)) or "0"
    match kind:
        case ArgType.HEX:
            return lambda value: f"{value % 2**32:#x}" if value % 2**32 else "0"
        case ArgType.MODE:
            return lambda value: f"0{value % 2**16:o}" if value % 2**16 else "0"
        case ArgType.SIGNAL:
            return lambda value: signal_name((value + 2**31) % 2**32 - 2**31)
    return None


def _pair(stored: bytes | None) -> str | None:
    return f"[{field(stored, 0, 4)}, {field(stored, 4, 4)}]" if stored else None


def _address(sockaddr: bytes | None) -> str | None:
    return None if sockaddr is None else f"{{{printable(address_text(sockaddr)) or 'unnamed'}}}"


def _bits(value: int, names: Mapping[str, int]) -> list[str]:
    unnamed = value & ~sum(names.values())
    return [name for name, bit in names.items() if value & bit] + [hex(unnamed)] * bool(unnamed)


@lru_cache
def _failure(result: int) -> str:
    if result == _RESTART:
        return "? (interrupted by a signal)"
    if -result in errno.errorcode:
        return f"-1 {errno.errorcode[-result]} ({os.strerror(-result)})"
    return str(result)
