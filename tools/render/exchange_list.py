"""A recording's exchanges, one to a line."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from overdub.explorer.model.report import Role
from overdub.explorer.model.text import printable
from overdub.tools.render.terminal import Line

if TYPE_CHECKING:
    from overdub.explorer.compare.listing import RecordedExchange

_TELLING = ("status", "error.M", "error", "tag", "reply", "row[0]", "bytes")
"""The first of these that an answer has stands for it."""


def lines(
    exchanges: Iterable["RecordedExchange"], preview: int, fields: bool, jsonl: bool
) -> Iterator[Line]:
    for one in exchanges:
        if jsonl:
            yield [json.dumps(vars(one))]
            continue
        answer = one.answer_fields
        path = next((path for path in _TELLING if path in answer), next(iter(answer), None))
        told = _cut(answer[path], preview) if path else "(no answer)"
        if status := answer.get("trailer.grpc-status"):
            told += f", grpc-status {_cut(status, preview)}"
        direction = "from" if one.role is Role.CLIENT else "  to"
        yield [
            (f"{one.event:>7} {one.time:11.6f} {direction} {printable(one.connection)}  ", "dim"),
            (printable(one.request), "bold") if one.role is Role.CLIENT else printable(one.request),
            f" → {told}",
            (f"  {one.seconds * 1e3:.1f} ms", "dim"),
        ]
        for mark, side in ((">", one.request_fields), ("<", answer)) if fields else ():
            for path, text in side.items():
                yield [(f"{'':20}{mark} {printable(path)}  ", "dim"), _cut(text, preview)]


def _cut(text: str, length: int) -> str:
    return printable(text[:length]) + "..." * (len(text) > length)
