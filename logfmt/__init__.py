"""The recording format: reading, checking and writing. docs/format.md explains it."""

from overdub.logfmt._native import Event, call_name
from overdub.logfmt.enums import ArgType, Family, Insn, ItemType, Own, Resource, Slot
from overdub.logfmt.errors import BadInput, DamagedRecording, OverdubError
from overdub.logfmt.invocation import Invocation, invocation_of
from overdub.logfmt.model import (
    Argument,
    EventKind,
    Facts,
    Item,
    PathEntry,
    Row,
    Seal,
    StoredFile,
    Task,
)
from overdub.logfmt.packing import pack, unpack
from overdub.logfmt.recording import Recording
from overdub.logfmt.writing import Writer

__all__ = [
    "ArgType",
    "Argument",
    "BadInput",
    "DamagedRecording",
    "Event",
    "EventKind",
    "Facts",
    "Family",
    "Insn",
    "Invocation",
    "Item",
    "ItemType",
    "OverdubError",
    "Own",
    "PathEntry",
    "Recording",
    "Resource",
    "Row",
    "Seal",
    "Slot",
    "StoredFile",
    "Task",
    "Writer",
    "call_name",
    "invocation_of",
    "pack",
    "unpack",
]
