"""Starts the replayer in its sandbox, by way of overdub-sandbox."""

import os
import signal
import socket
import struct
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.host import native
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.sandbox.layers import write_layer
from overdub.explorer.sandbox.tree import BARE
from overdub.logfmt.errors import BadInput, OverdubError

_UNIONS = ("any", "overlay", "fuse")
_NAMESPACE_FAILURE = "cannot create namespaces"
_CREDENTIALS = struct.Struct("iII")
_CREDENTIALS_ROOM = socket.CMSG_SPACE(_CREDENTIALS.size)


class SandboxError(OverdubError):
    """This machine cannot build the sandbox."""

    def __str__(self) -> str:
        return f"the replay has no sandbox: {self.args[0]}; `overdub doctor` says more"


@dataclass(frozen=True)
class Layout:
    scratch: Path
    run: str
    """A directory in `scratch`, which holds the scratch layer as "upper"."""
    lower: tuple[str, ...]
    """Directories in `scratch`, topmost first."""
    files: Path
    lasting: Path | None = None
    """A directory anywhere that takes the place of `run`, and whose files are truly synced."""


@dataclass(frozen=True)
class Descriptors:
    plan: int = -1
    control_block: int = -1
    spool: int = -1
    drain: int = -1


@dataclass(frozen=True)
class Sandbox:
    control: socket.socket
    root: int
    """The union, as the replayer sees it."""
    launcher: subprocess.Popen[bytes]
    union: str
    """Its kind: overlay or fuse."""

    def receive(self, size: int) -> tuple[bytes, int]:
        """The next message, and the host's id of its sender if the sandbox names senders."""
        data, attached, _, _ = self.control.recvmsg(size, _CREDENTIALS_ROOM)
        return data, _CREDENTIALS.unpack(attached[0][2])[0] if attached else 0


@dataclass(frozen=True)
class Support:
    """Each field is None if that part works on this machine, and otherwise says why not."""

    namespaces: str | None
    overlayfs: str | None
    fuse: str | None


@contextmanager
def sandboxed(
    replayer: Path | None,
    layout: Layout,
    passed: Descriptors,
    union: str | None = None,
    names_senders: bool = False,
) -> Iterator[Sandbox]:
    """Run `replayer` for the length of the block. No process of the sandbox outlives it.

    The sandbox also dies with the thread that started it.
    """
    for folder in (
        layout.scratch / "root",
        (layout.lasting or layout.scratch / layout.run) / "work",
    ):
        folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        control, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        stack.enter_context(control)
        control.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, names_senders)
        with theirs:
            launcher = _launch(replayer, layout, theirs.fileno(), passed, union or _chosen_union())
        stack.enter_context(_ending(launcher))
        # It is counted in descriptors. A Python for an old glibc drops one that has no padding.
        room = 2 + _CREDENTIALS_ROOM // 4
        text, fds, _, _ = socket.recv_fds(control, 1024, room, socket.MSG_CMSG_CLOEXEC)
        if not fds:
            raise SandboxError(os.fsdecode(text) or "overdub-sandbox ended without a word")
        stack.callback(os.close, fds[0])
        yield Sandbox(control, fds[0], launcher, os.fsdecode(text))


@contextmanager
def _ending(launcher: subprocess.Popen[bytes]) -> Iterator[None]:
    """Wait until the program's output has been passed on, unless something went wrong."""
    try:
        yield
        launcher.terminate()
        launcher.wait()
    finally:
        launcher.send_signal(signal.SIGINT)
        launcher.wait()


def probe() -> Support:
    """Build an empty sandbox on each kind of union."""
    overlayfs = _trouble("overlay")
    if overlayfs and overlayfs.startswith(_NAMESPACE_FAILURE):
        return Support(overlayfs, "it needs namespaces", "it needs namespaces")
    return Support(None, overlayfs, _trouble("fuse"))


def _trouble(union: str) -> str | None:
    with private_directory() as scratch:
        write_layer(scratch / "bare", BARE, BARE.nodes)
        (scratch / "run/upper").mkdir(parents=True)
        try:
            with sandboxed(None, Layout(scratch, "run", ("bare",), scratch), Descriptors(), union):
                return None
        except SandboxError as error:
            return str(error.args[0])


def _chosen_union() -> str:
    union = os.environ.get("OVERDUB_UNION") or "any"
    if union not in _UNIONS:
        raise BadInput(f"OVERDUB_UNION takes {', '.join(_UNIONS)}, not {union!r}")
    return union


def _launch(
    replayer: Path | None, layout: Layout, control: int, passed: Descriptors, union: str
) -> subprocess.Popen[bytes]:
    fds = [control, passed.plan, passed.control_block, passed.spool, passed.drain]
    layers = [layout.scratch, layout.run, layout.lasting or "", ":".join(layout.lower)]
    arguments = [union, *layers, replayer or "", layout.files, *fds]
    return subprocess.Popen(
        [native.program("overdub-sandbox"), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        pass_fds=[fd for fd in fds if fd >= 0],
        start_new_session=True,
    )
