"""Which requests of a service got other answers, and what else it asked of its upstreams."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from overdub.explorer.model.report import Output, Report, Role
from overdub.explorer.model.text import printable
from overdub.tools.render import wording
from overdub.tools.render.terminal import Line

if TYPE_CHECKING:
    from overdub.explorer.model.exchanges import (
        ChangedExchange,
        ExchangeGroup,
        Exchanges,
        FieldDifference,
        UpstreamRequest,
    )

_GROUPS_SHOWN = 8
_FIELDS_SHOWN = 4
_REASONS_SHOWN = 3
_REQUESTS_SHOWN = 5
_REQUEST_WIDTH = 60
_VALUE_WIDTH = 60
_LEAD_IN = 20


def headline(report: Report) -> str | None:
    """None unless an exchange or an upstream's request differs."""
    if report.exchanges and report.exchanges.different:
        return _share(report.exchanges.different, report.exchanges, "differs", "differ")
    changes = report.upstream
    if changes and (changes.added or changes.dropped) and _upstreams_differ(report):
        counts = {"added": len(changes.added), "dropped": len(changes.dropped)}
        found = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
        return f"upstream requests: {found}" + ", and more" * bool(changes.unlisted)
    return None


def _upstreams_differ(report: Report) -> bool:
    return any(
        out.role is Role.UPSTREAM and out.decides and out.same is False for out in report.outputs
    )


def unexplained(report: Report, outputs: Sequence[Output]) -> list[Output]:
    """Leave out the sockets whose changed bytes `lines` shows as exchanges."""
    exchanges, upstream = report.exchanges, report.upstream
    named = {one.connection for one in exchanges.changed} if exchanges else set()
    unlisted = exchanges and exchanges.different + exchanges.undecided > len(exchanges.changed)
    asked = {one.address for one in (*upstream.added, *upstream.dropped)} if upstream else set()

    def is_explained(output: Output) -> bool:
        if output.role is Role.UPSTREAM:
            return output.recorded_size is not None and output.name.partition(" (")[0] in asked
        return output.name in named or bool(unlisted and output.role and output.exchange)

    return [output for output in outputs if output.same is not False or not is_explained(output)]


def lines(report: Report) -> Iterator[Line]:
    if exchanges := report.exchanges:
        yield from _different(exchanges)
        yield from _undecided(exchanges)
    if upstream := report.upstream:
        yield from _upstream("added", upstream.added)
        yield from _upstream("dropped", upstream.dropped)
        if upstream.unlisted:
            yield [f"... and {upstream.unlisted:,} more that are added or dropped"]


def ignored(report: Report) -> str | None:
    if report.exchanges and report.exchanges.ignored:
        return (
            f"--ignore-field hid changes in {wording.count(report.exchanges.ignored, 'exchange')}"
        )
    return None


def _share(count: int, exchanges: Exchanges, one: str, many: str) -> str:
    return (
        f"{count:,} of {wording.count(exchanges.total, 'exchange')} {one if count == 1 else many}"
    )


def _different(exchanges: Exchanges) -> Iterator[Line]:
    if not exchanges.different:
        return
    groups, routes = exchanges.groups, {group.route for group in exchanges.groups}
    place = f", all in {printable(*routes)}" if len(routes) == 1 < exchanges.different else ""
    yield [(_share(exchanges.different, exchanges, "differs", "differ") + place, "bold")]
    shown = _varied(groups)
    for group in shown:
        if len(groups) > 1:
            fields = _cut(", ".join(group.fields), 2 * _VALUE_WIDTH)
            yield [(f"  {group.count:,} in {printable(group.route)}: {fields}", "bold")]
        indent = " " * (4 if len(groups) > 1 else 2)
        examples = [exchanges.changed[at] for at in group.examples[: 3 if len(groups) < 4 else 1]]
        yield from ([indent, *line] for line in _examples(examples))
        if more := group.count - len(examples):
            yield [(f"{indent}... and {more:,} more", "dim")]
    if more := exchanges.different - sum(group.count for group in shown):
        others = wording.count(len(groups) - len(shown), "other group")
        yield [f"  ... and {more:,} in {others}; --json lists them"]


def _varied(groups: Sequence[ExchangeGroup]) -> list[ExchangeGroup]:
    """A header that changes on every route must not crowd out a rare change."""
    first = {group.fields: group for group in reversed(groups)}
    chosen = sorted(groups, key=lambda group: first[group.fields] is not group)[:_GROUPS_SHOWN]
    return sorted(chosen, key=lambda group: -group.count)


def _examples(examples: Sequence[ChangedExchange]) -> Iterator[Line]:
    requests = [_cut(one.request, _REQUEST_WIDTH) for one in examples]
    width = max(map(len, requests))
    names = [[_cut(name, _VALUE_WIDTH) for name in one.fields[:_FIELDS_SHOWN]] for one in examples]
    field_width = max(len(name) for some in names for name in some)
    for exchange, request, fields in zip(examples, requests, names, strict=True):
        for name, difference in zip(fields, exchange.differences, strict=False):
            yield [f"{request:{width}}  ", (f"{name:{field_width}}  ", "dim"), *_values(difference)]
            request = ""
        if more := len(exchange.differences[_FIELDS_SHOWN:]):
            yield [(f"{'':{width}}  ... and {wording.count(more, 'more field')}", "dim")]


def _values(difference: FieldDifference) -> Line:
    old, new = difference.recorded, difference.replayed
    pairs = enumerate(zip(old or "", new or "", strict=False))
    common = next((at for at, (a, b) in pairs if a != b), min(len(old or ""), len(new or "")))
    long = max(len(old or ""), len(new or "")) > _VALUE_WIDTH
    start = max(0, common - _LEAD_IN) if long else 0

    def shown(value: str | None, colour: str) -> tuple[str, str]:
        if not value:
            return "(none)" if value is None else "(empty)", "dim"
        return "..." * bool(start) + _cut(value[start:], _VALUE_WIDTH), colour

    return [shown(old, "red"), " → ", shown(new, "green")]


def _undecided(exchanges: Exchanges) -> Iterator[Line]:
    if not exchanges.undecided:
        return
    yield [(_share(exchanges.undecided, exchanges, "is undecided", "are undecided"), "bold")]
    undecided = [one for one in exchanges.changed if one.state == "undecided"]
    examples = {one.reason: one for one in reversed(undecided)}
    reasons = Counter(one.reason for one in undecided).most_common(_REASONS_SHOWN)
    for reason, count in reasons:
        others = f" and {count - 1:,} more" * (count > 1)
        request = _cut(examples[reason].request, _REQUEST_WIDTH)
        yield [f"  {request}{others}: {printable(reason or '')}"]
    if more := exchanges.undecided - sum(count for _, count in reasons):
        yield [(f"  ... and {more:,} more", "dim")]


def _upstream(what: str, requests: Sequence[UpstreamRequest]) -> Iterator[Line]:
    if requests:
        yield [(f"{wording.count(len(requests), 'upstream request')} {what}", "bold")]
    for one in requests[:_REQUESTS_SHOWN]:
        during = f"  during {_cut(one.during, _REQUEST_WIDTH)}" if one.during else ""
        yield [(f"  {printable(one.address)}  ", "dim"), printable(one.request), (during, "dim")]
    if more := len(requests[_REQUESTS_SHOWN:]):
        yield [f"  ... and {more:,} more; --json lists them"]


def _cut(text: str, length: int) -> str:
    return printable(text[:length]) + "..." * (len(text) > length)
