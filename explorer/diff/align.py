"""Aligns two sequences of numbers in close to linear time.

Values that occur once on each side anchor the alignment. Between anchors, Myers's algorithm finds
the fewest edits, but looks only a bounded number of edits ahead.
"""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

Pair = tuple[int, int]

_LOOKAHEAD = 48
"""Edits. The work for each edit grows with it."""
_ANCHOR_DEPTH = 3
"""How often the stretches between anchors are searched for anchors of their own."""


def align(
    exact: tuple[Sequence[int], Sequence[int]], alike: tuple[Sequence[int], Sequence[int]]
) -> Iterator[Pair]:
    """Yield rising pairs of indexes: those equal in `exact`, and between them in `alike`."""
    everything = range(len(exact[0])), range(len(exact[1]))
    for left, right, pair in gaps(_common(*exact, *everything), *everything):
        yield from _common(*alike, left, right)
        if pair:
            yield pair


def gaps(
    pairs: Iterable[Pair], left: range, right: range
) -> Iterator[tuple[range, range, Pair | None]]:
    """Yield the unpaired indexes before each pair with that pair, then those after the last."""
    i, j = left.start, right.start
    for pair in pairs:
        yield range(i, pair[0]), range(j, pair[1]), pair
        i, j = pair[0] + 1, pair[1] + 1
    yield range(i, left.stop), range(j, right.stop), None


def _common(
    a: Sequence[int], b: Sequence[int], left: range, right: range, depth: int = _ANCHOR_DEPTH
) -> Iterator[Pair]:
    """Yield a long common subsequence of `a` within `left` and `b` within `right`."""
    i, j = left.start, right.start
    while i < left.stop and j < right.stop and a[i] == b[j]:
        yield i, j
        i, j = i + 1, j + 1
    left, right = range(i, left.stop), range(j, right.stop)
    if not left or not right:
        return

    in_a, in_b = Counter(a[i : left.stop]), Counter(b[j : right.stop])
    is_long = len(left) + len(right) > _LOOKAHEAD
    once = {value for value, n in in_a.items() if n == 1 == in_b[value]} if is_long else set()
    if once and depth:
        places = {b[j]: j for j in right if b[j] in once}
        anchors = _longest_rising([(i, places[a[i]]) for i in left if a[i] in once])
        for inner_left, inner_right, anchor in gaps(anchors, left, right):
            yield from _common(a, b, inner_left, inner_right, depth - 1)
            if anchor:
                yield anchor
        return

    # What the other side never holds cannot pair, and would only use up the lookahead.
    xs, ys = [i for i in left if a[i] in in_b], [j for j in right if b[j] in in_a]
    for x, y in _fewest_edits([a[i] for i in xs], [b[j] for j in ys]):
        yield xs[x], ys[y]


def _longest_rising(pairs: list[Pair]) -> list[Pair]:
    """Return the most pairs whose second members rise, given that the first ones do."""
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect.bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chosen: list[Pair] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - 1 - len(chosen):
            chosen.append(pair)
    return chosen[::-1]


def _fewest_edits(a: list[int], b: list[int]) -> Iterator[Pair]:
    x = y = 0
    while x < len(a) and y < len(b):
        path = _furthest_path(a, b, x, y)
        for end_x, end_y, length in path:
            yield from zip(range(end_x - length, end_x), range(end_y - length, end_y), strict=True)
        x, y, _ = path[-1]


# The end of a run of equal values, its length, and the run before the edit that precedes it.
_Run = tuple[int, int, int, "_Run | None"]


def _furthest_path(a: list[int], b: list[int], x: int, y: int) -> list[tuple[int, int, int]]:
    """Return the runs of the path from (x, y) that gets furthest within the lookahead."""

    def slide(x: int, y: int, previous: _Run | None) -> _Run:
        start = x
        while x < len(a) and y < len(b) and a[x] == b[y]:
            x, y = x + 1, y + 1
        return x, y, x - start, previous

    # The furthest run on each diagonal that this many edits reach, from all deleted to all added.
    front = [slide(x, y, None)]
    for _ in range(_LOOKAHEAD):
        if any(run[0] >= len(a) and run[1] >= len(b) for run in front):
            break
        first, last = front[0], front[-1]
        between = [
            slide(after[0] + 1, after[1], after)
            if after[0] >= before[0]
            else slide(before[0], before[1] + 1, before)
            for before, after in pairwise(front)
        ]
        front = [slide(first[0] + 1, first[1], first), *between, slide(last[0], last[1] + 1, last)]

    # Among equals, head for the diagonal on which both sequences end.
    run: _Run | None = max(
        front,
        key=lambda run: (
            min(run[0], len(a)) + min(run[1], len(b)),
            -abs((len(a) - run[0]) - (len(b) - run[1])),
        ),
    )
    path = []
    while run:
        path.append(run[:3])
        run = run[3]
    return path[::-1]
