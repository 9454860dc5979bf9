# cython: auto_pickle=False
"""The part of describing a call that is done for each event. _lines.pyi gives the types."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memchr

from logfmt.declarations cimport od_event, od_event_args, od_find_item, od_item, od_item_data
from overdub.explorer.model._text cimport Text
from overdub.logfmt._native cimport Event

from overdub.explorer.model.masking import quote


cdef extern from "logfmt/format.h":
    enum:
        OD_ITEM_INPUT, OD_ITEM_OUTPUT, OD_ITEM_SENT, OD_ITEM_RANGE, OD_SLOT_DATA, OD_SLOT_OTHER

    struct od_sent:
        pass


cdef extern from "kernel/core/table.h":
    enum:
        OD_EXEC


cdef extern from "fcntl.h":
    enum:
        AT_FDCWD


cdef enum:
    LISTING_SIZE = 1 << 15  # characters


cpdef enum Style:
    INT, LONG, DESCRIPTOR, ADDRESS, TEXT, SENT, RECEIVED, TIMESPEC, TIMEVAL, BY_VALUE, BY_EVENT


def place(Event event not None, uint64_t start):
    cdef Text text = Text()
    add_place(text, event, start)
    return text.take()


cdef int add_place(Text text, Event event, uint64_t start) except -1:
    cdef int64_t elapsed = event.event.time - start
    cdef uint64_t micros = (<uint64_t>abs(elapsed) + 500) // 1000
    text.add_digits(event.number, 10, 7, c" ")
    text.add_ascii("   -" if elapsed < 0 else " ")
    text.add_digits(micros // 1000000, 10, 1 if elapsed < 0 else 4, c" ")
    text.add_ascii(".")
    text.add_digits(micros % 1000000, 10, 6, c"0")
    text.add_ascii(" ")
    text.add_digits(event.task, 10, 3, c" ")
    return text.add_ascii("  ")


cdef class Lines:
    cdef readonly object steps
    cdef readonly Py_ssize_t preview
    cdef readonly bint show_secrets
    cdef object name_of
    cdef dict forms
    cdef Text text

    def __init__(self, steps, preview, show_secrets):
        self.steps, self.name_of, self.show_secrets = steps, steps.name, show_secrets
        self.preview = min(preview, 1 << 40)
        self.forms, self.text = {}, Text()

    def describe(self, Event event not None):
        self.text.count = 0
        self.add_event(event)
        return self.text.take()

    def listing(self, events, uint64_t start):
        self.text.count = 0
        for event in events:
            if self.text.count:
                self.text.add_ascii("\n")
            add_place(self.text, event, start)
            self.add_event(event)
            if self.text.count > LISTING_SIZE:
                break
        return self.text.take()

    cdef int add_event(self, Event event) except -1:
        cdef const od_event *call = event.event
        cdef const char *separator = ""
        cdef int index, style
        row = event.row
        if row is None or (call.result == 0 and <int>row.family == OD_EXEC):
            return self.text.add(self.other(event))
        key = <size_t><void *>row << 16 | call.number  # Rows are never freed.
        form = self.forms.get(key)
        if form is None:
            form = self.forms[key] = self.form(event)
        name, arguments, is_count = <tuple>form
        self.text.add(name)
        self.text.add_ascii("(")
        for index, style, function in <tuple>arguments:
            if index < call.arg_count:
                self.text.add_ascii(separator)
                self.add_argument(event, call, index, style, function)
                separator = ", "
        self.text.add_ascii(") = ")
        if call.result >= 0 and is_count:
            return self.text.add_signed(call.result)
        return self.text.add(self.result(event))

    cdef int add_argument(self, event, const od_event *call, int at, int style, function) except -1:
        cdef uint64_t value = od_event_args(call)[at]
        if style == INT or style == LONG:
            return self.text.add_signed(<int32_t>value if style == INT else <int64_t>value)
        if style == BY_VALUE:
            return self.text.add(function(value))
        if style == DESCRIPTOR:
            return self.add_descriptor(at, <int32_t>value)
        cdef Py_ssize_t before = self.text.count
        self.add_contents(event, call, at, style, function)
        if self.text.count > before:
            return 0
        self.text.add_ascii("0x" if value else "NULL")
        return self.text.add_digits(value, 16, 0, 0) if value else 0

    cdef int add_descriptor(self, int index, int fd) except -1:
        if fd == AT_FDCWD:
            return self.text.add_ascii("AT_FDCWD")
        self.text.add_signed(fd)
        if name := self.name_of(index):
            self.text.add_ascii("<")
            self.text.add_escaped(name, False)
            self.text.add_ascii(">")
        return 0

    cdef int add_contents(self, event, const od_event *call, int at, int style, function) except -1:
        """Add what a pointer refers to, if the recording holds that."""
        cdef const od_item *item
        if style == TEXT:
            item = od_find_item(call, OD_ITEM_INPUT, at)
            if item:
                self.text.add_quoted(data_of(item), item.size, False)
        elif style == SENT:
            item = od_find_item(call, OD_ITEM_SENT, 0)
            if item:
                self.add_buffer(data_of(item)[sizeof(od_sent):item.size], call.result)
        elif style == RECEIVED:
            data = self.received(event, call)
            if data or not call.result:
                self.add_buffer(data or b"", call.result)
        elif style == TIMESPEC or style == TIMEVAL:
            item = od_find_item(call, OD_ITEM_OUTPUT, OD_SLOT_OTHER)
            if item and item.size >= 2 * sizeof(uint64_t):
                self.add_time(<const uint64_t *>data_of(item), 9 if style == TIMESPEC else 6)
        elif style == BY_EVENT:
            self.text.add(function(event, at) or "")
        return 0

    cdef bytes received(self, event, const od_event *call):
        if od_find_item(call, OD_ITEM_RANGE, 0):
            return self.stored(event)
        cdef const od_item *item = od_find_item(call, OD_ITEM_OUTPUT, OD_SLOT_DATA)
        return data_of(item)[:min(item.size, self.preview)] if item else None

    cdef int add_time(self, const uint64_t *fields, int digits) except -1:
        self.text.add_ascii("{")
        self.text.add_digits(fields[0], 10, 0, 0)
        self.text.add_ascii(".")
        self.text.add_digits(fields[1], 10, digits, c"0")
        return self.text.add_ascii("}")

    cdef int add_buffer(self, bytes data, int64_t size) except -1:
        """Show less of binary data, where most bytes take four characters."""
        cdef Py_ssize_t shown = min(len(data), self.preview)
        if memchr(<const char *>data, 0, shown):
            shown = min(shown, self.preview // 4)
        size = max(size, len(data))
        if not self.show_secrets:
            data = quote(data, 0, self.preview, False)
        return self.text.add_quoted(data, min(shown, len(data)), size > shown)


cdef inline const char *data_of(const od_item *item) noexcept:
    return <const char *>od_item_data(item)
