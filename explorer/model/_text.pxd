cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t


@cython.final
cdef class Text:
    cdef uint32_t *characters
    cdef Py_ssize_t count, room

    cdef uint32_t *reserve(self, Py_ssize_t more) except NULL
    cdef int add(self, str text) except -1
    cdef int add_ascii(self, const char *text) except -1
    cdef int add_digits(self, uint64_t number, int base, int width, char fill) except -1
    cdef int add_signed(self, int64_t number) except -1
    cdef int add_escaped(self, str text, bint in_quotes) except -1
    cdef int add_quoted(self, const char *data, Py_ssize_t size, bint is_cut) except -1
    cdef str take(self)
