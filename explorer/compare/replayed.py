"""What a changed program wrote to a connection, in a replay that kept the recorded order.

If it kept a TLS handshake too, the recorded keys open its records.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import INPUT_SHOWN, Channel
from overdub.explorer.compare.connections import Connection, pieces, wire_pieces
from overdub.explorer.compare.streams import as_text, join, judge_bytes
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.masking import quote
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Output
from overdub.explorer.plan.plan import Plan
from overdub.explorer.tls.records import ANOTHER_HANDSHAKE, Unreadable
from overdub.explorer.tls.stream import Decryptor

_SAME_PLAINTEXT = "the same plaintext, in other records"
_OTHER_ALERTS = "the replay sends other TLS alerts than the recorded program, such as close_notify"


@dataclass(frozen=True)
class Replayed:
    plan: Plan
    baseline: Baseline
    run: Run
    connection: Connection
    channel: Channel

    def writes(self) -> Iterator[tuple[int, bytes]]:
        """Each with a position before which it was not made. They end where TLS does not open."""
        if not (stream := self._decryptor()):
            yield from self._wire_writes()
            return
        with suppress(Unreadable):
            for position, data in self._wire_writes():
                if plain := stream.feed(data):
                    yield position, plain

    def size_before_guess(self) -> int:
        """How far `writes` had come when the first guess was made."""
        left = self.run.spool.size_before_guess(self.channel.number)
        if not (stream := self._decryptor()):
            return left
        size = 0
        with suppress(Unreadable):
            for _, data in self._wire_writes():
                size += len(stream.feed(data[:left]))
                left = max(0, left - len(data))
        return size

    def in_plaintext(self, output: Output, comparison: Comparison) -> tuple[Output, str | None]:
        """Judge again an output whose TLS differs. A difference keeps its offset on the wire.

        Also returns what the peer would notice beside the plaintext. Raises Unreadable.
        """
        assert output.difference
        session, own = self.baseline.tls[self.connection.number], self.connection.own_side
        if (offset := output.difference.offset) < session.starts[own.value]:
            return output, None
        if session.opaque:
            raise Unreadable(session.opaque)
        # A program that only stops short may still have left out plaintext.
        in_handshake = offset < session.handshake_ends[own.value]
        if in_handshake and offset < self.channel.size:
            raise Unreadable(ANOTHER_HANDSHAKE)

        old, new = Decryptor(session, own), Decryptor(session, own)
        recorded = self.baseline.spool.pieces(self.channel.number, 0, output.recorded_size or 0)
        before = join(map(old.feed, recorded), output.recorded_size or 0)
        after = join((new.feed(data) for _, data in self._wire_writes()), self.channel.size)
        blank = replace(output, note=None, difference=None, exchange=None)
        judged, parting = judge_bytes(blank, before, after, comparison, 0, self.plan.truncated)
        fault = _OTHER_ALERTS if old.alerts != new.alerts else None
        if parting and judged.difference:
            asked = self._input_before(parting.recorded)
            text = as_text(quote(asked, 0, INPUT_SHOWN, comparison.show_secrets))
            difference = replace(judged.difference, offset=offset, input=text or None)
            return replace(judged, difference=difference), fault
        if in_handshake:
            raise Unreadable(ANOTHER_HANDSHAKE)
        if not (old.is_between_records and new.is_between_records):
            raise Unreadable("its last record is cut short")
        return replace(judged, note=judged.note or _SAME_PLAINTEXT), fault

    def _input_before(self, offset: int) -> bytes:
        """The last plaintext that the recorded program had read before it wrote that byte."""
        latest = b""
        for piece in pieces(self.plan, self.connection, self.baseline):
            if piece.side is not self.connection.own_side:
                latest = piece.data or latest
            elif (offset := offset - len(piece.data)) < 0:
                break
        return latest

    def _decryptor(self) -> Decryptor | None:
        session = self.baseline.tls.get(self.connection.number)
        if not session or session.opaque:
            return None
        return Decryptor(session, self.connection.own_side)

    def _wire_writes(self) -> Iterable[tuple[int, bytes]]:
        channel, size, latest = self.channel, 0, 0
        for piece in wire_pieces(self.plan, self.connection, self.baseline.spool):
            if size >= channel.agreed:
                break
            if piece.side is self.connection.own_side:
                yield (latest := piece.position), piece.data
                size += len(piece.data)
        for position, data in self.run.spool.writes(channel.number, channel.agreed, channel.size):
            yield (latest := max(latest, position)), data
