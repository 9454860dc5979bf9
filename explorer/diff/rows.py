"""Every step of a diff, matched ones too, laid out as the rows of two logs side by side."""

from array import array
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate, pairwise

ABSENT = -1


class Edit(StrEnum):
    MATCHED = "matched"
    ADDED = "added"
    DELETED = "deleted"
    REPLACED = "replaced"


@dataclass(frozen=True)
class Rows:
    first: "array[int]"
    """The event's number in the first recording, or ABSENT."""
    second: "array[int]"
    change: "array[int]"
    """0 for a match. Repeats of one change have the same number."""

    def edit(self, row: int) -> Edit:
        if self.first[row] == ABSENT:
            return Edit.ADDED
        if self.second[row] == ABSENT:
            return Edit.DELETED
        return Edit.REPLACED if self.change[row] else Edit.MATCHED


class Alignment:
    """Collects the rows of one pair of tasks after another."""

    def __init__(self) -> None:
        self._rows = Rows(array("i"), array("i"), array("i"))
        self._starts: list[int] = []

    def add(self, rows: Rows) -> None:
        self._starts.append(len(self._rows.first))
        for name, column in vars(self._rows).items():
            column.extend(getattr(rows, name))

    def rows(self) -> Rows:
        """Interleave the tasks, in the first recording's order.

        An added event follows what came before it in the second recording, as far as the order of
        its own task allows.
        """
        rows = self._rows
        if len(self._starts) == 1:
            return rows
        order = sorted(range(len(rows.first)), key=self._places().__getitem__)
        columns = (rows.first, rows.second, rows.change)
        return Rows(*(array("i", map(column.__getitem__, order)) for column in columns))

    def _places(self) -> "array[int]":
        """Return keys to sort by: an event of the first recording, then a rank behind it."""
        first, second = self._rows.first, self._rows.second
        partners = array("i", [ABSENT]) * (max(second, default=0) + 1)
        for ours, theirs in zip(first, second, strict=True):
            if theirs != ABSENT:
                partners[theirs] = ours
        for event in range(1, len(partners)):
            if partners[event] == ABSENT:
                partners[event] = partners[event - 1]

        places = array("q", [0]) * len(first)
        for start, end in pairwise([*self._starts, len(first)]):
            ceiling = 2**62
            for row in reversed(range(start, end)):
                if first[row] != ABSENT:
                    places[row] = first[row] << 31
                    ceiling = places[row] - 1
                else:
                    places[row] = min((partners[second[row]] << 31) + second[row] + 1, ceiling)
            places[start:end] = array("q", accumulate(places[start:end], max))
        return places
