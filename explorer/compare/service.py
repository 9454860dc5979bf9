"""Judges a changed replay's sockets by their exchanges, once their bytes have been compared."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from heapq import merge
from operator import itemgetter

from overdub.abi.control import SocketMark
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import Channel, precedes_guess
from overdub.explorer.compare.clients import Doubts, compare_client
from overdub.explorer.compare.connections import Connection, Piece, connections, pieces, placed
from overdub.explorer.compare.counts import requests_on
from overdub.explorer.compare.replayed import Replayed
from overdub.explorer.compare.switched import has_switched
from overdub.explorer.compare.tally import Tally
from overdub.explorer.compare.upstreams import Requests, asks_the_same, swaps_streams
from overdub.explorer.compare.verdict import OUT_OF_STEP, SWAPPED_STREAMS, Findings
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.tls.records import Unreadable

_SAME_MEANING = "other bytes, but no field that counts differs"
_IN_DOUBT = "its answers differ, but the replay may have caused that"


class Service:
    """`judged` has each channel and its output by number. Some outputs are replaced there.

    `baseline` holds the sockets that differ from their starts, and if an upstream does, every
    client too.
    """

    def __init__(
        self,
        plan: Plan,
        run: Run,
        baseline: Baseline,
        comparison: Comparison,
        judged: dict[int, tuple[Channel, Output]],
    ) -> None:
        self._plan, self._run, self._comparison, self._judged = plan, run, comparison, judged
        self._baseline = baseline
        self._tally = Tally(comparison)
        self._steered = bool(run.results.guessed) and any(one.steers for one in run.spool.guesses())
        self._unreadable: dict[int, str] = {}
        """The TLS connections whose plaintext cannot be compared, and why."""

    def judge(self) -> Findings:
        tls = (one for one in connections(self._plan) if one.number in self._baseline.tls)
        faults = {one: self._judge_plaintext(one) for one in filter(self._differs, tls)}
        findings = self._judge_exchanges()
        for connection, fault in faults.items():
            if reason := self._unreadable.get(connection.number):
                self._settle(connection, None, reason)
            elif fault and self._judged[connection.number][1].same:
                self._settle(connection, False, fault)
        return findings

    def _judge_plaintext(self, connection: Connection) -> str | None:
        """Returns what the peer would notice beside the plaintext."""
        channel, output = self._judged[connection.number]
        try:
            output, fault = self._written(connection).in_plaintext(output, self._comparison)
        except Unreadable as error:
            self._unreadable[connection.number] = f"its TLS differs and cannot be read: {error}"
            return None
        self._judged[connection.number] = channel, output
        return fault

    def _judge_exchanges(self) -> Findings:
        crossing = self._judge_upstreams()
        if not self._comparison.decides(Kind.SOCKET, Role.CLIENT):
            return Findings(None, self._tally.upstream())
        for client in self._clients():
            if reason := self._unreadable.get(client.number):
                for one in placed(self._recorded(client)):
                    if one.exchange.request:
                        names = one.exchange.title, one.exchange.route
                        self._tally.undecided(*names, reason, client.name)
            elif self._differs(client):
                self._judge_client(client, crossing)
            else:
                self._tally.same(requests_on(self._plan, client.number, self._baseline))
        return Findings(self._tally.exchanges(), self._tally.upstream(), crossing and crossing[1])

    def _clients(self) -> Iterator[Connection]:
        return (one for one in connections(self._plan, Role.CLIENT) if not one.datagram)

    def _differs(self, connection: Connection) -> bool:
        found = self._judged.get(connection.number)
        return bool(found and found[1].difference)

    def _judge_client(self, client: Connection, crossing: tuple[int, str] | None) -> None:
        channel, output = self._judged[client.number]
        guess_offset = self._written(client).size_before_guess() if self._steered else None
        states = compare_client(
            client.name,
            partial(self._recorded, client),
            self._written(client).writes(),
            Doubts(guess_offset, crossing),
            self._comparison,
            self._tally,
        )
        if not states:
            self._settle_as_same(client)
        elif State.DIFFERENT not in states and (
            not self._steered or precedes_guess(channel, output, self._run)
        ):
            self._settle(client, None, _IN_DOUBT)

    def _judge_upstreams(self) -> tuple[int, str] | None:
        requests, crossings = Requests(self._comparison), []
        for upstream in filter(self._differs, connections(self._plan, Role.UPSTREAM)):
            position = self._crossing(upstream)
            if not upstream.datagram and upstream.number not in self._unreadable:
                if asks_the_same(*self._both(upstream), self._comparison):
                    self._settle_as_same(upstream)
                    continue
                requests.compare(upstream.address, *self._both(upstream))
                if swaps_streams(*self._both(upstream), self._comparison):
                    self._settle(upstream, None, SWAPPED_STREAMS)
            if position:
                reason = (
                    f"{upstream.address} was asked something else, but gave its recorded answers"
                )
                crossings.append((position, reason))
        if requests:
            clients = (one for client in self._clients() for one in placed(self._recorded(client)))
            requests.report(clients, self._tally)
        return min(crossings, default=None)

    def _both(self, upstream: Connection) -> tuple[Iterator[Piece], Iterator[Piece]]:
        return self._recorded(upstream), self._replayed(upstream)

    def _crossing(self, upstream: Connection) -> int | None:
        """The position of the first input after the first byte that differs."""
        difference, sent = self._judged[upstream.number][1].difference, 0
        assert difference
        for position, _, _, size, data in self._plan.traffic(upstream.number):
            if data is None:
                sent += size
            elif data and sent > difference.offset:
                return position
        return None

    def _settle_as_same(self, connection: Connection) -> None:
        """The replayer takes any write for an answer, but it may be a ping or a window update."""
        marks = self._judged[connection.number][0].marks
        if marks & SocketMark.WITHHELD and has_switched(self._recorded(connection)):
            self._settle(connection, None, OUT_OF_STEP)
        else:
            self._settle(connection, True, _SAME_MEANING)

    def _settle(self, connection: Connection, same: bool | None, note: str | None) -> None:
        channel, output = self._judged[connection.number]
        output = replace(output, same=same, note=note, difference=None, exchange=None)
        self._judged[connection.number] = channel, output

    def _recorded(self, connection: Connection) -> Iterator[Piece]:
        return pieces(self._plan, connection, self._baseline)

    def _written(self, connection: Connection) -> Replayed:
        channel = self._judged[connection.number][0]
        return Replayed(self._plan, self._baseline, self._run, connection, channel)

    def _replayed(self, upstream: Connection) -> Iterator[Piece]:
        """The changed program's requests among the recorded answers."""
        answers = (piece for piece in self._recorded(upstream) if piece.side is Side.SERVER)
        requests = (
            Piece(position, 0, self._plan.task_at(position), Side.CLIENT, data)
            for position, data in self._written(upstream).writes()
        )
        return merge(answers, requests, key=itemgetter(0))
