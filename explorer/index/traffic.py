"""A recording's exchanges, set aside in a file, and paired with those of another."""

import heapq
import os
import pickle
import re
from array import array
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import IO, NamedTuple

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import Placed
from overdub.explorer.compare.listing import in_order, names_of
from overdub.explorer.engine.watch import Progress
from overdub.explorer.model.masking import mask_request
from overdub.explorer.model.report import Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.exchange import Exchange

NONE = -1

_MOST_OPEN = 256
"""With more requests open than this, none is taken for the cause of another."""
_MASKED_NAMES = 1 << 12
_WORD = re.compile(r"\w+")


class Seen(NamedTuple):
    exchange: Exchange
    title: str
    route: str
    connection: str
    event: int
    time: float
    seconds: float
    is_guessed: bool
    """Its cause was chosen among several, by the words that their titles share."""


class _Open(NamedTuple):
    end: int
    number: int
    task: int
    title: str


class Traffic:
    """Exchanges by number, in the order of their beginnings. Memory has a few numbers for each."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("q", [0])
        self.clients, self.upstreams = array("i"), array("i")
        self.causes = array("i")
        """For a request to an upstream, the client's exchange that led to it, or NONE."""
        self.connections, self.requests, self.titles = array("q"), array("q"), array("q")
        """Hashes. A title's is that of the title as a report has it."""

    def __len__(self) -> int:
        return len(self.causes)

    def __getitem__(self, number: int) -> Seen:
        self._file.flush()
        start, end = self._offsets[number : number + 2]
        seen: Seen = pickle.loads(os.pread(self._file.fileno(), end - start, start))
        return seen

    def read(
        self,
        plan: Plan,
        baseline: Baseline,
        start: int,
        show_secrets: bool,
        progress: Progress | None,
    ) -> None:
        """`start` is the time of the recording's first event."""
        waiting: list[_Open] = []
        masked = lru_cache(maxsize=_MASKED_NAMES)(mask_request)
        for connection, one in in_order(plan, baseline, None):
            number, exchange, session = len(self), one.exchange, baseline.tls.get(connection.number)
            title, route = names_of(exchange, session, show_secrets=True)
            title, route = masked(title, show_secrets), masked(route, show_secrets)
            while waiting and waiting[0].end < one.start:
                heapq.heappop(waiting)
            cause, is_guessed = NONE, False
            if connection.role is Role.UPSTREAM:
                self.upstreams.append(number)
                cause, is_guessed = _cause(one, title, waiting)
            else:
                self.clients.append(number)
                if exchange.request:
                    heapq.heappush(waiting, _Open(one.end, number, one.task, title))
            began, event = plan.time_at(one.start), plan.event_number(one.start)
            times = (began - start) / 1e9, max(0, plan.time_at(one.end) - began) / 1e9
            seen = Seen(exchange, title, route, connection.name, event, *times, is_guessed)
            self._offsets.append(self._offsets[-1] + self._file.write(pickle.dumps(seen)))
            self.causes.append(cause)
            self.connections.append(hash(connection.name))
            self.requests.append(hash(exchange.request))
            self.titles.append(
                hash(names_of(exchange, None, show_secrets)[0] if session else title)
            )
            if progress:
                progress("decoding", event, plan.step_count)


def _cause(upstream: Placed, title: str, waiting: list[_Open]) -> tuple[int, bool]:
    """The one request that was open, or that the same task had read, or else the most alike."""
    if not 0 < len(waiting) <= _MOST_OPEN:
        return NONE, False
    candidates = [one for one in waiting if one.task == upstream.task] or waiting
    if len(candidates) == 1:
        return candidates[0].number, False
    words = set(_WORD.findall(title))
    scores = ((len(words.intersection(_WORD.findall(one.title))), one.number) for one in candidates)
    best, second = heapq.nlargest(2, scores)
    return (best[1], True) if best[0] > second[0] else (NONE, False)


class Pairs:
    """Which exchange of the second recording stands for which of the first."""

    def __init__(self, first: Traffic, second: Traffic) -> None:
        self.in_second = array("i", [NONE]) * len(first)
        self.in_first = array("i", [NONE]) * len(second)

        def cause(side: Traffic, number: int) -> int:
            own = side.causes[number]
            return own if side is first or own == NONE else self.in_first[own]

        keys: list[Callable[[Traffic, int], Hashable]] = [
            lambda side, n: (side.connections[n], side.requests[n], cause(side, n)),
            lambda side, n: (side.requests[n], cause(side, n)),
            lambda side, n: side.requests[n],
            lambda side, n: (side.titles[n], cause(side, n)),
        ]
        for ours, theirs in (first.clients, second.clients), (first.upstreams, second.upstreams):
            for key in keys:
                left = array("i", (n for n in theirs if self.in_first[n] == NONE))
                olds = ((n, hash(key(first, n))) for n in ours if self.in_second[n] == NONE)
                if left:
                    self._match(olds, left, array("q", (hash(key(second, n)) for n in left)))

    def _match(
        self, olds: Iterable[tuple[int, int]], news: Sequence[int], keys: Sequence[int]
    ) -> None:
        """Those with equal keys pair up in their order."""
        heads: dict[int, int] = {}
        following = array("i", [NONE]) * len(news)
        for at in reversed(range(len(news))):
            following[at], heads[keys[at]] = heads.get(keys[at], NONE), at
        for old, key in olds:
            if (at := heads.get(key, NONE)) != NONE:
                heads[key] = following[at]
                self.in_second[old], self.in_first[news[at]] = news[at], old
