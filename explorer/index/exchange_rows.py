"""Makes a row of each exchange, from the traffic of one recording or of two."""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from overdub.explorer.compare.answers import WHOLE_ANSWER, compare_answers
from overdub.explorer.compare.evidence import Source
from overdub.explorer.index.messages import Line, Messages, with_reported
from overdub.explorer.index.rulings import SAME, Finding, Rulings, starred_fields
from overdub.explorer.index.testimony import Testimony
from overdub.explorer.index.traffic import NONE, Pairs, Seen, Traffic
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.options import Comparison
from overdub.explorer.protocols.exchange import shortened
from overdub.explorer.protocols.fields import KEY_ORDER

_STEADY = "Steady replays judged it. Fields that are not marked are shown as they were recorded."
_IN_ORDER = "The second answer is from the replay in the recorded order."
_SOURCES = {
    Source.STEADY: "Both answers are from steady replays, which have times and ids of their own.",
    Source.RECORDED_ORDER: _IN_ORDER,
    Source.OTHER: _STEADY,
}
_GUESSED = "Its connection has this request more than once, and the finding may be about another."


@dataclass(slots=True)
class Row:
    title: str
    route: str
    connection: str
    state: str
    """For an upstream's, it may be "added" or "dropped"."""
    is_upstream: bool = False
    sides: tuple[Seen | None, Seen | None] = (None, None)
    request: Sequence[Line] = ()
    answer: Sequence[Line] = ()
    fields: Sequence[str] = ()
    """The fields of its group."""
    notes: list[str] = field(default_factory=list)
    reason: str | None = None
    upstream: Sequence["Row"] = ()


