"""Runs a function in a process of its own, and ends that if it takes too much memory or disk.

The use of the whole tree of processes is sampled. That needs no cgroup and no privilege, so it
works alike on the service's machine and on any worker of a cluster.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from overdub.explorer.scratch import private_directory
from overdub.logfmt.errors import OverdubError
from overdub.tools import usage, wording
from overdub.tools.service.settings import Limits

T = TypeVar("T")
Tell = Callable[[dict[str, Any]], None]

_INTERVAL = 0.1
_DUTY = 10
"""Sampling takes at most one part in this many of the time."""
_GRACE = 3


class OverLimit(OverdubError):
    pass


def confined(
    work: Callable[[Tell], T],
    limits: Limits,
    folders: Sequence[Path],
    tell: Tell,
    check: Callable[[], None],
) -> T:
    """Return `work(tell)`, which must be picklable. `check` may raise to end it early.

    Its temporary files count as its disk, and so does all under `folders`.
    """
    ours, theirs = Pipe()
    with private_directory() as scratch, ours:
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"TMPDIR": str(scratch)},
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        meter = _Meter(child.pid, limits, [scratch, *folders], tell)
        try:
            ours.send(work)
            while True:
                check()
                meter.sample()
                if not ours.poll(_INTERVAL):
                    continue
                kind, value = ours.recv()
                if kind == "news":
                    tell(value)
                elif kind == "error":
                    raise OverdubError(value)
                else:
                    meter.sample(now=True)
                    result: T = value
                    return result
        except (EOFError, ConnectionError):
            raise OverdubError(f"its process ended early: {wording.status(child.wait())}") from None
        finally:
            _end(child)


class _Meter:
    def __init__(self, pid: int, limits: Limits, folders: Sequence[Path], tell: Tell) -> None:
        self._pid, self._limits, self._folders, self._tell = pid, limits, folders, tell
        self._peaks = {"memory": 0, "disk": 0}
        self._due = 0.0

    def sample(self, *, now: bool = False) -> None:
        start = time.monotonic()
        if start < self._due and not now:
            return
        pids = list(usage.process_tree(self._pid))
        used = {"memory": sum(map(usage.resident, pids)), "disk": usage.stored(self._folders, pids)}
        self._due = start + max(_INTERVAL, _DUTY * (time.monotonic() - start))
        peaks = {name: max(size, self._peaks[name]) for name, size in used.items()}
        if peaks != self._peaks:
            self._peaks = peaks
            self._tell(peaks)
        for name, size in used.items():
            if size > (limit := getattr(self._limits, name)):
                raise OverLimit(f"it went over its {name} limit of {wording.size(limit)}")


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
