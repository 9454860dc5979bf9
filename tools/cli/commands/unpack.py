from pathlib import Path
from typing import Annotated

import typer

from overdub import logfmt
from overdub.tools.cli.commands.common import open_recording
from overdub.tools.render import terminal


def unpack(
    name: Annotated[str, typer.Argument(metavar="FILE", help="A file made by `pack`.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The new directory to write.")
    ],
) -> None:
    """Turn a pack back into a directory, which a replay need not unpack each time."""
    terminal.check_outputs({}, {"-o": output})
    logfmt.unpack(open_recording(name), output)
