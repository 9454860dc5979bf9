"""Random ids that the candidate draws otherwise than the control.

A program with a generator of its own may seed it from its heap or its files, so each build gets
other ids. Which words are random is measured, by a run of the original with other random bytes.
The candidate's may then be any of the same form, but one for one: each must turn up wherever the
control's does, and nowhere else.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

Pair = tuple[bytes, bytes]

_IDS = [re.compile(rb"([\w-]{8,})"), re.compile(rb"([\w+/-]{8,})")]
_TIME_DIGITS = 14
"""A number this short may be a time or an amount with some jitter, and counts exactly."""
_FIXED_PART = re.compile(rb"(?:^|(?<=\0{3}))\0{3,}(?:(?=\0{3})|$)")
"""In the XOR of two ids, less the ends of the part, which may be equal by chance."""
_SHARED_PART = bytes(8)
"""In the XOR of two ids' random parts, more than chance leaves equal."""
_ENOUGH_SAMPLES = 8
_CLASSES = [re.compile(one) for one in (rb"\d", rb"[a-f]", rb"[g-z]", rb"[A-F]", rb"[G-Z]")]


def differing_ids(old: bytes, new: bytes) -> list[Pair] | None:
    """None unless the two differ only in long words, each of which keeps its length."""
    words = _long_words(old, new)
    return words and [pair for pair in words if pair[0] != pair[1]]


def random_ids(values: Iterable[Pair]) -> dict[bytes, bytes]:
    """From values of the control and of a run with other random bytes: each id, and the other's."""
    pairs = (pair for old, new in values if old != new for pair in differing_ids(old, new) or ())
    return {old: new for old, new in pairs if len(old) > _TIME_DIGITS or not old.isdigit()}


class Renaming:
    """For one run of the candidate. `ids` is what `random_ids` has found."""

    def __init__(self, ids: Mapping[bytes, bytes]) -> None:
        self.questions: Counter[tuple[bytes, ...]] = Counter()
        """The values of the control's questions that were asked with other ids."""
        self._ids = ids
        self._new: dict[bytes, bytes] = {}
        self._old: dict[bytes, bytes] = {}
        self._beside: set[bytes] = set()
        """The words that stayed as they were, in values in which others did not."""

    def __bool__(self) -> bool:
        return bool(self._new)

    @property
    def is_possible(self) -> bool:
        return bool(self._ids)

    @property
    def renamed(self) -> Set[bytes]:
        return self._new.keys()

    @property
    def involved(self) -> Set[bytes]:
        """One added draw gives each id the name of the next, so a new name may be an old one."""
        return self._new.keys() | self._old.keys()

    def ids_in(self, values: Iterable[bytes]) -> set[bytes]:
        """The control's random ones."""
        words = (word for value in values for one in _IDS for word in one.findall(value))
        return {word for word in words if word in self._ids}

    def kept(self, unchanged: Iterable[bytes]) -> set[bytes]:
        """The ids that the candidate has in their places. `unchanged` has the values it shares."""
        return self.ids_in(unchanged) | self._beside

    def accept(self, control: Sequence[bytes], candidate: Sequence[bytes]) -> bool:
        """Whether the values differ only in the names of random ids. Those then hold for good."""
        if len(control) != len(candidate) or not self._ids:
            return False
        new: dict[bytes, bytes] = {}
        beside = set()
        for pairs in map(_long_words, control, candidate):
            if pairs is None:
                return False
            for was, now in pairs:
                if was == now:
                    beside.add(was)
                elif new.setdefault(was, now) != now or not self._may_name(was, now):
                    return False
        if not new or len(set(new.values())) < len(new):
            return False
        self._new |= new
        self._old |= {now: was for was, now in new.items()}
        self._beside |= self.ids_in(beside)
        return True

    def apply(self, data: bytes) -> bytes:
        """Give the control's ids the candidate's names."""
        for pattern in _IDS if self._new else ():
            data = pattern.sub(lambda word: self._new.get(word[0], word[0]), data)
        return data

    def complaint(self) -> str | None:
        """Why the other ids do not look like chance."""
        for was, now in self._new.items():
            parts = zip(was, now, self._ids[was], strict=True)
            if _SHARED_PART in bytes(old ^ new for old, new, other in parts if old != other):
                return "a random value differs only in part, so it may compute the rest otherwise"
        by_length: defaultdict[int, list[bytes]] = defaultdict(list)
        for was in self._new:
            by_length[len(was)].append(was)
        for ids in by_length.values():
            if not _has_form(
                [self._new[one] for one in ids], ids + [self._ids[one] for one in ids]
            ):
                return "its random values have another form"
        return None

    def _may_name(self, was: bytes, now: bytes) -> bool:
        if was in self._new or now in self._old:
            return self._new.get(was) == now
        if not (other := self._ids.get(was)):
            return False
        fixed = _FIXED_PART.finditer(bytes(map(int.__xor__, was, other)))
        return all(was[slice(*part.span())] == now[slice(*part.span())] for part in fixed)


def _long_words(old: bytes, new: bytes) -> list[Pair] | None:
    """None unless all else is the same, and each keeps its length."""
    if len(old) != len(new):
        return None
    for pattern in _IDS:
        before, after = pattern.split(old), pattern.split(new)
        if before[::2] == after[::2] and all(map(_is_as_long, before, after)):
            return list(zip(before[1::2], after[1::2], strict=True))
    return None


def _is_as_long(one: bytes, other: bytes) -> bool:
    return len(one) == len(other)


def _has_form(ids: Sequence[bytes], samples: Sequence[bytes]) -> bool:
    """The same kinds of letters, and the same ones where the samples all agree."""
    ours, theirs = (
        {one for one in _CLASSES if one.search(b"".join(some))} for some in (ids, samples)
    )
    if len(samples) < _ENOUGH_SAMPLES:
        return ours <= theirs
    columns = zip(zip(*samples, strict=True), zip(*ids, strict=True), strict=True)
    return ours == theirs and all(
        (len({*old}) == 1) == (len({*old, *new}) == 1) for old, new in columns
    )
