from pathlib import Path
from typing import Annotated

import typer

from overdub import logfmt
from overdub.explorer.model.text import printable
from overdub.tools.cli.commands.common import Name, open_recording
from overdub.tools.render import terminal, wording


def pack(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The new file to write.")
    ],
    name: Name = None,
) -> None:
    """Make one file of a recording, to send elsewhere.

    Every command takes the file as it is. It holds all that the program read: keys and
    passwords too.
    """
    terminal.check_outputs({}, {"-o": output})
    logfmt.pack(open_recording(name), output)
    size, shown = wording.size(output.stat().st_size), printable(str(output))
    note = "It holds the program's secrets: its environment, and all that it read."
    terminal.show([[f"overdub: packed {size} into {shown}"], [note]], stderr=True)
