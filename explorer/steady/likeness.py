"""Whether two values could have come from the same code at another time or by another chance.

This only judges a run against the recording. It never excuses a difference between the steady
replays of the original and the candidate.
"""

import re
from collections import Counter

from overdub.explorer.protocols.fields import Value, bytes_of

_NUMBER = re.compile(rb"(?<![\w.])(\d{1,30}(?:\.\d+)?(?:e-\d\d?)?)")
_WORD = re.compile(rb"[\w+/=%.:-]+|\S")
_DIGIT = re.compile(rb"\d")
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f]")
_TOKEN = 12
"""A word of this length may be random, even with no digit."""
_STRAY_SHARE, _STRAY_KINDS = 50, 6
"""In a long text, one word in 50 may be another, as in "a minute ago". A sentence may not."""
_CONTEXT = 6

Spot = tuple[bytes, ...]
"""A place in a text, named by the words before it."""


def alike(one: bytes, other: bytes) -> bool:
    if one == other:
        return True
    if is_binary(one) or is_binary(other):
        return len(one) == len(other) and 2 * sum(map(int.__ne__, one, other)) <= len(one)
    before, after = words(one), words(other)
    if len(before) == len(after) and all(map(_equal_or_numeric, before, after)):
        return True
    ours, theirs = Counter(before), Counter(after)
    lost, gained = ours - theirs, theirs - ours
    lost, gained = _blanked(lost, gained), _blanked(gained, lost)
    strays = (lost - gained) + (gained - lost)
    return len(strays) <= _STRAY_KINDS and _STRAY_SHARE * strays.total() <= ours.total()


def _equal_or_numeric(one: bytes, other: bytes) -> bool:
    return one == other or bool(_DIGIT.search(one) and _DIGIT.search(other))


def is_binary(data: bytes) -> bool:
    return bool(_BINARY.search(data))


def words(text: bytes) -> list[bytes]:
    return _WORD.findall(text)


def first_words(text: bytes, count: int) -> bytes:
    """The text up to the end of that many words."""
    ends = [word.end() for _, word in zip(range(count), _WORD.finditer(text), strict=False)]
    return text[: ends[-1]] if ends else b""


def outline(text: bytes) -> tuple[bytes, ...]:
    """Its words, with a blank for each that may be a number, a time or an id."""
    if is_binary(text):
        return (b"",)
    return _outline(words(text))


def _outline(found: list[bytes]) -> tuple[bytes, ...]:
    return tuple([b"" if len(word) >= _TOKEN or _DIGIT.search(word) else word for word in found])


def spots(old: bytes, new: bytes) -> set[Spot] | None:
    """Where `new` has another word than `old`. None if their words do not pair up."""
    before, after = words(old), words(new)
    if len(before) != len(after) or is_binary(old) or is_binary(new):
        return None
    changed = [at for at, word in enumerate(before) if word != after[at]]
    blanked = _outline(before[: changed[-1]]) if changed else ()
    return {blanked[max(at - _CONTEXT, 0) : at] for at in changed}


def _blanked(found: Counter[bytes], others: Counter[bytes]) -> Counter[bytes]:
    """Numbers, times and ids all count as one word. An id with no digit keeps its length."""
    lengths = {len(word) for word in others if len(word) >= _TOKEN}
    blanked: Counter[bytes] = Counter()
    for word, count in found.items():
        blanked[b"" if len(word) in lengths or _DIGIT.search(word) else word] += count
    return blanked


def first_other_number(old: Value | None, new: Value | None) -> tuple[float, float] | None:
    """Where two values differ in numbers alone, the first pair that does."""
    before, after = (_NUMBER.split(bytes_of(value or b"")) for value in (old, new))
    pairs = zip(before[1::2], after[1::2], strict=True) if before[::2] == after[::2] else ()
    return next(((float(was), float(now)) for was, now in pairs if was != now), None)
