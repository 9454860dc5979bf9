# cython: auto_pickle=False
"""The records of a spool. _records.pyi gives the types.

The file is read and not mapped. An object's records lie far apart, and each would cost a fault.
"""

import os
from array import array as new_array

cimport cython
from cpython.array cimport array, resize_smart
from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy
from posix.unistd cimport close


cdef extern from "kernel/abi/control.h":
    struct od_spooled:
        uint32_t object, size, input
        uint64_t offset


cdef enum:
    NEARBY = 2 << 10  # bytes that are read with a record, for those that follow it
    ONWARDS = 256 << 10  # likewise, on the way through all


@cython.final
cdef class Records:
    cdef int fd
    cdef uint64_t size, start
    cdef bytes window  # the file's bytes from `start` on

    def __cinit__(self, path):
        self.fd, self.window = -1, b""
        self.fd = os.open(path, os.O_RDONLY)
        self.size = os.fstat(self.fd).st_size

    def __dealloc__(self):
        if self.fd >= 0:
            close(self.fd)

    cdef bytes span(self, uint64_t place, uint64_t size, uint64_t ahead):
        cdef uint64_t start = self.start
        cdef bytes window = self.window
        if place < start or place + size > start + len(window):
            if size > ahead:
                return self.read(place, size, size)
            start, window = place, self.read(place, size, ahead)
            self.start, self.window = start, window
        return (<const char *>window)[place - start:place - start + size]

    cdef bytes read(self, uint64_t place, uint64_t least, uint64_t most):
        cdef bytes data = os.pread(self.fd, most, place)
        while <uint64_t>len(data) < least:
            if not (more := os.pread(self.fd, least - len(data), place + len(data))):
                raise EOFError("the spool has shrunk")
            data += more
        return data

    cdef int load(self, od_spooled *record, uint64_t place, uint64_t ahead) except -1:
        cdef bytes raw = self.span(place, sizeof(od_spooled), ahead)
        memcpy(record, <const char *>raw, sizeof(od_spooled))
        return 0

    def places(self):
        cdef dict found = {}
        cdef uint64_t place = 0
        cdef od_spooled record
        cdef array own
        while place + sizeof(record) <= self.size:
            self.load(&record, place, ONWARDS)
            if place + sizeof(record) + record.size > self.size:
                break
            if (own := found.get(record.object)) is None:
                own = found[record.object] = new_array("Q")
            resize_smart(own, len(own) + 1)
            own.data.as_ulonglongs[len(own) - 1] = place
            place += sizeof(record) + (<uint64_t>record.size + 7) // 8 * 8
        return found

    def header(self, uint64_t place):
        cdef od_spooled record
        self.load(&record, place, NEARBY)
        return record.offset, record.size, record.input

    def data(self, uint64_t place):
        cdef od_spooled record
        self.load(&record, place, NEARBY)
        return self.span(place + sizeof(record), record.size, NEARBY)

    def writes(self, array places not None, Py_ssize_t first, uint64_t start, uint64_t end):
        cdef od_spooled record
        cdef uint64_t place, skipped, size
        cdef Py_ssize_t at
        for at in range(first, len(places)):
            if start >= end:
                break
            place = places.data.as_ulonglongs[at]
            self.load(&record, place, NEARBY)
            if record.offset <= start and (skipped := start - record.offset) < record.size:
                size = min(record.size - skipped, end - start)
                yield record.input, self.span(place + sizeof(record) + skipped, size, NEARBY)
                start += size
        return start
