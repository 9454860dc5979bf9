"""Holds what runs wrote to a file or a stream against the recording, word by word."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import Channel, channels
from overdub.explorer.engine.driver import Run
from overdub.explorer.plan.plan import Plan
from overdub.explorer.sandbox.tree import Node
from overdub.explorer.steady.likeness import alike, is_binary, outline
from overdub.explorer.steady.lost_state import LostState, stray_words
from overdub.explorer.steady.side_outputs import MOST_READ, Key, contents_of

_LEAST_SHARE = 0.9
_ESCAPE = b"\x1b"
"""A log in colour is still text."""
_SETTING = re.compile(r"/proc/\w+/(?:coredump_filter|oom_score_adj|oom_adj)")
"""The JVM writes back what it reads of the first, which a steady replay does not keep."""


class _Text(NamedTuple):
    size: int = 0
    words: bytes | None = b""
    """None if it is too long to read, or no text."""


class Texts:
    def __init__(self, plan: Plan, baseline: Baseline, control: Run, aligned: Run) -> None:
        self._plan, self._baseline = plan, baseline
        self._control, self._aligned = map(self._with_streams, (control, aligned))

    def is_repeated(self, key: Key, lost: LostState | None) -> bool:
        """Whether the control has written the recorded words, but for numbers, times and ids."""
        if _SETTING.fullmatch(key[1]):
            return True
        recorded, control = self._recorded(key), self._written(key, *self._control)
        if recorded.words is None or control.words is None:
            return not lost and is_as_much(control.size, recorded.size)
        if not (is_alike := alike(recorded.words, control.words)) or not lost:
            return is_alike
        shaken, idle = (
            self._written(key, *self._with_streams(one.run)).words or b""
            for one in (lost.shaken, lost.idle)
        )
        return not stray_words([recorded.words, idle], [control.words], [shaken])

    def has_new_words(self, key: Key) -> bool:
        """Whether the replay in the recorded order has one that the original never writes."""
        written = (self._written(key, *one) for one in (self._control, self._aligned))
        *old, new = (text.words for text in (self._recorded(key), *written))
        if new is None or None in old:
            return False
        return bool(set(outline(new)).difference([b""], *map(outline, filter(None, old))))

    def _with_streams(self, run: Run) -> tuple[Run, dict[Key, Channel]]:
        return run, {(one.kind, one.name): one for one in channels(self._plan, run)}

    def _recorded(self, key: Key) -> _Text:
        if channel := self._aligned[1].get(key):
            size = channel.recorded_size or 0
            return _stream(size, self._baseline.spool.pieces(channel.number, 0, size))
        return _file(self._baseline.effects.written.get(key[1]))

    def _written(self, key: Key, run: Run, streams: dict[Key, Channel]) -> _Text:
        if not (channel := streams.get(key)):
            return _file(run.written.get(key[1]))
        agreed = self._baseline.spool.pieces(channel.number, 0, channel.agreed)
        rest = run.spool.pieces(channel.number, channel.agreed, channel.size)
        return _stream(channel.size, agreed, rest)


def is_as_much(size: int, recorded: int) -> bool:
    """Where words cannot tell, whether the original has written enough to have done that work."""
    return size >= _LEAST_SHARE * recorded


def _stream(size: int, *parts: Iterable[bytes | memoryview]) -> _Text:
    if size > MOST_READ:
        return _Text(size, None)
    data = b"".join(piece for part in parts for piece in part).replace(_ESCAPE, b" ")
    return _Text(size, None if is_binary(data) else data)


def _file(node: Node | None) -> _Text:
    return _stream(node.size, [contents_of(node) or b""]) if node and node.source else _Text()
