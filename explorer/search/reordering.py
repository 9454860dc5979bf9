"""Chooses how to move a parallel recording's code, from what went wrong in the runs so far.

A miss is an output that came out otherwise. Misses seldom depend on each other, so all are tried at
once, and each keeps the move that ends it. A slip is where a task left its log, which upsets all
that follows. So only the first is tried, and a move is kept if it puts that off.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from overdub.abi.tuning import FEW, MOMENT, REACH, SELDOM
from overdub.explorer.plan.plan import Shift

_MARGIN = MOMENT // 64
"""How far around a site the first moves reach. That doubles with each further one."""


class Site(NamedTuple):
    """A time at which a task's code may have run in the wrong order."""

    start: int
    end: int
    task: int


class Faults(NamedTuple):
    misses: frozenset[Site] = frozenset()
    slips: Sequence[Site] = ()
    """In order."""


class Reordering:
    def __init__(self, faults: Faults) -> None:
        self.in_vain = 0
        """How many runs in a row have come no closer."""
        self._faults = faults
        self._kept: list[Shift] = []
        self._tried: dict[Site, Shift] = {}
        self._tries: Counter[Site] = Counter()
        self._given_up: list[Site] = []
        self._fewest = len(faults.misses)

    def propose(self) -> list[Shift] | None:
        """Return the shifts for the next run, or None if there is nothing left to try."""
        slip = self._first_slip(self._faults)
        sites = [one for one in self._faults.misses if not slip or one.end < slip.start]
        self._tried = {site: self._move(site) for site in sorted([*sites, *filter(None, [slip])])}
        return _overlaid(self._kept, list(self._tried.values())) if self._tried else None

    def learn(self, faults: Faults) -> None:
        """Take in what went wrong with the last proposal."""
        before, now = self._first_slip(self._faults), self._first_slip(faults)
        is_later = before is not None and (not now or now.start > self._reach(before))
        is_earlier = now is not None and (not before or now.start < before.start)
        if not is_earlier and (is_later or not before or len(self._tried) > 1):
            good = (one for one in self._tried if one not in faults.misses and one != before)
            moves = [
                self._tried[one] for one in (*good, *([before] if before and is_later else []))
            ]
            self._kept = _overlaid(self._kept, sorted(moves))
            self._faults = faults if is_later else Faults(faults.misses, self._faults.slips)
        if before and not is_later and self._tries[before] >= REACH:
            self._given_up.append(before)
        has_fewer = len(self._faults.misses) < self._fewest
        self._fewest = len(self._faults.misses) if is_later or has_fewer else self._fewest
        self.in_vain = 0 if is_later or has_fewer else self.in_vain + 1

    def _first_slip(self, faults: Faults) -> Site | None:
        """Some programs slip in any order, and still give the same outputs."""
        if len(self._given_up) >= FEW:
            return None
        since = self._given_up[-1].end + MOMENT if self._given_up else 0
        return next((one for one in faults.slips if one.start > since), None)

    def _reach(self, slip: Site | None) -> int:
        """A slip that has only moved within its stretch is the same one."""
        return slip.end + _MARGIN if slip else 0

    def _move(self, site: Site) -> Shift:
        count = self._tries[site]
        self._tries[site] += 1
        margin = _MARGIN << min(max(count - 1, 0), SELDOM)
        return Shift(site.start - margin, site.end + _MARGIN, site.task, count)


def _overlaid(old: Sequence[Shift], new: Sequence[Shift]) -> list[Shift]:
    """Both are in order. Where they overlap, the new ones hold, and of those the earlier."""
    fresh: list[Shift] = []
    for one in new:
        start = max(one.start, fresh[-1].end + 1) if fresh else one.start
        if start <= one.end:
            fresh.append(one._replace(start=start))
    left, covers = [], iter(fresh)
    cover = next(covers, None)
    for one in old:
        while cover and cover.end < one.start:
            cover = next(covers, None)
        end = min(one.end, cover.start - 1) if cover else one.end
        if one.start <= end:
            left.append(one._replace(end=end))
    return sorted([*left, *fresh])
