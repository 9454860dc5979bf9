# cython: auto_pickle=False
"""The part of describing a call that is done for each event. _lines.pyi gives the types."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdio cimport snprintf
from libc.string cimport memchr, memset

from logfmt.declarations cimport od_event, od_event_args, od_find_item, od_item, od_item_data

from overdub.explorer.model.masking import quote
from overdub.explorer.model.text import printable, quoted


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


cpdef enum Style:
    INT, LONG, DESCRIPTOR, ADDRESS, TEXT, SENT, RECEIVED, TIMESPEC, TIMEVAL, BY_VALUE, BY_EVENT


cdef bytes item_bytes(const od_event *event, int type, int slot, size_t start=0, size_t most=-1):
    cdef const od_item *item = od_find_item(event, type, slot)
    if not item:
        return None
    return (<const char *>od_item_data(item))[min(start, item.size):min(most, item.size)]


cdef str time_text(const od_event *event, int digits):
    cdef const od_item *item = od_find_item(event, OD_ITEM_OUTPUT, OD_SLOT_OTHER)
    cdef const unsigned long long *fields
    cdef char text[48]
    if not item or item.size < 2 * sizeof(fields[0]):
        return None
    fields = <const unsigned long long *>od_item_data(item)
    snprintf(text, sizeof(text), "{%llu.%0*llu}", fields[0], digits, fields[1])
    return text.decode("ascii")


def place(event, uint64_t start):
    cdef int64_t elapsed = <uint64_t>event.time - start
    cdef uint64_t number = event.number, task = event.task, micros = (abs(elapsed) + 500) // 1000
    cdef char text[80]
    cdef char *end = text + sizeof(text)
    memset(text, c" ", sizeof(text))
    cdef char *at = put(end - 2, task, 3, c" ", False) - 1
    at = put(at, micros % 1000000, 6, c"0", False) - 1
    at[0] = c"."
    at = put(at, micros // 1000000, 4, c" ", elapsed < 0) - 1
    at = put(at, number, 7, c" ", False)
    return at[:end - at].decode("ascii")


cdef char *put(char *end, uint64_t number, int width, char fill, bint is_negative) noexcept:
    """Write a number so that it ends at `end`, and return its start."""
    cdef char *at = end
    while number or at == end:
        at -= 1
        at[0], number = c"0" + number % 10, number // 10
    if is_negative:
        at -= 1
        at[0] = c"-"
    while end - at < width:
        at -= 1
        at[0] = fill
    return at


cdef class Lines:
    cdef readonly object steps
    cdef readonly Py_ssize_t preview
    cdef readonly bint show_secrets
    cdef dict forms

    def __init__(self, steps, preview, show_secrets):
        self.steps, self.show_secrets = steps, show_secrets
        self.preview = min(preview, 1 << 40)
        self.forms = {}

    def describe(self, event):
        cdef bytes raw = event.raw
        cdef const od_event *call = <const od_event *><const char *>raw
        cdef int index, style
        row = event.row
        if row is None or (call.result == 0 and <int>row.family == OD_EXEC):
            return self.other(event)
        key = <size_t><void *>row << 16 | call.number  # Rows are never freed.
        form = self.forms.get(key)
        if form is None:
            form = self.forms[key] = self.form(event)
        name, arguments, is_count = <tuple>form
        texts = [
            self.argument(event, call, index, style, function)
            for index, style, function in <tuple>arguments
            if index < call.arg_count
        ]
        outcome = f"{call.result}" if call.result >= 0 and is_count else self.result(event)
        return f"{name}({', '.join(texts)}) = {outcome}"

    cdef str argument(self, event, const od_event *call, int index, int style, function):
        cdef uint64_t value = od_event_args(call)[index]
        cdef str text = None
        if style == INT:
            return f"{<int32_t>value}"
        if style == LONG:
            return f"{<int64_t>value}"
        if style == BY_VALUE:
            return function(value)
        if style == DESCRIPTOR:
            return self.descriptor(index, <int32_t>value)
        if style == TEXT:
            data = item_bytes(call, OD_ITEM_INPUT, index)
            text = None if data is None else quoted(data)
        elif style == SENT:
            text = self.buffer(item_bytes(call, OD_ITEM_SENT, 0, sizeof(od_sent)), call.result)
        elif style == RECEIVED:
            text = self.received(event, call)
        elif style == TIMESPEC or style == TIMEVAL:
            text = time_text(call, 9 if style == TIMESPEC else 6)
        elif style == BY_EVENT:
            text = function(event, index)
        return text or (f"0x{value:x}" if value else "NULL")

    cdef str descriptor(self, int index, int fd):
        if fd == AT_FDCWD:
            return "AT_FDCWD"
        name = self.steps.name(index)
        return f"{fd}<{printable(name)}>" if name else f"{fd}"

    cdef str received(self, event, const od_event *call):
        if od_find_item(call, OD_ITEM_RANGE, 0):
            data = self.stored(event)
        else:
            data = item_bytes(call, OD_ITEM_OUTPUT, OD_SLOT_DATA, 0, self.preview)
        return self.buffer(data or b"", call.result) if data or not call.result else None

    cdef str buffer(self, bytes data, int64_t size):
        """Show less of binary data, where most bytes take four characters."""
        cdef Py_ssize_t limit = self.preview
        if data is None:
            return None
        if memchr(<const char *>data, 0, min(len(data), limit)):
            limit //= 4
        if not self.show_secrets:
            data = quote(data, 0, self.preview, False) + data[self.preview:]
        return quoted(data, limit, size)
