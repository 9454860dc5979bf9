from collections import defaultdict
from collections.abc import Iterator

from overdub.explorer.plan.describe import command_line
from overdub.logfmt import Family, Recording, Task
from overdub.tools.cli.commands.common import Name, open_recording
from overdub.tools.render import terminal, wording

_MAX_INDENT = 32


def ps(name: Name = None) -> None:
    """Show a recording's processes and threads, as a tree."""
    recording = open_recording(name)
    commands = _commands(recording)
    start = recording.start
    rows = (
        [
            str(task.number),
            str(task.tid),
            f"{(task.start - start) / 1e9:.3f}",
            f"{task.event_count:,}",
            "-" if task.status is None else wording.status(task.status),
            "  " * min(depth, _MAX_INDENT)
            + commands.get(task.number, "(fork)" if task.tid == task.pid else "(thread)"),
        ]
        for task, depth in _tree(recording.tasks)
    )
    terminal.show(wording.table(["TASK", "PID", "START", "EVENTS", "ENDED", "COMMAND"], rows))


def _commands(recording: Recording) -> dict[int, str]:
    """Return what each task last executed."""
    return {
        event.task: wording.command(command_line(event))
        for event in recording.events()
        if event.result == 0 and event.row and event.row.family == Family.EXEC
    }


def _tree(tasks: tuple[Task, ...]) -> Iterator[tuple[Task, int]]:
    """Yield each task and its depth, with a task's descendants straight after it."""
    numbers = {task.number for task in tasks}
    children = defaultdict(list)
    for task in reversed(tasks):
        has_parent = task.parent in numbers and task.parent < task.number
        children[task.parent if has_parent else 0].append(task)
    stack = [(task, 0) for task in children[0]]
    while stack:
        task, depth = stack.pop()
        yield task, depth
        stack += [(child, depth + 1) for child in children[task.number]]
