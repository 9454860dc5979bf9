"""Makes the signals that end a command unwind it, so that it removes its sandbox and its files.

Python discards an exception that a handler raises inside a finalizer, or inside C code that clears
errors. So one that is freed before the command has ended is raised again.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_RETRY = 0.05
"""Seconds."""

_running = False


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    global _running
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
            signal.signal(number, lambda number, _: _unwind(number))
    sys.unraisablehook = _report_others
    _running = True
    try:
        yield
    finally:
        _running = False
        signal.setitimer(signal.ITIMER_REAL, 0)


class _Insistent(BaseException):
    def __del__(self) -> None:
        if _running:
            number = self.args[0] - 128
            signal.signal(signal.SIGALRM, lambda *_: _unwind(number))
            signal.setitimer(signal.ITIMER_REAL, _RETRY)


class _Interrupted(KeyboardInterrupt, _Insistent):
    pass


class _Terminated(SystemExit, _Insistent):
    pass


def _unwind(number: int) -> NoReturn:
    raise (_Interrupted if number == signal.SIGINT else _Terminated)(128 + number)


def _report_others(lost: "sys.UnraisableHookArgs") -> None:
    if not isinstance(lost.exc_value, _Insistent):
        sys.__unraisablehook__(lost)
