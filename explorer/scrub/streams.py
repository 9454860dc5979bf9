"""Finds the secrets that lie across events, as when a program reads one byte at a time."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from overdub.abi.format import ItemType, Pages
from overdub.abi.plan import ObjectKind
from overdub.explorer.plan.plan import Plan
from overdub.explorer.scrub.finder import Finder, Hit
from overdub.logfmt import Recording

Edits = dict[int, list[Hit]]
"""By the number of an event. Offsets count from the start of its data, or of its pages."""


def in_inputs(plan: Plan, finder: Finder) -> Edits:
    edits: Edits = defaultdict(list)
    for one in plan.objects.of_kinds(ObjectKind.STREAM, ObjectKind.SOCKET, ObjectKind.PIPE):
        inputs = ((step[0], step[-1]) for step in plan.traffic(one.number))
        _note(edits, finder, ((plan.event_number(at), data) for at, data in inputs if data))
    return edits


def in_memory(recording: Recording, finder: Finder) -> Edits:
    edits: Edits = defaultdict(list)
    for _, run in groupby(_pages(recording), itemgetter(0)):
        _note(edits, finder, (piece[1:] for piece in run))
    return edits


def _pages(recording: Recording) -> Iterator[tuple[int, int, bytes]]:
    """Each with a number that it shares with those before it that it adjoins."""
    run, end = 0, (0, 0)
    for event in recording:
        if event.kind == "own" and (item := event.item(ItemType.PAGES, 1)):
            address, contents = Pages.unpack(item[: Pages.SIZE]).address, item[Pages.SIZE :]
            run += end != (event.task, address)
            end = event.task, address + len(contents)
            yield run, event.number, contents


def _note(edits: Edits, finder: Finder, pieces: Iterable[tuple[int, bytes]]) -> None:
    events, starts = array("Q"), array("Q", [0])

    def counted() -> Iterator[bytes]:
        for event, data in pieces:
            events.append(event)
            starts.append(starts[-1] + len(data))
            yield data

    for hit in finder.hits_in(counted()):
        last = hit.offset + len(hit.replacement) - 1
        for at in range(bisect_right(starts, hit.offset) - 1, bisect_right(starts, last)):
            edits[events[at]].append(hit._replace(offset=hit.offset - starts[at]))
