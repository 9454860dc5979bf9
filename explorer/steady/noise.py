"""The fields that time, chance or the order of requests change, as runs of the original show."""

import re
from collections import defaultdict
from collections.abc import Sequence

from overdub.explorer.protocols.bodies import LAYOUT
from overdub.explorer.protocols.fields import KEY_ORDER, PROTOBUF_ORDER, FieldChange, bytes_of
from overdub.explorer.steady.likeness import Spot, alike, first_other_number, spots

_INDEX = re.compile(r"\[\d+\]")
_FORMS = KEY_ORDER, LAYOUT, PROTOBUF_ORDER


class Noise:
    """By route and field, and in a text by word: a token in a page excuses nothing else there."""

    def __init__(self) -> None:
        self._spots: defaultdict[tuple[str, str], set[Spot | None]] = defaultdict(set)
        self._places: set[str] = set()
        self._always_zero: dict[tuple[str, str], bool] = {}

    @property
    def durations(self) -> set[tuple[str, str]]:
        """The routes and fields with a number that is always 0 where no time passes."""
        return {key for key, is_zero in self._always_zero.items() if is_zero}

    def learn(self, route: str, changes: Sequence[FieldChange]) -> None:
        """The fields of an answer that has failed say nothing of those that have not."""
        if all(map(may_be_noise, changes)):
            self.add(route, changes)

    def add(self, route: str, changes: Sequence[FieldChange]) -> None:
        """Each of them may be noise."""
        for change in changes:
            key = route, place(change.path)
            self._spots[key] |= _spots_of(change)
            self._places.add(key[1])
            if self._always_zero.get(key, True):
                pair = first_other_number(*change[1:])
                self._always_zero[key] = pair is not None and not pair[1]

    def touches(self, route: str, change: FieldChange) -> bool:
        """Whether its field holds any noise."""
        return (route, place(change.path)) in self._spots

    def touches_anywhere(self, change: FieldChange) -> bool:
        """Whether its field holds noise on any route. A rare route may have shown none by luck."""
        return place(change.path) in self._places

    def covers(self, route: str, change: FieldChange) -> bool:
        """Whether a difference from the recording is all noise."""
        if not self.touches(route, change) or not may_be_noise(change):
            return False
        known = self._spots[route, place(change.path)]
        return None in known or _spots_of(change) <= known


def may_be_noise(change: FieldChange) -> bool:
    """Whether time, chance or the order of requests can account for a change."""
    return is_in_list(change.path) or is_slight(change)


def is_slight(change: FieldChange) -> bool:
    path, old, new = change
    if path in _FORMS:
        return True
    if old is None or new is None or path == "status":
        return False
    return alike(bytes_of(old), bytes_of(new))


def is_in_list(path: str) -> bool:
    return bool(_INDEX.search(path))


def place(path: str) -> str:
    """The path with no indexes."""
    return _INDEX.sub("[*]", path) if "[" in path else path


def _spots_of(change: FieldChange) -> set[Spot | None]:
    """None stands for the whole field."""
    path, old, new = change
    if old is None or new is None or path in _FORMS:
        return {None}
    return {*(spots(bytes_of(old), bytes_of(new)) or [None])}
