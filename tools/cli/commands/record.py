from typing import Annotated

import typer

from overdub.explorer.model.sizes import read_size
from overdub.tools.recording.recorder import Request, become


def record(
    command: Annotated[list[str], typer.Argument(metavar="CMD", help="What to run, after --.")],
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="DIR", help="Save here, and not in the store."),
    ] = None,
    recorder: Annotated[
        str, typer.Option(metavar="auto|user|kernel", help="Where the recorder runs.")
    ] = "auto",
    max_size: Annotated[
        str | None,
        typer.Option(metavar="SIZE", help="Stop recording at this size, such as 16M."),
    ] = None,
    snapshot: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Also store this file or directory. Repeatable."),
    ] = None,
    chaos: Annotated[
        bool, typer.Option("--chaos", help="Schedule threads at random, to bring out rare races.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Log a checksum of memory at each call, for replay.")
    ] = False,
    parallel: Annotated[
        bool,
        typer.Option("--parallel", help="Let threads run at once. Replay finds their order."),
    ] = False,
    until_failure: Annotated[
        int | None,
        typer.Option(metavar="N", help="Run up to N times, and keep only the first that fails."),
    ] = None,
) -> None:
    """Run a command, recording it and all its descendants.

    Exits as the command did, or with 125 if the recording could not start.
    """
    size = None if max_size is None else read_size(max_size, "--max-size")
    modes = chaos, check, until_failure, parallel
    become(Request(command, output, recorder, size, snapshot or (), *modes))
