"""Joins gdb to a timeline: a gdb of our own, or whichever connects to a port."""

import os
import select
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from overdub.abi.debug import Told
from overdub.explorer.host import calls
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.travel.timeline import Timeline
from overdub.logfmt import BadInput, Recording
from overdub.tools.gdb.files import LIBRARIES, Files
from overdub.tools.gdb.inferior import Inferior
from overdub.tools.gdb.packets import Connection
from overdub.tools.gdb.peers import peer_user
from overdub.tools.gdb.server import Server

COMMANDS = Path(__file__).with_name("gdb_commands.py")
"""For gdb's own Python."""
_SETTINGS = ("set remotetimeout unlimited", "set breakpoint pending on")


def find_gdb(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise BadInput(f"cannot find {name}: install gdb, or serve another debugger with --port")


@contextmanager
def listening(port: int) -> Iterator[socket.socket]:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BadInput(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None
    with listener:
        yield listener


def serve_port(listener: socket.socket, recording: Recording, timeline: Timeline) -> None:
    """Serve until a debugger has come and gone. Whoever only tries the port does not count.

    Other users are turned away, since the program's memory holds its secrets.
    """
    inferior, files = Inferior(timeline), Files(recording)
    while True:
        stream = listener.accept()[0]
        if peer_user(stream) not in (os.geteuid(), 0):
            stream.close()
            continue
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if _serve(stream, inferior, recording, files):
            return


def run_gdb(gdb: str, arguments: Sequence[str], recording: Recording, timeline: Timeline) -> int:
    """Return gdb's exit status. `arguments` take effect once it is connected."""
    with private_directory() as scratch, socket.socket(socket.AF_UNIX) as listener:
        sysroot = scratch / "root"
        inferior, files = Inferior(timeline), Files(recording, sysroot)
        program = sysroot / files.program(timeline.stepper.image())[1:]
        with _short_name(scratch) as folder:
            listener.bind(f"{folder}/socket")
            listener.listen()
            commands = [*_SETTINGS, f"target extended-remote {folder}/socket"]
            early = ["-iex", f"set sysroot {sysroot}", "-ix", str(COMMANDS)]
            early += ["-iex", f"set solib-search-path {sysroot / LIBRARIES}"]
            late = [word for command in commands for word in ("-ex", command)]
            with _running([gdb, "-q", *early, str(program), *late, *arguments]) as (process, ended):
                while ended not in select.select([listener.fileno(), ended], [], [])[0]:
                    _serve(listener.accept()[0], inferior, recording, files)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _serve(stream: socket.socket, inferior: Inferior, recording: Recording, files: Files) -> bool:
    inferior.timeline.stepper.listeners[Told.PRINTED] = _print
    with stream:
        connection = Connection(stream)
        Server(connection, inferior, recording, files).serve()
    return connection.has_spoken


def _print(fd: int, data: bytes) -> None:
    with open(2 if fd == 2 else 1, "wb", closefd=False) as stream:
        stream.write(data)


@contextmanager
def _short_name(folder: Path) -> Iterator[str]:
    """A socket's path has at most 107 bytes, and TMPDIR may be longer."""
    fd = os.open(folder, os.O_PATH)
    try:
        yield f"/proc/{os.readlink('/proc/self')}/fd/{fd}"
    finally:
        os.close(fd)


@contextmanager
def _running(command: Sequence[str]) -> Iterator[tuple[subprocess.Popen[bytes], int]]:
    """Yield the process, and a descriptor that is readable once it has ended."""
    # Ctrl-C is gdb's, which passes it on. Unlike SIG_IGN, a handler is not inherited.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with subprocess.Popen(command) as process:
            ended = calls.pidfd_open(process.pid)
            try:
                yield process, ended
            finally:
                os.close(ended)
                process.terminate()
    finally:
        signal.signal(signal.SIGINT, before)
