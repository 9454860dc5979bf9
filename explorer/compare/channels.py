"""The outputs that are byte streams: stdout, stderr, connections, and inherited files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from overdub.abi.control import SocketMark
from overdub.abi.plan import STDERR, STDOUT, ObjectFlags, ObjectKind
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.roles import role_of
from overdub.explorer.compare.streams import CONTEXT, Parting, as_text, join, judge_bytes
from overdub.explorer.engine.driver import Run
from overdub.explorer.engine.spool import Spool
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.masking import LOOKBACK, quote
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Exchange, Kind, Output, Role
from overdub.explorer.model.spans import Bytes
from overdub.explorer.plan.plan import Plan, PlanObject

INPUT_SHOWN = 400
_ANSWER_SHOWN = 400
"""Bytes on each side of the first difference."""
_CONNECTION = ObjectFlags.ACCEPTED | ObjectFlags.ESTABLISHED
_LATE = "the replay waits for more input before it answers, so a peer that waits will hang"
_FAULTS = {
    SocketMark.REDIRECTED: "a datagram goes to another address",
    SocketMark.WITHHELD: _LATE,
    SocketMark.SHORT: _LATE,
    SocketMark.LEFT_OPEN: "the replay leaves it open, where the recorded program closed it",
    SocketMark.UNREAD: "the replay closes it before it has read all that the recorded program read",
    SocketMark.CLOSED_EARLY: "the replay closes it, where the recorded program kept it open",
}
_SYSTEM_LOGS = ("/dev/log", "/run/systemd/journal/socket")
"""A change that begins to write to one of these has added a log, and no peer."""


@dataclass(frozen=True)
class Channel:
    """One output of a run."""

    number: int
    kind: Kind
    name: str
    recorded_size: int | None
    """None if only the changed program has it."""
    size: int
    agreed: int
    """How many bytes came in the very writes that were recorded."""
    datagram: bool = False
    connection: bool = False
    marks: int = 0
    asking_size: int = 0
    role: Role | None = None

    @property
    def suspect(self) -> bool:
        """Only the recorded bytes can tell whether it differs: they may just be cut otherwise."""
        if self.recorded_size is None:
            return False
        return not self.agreed == self.size >= self.recorded_size - self.asking_size

    def start(self, comparison: Comparison) -> int:
        """Return where a comparison starts.

        A pattern can match from anywhere before, and frames can be told only from the first.
        """
        if comparison.ignore or self.kind is Kind.SOCKET:
            return 0
        return max(0, self.agreed - CONTEXT - LOOKBACK)

    def output(self, comparison: Comparison, same: bool | None) -> Output:
        decides, sizes = comparison.decides(self.kind, self.role), (self.recorded_size, self.size)
        return Output(self.kind, self.name, same, decides, *sizes, role=self.role)


def channels(plan: Plan, run: Run) -> Iterator[Channel]:
    for item in plan.objects.of_kinds(ObjectKind.SOCKET, ObjectKind.STREAM):
        tally = run.results.tally(item.number)
        size = tally.size - tally.past_cut
        if kind := _kind(item, written=bool(size or item.output_size)):
            yield Channel(
                item.number,
                kind,
                kind.value if item.number in (STDOUT, STDERR) else item.name,
                item.output_size,
                size,
                min(tally.agreed, item.output_size, size),
                bool(item.flags & ObjectFlags.DATAGRAM),
                bool(item.flags & _CONNECTION),
                tally.marks,
                item.asking_size,
                role_of(plan, item) if kind is Kind.SOCKET else None,
            )
    for number in range(len(plan.objects), run.results.output_count):
        tally = run.results.tally(number)
        if (size := tally.size - tally.past_cut) or tally.marks:
            name = run.new_outputs.get(number, "a new socket")
            kind = Kind.FILE if name in _SYSTEM_LOGS else Kind.SOCKET
            role = Role.UPSTREAM if kind is Kind.SOCKET else None
            yield Channel(number, kind, name, None, size, 0, marks=tally.marks, role=role)


def precedes_guess(channel: Channel, output: Output, run: Run) -> bool:
    """Say whether a channel is known to have differed before any answer was made up."""
    if channel.marks & SocketMark.NOVEL:
        return True
    first = output.difference
    reach = run.spool.size_before_guess(channel.number)
    return first is not None and first.offset + output.ignored < reach


def with_fault(channel: Channel, output: Output) -> Output:
    """Complete the judgement of a channel's contents."""
    if output.same is None and output.note:
        return output
    if output.same is False and (channel.marks or not channel.connection):
        return output
    fault = _fault(channel, output)
    return replace(output, same=False, note=fault) if fault else output


def _fault(channel: Channel, output: Output) -> str | None:
    """What a peer would notice beside the bytes."""
    if channel.recorded_size is None:
        return "only the replay connects to it" if channel.marks & SocketMark.OPENED else None
    if channel.connection and not (channel.marks or channel.size):
        return "only the recorded program has this connection"
    if channel.marks <= SocketMark.OPENED:
        return None
    # Where some bytes do not count, an answer that is shorter may yet be whole.
    inexact = output.ignored or output.note or not output.same
    marks = channel.marks & ~SocketMark.SHORT if inexact else channel.marks
    return next((text for mark, text in _FAULTS.items() if marks & mark), None)


