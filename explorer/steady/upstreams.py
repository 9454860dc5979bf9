"""Plays the servers that the program calls, or passes its connections on to real ones."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from overdub.abi.traffic import TrafficKind
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.question import Question
from overdub.explorer.protocols.turn_script import turn_question
from overdub.explorer.protocols.upstream import Asked, Observer, StandIn
from overdub.explorer.steady.aliases import Aliases
from overdub.explorer.steady.chance import Renaming
from overdub.explorer.steady.control_answers import BACKGROUND, Asking, ControlAnswers, askings
from overdub.explorer.steady.forwarding import Forwarded
from overdub.explorer.steady.recorded_answers import RecordedAnswers
from overdub.explorer.steady.script import Script, Server, Span
from overdub.explorer.steady.store import Stored
from overdub.explorer.steady.wire import Orders, stream_of


class Moment(NamedTuple):
    """On whose behalf the program works."""

    exchanges: Sequence[int]
    """The likeliest first."""
    latest: int
    """The last exchange that has begun."""
    span: Span
    """The part of the log in which the recorded program did that work."""
    wide: Span
    """Likewise for all that it may be working on."""
    turn: int
    inherited: Span | None = None
    """That of an omitted exchange, whose answers to equal writes come first."""


class Held(NamedTuple):
    """An answer that waits until the recorded program would have read it."""

    position: int
    serial: int
    time: int
    connection: int
    exchange: int
    pieces: list[bytes]
    closes: bool


@dataclass
class Questions:
    """What came of a run's questions."""

    renaming: Renaming
    asked: Stored[Asking]
    added: Stored[Asking]
    """Those that the original did not ask, and that were answered all the same."""
    dropped: Stored[Asking]
    missed: list[tuple[int, Asking]] = field(default_factory=list)
    """Those that got an error for lack of an answer, each after the latest exchange then."""
    used: dict[str, bytearray] = field(default_factory=dict)
    """By server, whether each recorded answer was given."""
    inexact_reads: int = 0
    """How many reads got the recorded answer to one with other fresh values."""
    stale: set[int] = field(default_factory=set)
    """The exchanges for which a real server did not answer as the recorded one had."""


@dataclass(slots=True)
class _Played:
    server: Server
    stand_in: StandIn
    position: int = 0
    time: int = 0


@dataclass(slots=True)
class _Passed:
    server: Server
    real: Forwarded
    observer: Observer


