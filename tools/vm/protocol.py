"""What the host and the guest's init say to each other. kernel/abi/guest.h defines it."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence

from overdub.abi.guest import PortHeader, PortKind
from overdub.explorer.host import native

_SCRATCH = b"/run/tmp"


def encode(kind: PortKind, payload: bytes) -> bytes:
    return PortHeader(kind, len(payload)).pack() + payload


def take_messages(received: bytearray) -> Iterator[tuple[PortKind, bytes]]:
    """Remove and yield the messages that have arrived whole."""
    while len(received) >= PortHeader.SIZE:
        header = PortHeader.unpack(received)
        end = header.SIZE + header.size
        if len(received) < end:
            return
        payload = bytes(received[PortHeader.SIZE : end])
        del received[:end]
        yield PortKind(header.kind), payload


def initial_files(command: Sequence[str], directory: str, as_root: bool) -> bytes:
    """Return the archive that the guest starts from: init, and a job for it."""
    umask = os.umask(0o077)
    os.umask(umask)
    environment = {**os.environb, b"TMPDIR": _SCRATCH}
    identity = [0, 0] if as_root else [os.getuid(), os.getgid(), *os.getgroups()]
    files = {
        "init": native.program("overdub-init").read_bytes(),
        "arguments": _strings(command),
        "directory": _strings([directory]),
        "environment": _strings(map(b"=".join, environment.items())),
        "identity": _strings(map(str, identity)),
        "umask": _strings([str(umask)]),
        "seed": os.urandom(64),
        "TRAILER!!!": b"",
    }
    return b"".join(_cpio_member(name, content) for name, content in files.items())


def _strings(strings: Iterable[str | bytes]) -> bytes:
    return b"".join(os.fsencode(string) + b"\0" for string in strings)


def _cpio_member(name: str, content: bytes) -> bytes:
    """See Documentation/driver-api/early-userspace/buffer-format.rst in Linux."""
    fields = (0, stat.S_IFREG | 0o700, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
    return b"".join(part + bytes(-len(part) % 4) for part in (header.encode(), content))
