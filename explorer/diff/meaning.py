"""Reduces each event to what it means, as two numbers that can be compared across recordings."""

from array import array
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from overdub.explorer.plan._planner import Steps
from overdub.explorer.plan.describe import command_line, data_read
from overdub.explorer.plan.describe import field as unsigned
from overdub.logfmt import Event, Family, ItemType, Recording, Row

_CLONE_THREAD = 0x10000
_PROGRESS_STEP = 8192


@dataclass
class Trace:
    """One task's weighty events, in order."""

    numbers: "array[int]" = field(default_factory=lambda: array("q"))
    keys: "array[int]" = field(default_factory=lambda: array("q"))
    """The planner's: equal for the same kind of call on the same object."""
    signatures: "array[int]" = field(default_factory=lambda: array("q"))
    """Equal if the contents are too."""
    children: list[int] = field(default_factory=list)
    is_thread: bool = False
    program: int = 0
    """The signature of its first successful exec."""


def traces(recording: Recording, advance: Callable[[int], None]) -> dict[int, Trace]:
    """Return each task's trace. `advance` is told how many more events have been read."""
    found = {1: Trace()} | {task.number: Trace() for task in recording.tasks}
    steps = Steps(recording)
    for event in steps:
        if event.number % _PROGRESS_STEP == _PROGRESS_STEP - 1:
            advance(_PROGRESS_STEP)
        row = event.row
        if event.kind == "own" or (row and row.family == Family.MEMORY):
            continue
        trace = found[event.task]
        key = steps.key
        signature = hash((key, _contents(recording, event, row))) if row else key
        trace.numbers.append(event.number)
        trace.keys.append(key)
        trace.signatures.append(signature)

        if row and row.family == Family.EXEC and event.result == 0:
            trace.program = trace.program or signature
        elif row and row.family == Family.CLONE and (child := event.item(ItemType.CHILD)):
            number, flags = unsigned(child, 0, 8), unsigned(child, 8, 8)
            if number > event.task:
                trace.children.append(number)
                found.setdefault(number, Trace()).is_thread = bool(flags & _CLONE_THREAD)
    return found


def _contents(recording: Recording, event: Event, row: Row) -> Hashable:
    """Leave out what differs in every run: times, randomness, ids, addresses and metadata."""
    if event.result < 0:
        return str(event.result)  # As numbers, -1 and -2 have the same hash.
    match row.family:
        case Family.WRITE | Family.TRANSFER:
            return event.result, (event.item(ItemType.SENT) or b"")[:4]
        case Family.READ:
            return event.result, data_read(recording, event, event.result) or b""
        case Family.EXEC:
            return event.item(ItemType.INPUT), *command_line(event)
        case Family.EXIT:
            return tuple(code & 0xFF for code in event.args[:1])
    return None
