# cython: auto_pickle=False
"""Loops over each character of recorded text. _text.pyi gives the types."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcmp, strlen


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


cdef inline uint32_t *put(uint32_t *end, uint32_t code, bint in_quotes) noexcept:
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


@cython.final
cdef class Text:
    """A string that is built in pieces."""

    def __dealloc__(self):
        PyMem_Free(self.characters)

    cdef uint32_t *reserve(self, Py_ssize_t more) except NULL:
        """Return the end, with room behind it."""
        cdef Py_ssize_t room = 2 * (self.count + more) + 1
        cdef void *grown
        if self.count + more >= self.room:
            grown = PyMem_Realloc(self.characters, room * sizeof(uint32_t))
            if not grown:
                raise MemoryError()
            self.characters, self.room = <uint32_t *>grown, room
        return self.characters + self.count

    cdef int add(self, str text) except -1:
        cdef uint32_t *end = self.reserve(len(text))
        cdef Py_UCS4 character
        for character in text:
            end[0] = <uint32_t>character
            end += 1
        self.count += len(text)
        return 0

    cdef int add_ascii(self, const char *text) except -1:
        cdef Py_ssize_t i, size = strlen(text)
        cdef uint32_t *end = self.reserve(size)
        for i in range(size):
            end[i] = text[i]
        self.count += size
        return 0

    cdef int add_digits(self, uint64_t number, int base, int width, char fill) except -1:
        cdef char digits[24]
        cdef int start = sizeof(digits) - 1
        digits[start] = 0
        while number or not digits[start]:
            start -= 1
            digits[start] = DIGITS[number & 15 if base == 16 else number % 10]
            number = number >> 4 if base == 16 else number // 10
        while start + width >= <int>sizeof(digits):
            start -= 1
            digits[start] = fill
        return self.add_ascii(digits + start)

    cdef int add_signed(self, int64_t number) except -1:
        if number < 0:
            self.add_ascii("-")
        return self.add_digits(-<uint64_t>number if number < 0 else <uint64_t>number, 10, 0, 0)

    cdef int add_escaped(self, str text, bint in_quotes) except -1:
        cdef uint32_t *end = self.reserve(len(text) * LONGEST_ESCAPE)
        cdef Py_UCS4 character
        for character in text:
            end = put(end, <uint32_t>character, in_quotes)
        self.count = end - self.characters
        return 0

    cdef int add_quoted(self, const char *data, Py_ssize_t size, bint is_cut) except -1:
        self.add_ascii('"')
        self.add_escaped(data[:size].decode("utf-8", "surrogateescape"), True)
        return self.add_ascii('"...' if is_cut else '"')

    cdef str take(self):
        """Return it, and begin again."""
        cdef Py_ssize_t count = self.count
        self.count = 0
        return PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, self.reserve(0), count)


def printable(text):
    if text.isprintable():
        return text
    cdef Text escaped = Text()
    escaped.add_escaped(str(text), False)
    return escaped.take()


def quoted(data, limit=None, size=0):
    cdef bytes shown = bytes(data[:limit])
    cdef Text text = Text()
    text.add_quoted(shown, len(shown), max(size, len(data)) > len(shown))
    return text.take()


cdef class Keywords:
    cdef list lists  # of words that begin with the same two bytes
    cdef unsigned short begins[256][256]  # a place in `lists`, or 0

    def __init__(self, words):
        self.lists = [[]]
        for word in words:
            if not self.begins[word[0]][word[1]]:
                self.begins[word[0]][word[1]] = len(self.lists)
                self.lists.append([])
            self.lists[self.begins[word[0]][word[1]]].append(word)

    def occur_in(self, bytes data not None):
        cdef bytes text = data.lower(), word
        cdef const unsigned char *start = text
        cdef Py_ssize_t at, size = len(text), place
        for at in range(size - 1):
            if place := self.begins[start[at]][start[at + 1]]:
                for word in <list>self.lists[place]:
                    if len(word) <= size - at and not memcmp(start + at, <char *>word, len(word)):
                        return True
        return False
