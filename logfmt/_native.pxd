from logfmt.declarations cimport od_event, od_placed, uint32_t, uint64_t


cdef class Event:
    cdef readonly uint64_t number
    cdef readonly uint32_t task
    cdef readonly bytes raw
    cdef const od_event *event  # points into raw


cdef Event copy_event(const od_placed *placed)
