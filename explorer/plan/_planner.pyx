# cython: auto_pickle=False
"""The C planner, and the structures of a finished plan. _planner.pyi gives the types."""

import mmap
import os

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.errno cimport ENOMEM
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from logfmt.declarations cimport od_event, od_find_item, od_item, od_item_data, od_log, od_problem
from overdub.logfmt._native cimport copy_event


cdef extern from "kernel/abi/plan.h" nogil:
    enum:
        OD_ITEM_INPUT, OD_ITEM_OUTPUT, OD_ITEM_RANGE, OD_ITEM_PEER, OD_ITEM_LOCAL, OD_SLOT_DATA
        OD_ITEM_SENT, OD_ITEM_WRITTEN, OD_STEP_INPUT, OD_STEP_OUTPUT, OD_STEP_RESTORES

    struct od_sent:
        pass

    struct od_range:
        uint32_t file
        uint64_t offset

    struct od_section:
        uint64_t offset, count

    struct od_plan:
        uint32_t first_step, end_step
        bint truncated
        uint64_t step_count
        od_section tasks, objects, names

    struct od_step:
        uint32_t number, task, next_input, next_output, object, second, link_count, flags, family

    struct od_link:
        uint32_t object

    struct od_plan_task:
        uint32_t pid

    struct od_plan_object:
        uint8_t kind, flags
        uint32_t peer, name, asking_size
        uint32_t created, ended, first_input, first_output
        uint64_t output_size

    const od_event *od_step_event(const od_step *step)
    const od_link *od_step_links(const od_step *step)
    uint32_t od_step_length(const od_step *step)


cdef extern from "kernel/core/table.h" nogil:
    enum:
        OD_BIND, OD_CONNECT, OD_ACCEPT, OD_READ, OD_TRANSFER


cdef extern from "explorer/plan/planner/planner.h" nogil:
    struct od_planner_files:
        int plan, objects, names, keys

    struct od_shift:
        uint64_t start "from", to
        uint32_t task, seed

    void od_planner_shift(od_planner *planner, const od_shift *shifts, size_t count)
    od_planner *od_planner_new(const od_log *log, od_planner_files files, od_problem *problem)
    void od_planner_free(od_planner *planner)
    int od_planner_advance(od_planner *planner, uint32_t count)


cdef extern from "explorer/plan/planner/follower.h" nogil:
    od_planner *od_follower_new(const od_log *log, od_problem *problem)
    int od_follower_next(od_planner *planner, od_followed *followed)


cdef extern from "explorer/plan/planner/address.h" nogil:
    struct address:
        char text[1]

    void address_read(address *address, const void *sockaddr, size_t size)


cdef extern from "Python.h":
    str PyUnicode_DecodeFSDefault(const char *text)


cdef enum:
    BATCH = 1 << 16  # events between two looks at signals and progress
    WINDOW = 1 << 13  # positions that one page fault maps
    WINDOWS_MAPPED = 1 << 8


def write_plan(log, int plan, int objects, int names, int keys, shifts, progress):
    cdef const od_log *source = <const od_log *>PyCapsule_GetPointer(log.capsule(), "od_log")
    cdef od_planner_files files = od_planner_files(plan, objects, names, keys)
    cdef od_planner *planner
    cdef od_problem problem
    cdef uint64_t done = 0
    cdef int status = 1

    cdef bytearray room = bytearray(sizeof(od_shift) * len(shifts))
    cdef od_shift *rows = <od_shift *><char *>room

    for at, (start, end, task, seed) in enumerate(shifts):
        rows[at] = od_shift(start, end, task, seed)
    problem.text[0] = 0
    planner = od_planner_new(source, files, &problem)
    if not planner:
        raise MemoryError()
    od_planner_shift(planner, rows, len(shifts))
    try:
        while status > 0:
            with nogil:
                status = od_planner_advance(planner, BATCH)
            PyErr_CheckSignals()
            done = min(done + BATCH, source.event_count)
            if progress is not None and status >= 0:
                progress(done, source.event_count)
    finally:
        od_planner_free(planner)
    if problem.text[0] or status == -ENOMEM:
        raise log.error(-status, problem.text)
    if status:
        raise OSError(-status, os.strerror(-status))


def address_text(bytes sockaddr not None):
    cdef address parsed
    address_read(&parsed, <const char *>sockaddr, len(sockaddr))
    return PyUnicode_DecodeFSDefault(parsed.text)


