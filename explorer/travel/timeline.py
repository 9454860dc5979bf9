"""One process's way through a replay, in both directions.

Going back is restoring an earlier checkpoint and running forwards. To find the last hit before
a moment, the stretches between checkpoints are scanned from the latest to the earliest.
"""

import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from overdub.abi.control import NEVER
from overdub.abi.debug import MAX_BODY, Ask, Fork, Mode, Reason, Told
from overdub.explorer.engine.checkpoints import Checkpoint, Checkpoints, Policy
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.travel.notes import Notes
from overdub.explorer.travel.stepper import Stepper
from overdub.explorer.travel.wire import FOREVER, PLAIN, Halt, Hit, Moment, Orders, Step, Stops

DEFAULT_BUDGET = 1 << 30

_SLICE_SECONDS = 0.005
"""A run halts about this often, for a checkpoint or an interruption."""
_MIN_SLICE, _MAX_SLICE = 1 << 10, 1 << 22
_VOIDING = (Reason.FALSE_TRAIL, Reason.GAP)
_NEAR = 2000
"""Ticks. Who goes back once will go back again, so a checkpoint is left this far behind."""


def _moment(checkpoint: Checkpoint[Halt]) -> Moment:
    return checkpoint.state.here.moment


class Timeline:
    """Follows the process of task `focus`, or with 0 all, and is halted in it between calls.

    It covers one program: from `begin`, an exec or the process's start, to the next exec, at
    which `begin` moves on.
    """

    def __init__(self, stepper: Stepper, focus: int = 1, budget: int = DEFAULT_BUDGET) -> None:
        self.stepper = stepper
        self.checkpoints: Checkpoints[Halt] = Checkpoints(Policy(budget, count=128, spacing=0.02))
        self.notes = Notes()
        self.halt = stepper.halt
        self.begin = self.now
        self.end: Moment | None = None
        self.status: int | None = None
        """How the process ended, if `end` is known and it did."""
        self.interrupted: Callable[[], bool] = lambda: False
        self.warn: Callable[[str], None] = lambda _: None
        self._focus = focus
        self._slice = _MIN_SLICE
        self._unsaved = 0.0
        self._home: Checkpoint[Halt] | None = None
        self._approached: Halt | None = None
        """A halt that was reached by single steps, and so knows the moments before it."""
        stepper.listeners[Told.NOTES] = lambda _, moments: self.notes.add(moments)
        self.save(pinned=True)

    @property
    def now(self) -> Moment:
        return self.halt.here.moment

    @property
    def recorded_moment(self) -> Moment:
        """Like `now`, but for a throwaway copy the moment at which it was made."""
        return _moment(self._home) if self._home else self.now

    def start(self, events: int) -> None:
        """Go to the process's first moment by which that many events are done, or to its last."""
        if self._focus != 1:
            self._enter_process()
        while self.halt.event < events and self.now != self.end:
            self._go_forward(Orders(Mode.EXECS, event=events))

    def follow(self, fork: Fork) -> None:
        """Leave this process for the first moment of its child, which may have run already."""
        self._rewind(fork.event + 1)
        self._focus, self.end, self.status = fork.child, None, None
        self._enter_process()

    def forward(self, stops: Stops, step: Step | None = None, events: int = NEVER) -> Hit:
        """Run to the next hit, or until that many events are done.

        It passes the program's output on, and takes notes.
        """
        self.return_home()
        noted = self.notes.addresses
        return self._go_forward(Orders(Mode.EXECS | Mode.ECHO, stops, step, noted, events))

    def backward(self, stops: Stops) -> Hit:
        """Go to the latest earlier hit. For a watchpoint, that is just before the change."""
        self.return_home()
        return self._go_back(stops, self.begin) or self._arrive(self.begin, Reason.BEGINNING)

    def step_back(self, stops: Stops, thread: int) -> Hit:
        """Undo the thread's last instruction, unless there is a hit on the way."""
        self.return_home()
        if self.halt is not self._approached:
            self._travel(self.now, near=True)
        target = self.stepper.threads().get(thread, Moment(0))
        if target < self.begin or self.now == self.begin:
            return Hit(self.now, Reason.BEGINNING, thread)
        if stops.watchpoints or target.tick + 1 < self.now.tick:
            return self._go_back(stops, target) or self._arrive(target, Reason.STEP)
        return self._arrive(target, Reason.STEP)

    def seek(self, moment: Moment) -> None:
        """Go to a moment at which the process has been, or with only a tick, to its next."""
        self.return_home()
        if moment != self.now:
            self._travel(moment)
        if not self.halt.in_focus:
            self._go_forward(Orders(step=Step()))

    def seek_event(self, events: int) -> None:
        """Go to the first moment by which that many events are done, or this program's nearest."""
        self._rewind(events)
        if (self.halt.event < events or not self.halt.in_focus) and self.now != self.end:
            self._go_forward(Orders(Mode.EXECS, event=events), crosses_exec=False)

    def save(self, pinned: bool = False) -> Checkpoint[Halt]:
        """Leave a checkpoint at this moment."""
        saved = self.checkpoints.save(self.stepper, self.now.tick, lambda: self.halt, pinned=pinned)
        if not saved:
            raise Inconclusive("there is no memory or process left for a checkpoint")
        self._unsaved = 0.0
        return saved

    def profile(self, events: int) -> bool:
        """Count instructions until that many events are done. False if the counts are void."""
        hit = self._run(Orders(Mode.PROFILE, event=events), FOREVER)
        if hit.reason not in _VOIDING:
            return True
        self._void(hit)
        self._travel(self.begin)
        self._advance(Orders(event=events))
        self._travel(self.begin)
        return False

    @property
    def is_aside(self) -> bool:
        return self._home is not None

    def write(self, address: int, data: bytes) -> bool:
        """Change memory, in a copy that lasts until the next move along the timeline."""
        self._leave_home()
        parts = ((address + at, data[at : at + MAX_BODY]) for at in range(0, len(data), MAX_BODY))
        return all(self.stepper.ask(Ask.WRITE_MEMORY, at, part) == len(part) for at, part in parts)

    def run_aside(self, registers: bytes, stops: Stops, step: Step | None) -> tuple[Hit, bytes]:
        """Run one thread from `registers` in that copy. Returns the hit and its registers then."""
        self._leave_home()
        self.stepper.ask(Ask.WRITE_REGISTERS, body=registers)
        stops = replace(stops, signals=frozenset(range(1, 65)))
        hit = self._run(Orders(Mode.ASIDE, stops, step and step._replace(thread=0)), FOREVER)
        return hit, self.stepper.registers(hit.thread)

    def return_home(self) -> None:
        """Throw the copy away."""
        if home := self._home:
            self._home = None
            self._restore(home)
            self.checkpoints.drop(lambda checkpoint: checkpoint is home)

    def _leave_home(self) -> None:
        self._home = self._home or self.save(pinned=True)

    def _rewind(self, events: int) -> None:
        """Go back until fewer events than that are done, or to the beginning."""
        self.return_home()
        while self.halt.event >= events and self.now > self.begin:
            self._restore(self._before(self.now))

    def _enter_process(self) -> None:
        self._advance(Orders(step=Step()))
        if not self.halt.in_focus:
            raise Inconclusive(self.stepper.trouble or "that process never ran any code")
        self._begin_here()

    def _begin_here(self) -> None:
        self.begin = self.now
        self.notes.forget()
        self.notes.addresses.clear()
        self.checkpoints.drop(lambda _: True)
        self.save(pinned=True)

    def _go_forward(self, orders: Orders, crosses_exec: bool = True) -> Hit:
        hit = self._advance(orders)
        if hit.reason is Reason.END:
            self.end, self.status = self.halt.previous, self.halt.status
            return self._arrive(self.end, Reason.END)
        if hit.reason is Reason.LIMIT:
            return hit._replace(reason=Reason.END)
        if hit.reason is Reason.EXEC and not crosses_exec:
            return self._arrive(self.halt.previous, Reason.END)
        if hit.reason is Reason.EXEC:
            self._begin_here()
        if hit.reason is Reason.INTERRUPTION and not self.halt.in_focus:
            self._travel(self.halt.previous)
            return self.halt.here._replace(reason=Reason.INTERRUPTION)
        return hit

    def _advance(self, orders: Orders) -> Hit:
        """Run into what may not have been run before, and make sure that the hit took place."""
        start = self.now
        while True:
            hit = last = self._run(orders, self.end or FOREVER)
            if self.halt.unsure and hit.reason not in _VOIDING:
                last = self._run(Orders(event=self.halt.event + 1), FOREVER, interruptible=False)
            if last.reason in _VOIDING:
                self._void(last)
            if last.reason in _VOIDING and last.detail <= hit.moment.tick:
                self._travel(max(start, Moment(last.detail - 1)))
                continue
            if last is not hit:
                self._travel(hit.moment)
            return hit

    def _void(self, hit: Hit) -> None:
        if hit.reason is Reason.GAP:
            self.warn(
                f"the code after event {self.halt.event - 1} never came to the state in which the "
                "recorder stopped it, so it is skipped, and its breakpoints with it"
            )
        first = self._before(Moment(0))
        self.checkpoints.drop(lambda kept: kept.position >= hit.detail and kept is not first)
        self.notes.forget(Moment(hit.detail))

    def _go_back(self, stops: Stops, floor: Moment) -> Hit | None:
        """Go to the last hit from `floor` on. With none, stay anywhere."""
        upper = bound = self.now
        while upper > floor:
            checkpoint = self._before(bound)
            self._restore(checkpoint)
            if _moment(checkpoint) < floor:
                self._run(Orders(), floor, interruptible=False)
            if self._run(Orders(Mode.SCAN, stops), upper).reason is Reason.INTERRUPTION:
                return self._arrive(upper, Reason.INTERRUPTION)
            found = self.halt.found
            if found.reason is Reason.WATCHPOINT:
                return self._arrive_before(found)
            if found.reason:
                return self._arrive(found.moment, found.reason, found.detail)
            upper, bound = self.halt.first, _moment(checkpoint)
            # While other processes ran, nothing happened in this one.
            if not checkpoint.state.in_focus:
                bound = checkpoint.state.previous._replace(pc=checkpoint.state.previous.pc + 1)
        return None

    def _arrive_before(self, change: Hit) -> Hit:
        """The thread that made the change may be waiting in a call, while another runs."""
        self._travel(change.moment, near=True)
        self._travel(max(self.halt.previous, self.begin))
        thread = change.thread if change.thread in self.stepper.threads() else self.halt.here.thread
        return Hit(self.now, change.reason, thread, change.detail)

    def _arrive(self, moment: Moment, reason: Reason, detail: int = 0) -> Hit:
        self._travel(moment, near=True)
        return self.halt.here._replace(reason=reason, detail=detail)

    def _travel(self, target: Moment, near: bool = False) -> None:
        """It starts over a tick early, so that the halt knows the moment before its own."""
        early = Moment(target.tick - 1)
        checkpoint = self._before(max(early, self.begin._replace(pc=self.begin.pc + 1)))
        if not _moment(checkpoint) <= self.now < early or self.halt.here.reason is Reason.END:
            self._restore(checkpoint)
        if near and target.tick - self.now.tick > 4 * _NEAR:
            self._run(Orders(), Moment(target.tick - _NEAR), interruptible=False)
            self.save()
        self._run(Orders(), target, interruptible=False)
        self._approached = self.halt if target.pc else None
        if target.pc and self.now != target:
            reason = self.stepper.trouble or f"it came to {self.now}, and not to {target}"
            raise Inconclusive(f"the replay did not repeat itself: {reason}", self.halt.event)

    def _before(self, moment: Moment) -> Checkpoint[Halt]:
        """The latest checkpoint that is earlier, or else the first."""
        kept = sorted(self.checkpoints, key=_moment)
        return kept[max(bisect_left(kept, moment, key=_moment) - 1, 0)]

    def _restore(self, checkpoint: Checkpoint[Halt]) -> None:
        self.checkpoints.restore(checkpoint)
        self.halt, self._unsaved = checkpoint.state, 0.0

    def _run(self, orders: Orders, until: Moment, interruptible: bool = True) -> Hit:
        mode = PLAIN
        while True:
            start, started = self.now, time.monotonic()
            limit = Moment(start.tick + self._slice)
            limit = until if limit.tick + 2 >= until.tick else limit
            self.halt = self.stepper.run(orders, self._focus, limit, mode)
            seconds = time.monotonic() - started
            self._unsaved += seconds
            if self.halt.here.reason is not Reason.LIMIT or self.now >= until:
                return self.halt.here
            wanted = int(self._slice * min(_SLICE_SECONDS / seconds, 4))
            self._slice = min(max(wanted, _MIN_SLICE), _MAX_SLICE)
            if not self._home and _moment(self._before(self.now)) > start:
                self._unsaved = 0.0
            if not self._home and self._unsaved > self.checkpoints.interval:
                self.save()
            if interruptible and self.interrupted():
                return self.halt.here._replace(reason=Reason.INTERRUPTION)
            mode = Mode.ON
