"""Hands a command line to overdub-drain, so that no Python runs beside the recorded program."""

from __future__ import annotations

import os

from overdub.explorer.host import native

# Importing typing, or the enums of signal, would take longer than recording a short program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from typing import NoReturn
else:
    import _signal as signal

COMMANDS = ("record", "rm")


def command(name: str, arguments: list[str]) -> list[str]:
    """The drain has an engine built in, but some machines forbid a program that has no file."""
    engine = ["--engine", native.locate("overdub-recorder")] if name == "record" else []
    return [native.locate("overdub-drain"), name, *engine, *arguments]


def become(name: str, arguments: list[str]) -> NoReturn:
    """Replace this process with the drain, as if Python had never run in it."""
    words = command(name, arguments)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(words[0], words, _original_environment())


def _original_environment() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE, which would change how the program behaves."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}
