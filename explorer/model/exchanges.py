"""What a replay found of a service's requests. Plain data, as in report.py."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, Self


class State(StrEnum):
    DIFFERENT = "different"
    UNDECIDED = "undecided"


@dataclass(frozen=True, slots=True)
class FieldDifference:
    field: str
    recorded: str | None
    """None if the answer has no such field. A long value is cut with "..."."""
    replayed: str | None


@dataclass(frozen=True, slots=True)
class ChangedExchange:
    request: str
    route: str
    state: State
    differences: tuple[FieldDifference, ...] = ()
    """The first of them, where there are very many."""
    reason: str | None = None
    """Why it is undecided."""
    connection: str | None = None
    """The name of its output."""

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(difference.field for difference in self.differences)

    def to_json(self) -> dict[str, Any]:
        return {
            "request": self.request,
            "state": self.state.value,
            "fields": list(self.fields),
            "route": self.route,
            "differences": [asdict(difference) for difference in self.differences],
            "reason": self.reason,
            "connection": self.connection,
        }


@dataclass(frozen=True, slots=True)
class ExchangeGroup:
    """The exchanges of one route that differ in the same fields."""

    route: str
    fields: tuple[str, ...]
    """With [*] for each index."""
    count: int
    examples: tuple[int, ...]
    """The first few, as indexes into `changed`."""


@dataclass(frozen=True)
class Exchanges:
    """The clients' requests."""

    same: int = 0
    different: int = 0
    undecided: int = 0
    changed: tuple[ChangedExchange, ...] = ()
    """Those that are not the same. Past a limit, only the examples of each group."""
    groups: tuple[ExchangeGroup, ...] = ()
    ignored: int = 0
    """Of the same, how many differ in fields that were to be ignored."""

    @property
    def total(self) -> int:
        return self.same + self.different + self.undecided

    def abridged(self, count: int) -> Self:
        """With only that many groups, and beside their examples that many exchanges."""
        groups = self.groups[:count]
        examples = (at for group in groups for at in group.examples)
        kept = sorted({*examples, *range(min(count, len(self.changed)))})
        index = {old: new for new, old in enumerate(kept)}
        groups = tuple(
            replace(one, examples=tuple(index[at] for at in one.examples)) for one in groups
        )
        return replace(self, changed=tuple(self.changed[at] for at in kept), groups=groups)

    def to_json(self) -> dict[str, Any]:
        groups = [
            {**asdict(group), "fields": list(group.fields), "examples": list(group.examples)}
            for group in self.groups
        ]
        return vars(self) | {"changed": [one.to_json() for one in self.changed], "groups": groups}


@dataclass(frozen=True, slots=True)
class UpstreamRequest:
    address: str
    request: str
    during: str | None = None
    """The client's request that led to it, if that is known."""


@dataclass(frozen=True)
class UpstreamChanges:
    """A request with other contents is one added and one dropped."""

    added: tuple[UpstreamRequest, ...] = ()
    dropped: tuple[UpstreamRequest, ...] = ()
    unlisted: int = 0
    """How many more there are, past a limit."""

    def abridged(self, count: int) -> Self:
        unlisted = self.unlisted + len(self.added[count:]) + len(self.dropped[count:])
        return type(self)(self.added[:count], self.dropped[:count], unlisted)

    def to_json(self) -> dict[str, Any]:
        added, dropped = (list(map(asdict, found)) for found in (self.added, self.dropped))
        return {"added": added, "dropped": dropped, "unlisted": self.unlisted}