@cython.final
@cython.no_gc  # The planner needs the log until it is freed.
cdef class Steps:
    def __cinit__(self, recording):
        self.log = recording.log
        cdef const od_log *log = <const od_log *>PyCapsule_GetPointer(self.log.capsule(), "od_log")
        self.planner = od_follower_new(log, &self.problem)
        if not self.planner:
            raise MemoryError()

    def __dealloc__(self):
        od_planner_free(self.planner)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.advance():
            raise StopIteration
        return copy_event(&self.followed.placed)

    cdef int advance(self) except -1 nogil:
        """Move `followed` on to the next event, and return whether there is one."""
        if self.status >= 0:
            self.status = od_follower_next(self.planner, &self.followed)
        if self.status < 0:
            with gil:
                raise self.log.error(-self.status, self.problem.text)
        return self.status

    @property
    def key(self):
        return self.followed.key

    @property
    def target(self):
        return PyUnicode_DecodeFSDefault(self.followed.target)

    @property
    def target_is_file(self):
        return self.followed.target_is_file

    def name(self, unsigned int argument):
        if argument >= OD_MAX_ARGS:
            raise IndexError(f"a call has no argument {argument}")
        return PyUnicode_DecodeFSDefault(self.followed.names[argument])


cdef bytes item_bytes(const od_event *event, int type, int slot):
    cdef const od_item *item = od_find_item(event, type, slot)
    return (<const char *>od_item_data(item))[:item.size] if item else b""


