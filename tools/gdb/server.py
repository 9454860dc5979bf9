"""Answers gdb's packets."""

import os
import re
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from html import escape

from overdub.abi.debug import MAX_MARKS, MAX_WATCHED, MAX_WATCHED_BYTES, Ask, Reason
from overdub.explorer.model.text import printable
from overdub.explorer.travel.wire import Hit, Step, Stops, Watchpoint
from overdub.logfmt import BadInput, Recording
from overdub.tools.gdb import history, packets, registers
from overdub.tools.gdb.files import Files, HostIO
from overdub.tools.gdb.inferior import Inferior
from overdub.tools.gdb.packets import Connection, Disconnected
from overdub.tools.gdb.signals import TO_GDB
from overdub.tools.gdb.tls import ThreadStorage
from overdub.tools.render import wording

OK, ERROR, UNKNOWN = b"OK", b"E01", b""
_FEATURES = (
    f"PacketSize={packets.MAX_PACKET:x};QStartNoAckMode+;QPassSignals+;multiprocess+;swbreak+;"
    "hwbreak+;exec-events+;vContSupported+;ReverseStep+;ReverseContinue+;qXfer:features:read+;"
    "qXfer:auxv:read+;qXfer:exec-file:read+;qXfer:siginfo:read+;qXfer:threads:read+;"
    "ConditionalBreakpoints+;fork-events+"
)
_MACHINE = b"triple:%s;endian:little;ptrsize:8;" % b"x86_64-pc-linux-gnu".hex().encode()
"""For lldb, which takes it from no other reply."""
_SOFTWARE, _HARDWARE, _WRITE, _ACCESS = 0, 1, 2, 4


