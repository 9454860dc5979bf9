"""The whole bytes of a recording's writes. Its log has only a checksum and a beginning of each."""

import os
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.engine.spool import mapped
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.spans import Bytes
from overdub.explorer.plan.describe import field
from overdub.explorer.plan.plan import Plan
from overdub.explorer.sandbox.layers import opened
from overdub.logfmt import Event, ItemType
from overdub.logfmt._native import crc

_SENT_HEADER = 8
_SEARCHES = 64
"""How many times over a file may be searched for writes that were not appended to it."""


class Writes:
    """Takes them from an exact replay. It must be asked for every write, in the log's order."""

    def __init__(self, plan: Plan, baseline: Baseline, cwd: str) -> None:
        self._plan, self._baseline, self._cwd = plan, baseline, cwd
        self._outputs: Iterator[tuple[int, int]] = (
            (plan.event_number(write.position), write.object) for write in plan.writes()
        )
        self._next = next(self._outputs, None)
        self._sent: Counter[int] = Counter()
        self._pipes: dict[int, tuple[Iterator[bytes], bytearray]] = {}
        self._ends: Counter[str] = Counter()
        self._searched: Counter[str] = Counter()
        self._contents = lru_cache(maxsize=64)(self._map)

    def of(self, event: Event, target: str) -> bytes | None:
        """None if it is gone, as from a file that was deleted or written over."""
        while self._next and self._next[0] < event.number:
            self._next = next(self._outputs, None)
        if not self._next or self._next[0] != event.number:
            return self._from_file(event, os.path.normpath(os.path.join(self._cwd, target)))
        number = self._next[1]
        if not self._baseline.spool.has(number):
            return self._from_reader(event, number)
        start = self._sent[number]
        self._sent[number] += event.result
        try:
            return b"".join(self._baseline.spool.pieces(number, start, start + event.result))
        except Inconclusive:
            return None

    def _from_reader(self, event: Event, number: int) -> bytes | None:
        """What went into a pipe is in the log, as what its other end read."""
        if number not in self._pipes:
            peer = self._plan.objects[number].peer
            reads = (data for *_, data in self._plan.traffic(peer) if data) if peer else iter(())
            self._pipes[number] = reads, bytearray()
        reads, unread = self._pipes[number]
        while len(unread) < event.result and (more := next(reads, None)):
            unread += more
        data, sent = bytes(unread[: event.result]), event.item(ItemType.SENT)
        del unread[: event.result]
        return data if sent and crc(data) == field(sent, 0, 4) else None

    def _from_file(self, event: Event, path: str) -> bytes | None:
        """Look in what the file holds at the end, first behind its previous write."""
        sent, contents = event.item(ItemType.SENT), self._contents(path)
        if not sent or not contents:
            return None
        checksum, head, size = field(sent, 0, 4), sent[_SENT_HEADER:][: event.result], event.result
        at, start = self._ends[path], 0
        while (
            not (data := bytes(contents[at : at + size])).startswith(head) or crc(data) != checksum
        ):
            if self._searched[path] > _SEARCHES * len(contents):
                return None
            at = contents.find(head, start)
            self._searched[path] += (len(contents) if at < 0 else at + size) - start
            if at < 0:
                return None
            start = at + 1
        self._ends[path] = at + size
        return data

    def _map(self, path: str) -> Bytes:
        node = self._baseline.effects.written.get(path)
        if not node or not node.source:
            return b""
        with opened(node.source, os.O_RDONLY | os.O_NOFOLLOW) as file:
            return mapped(file)
