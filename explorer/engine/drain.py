"""The drain of a mutated replay, which finds instruction sites and may save a recording."""

import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overdub.abi.format import Facts, FactsFlags
from overdub.explorer.host import native
from overdub.logfmt import Recording


class Drain:
    def __init__(self, process: subprocess.Popen[bytes], session: socket.socket) -> None:
        self._process = process
        self._session = session

    @property
    def fd(self) -> int:
        """The replayer's end of the session's socket."""
        return self._session.fileno()

    def finish(self, truncated: bool = False) -> bool:
        """Once the sandbox has gone, wait for the recording, and say whether the drain did well."""
        if truncated:
            self._process.send_signal(signal.SIGUSR1)
        self._session.close()
        return self._process.wait() == 0


@contextmanager
def draining(recording: Recording, folder: Path, output: Path | None) -> Iterator[Drain]:
    """Run a drain outside the sandbox. It is killed at the end of the block, unless finished."""
    facts = folder / "facts"
    facts.write_bytes(_mutated(recording.facts.raw))
    session, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with session:
        with theirs:
            command = [str(native.program("overdub-drain")), "serve"]
            command += ["--socket", str(theirs.fileno()), "--facts", str(facts)]
            command += ["--output", str(output)] if output else []
            command += ["--truncated"] if recording.truncated else []
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            yield Drain(process, session)
        finally:
            process.kill()
            process.wait()


def _mutated(raw: bytes) -> bytes:
    facts = Facts.unpack(raw)
    return facts.replace(flags=facts.flags & ~int(FactsFlags.PARALLEL) | FactsFlags.MUTATED).pack()
