"""The process as gdb sees it: one that can be changed, and that runs with the changes.

gdb calls a function by writing to the stack and the registers, running, and putting the
registers back. So a thread whose stack pointer or program counter has been changed runs in a
throwaway copy. Any other move goes along the recording, and drops all changes.
"""

from bisect import bisect_left

from overdub.abi.control import NEVER
from overdub.abi.debug import Fork, Reason
from overdub.explorer.travel.timeline import Timeline
from overdub.explorer.travel.wire import Hit, Moment, Step, Stops
from overdub.tools.gdb import registers


class Inferior:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.hit = timeline.halt.here
        self.present = timeline.now
        """Where the program last stopped by running, as against jumping through history."""
        self.fork: Fork | None = None
        """The one that has just taken place, while gdb decides which process to follow."""
        self._forks = timeline.stepper.forks()
        self._recorded: dict[int, bytes] = {}
        self._changed: dict[int, bytes] = {}
        self._has_called = False

    def threads(self) -> list[int]:
        return list(self.timeline.stepper.threads())

    def state(self, thread: int) -> bytes:
        """Raises KeyError if there is no such thread."""
        if thread not in self._recorded and (state := self.timeline.stepper.registers(thread)):
            self._recorded[thread] = state
        return self._changed.get(thread) or self._recorded[thread]

    def change_state(self, thread: int, state: bytes) -> None:
        self._changed[thread] = state

    def forward(self, stops: Stops, step: Step | None, thread: int, at_forks: bool) -> Hit:
        """`thread` is the one that gdb has most in mind."""
        for moved in sorted(self._changed, key=lambda other: other != thread):
            if registers.whereabouts(self._changed[moved]) != registers.whereabouts(
                self._recorded[moved]
            ):
                return self._run_aside(moved, stops, step)
        self._drop_changes()
        fork = self._next_fork() if at_forks else None
        hit = self.timeline.forward(stops, step, fork.event + 1 if fork else NEVER)
        is_past = fork and self.timeline.halt.event > fork.event
        if fork and is_past and hit.reason in (Reason.EVENT, Reason.STEP):
            self.fork = fork
            hit = hit._replace(thread=fork.tid) if fork.tid in self.threads() else hit
        return self._stopped(hit)

    def follow(self, fork: Fork) -> None:
        self._drop_changes(quietly=True)
        self.timeline.follow(fork)
        self._forks = self.timeline.stepper.forks()
        self._stopped(self.timeline.halt.here)

    def backward(self, stops: Stops, stepped: int | None) -> Hit:
        self._drop_changes()
        if stepped is None:
            return self._stopped(self.timeline.backward(stops))
        return self._stopped(self.timeline.step_back(stops, stepped))

    def jump(self, moment: Moment) -> None:
        self._drop_changes(quietly=True)
        self.timeline.seek(moment)
        self.hit = self.timeline.halt.here

    def jump_to_event(self, event: int) -> None:
        self._drop_changes(quietly=True)
        self.timeline.seek_event(event + 1)
        self._stopped(self.timeline.halt.here)

    def _next_fork(self) -> Fork | None:
        index = bisect_left(self._forks, self.timeline.halt.event, key=lambda fork: fork.event)
        return self._forks[index] if index < len(self._forks) else None

    def _run_aside(self, thread: int, stops: Stops, step: Step | None) -> Hit:
        # The copy has only the halted thread to run, which is about to lose its own registers.
        self.state(self.timeline.halt.here.thread)
        hit, self._changed[thread] = self.timeline.run_aside(self._changed[thread], stops, step)
        self._has_called = True
        self.hit = hit._replace(thread=thread)
        return self.hit

    def _drop_changes(self, quietly: bool = False) -> None:
        changed = any(state != self._recorded[thread] for thread, state in self._changed.items())
        if (changed or self.timeline.is_aside) and not self._has_called and not quietly:
            self.timeline.warn("the replay goes on as recorded, without your changes")
        self._recorded.clear()
        self._changed.clear()
        self._has_called, self.fork = False, None

    def _stopped(self, hit: Hit) -> Hit:
        self.hit, self.present = hit, hit.moment
        return hit
