"""Describes an event in one line, as strace would. The line holds only printable characters."""

import errno
import os
import signal
from collections.abc import Mapping

from overdub.explorer.model.masking import quote
from overdub.explorer.model.text import printable, quoted
from overdub.explorer.plan._planner import Steps, address_text
from overdub.logfmt import (
    ArgType,
    DamagedRecording,
    Event,
    Family,
    ItemType,
    Recording,
    Slot,
    invocation_of,
)

PREVIEW = 48
"""How many bytes of a buffer are shown, unless the caller says otherwise."""

_AT_FDCWD = -100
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
_TEXTS = (ArgType.PATH, ArgType.CHANGED_PATH, ArgType.STRING)
_SENDS = (ArgType.SEND, ArgType.SEND_IOVEC, ArgType.SEND_MESSAGE)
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


class Describer:
    """Describes the events that `steps` gives, each before the next is taken."""

    def __init__(
        self, recording: Recording, preview: int = PREVIEW, show_secrets: bool = True
    ) -> None:
        self._show_secrets = show_secrets
        self._recording = recording
        self._preview = preview
        self.steps = Steps(recording)

    def describe(self, event: Event) -> str:
        if event.kind == "signal":
            place, fatal = (*event.args, 0, 0)[:2]
            notes = ["fault"] * (place == _SIGNAL_FAULT) + ["fatal"] * bool(fatal)
            return f"--- {', '.join([event.name, *notes])} ---"
        if event.kind == "own":
            return f"[{' '.join([event.name, *map(hex, event.args[:1])])}]"
        if event.row is None:
            return f"{event.name} = {event.result % 2**64}"
        return f"{event.name}({', '.join(self._arguments(event))}) = {_result(event)}"

    def _arguments(self, event: Event) -> list[str]:
        assert event.row is not None
        if event.row.family == Family.EXEC and event.result == 0:
            line = b"\0".join(map(os.fsencode, command_line(event)))
            line = quote(line, 0, len(line), self._show_secrets)
            words = ", ".join(quoted(word, self._preview) for word in line.split(b"\0"))
            return [quoted(event.item(ItemType.INPUT) or b""), f"[{words}]"]
        types = event.row.arg_types or (ArgType.ADDRESS,) * len(event.args)
        named = _VARIANT_AT.get(event.name) if event.row.variant else None
        return [
            str(event.row.variant) if index == named else self._argument(event, index, kind, value)
            for index, (kind, value) in enumerate(zip(types, event.args, strict=False))
            if kind != ArgType.UNUSED
        ]

    def _argument(self, event: Event, index: int, kind: ArgType, value: int) -> str:
        if (event.name, index) in _OPEN_FLAGS_AT:
            return "|".join([_ACCESS_MODES[value & 3], *_bits(value & 0xFFFFFFFC, _OPEN_FLAGS)])
        if names := _NAMED_BITS.get((event.name, index)):
            return "|".join(_bits(value % 2**32, names)) or "0"
        match ArgType.FD if (event.name, index) == ("mmap", 4) else kind:
            case ArgType.INT:
                return str(_int32(value))
            case ArgType.LONG:
                return str((value + 2**63) % 2**64 - 2**63)
            case ArgType.HEX:
                return f"{value % 2**32:#x}" if value % 2**32 else "0"
            case ArgType.MODE:
                return f"0{value % 2**16:o}" if value % 2**16 else "0"
            case ArgType.SIGNAL:
                return signal_name(_int32(value))
            case ArgType.FD | ArgType.DIRFD:
                return self._descriptor(index, _int32(value))
        return self._contents(event, index, kind) or (hex(value) if value else "NULL")

    def _descriptor(self, index: int, fd: int) -> str:
        if fd == _AT_FDCWD:
            return "AT_FDCWD"
        name = self.steps.name(index)
        return f"{fd}<{printable(name)}>" if name else str(fd)

    def _contents(self, event: Event, index: int, kind: ArgType) -> str | None:
        """Show what a pointer refers to, if the recording holds that and it reads well."""
        family = event.row and event.row.family
        given = event.item(ItemType.INPUT, index)
        if given is not None and kind in _TEXTS:
            return quoted(given)
        if given is not None and kind == ArgType.SOCKADDR:
            return _address(given)
        if kind == ArgType.OUT_SOCKLEN and (peer := event.item(ItemType.PEER)):
            return _address(peer)
        if kind in _SENDS and (sent := event.item(ItemType.SENT)):
            return self._buffer(sent[8:], event.result)
        if kind in _RECEIVES and family not in (Family.POLL, Family.LIST):
            data = data_read(self._recording, event, self._preview)
            return self._buffer(data or b"", event.result) if data or not event.result else None
        stored = event.item(ItemType.OUTPUT, Slot.OTHER) if kind == ArgType.OUT else None
        if stored and family == Family.PAIR:
            return f"[{field(stored, 0, 4)}, {field(stored, 4, 4)}]"
        if stored and event.name == "clock_gettime":
            return f"{{{field(stored, 0, 8)}.{field(stored, 8, 8):09}}}"
        if stored and (event.name, index) == ("gettimeofday", 0):
            return f"{{{field(stored, 0, 8)}.{field(stored, 8, 8):06}}}"
        return None

    def _buffer(self, data: bytes, size: int) -> str:
        """Show less of binary data, where most bytes take four characters."""
        is_binary = b"\0" in data[: self._preview]
        data = quote(data, 0, self._preview, self._show_secrets) + data[self._preview :]
        return quoted(data, self._preview // 4 if is_binary else self._preview, size)


def _int32(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def _address(sockaddr: bytes) -> str:
    return f"{{{printable(address_text(sockaddr)) or 'unnamed'}}}"


def _bits(value: int, names: Mapping[str, int]) -> list[str]:
    unnamed = value & ~sum(names.values())
    return [name for name, bit in names.items() if value & bit] + [hex(unnamed)] * bool(unnamed)


def _result(event: Event) -> str:
    family, number = event.row and event.row.family, -event.result
    if family == Family.EXIT:
        return "?"
    if event.result == _RESTART:
        return "? (interrupted by a signal)"
    if number in errno.errorcode:
        return f"-1 {errno.errorcode[number]} ({os.strerror(number)})"
    return hex(event.result) if family == Family.MEMORY and event.result > 0 else str(event.result)
