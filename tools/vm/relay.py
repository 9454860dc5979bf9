"""Joins our standard streams and signals to those of the command in the guest."""

import os
import select
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from overdub.abi.guest import MAX_PAYLOAD, PortKind
from overdub.logfmt.errors import OverdubError
from overdub.tools.vm.protocol import encode, take_messages

_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SILENCE = 120
"""Seconds without a message after which the guest counts as hung. It sends one every second."""


class Relay:
    """The host's end of the port. It never blocks on the guest, which may hang at any moment."""

    def __init__(self, port: socket.socket, timeout: float | None) -> None:
        port.setblocking(False)
        self._port = port
        self._timeout = timeout
        self._deadline = time.monotonic() + (timeout or float("inf"))
        self._received = bytearray()
        self._unsent = bytearray()
        self._input_wanted = False
        self._signalled = False
        self._status: int | None = None

    def await_boot(self, seconds: int = _SILENCE) -> bool:
        """Return whether the guest's first process has started, which it has not if QEMU ended."""
        for _ in range(seconds):
            self._check_deadline()
            if select.select([self._port], [], [], 1)[0]:
                return bool(self._port.recv(1, socket.MSG_PEEK))
        return False

    def run(self) -> int:
        """Relay until the command has ended, and return its status."""
        # Waits are counted, not timed, so that time in which we were suspended is no hang.
        silent_waits = 0
        with self._forwarding_signals():
            while self._status is None:
                self._check_deadline()
                silent_waits = 0 if self._exchange() else silent_waits + 1
                if silent_waits > _SILENCE:
                    raise OverdubError(f"the guest hangs: it was silent for {_SILENCE} seconds")
        return self._status

    def _check_deadline(self) -> None:
        if time.monotonic() > self._deadline:
            raise OverdubError(f"the guest did not finish in {self._timeout:g} seconds")

    def _exchange(self) -> bool:
        """Move what can move within a second, and return whether the guest spoke."""
        port = self._port.fileno()
        sources = [port, 0] if self._input_wanted and _may_read_input() else [port]
        readable, writable, _ = select.select(sources, [port] if self._unsent else [], [], 1)
        if 0 in readable:
            self._input_wanted = False
            self._unsent += encode(PortKind.INPUT, _read_input())
        if writable:
            # The guest's last messages, still to be read, say why it has gone.
            with suppress(ConnectionError):
                del self._unsent[: self._port.send(bytes(self._unsent))]
        if port in readable:
            self._receive()
        return port in readable

    def _receive(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self._port.recv(4 * MAX_PAYLOAD)
        if not data:
            raise OverdubError("the guest stopped before the command ended")
        self._received += data
        for kind, payload in take_messages(self._received):
            match kind:
                case PortKind.STDOUT | PortKind.STDERR:
                    self._write(1 if kind == PortKind.STDOUT else 2, payload)
                case PortKind.WANT_INPUT:
                    self._input_wanted = True
                case PortKind.EXIT:
                    self._status = payload[0]
                case PortKind.FAILURE:
                    raise OverdubError(f"the guest {payload.decode(errors='replace')}")

    def _write(self, fd: int, data: bytes) -> None:
        try:
            while data:
                select.select([], [fd], [])
                data = data[os.write(fd, data) :]
        except BrokenPipeError:
            self._unsent += encode(PortKind.CLOSE, bytes([fd]))

    @contextmanager
    def _forwarding_signals(self) -> Iterator[None]:
        """Pass the first signal to the command. A second one ends the guest."""

        def forward(number: int, _: object) -> None:
            if self._signalled:
                raise SystemExit(128 + number)
            self._signalled = True
            self._unsent += encode(PortKind.SIGNAL, bytes([number]))

        numbers = [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
        previous = {number: signal.signal(number, forward) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)


def _may_read_input() -> bool:
    """A background job that read its terminal would be stopped, though the command never asked."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return True


def _read_input() -> bytes:
    try:
        return os.read(0, MAX_PAYLOAD)
    except OSError:
        return b""