class Rows:
    """The clients' exchanges, then the requests to upstreams that none is known to have caused.

    `second` is empty unless `is_paired`.
    """

    def __init__(
        self,
        first: Traffic,
        second: Traffic,
        is_paired: bool,
        rulings: Rulings,
        testimony: Testimony,
        comparison: Comparison,
    ) -> None:
        self._first, self._second, self._is_paired = first, second, is_paired
        self._rulings, self._comparison = rulings, comparison
        self._testimony = testimony
        self._messages = Messages(comparison.show_secrets)
        self._pairs = pairs = Pairs(first, second)
        added = [n for n in second.clients if pairs.in_first[n] == NONE]
        self._olds = first.clients + array("i", [NONE]) * len(added)
        self._news = array("i", [pairs.in_second[n] for n in first.clients] + added)
        self._caused = _by_cause(first, first.upstreams)
        self._caused_anew = _by_cause(
            second, [n for n in second.upstreams if pairs.in_first[n] == NONE]
        )
        self.count = len(self._olds) + len(self._caused.get(NONE, ()))
        """About how many there will be."""

    def __iter__(self) -> Iterator[Row]:
        named = (
            (self._second, new) if old == NONE else (self._first, old)
            for old, new in zip(self._olds, self._news, strict=True)
        )
        self._rulings.place(
            ((side.connections[n], side.titles[n]) for side, n in named),
            lambda row: self._changed(*self._seen(self._olds[row], self._news[row])),
        )
        for number, (old, new) in enumerate(zip(self._olds, self._news, strict=True)):
            if row := self._client(number, *self._seen(old, new)):
                caused = self._caused.get(old, ()) if old != NONE else ()
                anew = self._caused_anew.get(new, ()) if new != NONE else ()
                row.upstream = list(self._upstreams(caused, anew))
                yield row
        for number, finding in self._rulings.other_findings():
            row = _reported(finding)
            self._add_testimony(row, number)
            yield row
        yield from self._upstreams(self._caused.get(NONE, ()), self._caused_anew.get(NONE, ()))
        for edit, one in self._rulings.other_requests():
            notes = [f"It was made during {one['during']}."] if one["during"] else []
            yield Row(one["request"], one["address"], one["address"], edit, True, notes=notes)

    def _seen(self, old: int, new: int) -> tuple[Seen | None, Seen | None]:
        return None if old == NONE else self._first[old], None if new == NONE else self._second[new]

    def _changed(self, old: Seen | None, new: Seen | None) -> list[str]:
        if not old or not new:
            return [WHOLE_ANSWER] * self._is_paired
        changes = compare_answers(old.exchange, new.exchange, self._comparison).changes
        return [shortened(change.path) for change in changes]

    def _client(self, number: int, old: Seen | None, new: Seen | None) -> Row | None:
        either, changed = old or new, self._changed(old, new)
        assert either
        state, reason, finding, is_guessed, listed = self._rulings.of(number, either.route, changed)
        if state == SAME and not old:
            return None
        is_steady = self._rulings.is_steady
        is_unchanged = state == SAME and (is_steady or not new)
        may_be_noise = state == SAME or (is_steady and state == State.UNDECIDED)
        row = self._row(state, old, old if is_unchanged else new, () if may_be_noise else changed)
        row.sides, row.reason, row.notes = (old, new), reason, [_GUESSED] * is_guessed
        if state == State.DIFFERENT:
            row.fields = starred_fields(finding["fields"] if finding else changed)
            if self._add_testimony(row, listed):
                return row
            shown = {shortened(line.path) for line in row.answer if line.counts}
            if finding and not old and WHOLE_ANSWER not in finding["fields"]:
                # The recorded side could not be read, as under TLS in a parallel recording.
                lines = self._row(state, new, new).answer
                rest = [line for line in lines if shortened(line.path) not in finding["fields"]]
                row.answer = with_reported(rest, [*row.answer], finding["differences"])
            elif finding and (is_steady or not new or not shown):
                recorded = self._row(state, old, old).answer if old else ()
                row.answer = with_reported([*recorded], [*row.answer], finding["differences"])
                row.notes += [_STEADY] * is_steady
        elif state == State.UNDECIDED and is_steady and new:
            row.notes.append(_IN_ORDER)
        return row

    def _add_testimony(self, row: Row, finding: int) -> bool:
        """Give it the answers by which it was judged, if they were kept."""
        if found := self._testimony.answers(finding):
            source, row.answer = found
            row.notes.append(_SOURCES[source])
        return bool(found)

    def _upstreams(self, olds: Sequence[int], news: Sequence[int]) -> Iterator[Row]:
        confirms = self._rulings.confirms
        for number in olds:
            old, new = self._seen(number, self._pairs.in_second[number])
            assert old
            state = SAME
            if new and new.exchange.request != old.exchange.request:
                if confirms("dropped", old.title) | confirms("added", new.title):
                    state = State.DIFFERENT
            elif not new and self._is_paired and confirms("dropped", old.title):
                state = "dropped"
            row = self._row(state, old, new if new and state != SAME else old, [WHOLE_ANSWER])
            yield replace(row, is_upstream=True, sides=(old, new))
        for number in news:
            if confirms("added", (new := self._second[number]).title):
                # The answer in a mutated recording is one to another request.
                row = replace(self._row("added", new, new), is_upstream=True, sides=(None, new))
                yield replace(row, answer=()) if self._rulings.has_report else row

    def _row(
        self, state: str, old: Seen | None, new: Seen | None, counted: Sequence[str] = ()
    ) -> Row:
        either, messages = old or new, self._messages
        assert either
        one, other = either.exchange, (new or either).exchange
        before = messages.request(one)
        after = before if one.request == other.request else messages.request(other)
        request = messages.lines(before, after, [WHOLE_ANSWER] * (state != SAME))
        before = one.answer_fields() if old else {}
        is_same = old and new and one.answer == other.answer
        after = before if is_same else other.answer_fields() if new else {}
        answer = messages.lines(before, after, set(counted))
        if KEY_ORDER in counted:
            was, now = ("\n".join(fields) for fields in (before, after))
            answer += messages.lines({KEY_ORDER: was}, {KEY_ORDER: now}, [KEY_ORDER])
        names = either.title, either.route, either.connection
        return Row(*names, state, request=request, answer=answer)


def _by_cause(traffic: Traffic, numbers: Sequence[int]) -> dict[int, "array[int]"]:
    found: dict[int, array[int]] = {}
    for number in numbers:
        found.setdefault(traffic.causes[number], array("i")).append(number)
    return found


def _reported(finding: Finding) -> Row:
    names = finding["request"], finding["route"], finding["connection"] or ""
    answer, fields = (
        with_reported([], [], finding["differences"]),
        starred_fields(finding["fields"]),
    )
    return Row(*names, finding["state"], answer=answer, fields=fields, reason=finding["reason"])
