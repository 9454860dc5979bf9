# cython: auto_pickle=False
"""Aligns two sequences of numbers in close to linear time. _align.pyi gives the types.

Values that occur once on each side anchor the alignment. Between anchors, Myers's algorithm finds
the fewest edits, but looks only a bounded number of edits ahead.
"""

from array import array as new_array
from bisect import bisect_left

from cpython.array cimport array
from cpython.exc cimport PyErr_CheckSignals

ctypedef long long number

cdef enum:
    LOOKAHEAD = 48  # edits. The work for each edit grows with it.
    ANCHOR_DEPTH = 3  # how often the stretches between anchors are searched for their own
    ABSENT = -1


cdef struct Side:
    const number *values
    number start, end


cdef struct Run:  # of equal values
    number x, y, length  # It ends before x and y.
    int previous  # the diagonal of the run before the edit that precedes it


def align(exact, alike):
    cdef array a = numbers(exact[0]), b = numbers(exact[1])
    cdef array like_a = numbers(alike[0]), like_b = numbers(alike[1])
    cdef number n = len(a), m = len(b), i, j, after_i = 0, after_j = 0
    if len(like_a) != n or len(like_b) != m:
        raise ValueError("the sequences of one side differ in length")
    cdef array room = numbers([ABSENT]) * n + numbers([m])  # The ends pair up too.
    cdef number *partners = room.data.as_longlongs

    pair(side(a, 0, n), side(b, 0, m), partners, ANCHOR_DEPTH)
    for i in range(n + 1):
        j = partners[i]
        if j != ABSENT:
            pair(side(like_a, after_i, i), side(like_b, after_j, j), partners, ANCHOR_DEPTH)
            after_i, after_j = i + 1, j + 1
    return lay_out(partners, n)


cdef array numbers(values):
    return new_array("q", values)


cdef Side side(array values, number start, number end) noexcept:
    return Side(values.data.as_longlongs, start, end)


cdef tuple lay_out(const number *partners, number count):
    cdef array left = numbers([ABSENT]) * (count + partners[count] + 1), right = left[:]
    cdef number i, j = 0, row = 0
    for i in range(count + 1):
        while j <= partners[i]:
            right.data.as_longlongs[row] = j
            row += j < partners[i]
            j += 1
        left.data.as_longlongs[row] = i
        row += 1
    del left[row - 1:], right[row - 1:]
    return left, right


cdef dict places_in(Side side):
    """The place of each value, or ABSENT for one that is there more than once."""
    cdef dict places = {}
    cdef number i
    for i in range(side.start, side.end):
        value = side.values[i]
        places[value] = ABSENT if value in places else i
    return places


cdef int pair(Side a, Side b, number *partners, int depth) except -1:
    """Pair up a long common subsequence."""
    cdef number i, j
    while a.start < a.end and b.start < b.end and a.values[a.start] == b.values[b.start]:
        partners[a.start] = b.start
        a.start, b.start = a.start + 1, b.start + 1
    if a.start == a.end or b.start == b.end:
        return 0

    PyErr_CheckSignals()
    cdef dict in_a = places_in(a), in_b = places_in(b)
    cdef list once = []
    if depth and a.end - a.start + b.end - b.start > LOOKAHEAD:
        for value, i in in_a.items():
            j = in_b.get(value, ABSENT)
            if i != ABSENT and j != ABSENT:
                once.append((i, j))
    if not once:
        return pair_by_edits(a, b, shared(a, in_b), shared(b, in_a), partners)
    for i, j in longest_rising(once):
        pair(Side(a.values, a.start, i), Side(b.values, b.start, j), partners, depth - 1)
        partners[i] = j
        a.start, b.start = i + 1, j + 1
    return pair(a, b, partners, depth - 1)


cdef array shared(Side side, dict others):
    """What the other side never holds cannot pair, and would only use up the lookahead."""
    cdef array places = numbers([0]) * (side.end - side.start)
    cdef number i, count = 0
    for i in range(side.start, side.end):
        places.data.as_longlongs[count] = i
        count += side.values[i] in others
    del places[count:]
    return places


cdef list longest_rising(list pairs):
    """Return the most pairs whose second members rise, given that the first ones do."""
    cdef list ends = [], lengths = [], chosen = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length:length + 1] = [j]
        lengths.append(length)
    for one, length in zip(reversed(pairs), reversed(lengths)):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(one)
    return chosen[::-1]


cdef int pair_by_edits(Side a, Side b, array in_a, array in_b, number *partners) except -1:
    """Only the places `in_a` and `in_b` take part."""
    cdef const number *xs = in_a.data.as_longlongs
    cdef const number *ys = in_b.data.as_longlongs
    cdef number n = len(in_a), m = len(in_b), i
    # The furthest run on each diagonal that so many edits reach, from all deleted to all added.
    cdef Run fronts[LOOKAHEAD + 1][LOOKAHEAD + 1]
    cdef Run run, end = Run(0, 0, 0, 0)
    cdef int edits, diagonal
    cdef bint has_ended

    while end.x < n and end.y < m:
        has_ended = False
        for edits in range(LOOKAHEAD + 1):
            for diagonal in range(edits + 1):
                run = after_edit(fronts[edits - 1], edits, diagonal) if edits else end
                run.length = 0
                while run.x < n and run.y < m and a.values[xs[run.x]] == b.values[ys[run.y]]:
                    run.x, run.y, run.length = run.x + 1, run.y + 1, run.length + 1
                fronts[edits][diagonal] = run
                has_ended |= run.x >= n and run.y >= m
            if has_ended:
                break
        diagonal = furthest(fronts[edits], edits, n, m)
        end = fronts[edits][diagonal]
        for edits in range(edits, -1, -1):
            run = fronts[edits][diagonal]
            for i in range(1, run.length + 1):
                partners[xs[run.x - i]] = ys[run.y - i]
            diagonal = run.previous
    return 0


cdef Run after_edit(const Run *front, int edits, int diagonal) noexcept:
    if diagonal < edits and (not diagonal or front[diagonal].x >= front[diagonal - 1].x):
        return Run(front[diagonal].x + 1, front[diagonal].y, 0, diagonal)
    return Run(front[diagonal - 1].x, front[diagonal - 1].y + 1, 0, diagonal - 1)


cdef int furthest(const Run *front, int edits, number n, number m) noexcept:
    """Among equals, head for the diagonal on which both sequences end."""
    cdef number reach, detour, best_reach = -1, best_detour = 0
    cdef int diagonal, best = 0
    for diagonal in range(edits + 1):
        reach = min(front[diagonal].x, n) + min(front[diagonal].y, m)
        detour = abs((n - front[diagonal].x) - (m - front[diagonal].y))
        if reach > best_reach or (reach == best_reach and detour < best_detour):
            best, best_reach, best_detour = diagonal, reach, detour
    return best
