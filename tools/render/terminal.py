"""Writes to the user. Text is never read as Rich markup, and is coloured only on a terminal."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from overdub.tools.render.status import ClosedPipe

if TYPE_CHECKING:
    from rich.console import Console

    from overdub.explorer.engine.watch import Progress
    from overdub.explorer.model.options import Swap

Span = str | tuple[str, str]
"""Printable text, alone or with a Rich style."""
Line = list[Span]

_STDOUT = "/dev/stdout"
_PATIENCE = 0.5
"""Seconds of work before a progress bar appears."""
_STANDSTILL = 5.0
"""Seconds at one event before a replay says so, where it can draw no bar."""


def plain(line: Line) -> str:
    return "".join(span if isinstance(span, str) else span[0] for span in line)


def show(lines: Iterable[Line], *, stderr: bool = False) -> None:
    """Write lines as they come, never wrapped or cut."""
    stream = sys.stderr if stderr else sys.stdout
    if stream is None:
        return
    stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    render = _coloured if stream.isatty() and _console(stderr).color_system else plain
    try:
        for line in lines:
            stream.write(render(line) + "\n")
        stream.flush()
    except BrokenPipeError:
        raise ClosedPipe from None


def check_outputs(
    reports: Mapping[str, str | None],
    others: Mapping[str, Path | None] | None = None,
    swaps: Iterable["Swap"] = (),
) -> None:
    """Fail before the work if its results could not be saved, or would do harm.

    `reports` are for `save`, and `others` are written in some other way. Both are by option.
    """
    from overdub.explorer.host.destinations import check_destinations, check_writable

    files = {name: _STDOUT if path == "-" else path for name, path in reports.items()}
    check_destinations({**files, **(others or {})}, swaps, reports)
    for path in reports.values():
        if path is not None and path != "-":
            check_writable(path)


def save(text: str, destination: str) -> None:
    """Write to a file, or to stdout for "-"."""
    from overdub.explorer.host.destinations import write_privately

    if destination == "-":
        show([[text]])
        return
    try:
        write_privately(destination, f"{text}\n".encode(errors="backslashreplace"))
    except BrokenPipeError:
        raise ClosedPipe from None


def save_json(data: object, destination: str) -> None:
    save(json.dumps(data, indent=2), destination)


@contextmanager
def progress_bar(*, wanted: bool = True) -> Iterator["Progress | None"]:
    """Give a callback that draws a bar once the work proves long.

    Off a terminal, it only writes a line when a replay stands still.
    """
    if not (wanted and sys.stderr):
        yield None
        return
    if not sys.stderr.isatty():
        yield _Standstill()
        return
    from rich import progress

    columns = (*progress.Progress.get_default_columns(), progress.TimeElapsedColumn())
    bar = progress.Progress(
        *columns, console=_console(True), transient=True, redirect_stdout=False, auto_refresh=False
    )
    task, started = bar.add_task(""), time.monotonic()
    with ExitStack() as stack:

        def update(stage: str, done: int, total: int) -> None:
            if time.monotonic() - started < _PATIENCE:
                return
            bar.update(task, description=stage, completed=done, total=total)
            if not bar.live.is_started:
                stack.enter_context(bar)
            bar.refresh()

        yield update


class _Standstill:
    """Each line comes after twice as long as the last."""

    def __init__(self) -> None:
        self._place: tuple[str, int] | None = None
        self._since = self._due = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if self._place != (stage, done):
            self._place, self._since, self._due = (stage, done), now, _STANDSTILL
        elif stage == "replaying" and now - self._since >= self._due:
            line = f"overdub: still at event {done} of {total}, after {now - self._since:.0f} s"
            show([[line]], stderr=True)
            self._due *= 2


@cache
def _console(stderr: bool) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, color_system=None if os.environ.get("NO_COLOR") else "auto")


def _coloured(line: Line) -> str:
    from rich.style import Style

    return "".join(
        span if isinstance(span, str) else Style.parse(span[1]).render(span[0]) for span in line
    )
