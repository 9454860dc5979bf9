# cython: auto_pickle=False
"""Loops over each character of recorded text. _text.pyi gives the types."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint32_t
from libc.string cimport memcmp


cdef extern from "Python.h":
    enum:
        PyUnicode_4BYTE_KIND

    bint Py_UNICODE_ISPRINTABLE(uint32_t character)
    str PyUnicode_FromKindAndData(int kind, const void *characters, Py_ssize_t count)


cdef enum:
    LONGEST_ESCAPE = 10
    UNDECODED = 0xDC80  # os.fsdecode puts the 128 bytes that are not UTF-8 from here on.

cdef const char *DIGITS = "0123456789abcdef"


cdef uint32_t *put_code(uint32_t *end, char letter, uint32_t code, int digits) noexcept:
    end[0], end[1] = c"\\", letter
    for i in range(digits):
        end[1 + digits - i] = DIGITS[code >> 4 * i & 15]
    return end + 2 + digits


cdef uint32_t *put(uint32_t *end, uint32_t code, bint in_quotes) noexcept:
    if in_quotes and (code == c"\\" or code == c'"'):
        return put_code(end, code, 0, 0)
    if 0x20 <= code < 0x7F or Py_UNICODE_ISPRINTABLE(code):
        end[0] = code
        return end + 1
    if code == c"\n" or code == c"\r" or code == c"\t":
        return put_code(end, c"n" if code == c"\n" else c"r" if code == c"\r" else c"t", 0, 0)
    if code < 0x80 or UNDECODED <= code < UNDECODED + 128:
        return put_code(end, c"x", code, 2)
    return put_code(end, c"u", code, 4) if code <= 0xFFFF else put_code(end, c"U", code, 8)


cdef str escaped(str text, bint in_quotes):
    cdef uint32_t *start = <uint32_t *>PyMem_Malloc(len(text) * LONGEST_ESCAPE * sizeof(uint32_t))
    cdef uint32_t *end = start
    cdef Py_UCS4 character
    if not start:
        raise MemoryError()
    try:
        for character in text:
            end = put(end, <uint32_t>character, in_quotes)
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, start, end - start)
    finally:
        PyMem_Free(start)


def printable(text):
    return text if text.isprintable() else escaped(str(text), False)


def quoted(data, limit=None, size=0):
    shown = data[:limit]
    text = escaped(shown.decode("utf-8", "surrogateescape"), True)
    return f'"{text}"...' if size > len(shown) or len(data) > len(shown) else f'"{text}"'


cdef class Keywords:
    cdef list words
    cdef bint begins[256][256]

    def __init__(self, words):
        self.words = list(words)
        for word in self.words:
            self.begins[word[0]][word[1]] = True

    def occur_in(self, bytes data not None):
        cdef bytes text = data.lower(), word
        cdef const unsigned char *start = text
        cdef Py_ssize_t at, size = len(text)
        for at in range(size - 1):
            if self.begins[start[at]][start[at + 1]]:
                for word in self.words:
                    if (
                        (<const unsigned char *>word)[0] == start[at]
                        and len(word) <= size - at
                        and not memcmp(start + at, <const char *>word, len(word))
                    ):
                        return True
        return False
