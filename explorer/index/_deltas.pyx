# cython: auto_pickle=False
"""A column as it is stored. _deltas.pyi gives the types."""

from cpython.array cimport array


def deltas(array values not None):
    cdef Py_ssize_t at
    if values.typecode == "i":
        for at in range(len(values) - 1, 0, -1):
            values.data.as_uints[at] -= values.data.as_uints[at - 1]
    elif values.typecode == "d":
        for at in range(len(values) - 1, 0, -1):
            values.data.as_doubles[at] -= values.data.as_doubles[at - 1]
    else:
        raise TypeError(f"a column cannot be of type {values.typecode}")
