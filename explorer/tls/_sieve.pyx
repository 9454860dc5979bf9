# cython: auto_pickle=False
"""Finds the places in memory that could hold a secret. _sieve.pyi gives the types."""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

cdef enum:
    WINDOW = 32
    MARGIN = 16
    SLOT_BITS = 22

# Of 32 random bytes, fewer than one draw in a million falls outside each of these bounds.
cdef enum:
    MAX_ZEROS = 4
    MIN_HIGH = 3
    MIN_DISTINCT = 21

cdef uint64_t ONES = 0x0101010101010101, LOW = 0x7f7f7f7f7f7f7f7f


cdef struct Sighting:
    uint32_t tag, moment


cdef inline uint64_t load(const uint8_t *at) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, at, sizeof(word))
    return word


cdef inline bint looks_random(const uint8_t *at) noexcept nogil:
    cdef uint64_t word, zeros = 0, high = 0, bit
    cdef uint64_t seen[4]
    cdef int i, distinct = 0
    for i in range(0, WINDOW, 8):
        word = load(at + i)
        if not <uint32_t>word or not word >> 32:
            return False
        zeros += ~(((word & LOW) + LOW) | word) >> 7 & ONES
        high += word >> 7 & ONES
    if zeros * ONES >> 56 > MAX_ZEROS or not MIN_HIGH <= high * ONES >> 56 <= WINDOW - MIN_HIGH:
        return False
    seen[0] = seen[1] = seen[2] = seen[3] = 0
    for i in range(WINDOW):
        bit = <uint64_t>1 << (at[i] & 63)
        distinct += not seen[at[i] >> 6] & bit
        seen[at[i] >> 6] |= bit
    return distinct >= MIN_DISTINCT


cdef inline bint lies_in(
    const uint8_t *at, Py_ssize_t size, const uint8_t *around, const uint8_t *mask
) noexcept nogil:
    cdef int i
    for i in range(0, MARGIN, 8):
        if (load(at - MARGIN + i) ^ load(around + i)) & load(mask + i):
            return False
        if (load(at + size + i) ^ load(around + MARGIN + i)) & load(mask + MARGIN + i):
            return False
    return True


cdef class Sieve:
    cdef Sighting *sightings

    def __cinit__(self):
        self.sightings = <Sighting *>calloc(1 << SLOT_BITS, sizeof(Sighting))
        if not self.sightings:
            raise MemoryError

    def __dealloc__(self):
        free(self.sightings)

    cdef inline uint32_t first_seen(self, const uint8_t *at, uint32_t now) noexcept nogil:
        cdef uint64_t digest = (load(at) ^ load(at + 12) ^ load(at + 24)) * 0x9e3779b97f4a7c15ull
        cdef Sighting *slot = self.sightings + (digest >> (64 - SLOT_BITS))
        if slot.tag != <uint32_t>(digest >> 8):
            slot[0] = Sighting(<uint32_t>(digest >> 8), now)
        return slot.moment

    def runs(
        self, bytes data, Py_ssize_t size, Py_ssize_t first, Py_ssize_t step, bytes around,
        bytes mask, uint32_t since, uint32_t now,
    ):
        if first < MARGIN or step < 1 or size < WINDOW or not len(around) == len(mask) == 2 * MARGIN:
            raise ValueError
        cdef const uint8_t *base = data
        cdef const uint8_t *wanted = around
        cdef const uint8_t *counted = mask
        cdef Py_ssize_t at = first, last = len(data) - size - MARGIN, count = 0
        found = []
        while at <= last:
            if (
                looks_random(base + at)
                and lies_in(base + at, size, wanted, counted)
                and looks_random(base + at + size - WINDOW)
                and self.first_seen(base + at, now) >= since
            ):
                count += 1
            elif count:
                found.append((count, at - count * step))
                count = 0
            at += step
        if count:
            found.append((count, at - count * step))
        return found
