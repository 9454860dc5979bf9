# cython: auto_pickle=False
"""Reduces each event to what it means, as two numbers that can be compared across recordings.

_meaning.pyi gives the types.
"""

from array import array as new_array

from cpython.array cimport array, resize_smart
from libc.stdint cimport uint32_t, uint64_t

from logfmt.declarations cimport OD_EVENT_OWN, od_event, od_find_item, od_item, od_item_data

from overdub.explorer.diff._align import align
from overdub.explorer.diff.rows import Edit, Rows
from overdub.explorer.plan._planner import Steps
from overdub.explorer.plan.describe import command_line, data_read, field
from overdub.logfmt import ItemType


cdef extern from "logfmt/format.h":
    enum:
        OD_ITEM_SENT, OD_ITEM_RANGE, OD_ITEM_OUTPUT, OD_SLOT_DATA

    struct od_sent:
        uint32_t checksum


cdef extern from "kernel/core/table.h":
    enum:
        OD_READ, OD_WRITE, OD_TRANSFER, OD_EXEC, OD_EXIT, OD_CLONE, OD_MEMORY


cdef extern from "sched.h":
    enum:
        CLONE_THREAD


cdef enum:
    PROGRESS_STEP = 8192
    ABSENT = -1
    NO_CALL = -1


cdef class Trace:
    cdef array numbers
    cdef array keys  # the planner's: equal for the same kind of call on the same object
    cdef array signatures  # equal if the contents are too
    cdef readonly list children
    cdef readonly bint is_thread
    cdef readonly long long program

    def __init__(self):
        self.numbers, self.keys, self.signatures = new_array("q"), new_array("q"), new_array("q")
        self.children = []


cdef int append(array values, long long value) except -1:
    resize_smart(values, len(values) + 1)
    values.data.as_longlongs[len(values) - 1] = value
    return 0


def traces(recording, advance):
    cdef dict found = {1: Trace()} | {task.number: Trace() for task in recording.tasks}
    cdef const od_event *header
    cdef long long key, signature
    cdef uint64_t number
    cdef Trace trace
    cdef bytes raw
    cdef int family
    steps = Steps(recording)
    for event in steps:
        number, raw, row = event.number, event.raw, event.row
        header = <const od_event *><const char *>raw
        family = NO_CALL if row is None else row.family
        if number % PROGRESS_STEP == PROGRESS_STEP - 1:
            advance(PROGRESS_STEP)
        if header.kind == OD_EVENT_OWN or family == OD_MEMORY:
            continue
        trace = found[event.task]
        signature = key = steps.key
        if family != NO_CALL:
            signature = hash((key, contents(recording, event, header, family)))
        append(trace.numbers, number)
        append(trace.keys, key)
        append(trace.signatures, signature)

        if family == OD_EXEC and header.result == 0:
            trace.program = trace.program or signature
        elif family == OD_CLONE and (child := event.item(ItemType.CHILD)):
            task, flags = field(child, 0, 8), field(child, 8, 8)
            if task > event.task:
                trace.children.append(task)
                (<Trace>found.setdefault(task, Trace())).is_thread = bool(flags & CLONE_THREAD)
    return found


cdef object contents(recording, event, const od_event *header, int family):
    """Leave out what differs in every run: times, randomness, ids, addresses and metadata."""
    cdef const od_item *item
    if header.result < 0:
        return f"{header.result}"  # As numbers, -1 and -2 have the same hash.
    if family == OD_WRITE or family == OD_TRANSFER:
        item = od_find_item(header, OD_ITEM_SENT, 0)
        if not item or item.size < sizeof(od_sent):
            return header.result
        return header.result, (<const od_sent *>od_item_data(item)).checksum
    if family == OD_READ:
        if od_find_item(header, OD_ITEM_RANGE, 0):
            return header.result, data_read(recording, event, header.result) or b""
        return header.result, (event.item(OD_ITEM_OUTPUT, OD_SLOT_DATA) or b"")[:header.result]
    if family == OD_EXEC:
        return event.item(ItemType.INPUT), *command_line(event)
    if family == OD_EXIT:
        return tuple([code & 0xFF for code in event.args[:1]])
    return None


def compare(Trace a not None, Trace b not None, dict changes not None):
    cdef array left, right
    left, right = align((a.signatures, b.signatures), (a.keys, b.keys))
    cdef array first = new_array("i", [0]) * len(left), second = first[:], change = first[:]
    cdef long long row, i, j
    added, deleted, replaced = Edit.ADDED, Edit.DELETED, Edit.REPLACED
    for row in range(len(left)):
        i, j = at(left, row), at(right, row)
        first.data.as_ints[row] = ABSENT if i == ABSENT else at(a.numbers, i)
        second.data.as_ints[row] = ABSENT if j == ABSENT else at(b.numbers, j)
        if i == ABSENT:
            name = added, at(b.keys, j)
        elif j == ABSENT or at(a.signatures, i) != at(b.signatures, j):
            name = deleted if j == ABSENT else replaced, at(a.keys, i)
        else:
            continue
        change.data.as_ints[row] = changes.setdefault(name, len(changes) + 1)
    return Rows(first, second, change)


cdef inline long long at(array values, long long index) noexcept:
    return values.data.as_longlongs[index]
