cimport cython
from libc.stdint cimport uint32_t

from logfmt.declarations cimport od_placed, od_problem, od_row


cdef extern from "explorer/plan/planner/follower.h" nogil:
    enum:
        OD_MAX_ARGS, PATH_MAX

    struct od_planner:
        pass

    struct od_followed:
        od_placed placed
        const od_row *row
        uint32_t key
        char names[OD_MAX_ARGS][PATH_MAX]
        char target[PATH_MAX]
        bint target_is_file


@cython.final
@cython.no_gc
cdef class Steps:
    cdef object log
    cdef od_planner *planner
    cdef od_problem problem
    cdef od_followed followed
    cdef int status

    cdef int advance(self) except -1 nogil
