import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overdub.explorer.model.text import printable
from overdub.logfmt import BadInput, Recording
from overdub.tools.cli.commands.common import (
    Name,
    Swaps,
    Texts,
    Timeout,
    Variables,
    changed_command,
    open_recording,
)
from overdub.tools.render import terminal, wording
from overdub.tools.render.status import INCONCLUSIVE, CommandEnded

if TYPE_CHECKING:
    from overdub.explorer.model.options import Changes


def debug(
    context: typer.Context,
    name: Name = None,
    swap: Swaps = None,
    env: Variables = None,
    pid: Annotated[
        int | None, typer.Option("--pid", "-p", metavar="PID", help="Debug this process.")
    ] = None,
    goto: Annotated[
        int | None, typer.Option("--goto", "-g", metavar="EVENT", help="Start after this event.")
    ] = None,
    batch: Annotated[bool, typer.Option("--batch", help="Exit after the scripts.")] = False,
    scripts: Annotated[
        list[Path] | None,
        typer.Option("--command", "-x", metavar="SCRIPT", help="Run gdb commands from a file."),
    ] = None,
    commands: Annotated[
        Texts,
        typer.Option("--ex", "-ex", metavar="COMMAND", help="Run a gdb command, after those."),
    ] = None,
    gdb: Annotated[str, typer.Option("--gdb", metavar="PATH", help="The gdb to run.")] = "gdb",
    port: Annotated[
        int | None,
        typer.Option(
            metavar="P", min=0, max=65535, help="Only serve gdb's protocol, on this local port."
        ),
    ] = None,
    memory: Annotated[
        int, typer.Option(metavar="MB", min=1, help="The memory that checkpoints may take.")
    ] = 1024,
    timeout: Timeout = None,
) -> None:
    """Debug a replay in gdb, forwards and backwards.

    With changes, it first finds the changed program's replay, and debugs that.
    Exits as gdb does, or with 125 if there is no replay.
    """
    from overdub.explorer.model.errors import Inconclusive
    from overdub.explorer.model.options import Changes
    from overdub.explorer.travel.start import check_start, open_timeline
    from overdub.explorer.travel.stepper import stepping
    from overdub.tools.gdb import session

    changes = Changes.parse(swap or (), env or (), changed_command(context))
    arguments = _gdb_arguments(batch, scripts or [], commands or [])
    if port is not None and arguments:
        raise BadInput("--port runs no gdb, so it takes no --batch, -x or -ex")
    gdb = session.find_gdb(gdb) if port is None else gdb
    recording = open_recording(name)
    if not changes:
        check_start(recording, pid, goto)
    try:
        with ExitStack() as stack:
            listener = None if port is None else stack.enter_context(session.listening(port))
            recording = stack.enter_context(replayed(recording, changes, timeout))
            with terminal.progress_bar() as progress:
                stepper = stack.enter_context(stepping(recording, progress))
            if pid is None and goto is None:
                pid = _crashed_child(recording)
            timeline = open_timeline(recording, stepper, pid, goto, memory << 20, tell)
            if not listener:
                raise CommandEnded(session.run_gdb(gdb, arguments, recording, timeline))
            target = "target extended-remote {}:{}".format(*listener.getsockname())
            tell(f"waiting for: {shlex.join(['gdb', '-x', str(session.COMMANDS), '-ex', target])}")
            session.serve_port(listener, recording, timeline)
    except Inconclusive as error:
        tell(str(error))
        raise typer.Exit(INCONCLUSIVE) from None


def _crashed_child(recording: Recording) -> int | None:
    from overdub.explorer.travel.start import first_crash

    crash, first = first_crash(recording), recording.tasks[0].pid
    if not crash or crash.pid == first:
        return None
    ending = wording.status(crash.status)
    tell(f"starting in process {crash.pid}, which is {ending}; --pid {first} debugs the first")
    return crash.pid


def _gdb_arguments(batch: bool, scripts: list[Path], commands: list[str]) -> list[str]:
    for script in scripts:
        if not script.exists() or script.is_dir():
            raise BadInput(f"cannot read the script {script}: it is not a file")
    options = [*(("-x", str(script)) for script in scripts), *(("-ex", line) for line in commands)]
    return ["--batch"] * batch + [word for option in options for word in option]


@contextmanager
def replayed(
    recording: Recording, changes: "Changes", timeout: float | None
) -> Iterator[Recording]:
    """Yield a recording of the changed program, which replays exactly."""
    from overdub.explorer.host.scratch import private_directory
    from overdub.explorer.model.report import Verdict
    from overdub.explorer.replay.replay import replay
    from overdub.tools.render.summary import summary

    if not changes:
        yield recording
        return
    with private_directory() as scratch:
        with terminal.progress_bar() as progress:
            report = replay(
                recording, changes, output=scratch / "take", timeout=timeout, progress=progress
            )
        terminal.show(summary(report, str(recording.path)), stderr=True)
        if report.verdict is Verdict.INCONCLUSIVE:
            raise typer.Exit(INCONCLUSIVE)
        yield Recording(scratch / "take")


def tell(text: str) -> None:
    terminal.show([[f"overdub: {printable(text)}"]], stderr=True)
