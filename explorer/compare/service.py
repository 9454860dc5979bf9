"""Judges a changed replay's sockets by their exchanges, once their bytes have been compared."""

from collections.abc import Iterator
from dataclasses import replace
from heapq import merge
from operator import itemgetter

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import Channel, precedes_guess
from overdub.explorer.compare.clients import Doubts, compare_client
from overdub.explorer.compare.connections import Connection, Piece, connections, pieces, placed
from overdub.explorer.compare.tally import Tally
from overdub.explorer.compare.upstreams import Requests, asks_the_same
from overdub.explorer.compare.verdict import Findings
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.counting import count_requests
from overdub.explorer.protocols.decoder import Side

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

    def judge(self) -> Findings:
        crossing = self._judge_upstreams()
        if not self._comparison.decides(Kind.SOCKET, Role.CLIENT):
            return Findings(None, self._tally.upstream())
        for client in self._clients():
            if self._differs(client):
                self._judge_client(client, crossing)
            else:
                traffic = self._plan.traffic(client.number)
                self._tally.same(count_requests(map(itemgetter(4), traffic)))
        return Findings(self._tally.exchanges(), self._tally.upstream(), crossing and crossing[1])

    def _clients(self) -> Iterator[Connection]:
        return (one for one in connections(self._plan, Role.CLIENT) if not one.datagram)

    def _differs(self, connection: Connection) -> bool:
        found = self._judged.get(connection.number)
        return bool(found and found[1].difference)

    def _judge_client(self, client: Connection, crossing: tuple[int, str] | None) -> None:
        channel, output = self._judged[client.number]
        guess_offset = self._run.spool.size_before_guess(client.number) if self._steered else None
        states = compare_client(
            client.name,
            placed(self._recorded(client)),
            self._output(client),
            Doubts(guess_offset, crossing),
            self._comparison,
            self._tally,
        )
        if not states:
            self._settle(client, True, _SAME_MEANING)
        elif State.DIFFERENT not in states and (
            not self._steered or precedes_guess(channel, output, self._run)
        ):
            self._settle(client, None, _IN_DOUBT)

    def _judge_upstreams(self) -> tuple[int, str] | None:
        requests, crossings = Requests(self._comparison), []
        for upstream in filter(self._differs, connections(self._plan, Role.UPSTREAM)):
            if not upstream.datagram:
                sides = self._recorded(upstream), self._replayed(upstream)
                if asks_the_same(*sides, self._comparison):
                    self._settle(upstream, True, _SAME_MEANING)
                    continue
                requests.compare(
                    upstream.address, self._recorded(upstream), self._replayed(upstream)
                )
            if position := self._crossing(upstream):
                reason = (
                    f"{upstream.address} was asked something else, but gave its recorded answers"
                )
                crossings.append((position, reason))
        if requests:
            clients = (one for client in self._clients() for one in placed(self._recorded(client)))
            requests.report(clients, self._tally)
        return min(crossings, default=None)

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

    def _settle(self, connection: Connection, same: bool | None, note: str | None) -> None:
        channel, output = self._judged[connection.number]
        output = replace(output, same=same, note=note, difference=None, exchange=None)
        self._judged[connection.number] = channel, output

    def _recorded(self, connection: Connection) -> Iterator[Piece]:
        return pieces(self._plan, connection, self._baseline)

    def _output(self, connection: Connection) -> Iterator[tuple[int, bytes]]:
        channel = self._judged[connection.number][0]
        return replayed_writes(self._plan, self._baseline, self._run, connection, channel)

    def _replayed(self, upstream: Connection) -> Iterator[Piece]:
        """The changed program's requests among the recorded answers."""
        answers = (piece for piece in self._recorded(upstream) if piece.side is Side.SERVER)
        requests = (
            Piece(position, 0, self._plan.task_at(position), Side.CLIENT, data)
            for position, data in self._output(upstream)
        )
        return merge(answers, requests, key=itemgetter(0))


def replayed_writes(
    plan: Plan, baseline: Baseline, run: Run, connection: Connection, channel: Channel
) -> Iterator[tuple[int, bytes]]:
    """The changed program's writes, each with a position before which it was not made."""
    size = latest = 0
    for piece in pieces(plan, connection, baseline):
        if size >= channel.agreed:
            break
        if piece.side is connection.own_side:
            yield (latest := piece.position), piece.data
            size += len(piece.data)
    for position, data in run.spool.writes(channel.number, channel.agreed, channel.size):
        yield (latest := max(latest, position)), data