cdef class PlanView:
    """Decodes parts of a mapped plan. It keeps no pointer, so the mapping can close at any time."""

    cdef object mapping
    cdef od_plan header
    cdef uint64_t window, windows_seen

    def __init__(self, mapping):
        self.mapping = mapping
        self.load(&self.header, 0, sizeof(od_plan))

    cdef bytes span(self, uint64_t offset, size_t size):
        cdef bytes data = self.mapping[offset:offset + size]
        if <size_t>len(data) != size:
            raise IndexError(f"the plan has no {size} bytes at {offset}")
        return data

    cdef int load(self, void *value, uint64_t offset, size_t size) except -1:
        cdef bytes data = self.span(offset, size)
        memcpy(value, <const char *>data, size)
        return 0

    cdef int load_entry(self, void *value, od_section array, uint64_t index, size_t size) except -1:
        if index >= array.count:
            raise IndexError(f"the plan has no entry {index}, only {array.count}")
        return self.load(value, array.offset + index * size, size)

    cdef uint64_t step_offset(self, uint64_t position) except 0:
        if not self.header.first_step <= position < self.header.end_step:
            raise IndexError(f"the plan has no step at {position}")
        return 8 * position

    @property
    def step_count(self):
        return self.header.step_count

    @property
    def truncated(self):
        return bool(self.header.truncated)

    @property
    def object_count(self):
        return self.header.objects.count

    def object_fields(self, number):
        cdef od_plan_object entry
        self.load_entry(&entry, self.header.objects, number, sizeof(entry))
        start = self.header.names.offset + entry.name
        name = self.mapping[start:self.mapping.find(b"\0", start)]
        return entry.kind, entry.flags, name, entry.peer, entry.output_size, entry.asking_size

    def objects_of(self, uint64_t kinds):
        cdef uint64_t first, count, at, size = sizeof(od_plan_object)
        cdef bytes entries
        for first in range(0, self.header.objects.count, WINDOW):
            count = min(WINDOW, self.header.objects.count - first)
            entries = self.span(self.header.objects.offset + first * size, count * size)
            for at in range(count):
                if kinds >> (<const od_plan_object *><const char *>entries)[at].kind & 1:
                    yield first + at
            if (first + count) % BATCH == 0:
                self.mapping.madvise(mmap.MADV_DONTNEED)

    def pid_of(self, task):
        cdef od_plan_task entry
        self.load_entry(&entry, self.header.tasks, task, sizeof(entry))
        return entry.pid

    def event_number(self, position):
        cdef od_step step
        self.load(&step, self.step_offset(position), sizeof(step))
        return step.number

    def input_at(self, position):
        cdef uint64_t offset = self.step_offset(position) + sizeof(od_step)
        cdef od_event header
        self.load(&header, offset, sizeof(header))

        cdef bytes raw = self.span(offset, header.size)
        cdef const od_event *event = <const od_event *><const char *>raw
        cdef const od_item *item = od_find_item(event, OD_ITEM_RANGE, 0)
        cdef const od_range *stored
        if item:
            stored = <const od_range *>od_item_data(item)
            return stored.file, stored.offset, max(event.result, 0)
        return item_bytes(event, OD_ITEM_OUTPUT, OD_SLOT_DATA)

    cdef const od_step *step_at(self, uint64_t position) except NULL:
        """It is valid until Python code runs. Pages that were read are given back now and then."""
        cdef Py_buffer view
        if position // WINDOW != self.window:
            self.window = position // WINDOW
            self.windows_seen += 1
            if self.windows_seen % WINDOWS_MAPPED == 0:
                self.mapping.madvise(mmap.MADV_DONTNEED)
        PyObject_GetBuffer(self.mapping, &view, PyBUF_SIMPLE)
        cdef const char *start = <const char *>view.buf
        PyBuffer_Release(&view)
        return <const od_step *>(start + self.step_offset(position))

    def task_at(self, position):
        return self.step_at(position).task

    def restores(self, position):
        return bool(self.step_at(position).flags & OD_STEP_RESTORES)

    def time_at(self, position):
        return od_step_event(self.step_at(position)).time

    def created(self, number):
        cdef od_plan_object entry
        self.load_entry(&entry, self.header.objects, number, sizeof(entry))
        return entry.created

    def traffic(self, number):
        cdef od_plan_object entry
        cdef const od_step *step
        cdef const od_event *event
        cdef uint32_t position
        self.load_entry(&entry, self.header.objects, number, sizeof(entry))
        cdef uint32_t input = entry.first_input, output = entry.first_output, end = entry.ended
        while input or output or end:
            position = min(input - 1u, output - 1u, end - 1u) + 1u  # 0, for none, comes last.
            step = self.step_at(position)
            event = od_step_event(step)
            size, data = max(event.result, 0), None
            if position == input:
                input, data = step.next_input, item_bytes(event, OD_ITEM_OUTPUT, OD_SLOT_DATA)
            elif position == output:
                output = step.next_output
            else:
                end = size = 0
            yield position, event.time, step.task, size, data

    def position_of(self, uint64_t number):
        cdef const od_step *step
        cdef uint32_t position = self.header.first_step
        while position < self.header.end_step:
            step = self.step_at(position)
            if step.number >= number:
                return position
            position += od_step_length(step)
        return 0

    def object_at(self, position):
        cdef const od_step *step = self.step_at(position)
        return step.second if step.family == OD_TRANSFER else step.object

    def writes(self):
        cdef const od_step *step
        cdef const od_event *event
        cdef uint32_t position = self.header.first_step, at
        inputs = {}
        while position < self.header.end_step:
            step, at = self.step_at(position), position
            position += od_step_length(step)
            if step.flags & OD_STEP_INPUT and step.family == OD_READ:
                inputs[step.task] = at
            if not step.flags & OD_STEP_OUTPUT:
                continue
            event = od_step_event(step)
            size, input = event.result, inputs.get(step.task, 0)
            if step.family == OD_TRANSFER:
                yield step.second, at, input, size, None
            else:
                data = item_bytes(event, OD_ITEM_WRITTEN, 0)
                data = data or item_bytes(event, OD_ITEM_SENT, 0)[sizeof(od_sent):]
                yield step.object, at, input, size, data

    def openings(self):
        cdef const od_step *step
        cdef const od_event *event
        cdef uint32_t position = self.header.first_step
        bound, found = {}, {}
        while position < self.header.end_step:
            step = self.step_at(position)
            event = od_step_event(step)
            if step.family == OD_BIND and event.result == 0:
                local = item_bytes(event, OD_ITEM_LOCAL, 0)
                bound[step.object] = local or item_bytes(event, OD_ITEM_INPUT, 1)
            elif step.family == OD_CONNECT and step.object not in found:
                ends = item_bytes(event, OD_ITEM_LOCAL, 0), item_bytes(event, OD_ITEM_INPUT, 1)
                found[step.object] = position, event.time, *ends, 0
            elif step.family == OD_ACCEPT and step.link_count:
                ends = bound.get(step.object, b""), item_bytes(event, OD_ITEM_PEER, 0)
                found[od_step_links(step).object] = position, event.time, *ends, step.object
            position += od_step_length(step)
        return found
