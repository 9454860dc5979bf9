# cython: auto_pickle=False
"""Reduces each event to what it means, as two numbers that can be compared across recordings.

_meaning.pyi gives the types.
"""

from array import array as new_array

from cpython.array cimport array, resize_smart
from libc.stdint cimport uint32_t, uint64_t

from logfmt.declarations cimport (
    OD_EVENT_OWN,
    od_event,
    od_event_args,
    od_find_item,
    od_item,
    od_item_data,
    od_placed,
)
from overdub.explorer.plan._planner cimport Steps
from overdub.logfmt._native cimport copy_event

from overdub.explorer.diff._align import align
from overdub.explorer.diff.rows import Edit, Rows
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


cdef extern from "logfmt/checksum.h" nogil:
    uint64_t XXH3_64bits_withSeed(const void *data, size_t size, uint64_t seed)


cdef extern from "sched.h":
    enum:
        CLONE_THREAD


cdef enum:
    BATCH = 8192  # events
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


cdef struct Meaning:
    uint32_t task
    long long number, key, signature


cdef int append(array values, long long value) except -1:
    resize_smart(values, len(values) + 1)
    values.data.as_longlongs[len(values) - 1] = value
    return 0


def traces(recording, advance):
    # Most of the work leaves the interpreter to other threads, which may be driving replays.
    cdef dict found = {1: Trace()} | {one.number: Trace() for one in recording.tasks}
    cdef bytearray room = bytearray(BATCH * sizeof(Meaning))
    cdef Meaning *batch = <Meaning *><char *>room
    cdef Steps steps = Steps(recording)
    cdef int count, read = BATCH, i
    cdef Trace trace = None
    while read == BATCH:
        count = read = 0
        with nogil:
            while read < BATCH and steps.advance():
                read += 1
                count += take_meaning(recording, steps, found, batch + count)
        for i in range(count):
            if not i or batch[i].task != batch[i - 1].task:
                trace = found[batch[i].task]
            append(trace.numbers, batch[i].number)
            append(trace.keys, batch[i].key)
            append(trace.signatures, batch[i].signature)
        advance(read)
    return found


cdef int take_meaning(recording, Steps steps, dict found, Meaning *meaning) except -1 nogil:
    """Return whether the current event has one."""
    cdef const od_placed *placed = &steps.followed.placed
    cdef int family = steps.followed.row.family if steps.followed.row else NO_CALL
    cdef uint32_t key = steps.followed.key
    if placed.event.kind == OD_EVENT_OWN or family == OD_MEMORY:
        return False
    meaning[0] = Meaning(placed.task, placed.number, key, key)
    if family != NO_CALL:
        meaning.signature = signature(recording, placed, family, key)
    if family == OD_CLONE or (family == OD_EXEC and placed.event.result == 0):
        with gil:
            note_kin(found, copy_event(placed), family, meaning.signature)
    return True


cdef int note_kin(dict found, event, int family, long long signature) except -1:
    cdef Trace trace = found[event.task]
    if family == OD_EXEC:
        trace.program = trace.program or signature
    elif child := event.item(ItemType.CHILD):
        task, flags = field(child, 0, 8), field(child, 8, 8)
        if task > event.task:
            trace.children.append(task)
            (<Trace>found.setdefault(task, Trace())).is_thread = bool(flags & CLONE_THREAD)
    return 0


cdef uint64_t signature(
    recording, const od_placed *placed, int family, uint32_t key
) except? 0 nogil:
    """Leave out what differs in every run: times, randomness, ids, addresses and metadata."""
    cdef const od_event *event = placed.event
    cdef uint64_t with_result = XXH3_64bits_withSeed(&event.result, sizeof(event.result), key)
    cdef const od_item *item
    if event.result < 0:
        return with_result
    if family == OD_WRITE or family == OD_TRANSFER:
        item = od_find_item(event, OD_ITEM_SENT, 0)
        if not item or item.size < sizeof(od_sent):
            return with_result
        return mix(with_result, (<const od_sent *>od_item_data(item)).checksum)
    if family == OD_READ and od_find_item(event, OD_ITEM_RANGE, 0):
        with gil:
            return mix_bytes(with_result, data_read(recording, copy_event(placed), event.result))
    if family == OD_READ:
        item = od_find_item(event, OD_ITEM_OUTPUT, OD_SLOT_DATA)
        if not item:
            return XXH3_64bits_withSeed(NULL, 0, with_result)
        size = min(<uint64_t>item.size, <uint64_t>event.result)
        return XXH3_64bits_withSeed(od_item_data(item), size, with_result)
    if family == OD_EXEC:
        with gil:
            return mix(key, <long long>hash(command_of(copy_event(placed))))
    if family == OD_EXIT and event.arg_count:
        return mix(key, od_event_args(event)[0] & 0xFF)
    return key


cdef tuple command_of(event):
    return event.item(ItemType.INPUT), *command_line(event)


cdef inline uint64_t mix(uint64_t seed, uint64_t value) noexcept nogil:
    return XXH3_64bits_withSeed(&value, sizeof(value), seed)


cdef uint64_t mix_bytes(uint64_t seed, bytes data) except? 0:
    data = data or b""
    return XXH3_64bits_withSeed(<const char *>data, len(data), seed)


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
