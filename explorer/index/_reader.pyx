# cython: auto_pickle=False
"""Fills an index's columns. _reader.pyi gives the types."""

from cpython.array cimport array, resize_smart
from libc.stdint cimport int64_t, uint64_t

from logfmt.declarations cimport od_event, od_find_item
from overdub.explorer.plan._planner cimport Steps
from overdub.logfmt._native cimport Event, copy_event

from overdub.explorer.index.columns import Columns, Trait
from overdub.explorer.plan.describe import command_line


cdef extern from "logfmt/format.h":
    enum:
        OD_ITEM_RANGE


cdef extern from "kernel/core/table.h":
    enum:
        OD_READ, OD_WRITE, OD_TRANSFER, OD_EXEC


cdef int FAILED = Trait.FAILED, OUTPUT = Trait.OUTPUT
cdef int INPUT = Trait.INPUT, STORED_INPUT = Trait.STORED_INPUT


cdef class Reader:
    cdef readonly object columns
    cdef readonly dict names, targets, commands
    cdef dict name_places
    cdef object describer
    cdef Steps steps
    cdef uint64_t start

    def __init__(self, describer, start):
        self.describer, self.steps, self.start = describer, describer.steps, start
        self.columns = Columns()
        self.names, self.targets, self.commands, self.name_places = {}, {"": 0}, {}, {}

    def take(self, Py_ssize_t count):
        cdef array task = self.columns.task, time = self.columns.time, name = self.columns.name
        cdef array target = self.columns.target, traits = self.columns.traits
        cdef Py_ssize_t at = len(task)
        cdef list lines = []
        cdef Event event
        describe = self.describer.describe
        for column in task, time, name, target, traits:
            resize_smart(column, at + count)
        while len(lines) < count and self.steps.advance():
            event = copy_event(&self.steps.followed.placed)
            lines.append(describe(event))
            task.data.as_ints[at] = event.task
            time.data.as_doubles[at] = <double><int64_t>(event.event.time - self.start)
            name.data.as_ints[at] = self.name_place(event, event.event)
            target.data.as_ints[at] = self.targets.setdefault(self.steps.target, len(self.targets))
            traits.data.as_ints[at] = self.review(event, event.event)
            at += 1
        for column in task, time, name, target, traits:
            resize_smart(column, at)
        return lines

    cdef object name_place(self, event, const od_event *header):
        key = <int>header.kind << 16 | header.number
        place = self.name_places.get(key)
        if place is None:
            place = self.names.setdefault((event.kind, event.name), len(self.names))
            self.name_places[key] = place
        return place

    cdef int review(self, event, const od_event *header) except -1:
        """Return its traits, and note the command that it starts."""
        if not self.steps.followed.row:
            return 0
        cdef int family = self.steps.followed.row.family
        if header.result < 0:
            return FAILED
        if family == OD_EXEC and not header.result:
            self.commands[event.task] = command_line(event)
        if family == OD_READ and header.result:
            # A short read of a file is kept as bytes, like a stream's.
            if self.steps.followed.target_is_file or od_find_item(header, OD_ITEM_RANGE, 0) != NULL:
                return STORED_INPUT
            return INPUT
        return OUTPUT if family == OD_WRITE or family == OD_TRANSFER else 0
