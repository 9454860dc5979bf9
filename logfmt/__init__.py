"""The recording format: reading, checking and writing. docs/format.md explains it.

Names load on first use, because `overdub record` needs only the errors, and must start fast.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from overdub.abi.format import Insn as Insn
    from overdub.abi.format import ItemType as ItemType
    from overdub.abi.format import Own as Own
    from overdub.abi.format import Resource as Resource
    from overdub.abi.format import Slot as Slot
    from overdub.abi.table import ArgType as ArgType
    from overdub.abi.table import Family as Family
    from overdub.logfmt._native import Event as Event
    from overdub.logfmt._native import call_name as call_name
    from overdub.logfmt.errors import BadInput as BadInput
    from overdub.logfmt.errors import DamagedRecording as DamagedRecording
    from overdub.logfmt.errors import OverdubError as OverdubError
    from overdub.logfmt.invocation import Invocation as Invocation
    from overdub.logfmt.invocation import invocation_of as invocation_of
    from overdub.logfmt.model import Argument as Argument
    from overdub.logfmt.model import EventKind as EventKind
    from overdub.logfmt.model import Facts as Facts
    from overdub.logfmt.model import Item as Item
    from overdub.logfmt.model import PathEntry as PathEntry
    from overdub.logfmt.model import Row as Row
    from overdub.logfmt.model import Seal as Seal
    from overdub.logfmt.model import StoredFile as StoredFile
    from overdub.logfmt.model import Task as Task
    from overdub.logfmt.packing import pack as pack
    from overdub.logfmt.packing import unpack as unpack
    from overdub.logfmt.recording import Recording as Recording
    from overdub.logfmt.writing import Writer as Writer

_NAMES = {
    "..abi.format": ["Insn", "ItemType", "Own", "Resource", "Slot"],
    "..abi.table": ["ArgType", "Family"],
    "._native": ["Event", "call_name"],
    ".errors": ["BadInput", "DamagedRecording", "OverdubError"],
    ".invocation": ["Invocation", "invocation_of"],
    ".model": [
        "Argument",
        "EventKind",
        "Facts",
        "Item",
        "PathEntry",
        "Row",
        "Seal",
        "StoredFile",
        "Task",
    ],
    ".packing": ["pack", "unpack"],
    ".recording": ["Recording"],
    ".writing": ["Writer"],
}
__all__ = sorted(name for names in _NAMES.values() for name in names)


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(module, __name__), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