class Upstreams:
    """With `control`, questions are answered as they were in that run of the original."""

    def __init__(
        self,
        script: Script,
        aliases: Aliases,
        orders: Orders,
        control: Stored[Asking] | None,
        forward: Mapping[str, str],
        holds: bool,
        renaming: Renaming,
    ) -> None:
        store = script.store
        self.questions = Questions(renaming, askings(store), askings(store), askings(store))
        self.moment = Moment((BACKGROUND,), BACKGROUND, Span(0, 0), Span(0, 0), 0)
        self.held: list[Held] = []
        self._script, self._orders, self._forward, self._holds = script, orders, forward, holds
        servers = script.servers.values()
        self._recorded = {one.key: RecordedAnswers(one.answers, aliases) for one in servers}
        self.questions.used = {key: answers.used for key, answers in self._recorded.items()}
        self._control = None
        if control is not None:
            self._control = {key: ControlAnswers(control, key) for key in script.servers}
        self._lines: dict[int, _Played | _Passed] = {}
        self._unanswered: set[int] = set()
        self._serials = count()
        self._rewritten = False

    def open(self, connection: int, like: int) -> None:
        if not (server := self._script.servers.get(self._script.called.get(like, ""))):
            raise Inconclusive("the replayer connected to a server that does not exist")
        if real := self._forward.get(server.address):
            observer = server.upstream.observer(server.datagrams)
            self._lines[connection] = _Passed(server, Forwarded(real, server.datagrams), observer)
        elif stream_of(connection):
            stand_in = server.upstream.stream_stand_in(partial(self._look_up, connection))
            self._lines[connection] = _Played(server, stand_in)
        else:
            stand_in = server.upstream.stand_in(
                partial(self._look_up, connection), server.datagrams
            )
            self._lines[connection] = _Played(server, stand_in)
        self.receive(connection, b"")

    def receive(self, connection: int, data: bytes) -> None:
        match self._lines.get(connection):
            case _Played() as line if line.server.mute:
                self._overhear_only(connection, line.server, data)
            case _Played() as line:
                self._answer(connection, line, line.stand_in.feed(data))
            case _Passed() as line:
                self._pass_on(connection, line, data)

    def prompt(self) -> None:
        """The program waits, so what it has sent is all of its requests."""
        for connection in sorted(self._unanswered):
            if isinstance(line := self._lines.get(connection), _Played):
                self._answer(connection, line, line.stand_in.idle())
        self._unanswered.clear()

    def release(self) -> Held:
        held = heapq.heappop(self.held)
        self._send(held.connection, held.pieces, held.closes)
        return held

    def hang_up(self, connection: int) -> None:
        self._orders.add(TrafficKind.CLOSE, connection)
        line = self._lines.pop(connection, None)
        if isinstance(line, _Passed):
            line.real.close()
            self._overhear(connection, line, line.observer.finish())

    def finish(self) -> None:
        for connection in list(self._lines):
            self.hang_up(connection)
        self.questions.inexact_reads = sum(one.inexact_reads for one in self._recorded.values())
        for answers in (self._control or {}).values():
            self.questions.dropped.extend(answers.dropped())

    def _asking(self, connection: int, server: Server, question: Question) -> Asking:
        moment = self.moment
        return Asking(server.key, question, None, moment.exchanges[0], moment.turn, connection)

    def _look_up(self, connection: int, question: Question) -> bytes | None:
        line = self._lines[connection]
        assert isinstance(line, _Played)
        asking, moment = self._asking(connection, line.server, question), self.moment
        if self._control is None or question.session:
            recorded = self._recorded[asking.address]
            found = moment.inherited and recorded.inherit(question, moment.inherited)
            found = found or recorded.take(question, connection, moment.span, moment.wide)
            if not found:
                return None
            if not question.session:
                line.position, line.time = max(line.position, found.answered), found.time
            self.questions.asked.append(asking._replace(answer=found.data))
            return found.data
        answers = self._control[asking.address]
        renaming = self.questions.renaming
        before = answers.take(question, moment.exchanges)
        if before := before or answers.take_renamed(question, moment.exchanges, renaming):
            return before.answer and renaming.apply(before.answer)
        answer = (
            None if question.writes else answers.infer(question, asking.exchange, moment.latest)
        )
        if answer is not None:
            self.questions.added.append(asking)
        return answer

    def _overhear_only(self, connection: int, server: Server, data: bytes) -> None:
        """Nothing comes back, so it cannot steer the program, and no order is kept."""
        if not data:
            return
        asking = self._asking(connection, server, replace(turn_question(data), writes=False))
        if self._control is None:
            self.questions.asked.append(asking._replace(answer=b""))
        elif not self._control[server.key].take(asking.question, self.moment.exchanges):
            self.questions.added.append(asking)

    def _answer(self, connection: int, line: _Played, pieces: list[bytes]) -> None:
        for question in line.stand_in.missed:
            asking = self._asking(connection, line.server, question)
            self.questions.missed.append((self.moment.latest, asking))
        line.stand_in.missed.clear()
        closes = line.stand_in.closed
        if not pieces and not closes:
            self._unanswered.add(connection)
        elif self._holds and line.position:
            serial, exchange = next(self._serials), self.moment.exchanges[0]
            held = Held(line.position, serial, line.time, connection, exchange, pieces, closes)
            heapq.heappush(self.held, held)
        else:
            self._send(connection, pieces, closes)

    def _pass_on(self, connection: int, line: _Passed, data: bytes) -> None:
        self._overhear(connection, line, line.observer.feed(Side.CLIENT, data) if data else [])
        pieces = line.real.ask(data, greets=line.server.greets and not data)
        for piece in pieces:
            self._overhear(connection, line, line.observer.feed(Side.SERVER, piece))
        self._send(connection, pieces, line.real.closed)

    def _overhear(self, connection: int, line: _Passed, asked: list[Asked]) -> None:
        for question, answer, _, _ in asked:
            if self._control is None or question.session:
                continue
            asking = self._asking(connection, line.server, question)
            if not (before := self._control[asking.address].take(question, self.moment.exchanges)):
                self.questions.added.append(asking)
                self._rewritten |= question.writes
            elif before.answer != answer and not self._rewritten:
                self.questions.stale.add(asking.exchange)

    def _send(self, connection: int, pieces: list[bytes], closes: bool) -> None:
        for piece in pieces:
            self._orders.send(connection, piece)
        if closes:
            self.hang_up(connection)
