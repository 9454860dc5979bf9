"""Runs a function in a process of its own, and ends that if it takes too much memory or disk."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from overdub.explorer.host.limits import Limits, Meter
from overdub.explorer.host.scratch import private_directory
from overdub.logfmt.errors import OverdubError
from overdub.tools.render import wording
from overdub.tools.service.settings import JobLimits

T = TypeVar("T")
Tell = Callable[[dict[str, Any]], None]

_INTERVAL = 0.1
_GRACE = 3


def confined(
    work: Callable[[Tell], T],
    limits: JobLimits,
    folders: Sequence[Path],
    tell: Tell,
    check: Callable[[], None],
) -> T:
    """Return `work(tell)`, which must be picklable. `check` may raise to end it early.

    Its temporary files count as its disk, and so does all under `folders`.
    """
    ours, theirs = Pipe()
    meter, peaks = Meter(Limits(limits.memory, limits.disk)), {"memory": 0, "disk": 0}

    def sample(now: bool = False) -> None:
        try:
            meter.check(now=now)
        finally:
            if meter.peaks != peaks:
                peaks.update(meter.peaks)
                tell(meter.peaks)

    with private_directory() as scratch, ours, ExitStack() as stack:
        for folder in (scratch, *folders):
            stack.enter_context(meter.counting(folder))
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"TMPDIR": str(scratch)},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        stack.enter_context(meter.following(child.pid))
        try:
            ours.send(work)
            while True:
                check()
                sample()
                if not ours.poll(_INTERVAL):
                    continue
                kind, value = ours.recv()
                if kind == "news":
                    tell(value)
                elif kind == "error":
                    raise OverdubError(value)
                else:
                    sample(now=True)
                    result: T = value
                    return result
        except (EOFError, ConnectionError):
            raise OverdubError(f"its process ended early: {wording.status(child.wait())}") from None
        finally:
            _end(child)


def _end(child: "subprocess.Popen[bytes]") -> None:
    """Its sandbox dies with it."""
    assert child.stdin
    child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_GRACE)
    child.kill()
    child.wait()


def _die_with_parent() -> None:
    """The parent holds the other end of stdin, and never writes to it."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_GRACE)
    os._exit(1)


def _serve(connection: Connection) -> None:
    os.set_inheritable(connection.fileno(), False)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        work = connection.recv()
        answer = ("result", work(lambda news: connection.send(("news", news))))
    except (OverdubError, OSError) as error:
        answer = ("error", str(error))
    except Exception as error:
        sys.excepthook(*sys.exc_info())
        answer = ("error", f"internal error: {error!r}")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(ConnectionError):
        connection.send(answer)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
