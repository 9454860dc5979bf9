"""Runs a program on Linux itself, one system call at a time, so that every run is the same.

ptrace holds all tasks but one. The caller acts only when no task can go on, so it never waits for
a time-out: an answer that has not come by then will not come. The caller must be the first
process of a PID namespace, since every other task in /proc is taken to be part of the experiment.
"""

import ctypes
import os
import re
import resource
import signal
from collections import Counter

SCHEDULES = ("oldest", "newest", "in-turn")
"""Which task goes on when several can."""

_PTRACE_SYSCALL, _PTRACE_GETEVENTMSG, _PTRACE_SEIZE = 24, 0x4201, 0x4206
_OPTIONS = 0x1F  # TRACESYSGOOD, and TRACEFORK, VFORK, CLONE and EXEC
_WALL = 0x40000000
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT}
_STATUS = re.compile(rb"State:\t(.).*\nvoluntary_ctxt_switches:\t(\d+)", re.DOTALL)

libc = ctypes.CDLL(None, use_errno=True)


def asleep(tasks):
    """Whether there was a moment at which none of these tasks could run."""
    first = [_state(task) for task in tasks]
    return all(state in b"SZt" for state, _ in first) and first == [_state(task) for task in tasks]


def _state(task):
    try:
        fd = os.open(f"/proc/{task}/status", os.O_RDONLY)
        try:
            return _STATUS.search(os.read(fd, 8192)).groups()
        finally:
            os.close(fd)
    except (FileNotFoundError, ProcessLookupError):
        return b"Z", b""


class Lockstep:
    def __init__(self, pid, schedule, bystanders, patience):
        """Take over `pid`, which has stopped itself.

        `bystanders` are untraced processes that get to finish after each call. A task that is still
        busy after `patience` stops is spinning, and is held until the next `settle`. One that
        spins without calls is killed, by its processor time, which a busy machine does not change.
        """
        self.first, self.schedule, self.patience = pid, schedule, patience
        self.status = None
        self.crashes = []
        self.has_spun = False
        self._bystanders = list(bystanders)
        self._held = {}  # Each stopped task, and the signal that it is about to get.
        self._released = {pid}
        self._last = 0
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        os.waitpid(pid, os.WUNTRACED)
        resource.prlimit(pid, resource.RLIMIT_CPU, (2, 2))
        if libc.ptrace(_PTRACE_SEIZE, pid, None, ctypes.c_long(_OPTIONS)):
            raise OSError(ctypes.get_errno(), "cannot trace the program")
        os.kill(pid, signal.SIGCONT)

    @property
    def is_running(self):
        return bool(self._held or self._released)

    def settle(self):
        """Run the program until each of its tasks has blocked or ended, or spins."""
        stops = Counter()
        while True:
            self._await_rest()
            ready = sorted(task for task in self._held if stops[task] < self.patience)
            if not ready:
                self.has_spun |= bool(self._held)
                return
            task = self._last = self._choose(ready)
            stops[task] += 1
            self._released.add(task)
            libc.ptrace(_PTRACE_SYSCALL, task, None, ctypes.c_long(self._held.pop(task)))

    def _choose(self, ready):
        if self.schedule == "in-turn":
            return next((task for task in ready if task > self._last), ready[0])
        return ready[0 if self.schedule == "oldest" else -1]

    def _await_rest(self):
        while True:
            self._collect()
            if asleep([*self._released, *self._bystanders]) and not self._collect():
                return
            signal.sigtimedwait([signal.SIGCHLD], 0.0002)

    def _collect(self):
        """Take note of the tasks that have stopped or ended, and return whether there were any."""
        news = False
        while (found := os.waitpid(-1, os.WNOHANG | _WALL))[0]:
            task, status = found
            news = True
            self._released.discard(task)
            self._held.pop(task, None)
            if os.WIFSTOPPED(status):
                self._hold(task, status)
            elif task == self.first:
                self.status = os.waitstatus_to_exitcode(status)
            elif os.WIFSIGNALED(status) and os.WTERMSIG(status) in _FAULTS:
                self.crashes.append(signal.Signals(os.WTERMSIG(status)).name)
        return news

    def _hold(self, task, status):
        number, event = os.WSTOPSIG(status), status >> 16
        self._held[task] = 0 if event or number & 0x80 else number
        if event in (1, 2, 3):  # It has made a task, which must stop before anything goes on.
            child = ctypes.c_ulong()
            libc.ptrace(_PTRACE_GETEVENTMSG, task, None, ctypes.byref(child))
            if child.value not in self._held:
                self._released.add(child.value)
