"""Decides what the program's peers do next, whenever a steady replay waits.

A client sends at its recorded time, but not before the answers that the recorded program had given
by then. Computing takes no time, so as a rule each request is answered before the next begins.
"""

import signal
from array import array
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from overdub.abi.traffic import Pace, TrafficKind
from overdub.explorer.steady.aliases import Aliases
from overdub.explorer.steady.chance import Renaming
from overdub.explorer.steady.clients import Clients
from overdub.explorer.steady.control_answers import BACKGROUND, Asking
from overdub.explorer.steady.cues import Cue
from overdub.explorer.steady.script import NEVER, Script, Span
from overdub.explorer.steady.store import Stored, zeros
from overdub.explorer.steady.upstreams import Moment, Upstreams
from overdub.explorer.steady.wire import Orders, read_traffic

SECOND = 10**9
PATIENCE = 60 * SECOND
"""How much longer than recorded a client waits for an answer, or for somebody to listen."""
_REDIAL = SECOND // 20
_MOST_TIMEOUTS = 8
_AT_START = 2
"""Tells the seed of the start from that of the first input."""
_SALTS = 3
_AT_ONCE = SECOND // 1000
"""Inputs that the recorded program read this close together may have come together."""


@dataclass(frozen=True)
class Setting:
    overlapped: bool = False
    """Upstreams answer as late as they did, so that requests overlap as in the recording."""
    shifted: bool = False
    """Every request comes at another time, and gets other random values."""
    reseeded: Set[int] = frozenset()
    """These exchanges get other random bytes. BACKGROUND stands for the start and all the rest."""
    ticking: bool = False
    """The clock moves each time that it is read."""
    random_ids: Mapping[bytes, bytes] = field(default_factory=dict)
    """Those of `control`, for which a question may hold others."""
    omitted: Set[int] = frozenset()
    heirs: Mapping[int, int] = field(default_factory=dict)
    """By exchange, an omitted one whose answers to equal writes it gets, as from a real server."""
    not_before: Sequence[int] = ()
    """The time of each cue in another run."""
    control: Stored[Asking] | None = None
    forward: Mapping[str, str] = field(default_factory=dict)


def _orders_for(script: Script, setting: Setting) -> Orders:
    if not script.switching and not any(one.upstream.switches for one in script.servers.values()):
        return Orders()
    from overdub.explorer.steady.streams import StreamOrders  # Its libraries are slow to load.

    return StreamOrders(script, setting.forward)


