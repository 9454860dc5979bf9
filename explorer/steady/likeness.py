"""Whether two values could have come from the same code at another time or by another chance.

This only judges whether a steady replay of the original has repeated the recording. It never
excuses a difference between the original and the candidate.
"""

import re
from collections import Counter

_WORD = re.compile(rb"[\w+/=%.:-]+|\S")
_VARIABLE = re.compile(rb"\d|.{12}")
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f]")
_STRAY_WORDS = 50
"""In a long text, one word in this many may be another, as in "a minute ago"."""


def alike(one: bytes, other: bytes) -> bool:
    if one == other:
        return True
    if _BINARY.search(one) or _BINARY.search(other):
        return len(one) == len(other) and 2 * sum(map(int.__ne__, one, other)) <= len(one)
    ours, theirs = _words(one), _words(other)
    return _STRAY_WORDS * ((ours - theirs) + (theirs - ours)).total() <= ours.total()


def _words(text: bytes) -> Counter[bytes]:
    """Numbers, times and ids all count as one word."""
    return Counter(b"" if _VARIABLE.search(word) else word for word in _WORD.findall(text))
