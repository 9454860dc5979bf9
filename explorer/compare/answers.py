"""Compares two answers to one request, field by field."""

import re
from collections.abc import Sequence
from dataclasses import replace
from heapq import merge
from typing import NamedTuple

from overdub.explorer.compare.streams import compare
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import (
    KEY_ORDER,
    PROTOBUF_ORDER,
    FieldChange,
    Fields,
    differences,
)

WHOLE_ANSWER = "answer"
"""Stands for the fields where one side has no answer, or one that cannot be decoded."""
UNKNOWN_ORDER = (
    "only the order within a protobuf message differs, which means nothing in a map but does in a "
    "list: --descriptor-set tells which it is"
)


class Compared(NamedTuple):
    changes: Sequence[FieldChange] = ()
    """Empty if they are the same."""
    ignored: bool = False
    """They differ in a field that is to be ignored."""


def compare_answers(recorded: Exchange, replayed: Exchange, comparison: Comparison) -> Compared:
    if recorded.answer == replayed.answer:
        return Compared()
    if comparison.ignore and not compare(recorded.answer, replayed.answer, comparison.ignore)[0]:
        return Compared()
    if descriptors := comparison.descriptor_sets:
        recorded, replayed = recorded.described(descriptors), replayed.described(descriptors)
    before, after = recorded.answer_fields(), {}
    if comparison.ignore:
        answer = _with_recorded_matches(recorded.answer, replayed.answer, comparison.ignore)
        after = replace(replayed, answer=answer).answer_fields()
    if not after or "bytes" in after:
        after = replayed.answer_fields()
    if not before or not after or "bytes" in before or "bytes" in after:
        answers = recorded.answer or None, replayed.answer or None
        return Compared([FieldChange(WHOLE_ANSWER, *answers)])
    return compare_fields(before, after, comparison)


def is_only_order(changes: Sequence[FieldChange]) -> bool:
    return bool(changes) and all(change.path == PROTOBUF_ORDER for change in changes)


def compare_fields(recorded: Fields, replayed: Fields, comparison: Comparison) -> Compared:
    changes = differences(recorded, replayed)
    if not changes or not comparison.ignore_fields:
        return Compared(changes)
    kept = [change for change in changes if not comparison.ignores_field(change.path)]
    if kept and kept[-1].path == KEY_ORDER:
        sides = (
            {path: value for path, value in fields.items() if not comparison.ignores_field(path)}
            for fields in (recorded, replayed)
        )
        kept = differences(*sides)
    return Compared(kept, len(kept) < len(changes))


def _with_recorded_matches(
    recorded: bytes, replayed: bytes, patterns: Sequence[re.Pattern[bytes]]
) -> bytes:
    """Undo the differences that the patterns match, so that they do not show as fields."""
    old, new = _matches(recorded, patterns), _matches(replayed, patterns)
    if len(old) != len(new):
        return replayed
    parts: list[bytes] = []
    at = 0
    for (old_start, old_end), (start, end) in zip(old, new, strict=True):
        parts += replayed[at:start], recorded[old_start:old_end]
        at = end
    return b"".join([*parts, replayed[at:]])


def _matches(data: bytes, patterns: Sequence[re.Pattern[bytes]]) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    for start, end in merge(*(map(re.Match.span, one.finditer(data)) for one in patterns)):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        elif start < end:
            spans.append((start, end))
    return spans
