# cython: auto_pickle=False
"""Finds the places in memory that could hold a secret. _sieve.pyi gives the types."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

cdef enum:
    WINDOW = 32
    AROUND = 192
    MIN_LIKENESS = 24  # Of at most 96.
    PAGE = 4096
    SLOT_BITS = 22

# Of 32 random bytes, fewer than one draw in a million falls outside each of these bounds.
cdef enum:
    MAX_ZEROS = 4
    MIN_HIGH = 3
    MIN_DISTINCT = 21

MARGIN = AROUND

cdef uint64_t ONES = 0x0101010101010101, LOW = 0x7f7f7f7f7f7f7f7f, ODD = 0x9e3779b97f4a7c15


cdef struct Sighting:
    uint32_t tag, moment


cdef struct Scan:
    const uint8_t *base
    Py_ssize_t at, last, size, step
    uint32_t since, now


cdef inline uint64_t load(const uint8_t *at) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, at, sizeof(word))
    return word


cdef inline uint64_t mixed(uint64_t state, uint64_t word) noexcept nogil:
    state = (state ^ word) * ODD
    return state ^ state >> 32


cdef uint64_t digest_of(const uint8_t *at, Py_ssize_t length) noexcept nogil:
    """It may read 31 bytes more."""
    cdef uint64_t a = 1, b = 2, c = 3, d = 4
    cdef Py_ssize_t i
    for i in range(0, length, 32):
        a, b = mixed(a, load(at + i)), mixed(b, load(at + i + 8))
        c, d = mixed(c, load(at + i + 16)), mixed(d, load(at + i + 24))
    return mixed(mixed(mixed(a, b), c), d)


cdef inline uint64_t zero_bytes(uint64_t word) noexcept nogil:
    """Each byte of the result is 1 or 0."""
    return ~(((word & LOW) + LOW) | word) >> 7 & ONES


cdef inline bint looks_random(const uint8_t *at) noexcept nogil:
    cdef uint64_t word, zeros = 0, high = 0, bit
    cdef uint64_t seen[4]
    cdef int i, distinct = 0
    for i in range(0, WINDOW, 8):
        word = load(at + i)
        if not <uint32_t>word or not word >> 32:
            return False
        zeros += zero_bytes(word)
        high += word >> 7 & ONES
    if zeros * ONES >> 56 > MAX_ZEROS or not MIN_HIGH <= high * ONES >> 56 <= WINDOW - MIN_HIGH:
        return False
    seen[0] = seen[1] = seen[2] = seen[3] = 0
    for i in range(WINDOW):
        bit = <uint64_t>1 << (at[i] & 63)
        distinct += not seen[at[i] >> 6] & bit
        seen[at[i] >> 6] |= bit
    return distinct >= MIN_DISTINCT


cdef inline bint is_noise(uint64_t word) noexcept nogil:
    return word & ~LOW and zero_bytes(word) * ONES >> 56 < 2


cdef inline int likeness(const uint8_t *one, const uint8_t *other) noexcept nogil:
    """Of one margin: 2 for equal words or two of noise, 1 for two such as pointers or counts."""
    cdef int i, score = 0
    cdef uint64_t a, b
    for i in range(0, AROUND, 8):
        a, b = load(one + i), load(other + i)
        if a == b:
            score += 2
        elif a and b and is_noise(a) == is_noise(b):
            score += 1 + is_noise(a)
    return score


cdef inline bint is_new(Sighting *table, uint64_t digest, const Scan *scan) noexcept nogil:
    digest *= ODD
    cdef Sighting *slot = table + (digest >> (64 - SLOT_BITS))
    if slot.tag != <uint32_t>(digest >> 8):
        slot[0] = Sighting(<uint32_t>(digest >> 8), scan.now)
    return slot.moment >= scan.since


cdef class Sieve:
    # Pages have a table of their own, so that much random data does not push them out.
    cdef Sighting *values
    cdef Sighting *pages

    def __cinit__(self):
        self.values = <Sighting *>calloc(2 << SLOT_BITS, sizeof(Sighting))
        if not self.values:
            raise MemoryError
        self.pages = self.values + (1 << SLOT_BITS)

    def __dealloc__(self):
        free(self.values)

    cdef Py_ssize_t advance(self, Scan *scan) noexcept nogil:
        """The next offset that passes, or -1. Most pages are as they were, and are skipped."""
        cdef Py_ssize_t at, length
        cdef const uint8_t *value
        while scan.at <= scan.last:
            at, value = scan.at, scan.base + scan.at
            if not at & (PAGE - 1):
                length = min(scan.last - at, PAGE - 1) + scan.size
                if not is_new(self.pages, digest_of(value, length), scan):
                    scan.at += PAGE
                    continue
            scan.at += scan.step
            if (
                looks_random(value)
                and (scan.size == WINDOW or looks_random(value + scan.size - WINDOW))
                and is_new(self.values, load(value) ^ load(value + 24), scan)
            ):
                return at
        return -1

    def runs(self, bytes data, size, step, since, now):
        cdef Scan scan = new_scan(data, size, step, since, now)
        cdef Py_ssize_t first = self.advance(&scan), count, following
        found = []
        while first >= 0:
            count, following = 1, self.advance(&scan)
            while following == first + count * scan.step:
                count, following = count + 1, self.advance(&scan)
            found.append((count, first))
            first = following
        return found

    def lookalikes(self, bytes data, size, step, since, now, bytes models):
        cdef Scan scan = new_scan(data, size, step, since, now)
        cdef const uint8_t *margins = models
        cdef const uint8_t *model
        cdef Py_ssize_t at = self.advance(&scan), i
        cdef int best, score
        found = []
        while at >= 0:
            best = 0
            for i in range(len(models) // (2 * AROUND)):
                model = margins + 2 * AROUND * i
                score = likeness(scan.base + at - AROUND, model)
                score += likeness(scan.base + at + scan.size, model + AROUND)
                best = max(best, score)
            if best >= MIN_LIKENESS:
                found.append((best, at))
            at = self.advance(&scan)
        return found


cdef Scan new_scan(bytes data, Py_ssize_t size, Py_ssize_t step, uint32_t since, uint32_t now):
    if step < 1 or size < WINDOW:
        raise ValueError(f"cannot look for {size} bytes in steps of {step}")
    cdef const uint8_t *start = data
    return Scan(start + AROUND, 0, len(data) - size - 2 * AROUND, size, step, since, now)