def judge_contents(
    channel: Channel, plan: Plan, run: Run, baseline: Baseline | None, comparison: Comparison
) -> Output:
    """`baseline` holds each suspect from its start, if an exact replay was made."""
    if channel.recorded_size is None:
        output = replace(channel.output(comparison, None), note="only the replay writes it")
        output, parting = judge_bytes(output, b"", whole(channel, run), comparison)
        return (
            with_input(output, channel, plan, run, parting.replayed, comparison)
            if parting
            else output
        )
    if not channel.suspect:
        return channel.output(comparison, True)
    if baseline is None:
        proven = channel.size != channel.recorded_size and not comparison.ignore
        return channel.output(comparison, False if proven else None)

    start = channel.start(comparison)
    recorded = _read(channel, [(baseline.spool, start, channel.recorded_size)])
    replayed = _read(
        channel,
        [(baseline.spool, start, channel.agreed), (run.spool, channel.agreed, channel.size)],
    )
    output = channel.output(comparison, None)
    output, parting = judge_bytes(output, recorded, replayed, comparison, start, plan.truncated)
    if parting is None:
        recut = channel.datagram and not output.ignored and channel.size == channel.recorded_size
        return (
            replace(output, same=False, note="the same bytes, in other datagrams")
            if recut
            else output
        )
    sides = _Side(baseline.spool, recorded), _Side(run.spool, replayed)
    return _with_exchange(output, channel, plan, *sides, start, parting, comparison)


def whole(channel: Channel, run: Run) -> Bytes:
    """Return all of an output that `run` spooled from its first byte."""
    return _read(channel, [(run.spool, 0, channel.size)])


def with_input(
    output: Output, channel: Channel, plan: Plan, run: Run, offset: int, comparison: Comparison
) -> Output:
    """Add to a difference the input that `run` had read before it wrote byte `offset`."""
    return _with_input_at(output, plan, run.spool.input_before(channel.number, offset), comparison)


@dataclass(frozen=True)
class _Side:
    spool: Spool
    data: Bytes


def _with_exchange(
    output: Output,
    channel: Channel,
    plan: Plan,
    old: _Side,
    new: _Side,
    base: int,
    at: Parting,
    comparison: Comparison,
) -> Output:
    """Add the request and both answers. The sides' data start at offset `base`."""
    before = old.spool.answer(channel.number, base + at.recorded, _ANSWER_SHOWN)
    after = new.spool.answer(channel.number, base + at.replayed, _ANSWER_SHOWN)
    # A side that has gone on to a later request, or has ended, left this one's answer shorter.
    going = [
        answer.input
        for answer, offset in ((before, at.recorded), (after, at.replayed))
        if answer.input and answer.end > base + offset
    ]
    position = min(going, default=0)
    output = _with_input_at(output, plan, position, comparison)
    if not output.difference or not output.difference.input:
        return output
    if before.input != position and at.recorded:
        before = old.spool.answer(channel.number, base + at.recorded - 1, _ANSWER_SHOWN)
    if before.input != position:
        before = before._replace(start=base + at.recorded, end=base + at.recorded)
    lead = min(base + at.recorded - before.start, at.recorded, at.replayed, _ANSWER_SHOWN)
    opening = "..." * (before.start < base + at.recorded - lead)

    def text(data: Bytes, parting: int, end: int, changed: int | None = None) -> str:
        stop = max(parting, min(end - base, parting + _ANSWER_SHOWN))
        shown = quote(data, parting - lead, stop, comparison.show_secrets, changed)
        return opening + as_text(shown) + "..." * (stop < end - base)

    answers = (
        text(old.data, at.recorded, before.end),
        text(new.data, at.replayed, after.end, at.replayed),
    )
    return replace(output, exchange=Exchange(output.difference.input, *answers))


def _with_input_at(output: Output, plan: Plan, position: int, comparison: Comparison) -> Output:
    if not position or not output.difference:
        return output
    try:
        text = as_text(quote(plan.input_at(position), 0, INPUT_SHOWN, comparison.show_secrets))
    except LookupError:
        raise Inconclusive("the replayer's spool names an input that does not exist") from None
    return replace(output, difference=replace(output.difference, input=text or None))


def _read(channel: Channel, spans: Sequence[tuple[Spool, int, int]]) -> Bytes:
    pieces = (piece for spool, *span in spans for piece in spool.pieces(channel.number, *span))
    return join(pieces, sum(end - start for _, start, end in spans))


def _kind(item: PlanObject, written: bool) -> Kind | None:
    if item.number in (STDOUT, STDERR):
        return Kind.STDOUT if item.number == STDOUT else Kind.STDERR
    if item.peer or item.flags & ObjectFlags.DISCARDS:
        return None
    if item.kind == ObjectKind.SOCKET and (written or item.flags & _CONNECTION):
        return Kind.SOCKET
    return Kind.FILE if item.kind == ObjectKind.STREAM and written else None
