"""Records a command again and again, until a run fails."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

_ENDING_SIGNALS = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_FROM_KERNEL = 0x80
"""The si_code of a terminal's signal, which reaches the whole foreground group by itself."""


def until_failure(drain: Sequence[str], environment: Mapping[bytes, bytes], runs: int) -> int:
    """Run a drain that keeps only failures up to `runs` times, and return the last status."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    heeded = {one for one in _ENDING_SIGNALS if signal.getsignal(one) != signal.SIG_IGN}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *heeded})
    start = None
    with contextlib.suppress(OSError):
        start = os.lseek(0, 0, os.SEEK_CUR)
    for run in range(1, runs + 1):
        if start is not None:
            os.lseek(0, start, os.SEEK_SET)
        # glibc's posix_spawn would leave the program with two of its own signals ignored.
        unblock = functools.partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        process = subprocess.Popen(drain, env=environment, close_fds=False, preexec_fn=unblock)
        status, interruption = _attend(process, heeded)
        if interruption:
            _say(f"interrupted in run {run} of {runs}")
            return status or 128 + interruption
        if status:
            _say(f"run {run} of {runs} ended with status {status}")
            return status
    _say(f"no failure in {runs} {'run' if runs == 1 else 'runs'}, so no recording is kept")
    return 0


def _attend(process: subprocess.Popen[bytes], heeded: set[signal.Signals]) -> tuple[int, int]:
    """Pass signals on until the process ends. Return its status, and the last signal or 0."""
    interruption = 0
    while True:
        info = signal.sigwaitinfo({signal.SIGCHLD, *heeded})
        if info.si_signo != signal.SIGCHLD:
            interruption = info.si_signo
            is_for_leader = interruption == signal.SIGHUP and os.getsid(0) == os.getpid()
            if info.si_code != _FROM_KERNEL or is_for_leader:
                process.send_signal(interruption)
        elif (status := process.poll()) is not None:
            return (status if status >= 0 else 128 - status), interruption


def _say(message: str) -> None:
    print(f"overdub: {message}", file=sys.stderr)
