import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from overdub import logfmt
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.model.text import printable
from overdub.tools.cli.commands.common import Name, open_recording
from overdub.tools.render import terminal, wording
from overdub.tools.render.status import ClosedPipe


def pack(
    output: Annotated[
        str, typer.Option("--output", "-o", metavar="FILE", help="The new file, or - for stdout.")
    ],
    name: Name = None,
) -> None:
    """Make one file of a recording, to send elsewhere.

    Every command takes the file as it is. It holds all that the program read: keys and
    passwords too.
    """
    if output == "-":
        size, shown = wording.size(_pack_to_stdout(open_recording(name))), "stdout"
    else:
        terminal.check_outputs({}, {"-o": Path(output)})
        logfmt.pack(open_recording(name), output)
        size, shown = wording.size(Path(output).stat().st_size), printable(output)
    note = "It holds the program's secrets: its environment, and all that it read."
    terminal.show([[f"overdub: packed {size} into {shown}"], [note]], stderr=True)


def _pack_to_stdout(recording: logfmt.Recording) -> int:
    """Returns the size. Nothing is written of a recording that proves damaged."""
    if not sys.stdout or sys.stdout.isatty():
        raise logfmt.BadInput("a pack is not text: send stdout to a file or a pipe")
    with private_directory() as scratch:
        logfmt.pack(recording, scratch / "pack")
        with (scratch / "pack").open("rb") as file:
            try:
                shutil.copyfileobj(file, sys.stdout.buffer)
                sys.stdout.flush()
            except BrokenPipeError:
                raise ClosedPipe from None
            return file.tell()
