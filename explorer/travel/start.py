"""Opens a timeline where the user wants to begin."""

import signal
from collections.abc import Callable

from overdub.abi.debug import Ask
from overdub.explorer.travel.stepper import Stepper
from overdub.explorer.travel.timeline import DEFAULT_BUDGET, Timeline
from overdub.logfmt import BadInput, Recording, Task

_CRASHES = {
    signal.SIGABRT,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGILL,
    signal.SIGSEGV,
    signal.SIGSYS,
    signal.SIGTRAP,
}


def first_crash(recording: Recording) -> Task | None:
    """Later ones often follow from it, as when a parent raises its child's signal."""
    crashed = (task for task in recording.tasks if -(task.status or 0) in _CRASHES)
    return min(crashed, key=lambda task: task.end, default=None)


def check_start(recording: Recording, pid: int | None, event: int | None) -> None:
    if pid is not None and all(task.pid != pid for task in recording.tasks):
        raise BadInput(f"the recording has no process {pid}; `overdub ps` lists them")
    if event is not None and not 0 <= event < recording.event_count:
        raise BadInput(f"the events are 0 to {recording.event_count - 1}, so there is no {event}")


def open_timeline(
    recording: Recording,
    stepper: Stepper,
    pid: int | None = None,
    event: int | None = None,
    budget: int = DEFAULT_BUDGET,
    warn: Callable[[str], None] = lambda _: None,
) -> Timeline:
    """Begin just after `event`, in process `pid` or else the event's own.

    With only `pid`, begin at the first instruction of the last program that it ran.
    """
    check_start(recording, pid, event)
    if pid is not None:
        focus = next(task.number for task in recording.tasks if task.pid == pid)
    elif event is not None:
        focus = _leader(recording, stepper.ask(Ask.FIND_EVENT, event))
    else:
        focus = 1
    if event is None:
        event = 0 if pid is None else stepper.ask(Ask.FIND_EXEC, focus)
    event = max(event, _resumption(recording, focus))
    timeline = Timeline(stepper, focus, budget)
    timeline.warn = warn
    timeline.start(event + 1)
    return timeline


def _resumption(recording: Recording, task: int) -> int:
    """The event with which a snapshot gives that task's process its first registers, or 0."""
    pids = {one.number: one.pid for one in recording.tasks}
    for event in recording if recording.facts.snapshot else ():
        if event.name == "resume" and pids[event.task] == pids[task]:
            return event.number
        if event.time > recording.facts.monotonic:
            break
    return 0


def _leader(recording: Recording, number: int) -> int:
    """The first task of that task's process."""
    tasks = {task.number: task for task in recording.tasks}
    task = tasks[number]
    while task.parent in tasks and tasks[task.parent].pid == task.pid:
        task = tasks[task.parent]
    return task.number
