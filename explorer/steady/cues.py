"""The inputs that a steady replay's clients give, in the recorded order."""

import struct
from collections.abc import Iterable
from heapq import merge
from typing import NamedTuple

from overdub.abi.traffic import TrafficKind
from overdub.explorer.steady.store import Listed

_PACKED = struct.Struct("=IQBQiII")
_KINDS = {kind.value: kind for kind in TrafficKind}


class Cue(NamedTuple):
    """Something that a client did, or a signal."""

    position: int
    time: int
    kind: TrafficKind
    connection: int
    exchange: int = -1
    value: int = 0
    """For a call, the recorded object. For bytes, how many of the request were still to come."""
    size: int = 0


class Cues(Listed[Cue]):
    def __init__(self, cues: Iterable[Cue] = ()) -> None:
        self._packed, self._has_signals = bytearray(), False
        for cue in cues:
            self.append(cue)

    def __len__(self) -> int:
        return len(self._packed) // _PACKED.size

    def __getitem__(self, at: int) -> Cue:
        position, time, kind, *rest = _PACKED.unpack_from(self._packed, at * _PACKED.size)
        return Cue(position, time, _KINDS[kind], *rest)

    def append(self, cue: Cue) -> None:
        self._packed += _PACKED.pack(*cue)

    def add_signals(self, signals: Iterable[Cue]) -> None:
        """Every run lists the same ones, before it plays any cue."""
        if not self._has_signals:
            self._packed, self._has_signals = Cues(merge(self, signals))._packed, True
