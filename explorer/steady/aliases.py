"""Fresh values, such as ids and login tokens, that a run gives in place of the recorded ones.

A peer that was given another token would send that one back, so the explorer does the same.
"""

import re

SHORTEST = 8
"""Shorter values turn up elsewhere by accident."""

_WIDE = re.compile(rb"[\w+/%%.~-]{%d,}" % SHORTEST)
_NARROW = re.compile(rb"[\w-]{%d,}" % SHORTEST)


def long_words(data: bytes) -> set[bytes]:
    """Those that may have an alias."""
    return {*_WIDE.findall(data), *_NARROW.findall(data)}


class Aliases:
    def __init__(self) -> None:
        self._fresh: dict[bytes, bytes] = {}

    def learn(self, recorded: bytes, fresh: bytes) -> None:
        """The run has sent `fresh` where the recorded program sent `recorded`."""
        for word in (_WIDE, _NARROW):
            old, new = word.findall(recorded), word.findall(fresh)
            if len(old) == len(new):
                self._fresh.update(
                    pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]
                )

    def apply(self, data: bytes, resizing: bool = False) -> bytes:
        """Put in the fresh values. Unless `resizing`, only those of the recorded length."""

        def fresh(word: re.Match[bytes]) -> bytes:
            found = self._fresh.get(word[0])
            if found and (resizing or len(found) == len(word[0])):
                return found
            return _NARROW.sub(fresh, word[0]) if word.re is _WIDE else word[0]

        return _WIDE.sub(fresh, data) if self._fresh else data