class Peers:
    """For one run. It is the `Outside` of that run's conversation."""

    def __init__(self, script: Script, setting: Setting) -> None:
        aliases, self._orders = Aliases(), _orders_for(script, setting)
        self.clients = Clients(script, aliases, self._orders)
        # Only a run of the original learns from its questions, so its clients must not know that.
        self.upstreams = Upstreams(
            script,
            Aliases(aliases),
            self._orders,
            setting.control,
            setting.forward,
            setting.overlapped,
            Renaming(setting.random_ids),
        )
        self.times = array("Q")
        """When each cue was played."""
        self.began = zeros("Q", len(script.requests))
        self.timeouts: list[int] = []
        """The exchanges whose clients gave up."""
        self.guessed_at: dict[str, int] = {}
        """The latest exchange when each made-up answer was first given."""
        self._listens = True
        self._script, self._setting = script, setting
        self._cues = script.cues
        self._look_ahead()
        self._delay = SECOND + 7_654_321 if setting.shifted else 0
        self._signals: list[Cue] = []
        self._now = self._turn = self._played_at = self._redial_at = self._answered = 0
        self._idle_until = 0
        self._current = self._latest = BACKGROUND
        self._left = dict(script.cue_counts)
        self._place = -1, 0
        """The latest cue's position, and how many came before it in that read."""
        self._refused_since: int | None = None
        self._ending_at: int | None = None

    def note_guess(self, text: str) -> None:
        self.guessed_at.setdefault(text, self._latest)

    def hear(self, packet: bytes) -> Sequence[bytes | bytearray]:
        """Take in a packet of the replayer's. Returns the orders, if its turn has ended."""
        news = list(read_traffic(packet))
        if news and news[-1][0] == TrafficKind.TIME:
            self._now = news[-1][2]
        self.upstreams.moment = self._moment()
        for kind, connection, value, data in self._orders.heard(news):
            if kind == TrafficKind.TIME:
                self._take_turn(ended=bool(connection))
                return self._orders.take()
            if kind == TrafficKind.IDLE:
                self._idle_until = value
            elif kind == TrafficKind.SIGNAL:
                self._signals.append(Cue(connection, value, TrafficKind.SIGNAL, connection))
            elif connection % 2:
                self._from_server(kind, connection, data)
            elif kind == TrafficKind.BYTES:
                self.upstreams.receive(connection, data)
            elif kind == TrafficKind.CALL:
                self.upstreams.open(connection, value)
            else:
                self.upstreams.hang_up(connection)
        return ()

    def finish(self) -> None:
        self.clients.finish()
        self.upstreams.finish()

    def _moment(self) -> Moment:
        waiting = list(reversed(self.clients.open))
        if self._now > self._played_at and self._current not in self.clients.open:
            self._current = waiting[0] if waiting else BACKGROUND
        if self._current != BACKGROUND:
            span = self._script.span(self._current)
        else:
            done, cue = len(self.times), self._next_cue
            span = Span(
                self._cues[done - 1].position if done else 0, cue.position if cue else NEVER
            )
        wide = span
        if self._setting.overlapped:
            firsts, lasts = zip(span, *map(self._script.span, waiting), strict=True)
            wide = Span(min(firsts), max(lasts))
        omitted = self._setting.heirs.get(self._current)
        inherited = None if omitted is None else self._script.span(omitted)
        exchanges = self._current, *waiting, BACKGROUND
        return Moment(exchanges, self._latest, span, wide, self._turn, inherited)

    def _from_server(self, kind: int, connection: int, data: bytes) -> None:
        if kind == TrafficKind.BYTES:
            self.clients.receive(connection, data)
        elif kind == TrafficKind.SHUTDOWN:
            self.clients.dropped(connection, has_cues=bool(self._left.get(connection)))
        else:
            self._call_again(connection)

    def _call_again(self, connection: int) -> None:
        self.clients.hang_up(connection)
        if self._refused_since is None:
            self._refused_since = self._now
        self._listens &= self._now < self._refused_since + PATIENCE
        if self._listens and self.clients.watching:
            self.times.pop()
            self._look_ahead()
            self._left[connection] += 1
            self._place = -1, 0
            self._redial_at = self._now + _REDIAL

    def _look_ahead(self) -> None:
        done = len(self.times)
        self._next_cue: Cue | None = self._cues[done] if done < len(self._cues) else None

    def _take_turn(self, ended: bool) -> None:
        self._turn += 1
        if self._signals:
            self._cues.add_signals(self._signals)
            self._signals.clear()
            self._look_ahead()
        if self._turn == 1 and BACKGROUND in self._setting.reseeded:
            position = self._cues[0].position if self._cues else 1
            self._orders.add(TrafficKind.SEED, _AT_START, position)
        self.upstreams.prompt()
        until = None if ended or len(self.timeouts) >= _MOST_TIMEOUTS else self._act()
        if until is None:
            self._orders.add(TrafficKind.END)
        else:
            pace = Pace.AWAITED if self._awaits else 0
            pace |= Pace.TICKING if self._setting.ticking and self.clients.open else 0
            self._orders.add(TrafficKind.TIME, pace, until)

    def _act(self) -> int | None:
        """Give the program one input at most. Returns until when it may run; None at the end."""
        while not self._orders:
            cue, held = self._next_cue, self.upstreams.held
            owed = self._first_owed(cue.position if cue else NEVER)
            if held and (owed is not None or not cue or held[0].position < cue.position):
                if self._now < (due := held[0].time + self._delay):
                    return due
                self._current, self._played_at = self.upstreams.release().exchange, self._now
            elif owed is not None:
                if self._now < (
                    due := self._played_at + self._script.requests[owed].took + PATIENCE
                ):
                    return due
                self.timeouts.append(owed)
                self.clients.hang_up(self._script.requests[owed].connection)
                self.clients.open.pop(owed, None)
            elif not cue:
                return self._await_end()
            elif self._now < (due := self._time_for(cue)) and not self._skip_to(due):
                return due
            else:
                self._play(cue)
                self._play_neighbours(cue)
        return self._now

    @property
    def _awaits(self) -> bool:
        return bool(self.clients.open or not self.times)

    def _skip_to(self, time: int) -> bool:
        """Move the clock there, if the program would only wait until then."""
        if self._awaits or time >= self._idle_until:
            return False
        self._now = time
        self._orders.add(TrafficKind.IDLE, value=time)
        return True

    def _first_owed(self, position: int) -> int | None:
        """An open exchange that the recorded program had answered before `position`.

        Or else the next cue's own, if that waits for a part of its answer.
        """
        answered, ends = self._script.answered, self._script.lasts
        while self._answered < len(answered) and ends[answered[self._answered]] < position:
            if (exchange := answered[self._answered]) in self.clients.open:
                return exchange
            self._answered += 1
        cue = self._next_cue
        return cue.exchange if cue and self.clients.holds_back(cue) else None

    def _time_for(self, cue: Cue) -> int:
        floors, index = self._setting.not_before, len(self.times)
        floor = floors[index] if index < len(floors) else 0
        return max(cue.time + self._delay, floor, self._redial_at)

    def _play(self, cue: Cue) -> None:
        self.times.append(self._now)
        self._look_ahead()
        self._place = cue.position, self._place[1] + 1 if self._place[0] == cue.position else 0
        if cue.kind is not TrafficKind.SIGNAL:
            self._left[cue.connection] -= 1
        if cue.kind is TrafficKind.BYTES and cue.exchange in self._setting.omitted:
            return
        self._current, self._played_at = cue.exchange, self._now
        is_reseeded = self._setting.shifted or cue.exchange in self._setting.reseeded
        self._orders.add(TrafficKind.SEED, _SALTS * self._place[1] + is_reseeded, cue.position)
        if cue.kind is TrafficKind.SIGNAL:
            self._orders.add(cue.kind, cue.position)
            self.clients.watching &= self._next_cue is not None
            return
        if cue.kind is TrafficKind.BYTES:
            self._latest, self._refused_since = max(self._latest, cue.exchange), None
            self.began[cue.exchange] = self._now
        self.clients.play(cue, last=not self._left[cue.connection])

    def _play_neighbours(self, first: Cue) -> None:
        """Where requests overlap, those that came together do so again.

        One that came once the answer to another had begun may have been sent because of that.
        """
        if not self._setting.overlapped or first.kind is not TrafficKind.BYTES:
            return
        requests = self._script.requests
        heard_at = requests[first.exchange].heard_at
        while (cue := self._next_cue) and cue.kind is first.kind:
            if cue.time > first.time + _AT_ONCE or heard_at < cue.position:
                return
            if self._first_owed(cue.position) is not None:
                return
            self._play(cue)
            heard_at = min(heard_at, requests[cue.exchange].heard_at)

    def _await_end(self) -> int | None:
        if self._ending_at is None:
            killed = self._script.status in (None, -signal.SIGKILL)
            self._ending_at = max(self._now, self._script.end + self._delay) + PATIENCE * (
                not killed
            )
            return self._ending_at
        return self._ending_at if self._now < self._ending_at else None
