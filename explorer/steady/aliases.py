"""Fresh values, such as ids and login tokens, that a run gives in place of the recorded ones.

A peer that was given another token would send that one back, so the explorer does the same.
"""

import re
from collections.abc import Iterable
from zlib import crc32

SHORTEST = 8
"""Shorter values turn up elsewhere by accident."""

_WORDS = [
    re.compile(rb"[%s]{%d,}" % (letters, SHORTEST))
    for letters in (rb"\w+/%.~:|*!$-", rb"\w+/%.~-", rb"\w-")
]
"""From the widest to the narrowest. A signed cookie is one word, with its short time in it."""
_BITS = 1 << 27


def long_words(data: bytes) -> set[bytes]:
    """Those that may have an alias."""
    found: set[bytes] = set()
    for word in _WORDS:
        found.update(some := word.findall(data))
        data = b" ".join(some)
    return found


class Vocabulary:
    """The long words of some texts, as a bit for each. So it may seem to have others too."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        self._bits = bits = bytearray(_BITS // 8)
        for text in texts:
            for code in map(crc32, long_words(text)):
                bits[code % _BITS >> 3] |= 1 << code % 8

    def __contains__(self, word: bytes) -> bool:
        code = crc32(word)
        return bool(self._bits[code % _BITS >> 3] & 1 << code % 8)


class Aliases:
    """Those of a `source` are known here too, and come first."""

    def __init__(self, source: "Aliases | None" = None) -> None:
        self._fresh: dict[bytes, bytes] = {}
        self._given: set[bytes] = set()
        self._source = source

    def learn(self, recorded: bytes, fresh: bytes) -> None:
        """The run has sent `fresh` where the recorded program sent `recorded`."""
        for word in _WORDS:
            old, new = word.findall(recorded), word.findall(fresh)
            if len(old) == len(new):
                pairs = {was: now for was, now in zip(old, new, strict=True) if was != now}
                self._fresh |= pairs
                self._given.update(pairs.values())

    def _find(self, recorded: bytes) -> bytes | None:
        """A fresh value stands for one recorded value only, and the source knows best for which."""
        found, source = self._fresh.get(recorded), self._source
        if not source:
            return found
        return source._fresh.get(recorded) or (None if found in source._given else found)

    def apply(self, data: bytes, resizing: bool = False) -> bytes:
        """Put in the fresh values. Unless `resizing`, only those of the recorded length."""

        def fresh(word: re.Match[bytes]) -> bytes:
            found = self._find(word[0])
            if found and (resizing or len(found) == len(word[0])):
                return found
            narrower = _WORDS[_WORDS.index(word.re) + 1 :]
            return narrower[0].sub(fresh, word[0]) if narrower else word[0]

        knows_any = self._fresh or (self._source and self._source._fresh)
        return _WORDS[0].sub(fresh, data) if knows_any else data
