"""The outputs that are byte streams: stdout, stderr, connections, and inherited files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from overdub.explorer.control import STDERR, STDOUT, Inconclusive
from overdub.explorer.driver import Run
from overdub.explorer.options import Comparison
from overdub.explorer.plan import ObjectFlags, ObjectKind, Plan, PlanObject
from overdub.explorer.report import Kind, Output
from overdub.explorer.spool import Bytes
from overdub.explorer.streams import CONTEXT, as_text, join, judge_bytes

_INPUT_SHOWN = 400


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

    @property
    def suspect(self) -> bool:
        """Only the recorded bytes can tell whether it differs: they may just be cut otherwise."""
        return self.recorded_size is not None and not self.agreed == self.size == self.recorded_size

    def start(self, comparison: Comparison) -> int:
        """Return where a comparison starts. A pattern can match from anywhere before."""
        return 0 if comparison.ignore else max(0, self.agreed - CONTEXT)

    def output(self, comparison: Comparison, same: bool | None) -> Output:
        decides = comparison.decides(self.kind)
        return Output(self.kind, self.name, same, decides, self.recorded_size, self.size)


def channels(plan: Plan, run: Run) -> Iterator[Channel]:
    for item in plan.objects.of_kinds(ObjectKind.SOCKET, ObjectKind.STREAM):
        size, agreed = run.results.tally(item.number)
        if kind := _kind(item, written=bool(size or item.output_size)):
            name = kind.value if item.number in (STDOUT, STDERR) else item.name
            datagram = bool(item.flags & ObjectFlags.DATAGRAM)
            agreed = min(agreed, item.output_size)
            yield Channel(item.number, kind, name, item.output_size, size, agreed, datagram)
    for number in range(len(plan.objects), run.results.output_count):
        if size := run.results.tally(number).size:
            name = run.new_outputs.get(number, "a new socket")
            yield Channel(number, Kind.SOCKET, name, None, size, 0)


def judge_channel(
    channel: Channel, plan: Plan, run: Run, baseline: Run | None, comparison: Comparison
) -> Output:
    """`baseline` is an exact run that spooled each suspect from its start, if one was made."""
    if channel.recorded_size is None:
        output = replace(channel.output(comparison, None), note="only the replay writes it")
        output, parting = judge_bytes(output, b"", whole(channel, run), comparison)
        return with_input(output, channel, plan, run, parting.replayed) if parting else output
    if not channel.suspect:
        return channel.output(comparison, True)
    if baseline is None:
        proven = channel.size != channel.recorded_size and not comparison.ignore
        return channel.output(comparison, False if proven else None)

    start = channel.start(comparison)
    recorded = _read(channel, [(baseline, start, channel.recorded_size)])
    replayed = _read(
        channel, [(baseline, start, channel.agreed), (run, channel.agreed, channel.size)]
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
    if parting.replayed < len(replayed):
        return with_input(output, channel, plan, run, start + parting.replayed)
    # The replay never wrote this part, so only the recorded run knows what led to it.
    return with_input(output, channel, plan, baseline, start + parting.recorded)


def whole(channel: Channel, run: Run) -> Bytes:
    """Return all of an output that `run` spooled from its first byte."""
    return _read(channel, [(run, 0, channel.size)])


def with_input(output: Output, channel: Channel, plan: Plan, run: Run, offset: int) -> Output:
    """Add to a difference the input that `run` had read before it wrote byte `offset`."""
    position = run.spool.input_before(channel.number, offset)
    if not position or not output.difference:
        return output
    try:
        text = as_text(plan.input_at(position)[:_INPUT_SHOWN])
    except LookupError:
        raise Inconclusive("the replayer's spool names an input that does not exist") from None
    return replace(output, difference=replace(output.difference, input=text or None))


def _read(channel: Channel, spans: Sequence[tuple[Run, int, int]]) -> Bytes:
    pieces = (piece for run, *span in spans for piece in run.spool.pieces(channel.number, *span))
    return join(pieces, sum(end - start for _, start, end in spans))


def _kind(item: PlanObject, written: bool) -> Kind | None:
    if item.number in (STDOUT, STDERR):
        return Kind.STDOUT if item.number == STDOUT else Kind.STDERR
    if item.peer or item.flags & ObjectFlags.DISCARDS:
        return None
    if item.kind == ObjectKind.SOCKET and (written or item.flags & ObjectFlags.ACCEPTED):
        return Kind.SOCKET
    return Kind.FILE if item.kind == ObjectKind.STREAM and written else None
