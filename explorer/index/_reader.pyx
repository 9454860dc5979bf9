# cython: auto_pickle=False
"""Fills an index's columns. _reader.pyi gives the types."""

from libc.stdint cimport int64_t, uint64_t

from logfmt.declarations cimport od_event, od_find_item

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
    cdef object describer, steps
    cdef uint64_t start

    def __init__(self, describer, start):
        self.describer, self.steps, self.start = describer, describer.steps, start
        self.columns = Columns()
        self.names, self.targets, self.commands, self.name_places = {}, {"": 0}, {}, {}

    def take(self, Py_ssize_t count):
        cdef list lines = [], tasks = [], times = [], names = [], targets = [], traits = []
        cdef const od_event *header
        cdef bytes raw
        describe = self.describer.describe
        for event in self.steps:
            raw = event.raw
            header = <const od_event *><const char *>raw
            lines.append(describe(event))
            tasks.append(event.task)
            times.append(<double><int64_t>(header.time - self.start))
            names.append(self.name_place(event, header))
            targets.append(self.targets.setdefault(self.steps.target, len(self.targets)))
            traits.append(self.review(event, header))
            if len(lines) == count:
                break
        self.columns.task.fromlist(tasks)
        self.columns.time.fromlist(times)
        self.columns.name.fromlist(names)
        self.columns.target.fromlist(targets)
        self.columns.traits.fromlist(traits)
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
        row = event.row
        if row is None:
            return 0
        cdef int family = row.family
        if header.result < 0:
            return FAILED
        if family == OD_EXEC and not header.result:
            self.commands[event.task] = command_line(event)
        if family == OD_READ and header.result:
            # A short read of a file is kept as bytes, like a stream's.
            if self.steps.target_is_file or od_find_item(header, OD_ITEM_RANGE, 0) != NULL:
                return STORED_INPUT
            return INPUT
        return OUTPUT if family == OD_WRITE or family == OD_TRANSFER else 0
