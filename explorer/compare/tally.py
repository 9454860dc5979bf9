"""Gathers the findings on single exchanges into a report's, masked and within bounds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from overdub.explorer.compare.streams import as_text, compare
from overdub.explorer.model.exchanges import (
    ChangedExchange,
    ExchangeGroup,
    Exchanges,
    FieldDifference,
    State,
    UpstreamChanges,
    UpstreamRequest,
)
from overdub.explorer.model.masking import mask, mask_request, quote_field
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.bodies import LAYOUT
from overdub.explorer.protocols.exchange import shortened
from overdub.explorer.protocols.fields import PROTOBUF_ORDER, FieldChange, bytes_of

MAX_LISTED = 20_000
"""Of exchanges, and of upstream requests of each kind. All are counted."""
MAX_FIELDS_LISTED = 100
"""For one exchange."""

_MAX_DIFFERENCES = 200_000
_MAX_GROUPS = 2_000
_EXAMPLES = 3
_LEAD_IN, _VALUE_SHOWN = 40, 200
_INDEX = re.compile(r"\[\d+\]")
_OTHERS = "(other routes)", ()


@dataclass
class _Group:
    count: int = 0
    examples: list[int] = field(default_factory=list)


class Tally:
    """Takes titles and values as they are, with their credentials."""

    def __init__(self, comparison: Comparison) -> None:
        self._plain = comparison.show_secrets
        self._same = self._ignored = self._undecided = self._differences = self._unlisted = 0
        self._changed: list[ChangedExchange] = []
        self._groups: dict[tuple[str, tuple[str, ...]], _Group] = {}
        self._latest: tuple[Sequence[FieldChange], tuple[FieldDifference, ...]] = (), ()
        """A header often changes alike in every answer."""
        self._added: list[UpstreamRequest] = []
        self._dropped: list[UpstreamRequest] = []

    def same(self, count: int = 1, ignored: bool = False) -> None:
        self._same += count
        self._ignored += count * ignored

    def different(
        self, title: str, route: str, changes: Sequence[FieldChange], connection: str | None = None
    ) -> None:
        changes = [one for one in changes if one.path not in (LAYOUT, PROTOBUF_ORDER)] or changes
        paths = dict.fromkeys(_INDEX.sub("[*]", shortened(one.path)) for one in changes)
        key = route, tuple(paths)[:MAX_FIELDS_LISTED]
        if key not in self._groups and len(self._groups) >= _MAX_GROUPS:
            key = _OTHERS
        group = self._groups.setdefault(key, _Group())
        group.count += 1
        if len(group.examples) < _EXAMPLES:
            group.examples.append(len(self._changed))
        elif len(self._changed) >= MAX_LISTED or self._differences >= _MAX_DIFFERENCES:
            return
        if changes != self._latest[0]:
            self._latest = changes, tuple(map(self._shown, changes[:MAX_FIELDS_LISTED]))
        shown = self._latest[1]
        self._differences += len(shown)
        names = self._request(title), self._request(route)
        self._changed.append(ChangedExchange(*names, State.DIFFERENT, shown, None, connection))

    def undecided(self, title: str, route: str, reason: str, connection: str | None = None) -> None:
        self._undecided += 1
        if len(self._changed) < MAX_LISTED or self._undecided <= _EXAMPLES:
            names = self._request(title), self._request(route)
            reason = reason if self._plain else mask(reason)
            self._changed.append(ChangedExchange(*names, State.UNDECIDED, (), reason, connection))

    def added(self, address: str, title: str, during: str | None) -> None:
        self._list(self._added, address, title, during)

    def dropped(self, address: str, title: str, during: str | None) -> None:
        self._list(self._dropped, address, title, during)

    def unlisted(self, count: int) -> None:
        """More upstream requests were added or dropped."""
        self._unlisted += count

    def exchanges(self) -> Exchanges:
        groups = [
            ExchangeGroup(self._request(route), fields, group.count, tuple(group.examples))
            for (route, fields), group in self._groups.items()
        ]
        groups.sort(key=lambda group: -group.count)
        counts = self._same, sum(group.count for group in groups), self._undecided
        return Exchanges(*counts, tuple(self._changed), tuple(groups), self._ignored)

    def upstream(self) -> UpstreamChanges:
        return UpstreamChanges(tuple(self._added), tuple(self._dropped), self._unlisted)

    def _list(
        self, found: list[UpstreamRequest], address: str, title: str, during: str | None
    ) -> None:
        if len(found) < MAX_LISTED:
            during = during and self._request(during)
            found.append(UpstreamRequest(address, self._request(title), during))
        else:
            self._unlisted += 1

    def _request(self, title: str) -> str:
        return mask_request(title, self._plain)

    def _shown(self, change: FieldChange) -> FieldDifference:
        """Long values are cut to where they part."""
        old, new = (None if value is None else bytes_of(value) for value in change[1:])
        at = 0
        if old and new and (parting := compare(old, new)[0]):
            at = parting.recorded
        long = max(len(old or b""), len(new or b"")) > _VALUE_SHOWN
        start = max(0, at - _LEAD_IN) if long else 0
        stop = start + _VALUE_SHOWN

        def text(value: bytes | None, changed: int | None) -> str | None:
            if value is None:
                return None
            part = quote_field(change.path, value, start, stop, self._plain, changed)
            return "..." * bool(start) + as_text(part) + "..." * (len(value) > stop)

        return FieldDifference(shortened(change.path), text(old, None), text(new, at))