class Server:
    """One connection's state."""

    def __init__(
        self, connection: Connection, inferior: Inferior, recording: Recording, files: Files
    ) -> None:
        self._connection = connection
        self._inferior = inferior
        self._timeline = inferior.timeline
        self._stepper = inferior.timeline.stepper
        self._recording = recording
        self._files = files
        self._host_io = HostIO(files, self._stepper.mappings)
        self._storage = ThreadStorage(self._stepper.read)
        self._layout = registers.Layout(recording.facts)
        self._pid = self._timeline.halt.pid
        self._selected = {"g": 0, "c": 0}
        self._breakpoints: dict[tuple[int, int], list[bytes]] = {}
        """The conditions of each, by its kind and address."""
        self._watchpoints: list[Watchpoint] = []
        self._signals = set(TO_GDB)
        self._may_tell = self._hears_of_forks = False
        self._handlers: dict[str, Callable[[str], bytes]] = {
            "!": lambda _: OK,
            "?": lambda _: self._stop_reply(self._inferior.hit._replace(reason=Reason.STEP)),
            "bc": lambda _: self._go_back(None),
            "bs": lambda _: self._go_back(self._thread("c")),
            "c": lambda _: self._resume("c"),
            "D": self._detach,
            "g": lambda _: _hex(self._layout.read_all(self._state())),
            "H": self._select,
            "k": lambda _: self._detach(""),
            "m": self._read_memory,
            "M": lambda rest: self._write_memory(rest, bytes.fromhex),
            "p": lambda rest: _hex(self._layout.read(self._state(), int(rest, 16))),
            "P": self._write_register,
            "qAttached": lambda _: b"0",
            "qC": lambda rest: UNKNOWN if rest else b"QC" + self._name(self._inferior.hit.thread),
            "qfThreadInfo": lambda _: b"m" + b",".join(map(self._name, inferior.threads())),
            "qGetTLSAddr:": self._find_thread_local,
            "qOverdub:": self._history,
            "QPassSignals:": self._pass_signals,
            "qProcessInfo": lambda _: b"pid:%x;%s" % (self._pid, _MACHINE),
            "QStartNoAckMode": self._stop_acknowledging,
            "qsThreadInfo": lambda _: b"l",
            "qSupported": self._agree,
            "qSymbol:": self._storage.look_up,
            "qXfer:": self._transfer,
            "s": lambda _: self._resume(f"s:{self._thread('c'):x}"),
            "T": lambda rest: OK if _thread_of(rest) in inferior.threads() else ERROR,
            "vCont?": lambda _: b"vCont;c;C;s;S;r",
            "vCont;": self._resume,
            "vFile:": self._host_io.answer,
            "vKill": lambda _: OK,
            "vRun": self._restart,
            "X": lambda rest: self._write_memory(rest, _binary),
            "Z": lambda rest: self._mark(rest, inserts=True),
            "z": lambda rest: self._mark(rest, inserts=False),
        }

    def serve(self) -> None:
        """Returns when gdb has gone."""
        self._timeline.interrupted = self._connection.is_interrupted
        self._timeline.warn = self._tell
        with closing(self._host_io), suppress(Disconnected):
            while True:
                self._connection.send(self._answer(self._connection.receive().decode("latin-1")))

    def _answer(self, packet: str) -> bytes:
        self._may_tell = not packet.startswith("q")
        for prefix, handler in self._handlers.items():
            if packet.startswith(prefix):
                try:
                    return handler(packet[len(prefix) :])
                except (ValueError, LookupError, OverflowError):
                    return ERROR
        return UNKNOWN

    def _tell(self, text: str) -> None:
        """gdb takes text only while it waits for a stop."""
        line = f"overdub: {printable(text)}\n".encode()
        if self._may_tell:
            self._connection.send(b"O" + _hex(line))
        else:
            os.write(2, line)

    def _stop_acknowledging(self, _: str) -> bytes:
        self._connection.acknowledges = False
        return OK

    def _agree(self, features: str) -> bytes:
        self._hears_of_forks = "fork-events+" in features
        return _FEATURES.encode()

    def _detach(self, rest: str) -> bytes:
        """After a fork, the debugger lets go of the process that it does not follow."""
        if (fork := self._inferior.fork) and rest:
            self._inferior.fork = None
            if int(rest[1:], 16) == self._pid:
                self._inferior.follow(fork)
                self._pid, self._selected = fork.pid, {"g": 0, "c": 0}
                self._forget_marks()
            return OK
        self._connection.send(OK)
        raise Disconnected

    def _name(self, thread: int) -> bytes:
        return b"p%x.%x" % (self._pid, thread)

    def _select(self, rest: str) -> bytes:
        self._selected[rest[0]] = _thread_of(rest[1:])
        return OK

    def _thread(self, purpose: str) -> int:
        """gdb names none for most steps backwards, but has just read that thread's memory."""
        return self._selected[purpose] or self._selected["g"] or self._inferior.hit.thread

    def _state(self) -> bytes:
        """gdb looks at its thread before it learns that a jump through history has lost it."""
        try:
            return self._inferior.state(self._thread("g"))
        except KeyError:
            return self._inferior.state(self._inferior.hit.thread)

    def _write_register(self, rest: str) -> bytes:
        number, value = rest.split("=")
        state = self._layout.write(self._state(), int(number, 16), bytes.fromhex(value))
        self._inferior.change_state(self._thread("g"), state)
        return OK

    def _read_memory(self, rest: str) -> bytes:
        address, size = _numbers(rest)
        return _hex(self._stepper.read(address, min(size, packets.MAX_PACKET // 2))) or ERROR

    def _write_memory(self, rest: str, decode: Callable[[str], bytes]) -> bytes:
        place, _, text = rest.partition(":")
        data = decode(text)
        return OK if not data or self._timeline.write(_numbers(place)[0], data) else ERROR

    def _find_thread_local(self, rest: str) -> bytes:
        thread, _, place = rest.partition(",")
        base = registers.fs_base(self._inferior.state(_thread_of(thread)))
        return b"%x" % self._storage.find(base, *_numbers(place))

    def _transfer(self, rest: str) -> bytes:
        kind, operation, _, extent = rest.split(":")
        documents: dict[str, Callable[[], bytes]] = {
            "features": self._layout.description,
            "auxv": lambda: self._stepper.image().auxv,
            "exec-file": self._program,
            "siginfo": lambda: registers.signal_information(self._state()),
            "threads": self._thread_list,
        }
        if operation != "read" or kind not in documents:
            return UNKNOWN
        offset, size = _numbers(extent)
        document, size = documents[kind](), min(size, packets.MAX_PACKET // 2)
        mark = b"m" if offset + size < len(document) else b"l"
        return mark + packets.escape(document[offset : offset + size])

    def _program(self) -> bytes:
        return os.fsencode(self._files.program(self._stepper.image()))

    def _thread_list(self) -> bytes:
        threads = (
            b'<thread id="%s" name="%s"/>' % (self._name(thread), escape(printable(name)).encode())
            for thread, name in self._stepper.thread_names().items()
        )
        return b"<threads>%s</threads>" % b"".join(threads)

    def _pass_signals(self, rest: str) -> bytes:
        passed = {int(word, 16) for word in rest.split(";") if word}
        self._signals = {number for number, theirs in TO_GDB.items() if theirs not in passed}
        return OK

    def _mark(self, rest: str, inserts: bool) -> bytes:
        """x86 cannot watch for reads alone, so gdb makes do with accesses."""
        kind, address, size = _numbers(rest.partition(";")[0])
        watchpoint = Watchpoint(address, size, kind == _ACCESS)
        if kind not in (_SOFTWARE, _HARDWARE, _WRITE, _ACCESS):
            return UNKNOWN
        if (fork := self._inferior.fork) and self._selected["g"] == fork.pid:
            return OK  # gdb clears the child of what it takes to be inherited.
        if kind in (_SOFTWARE, _HARDWARE) and not inserts:
            self._breakpoints.pop((kind, address), None)
        elif kind in (_SOFTWARE, _HARDWARE) and len(self._breakpoints) < MAX_MARKS // 2:
            conditions = re.findall(r"X[0-9a-f]+,([0-9a-f]+)", rest)
            self._breakpoints[kind, address] = [bytes.fromhex(code) for code in conditions]
        elif kind in (_WRITE, _ACCESS) and not inserts:
            self._watchpoints.remove(watchpoint)
        elif kind in (_WRITE, _ACCESS) and self._can_watch(watchpoint):
            self._watchpoints.append(watchpoint)
        else:
            return ERROR
        return OK

    def _can_watch(self, more: Watchpoint) -> bool:
        wanted = {*self._watchpoints, more}
        if len(wanted) > MAX_WATCHED or not 0 < more.size <= MAX_WATCHED_BYTES:
            return False
        needed = sum(_debug_registers(watchpoint) for watchpoint in wanted if watchpoint.reads)
        return not more.reads or needed <= self._stepper.ask(Ask.COUNT_DEBUG_REGISTERS)

    def _stops(self) -> Stops:
        """Where there are breakpoints of both kinds, gdb is left to tell them apart."""
        conditions: dict[int, list[bytes]] = {}
        for (_, address), own in self._breakpoints.items():
            conditions[address] = [] if address in conditions else own
        return Stops(set(conditions), set(self._watchpoints), self._signals, conditions)

    def _resume(self, actions: str) -> bytes:
        """The recording decides which threads run and which signals arrive."""
        step, thread = None, 0
        for action in actions.split(";"):
            verb, _, name = action.partition(":")
            named = _thread_of(name) if name else 0
            thread = thread or named
            if verb[0] in "sSr" and not step:
                extent = _numbers(verb[1:]) if verb[0] == "r" else ()
                step = Step(named or self._thread("c"), *extent)
        hit = self._inferior.forward(self._stops(), step, thread, self._hears_of_forks)
        return self._stop_reply(hit)

    def _go_back(self, stepped: int | None) -> bytes:
        return self._stop_reply(self._inferior.backward(self._stops(), stepped))

    def _forget_marks(self) -> None:
        self._breakpoints.clear()
        self._watchpoints.clear()

    def _restart(self, _: str) -> bytes:
        self._forget_marks()
        self._inferior.jump(self._timeline.begin)
        return self._stop_reply(self._inferior.hit._replace(reason=Reason.STEP))

    def _stop_reply(self, hit: Hit) -> bytes:
        number, details = signal.SIGTRAP.value, b""
        match hit.reason:
            case _ if fork := self._inferior.fork:
                details = b"fork:p%x.%x;" % (fork.pid, fork.pid)
            case Reason.BREAKPOINT:
                is_software = (_SOFTWARE, hit.moment.pc) in self._breakpoints
                details = b"swbreak:;" if is_software else b"hwbreak:;"
            case Reason.WATCHPOINT:
                details = b"watch:%x;" % hit.detail
            case Reason.SIGNAL:
                number = hit.detail
            case Reason.INTERRUPTION:
                number = signal.SIGINT
            case Reason.EXEC:
                self._forget_marks()
                details = b"exec:%s;" % _hex(self._program())
            case Reason.BEGINNING:
                details = b"replaylog:begin;"
            case Reason.END:
                self._tell(self._ending())
                details = b"replaylog:end;"
        self._selected["g"] = hit.thread
        return b"T%02x%sthread:%s;" % (TO_GDB[number], details, self._name(hit.thread))

    def _ending(self) -> str:
        if self._timeline.status is not None:
            ending = f"process {self._pid} ends here: {wording.status(self._timeline.status)}"
            own_end = max(task.end for task in self._recording.tasks if task.pid == self._pid)
            later = [task.pid for task in self._recording.tasks if task.end > own_end]
            return ending + (f"; --pid {later[-1]} debugs one that goes on" if later else "")
        if self._stepper.trouble:
            return f"the replay cannot go on: {self._stepper.trouble}"
        return f"the recording of process {self._pid} ends here"

    def _history(self, request: str) -> bytes:
        try:
            text = "+" + history.answer(self._inferior, self._recording, request)
        except BadInput as error:
            text = f"-{error}"
        return _hex(text.encode())


def _hex(data: bytes) -> bytes:
    return data.hex().encode()


def _binary(text: str) -> bytes:
    return packets.unescape(text.encode("latin-1"))


def _numbers(text: str) -> list[int]:
    numbers = [int(word, 16) for word in text.split(",")]
    if not all(0 <= number < 2**64 for number in numbers):
        raise ValueError(text)
    return numbers


def _thread_of(name: str) -> int:
    """0 for any or all."""
    is_process = name.startswith("p") and "." not in name
    return 0 if is_process else max(int(name.rpartition(".")[2], 16), 0) % 2**32


def _debug_registers(watchpoint: Watchpoint) -> int:
    """Each covers 1, 2, 4 or 8 bytes, at an address that they divide."""
    at, end, count = watchpoint.address, watchpoint.address + watchpoint.size, 0
    while at < end:
        at += next(size for size in (8, 4, 2, 1) if at % size == 0 and at + size <= end)
        count += 1
    return count
