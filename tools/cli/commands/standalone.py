import shutil
from pathlib import Path
from typing import Annotated

import typer

from overdub.explorer.host import native
from overdub.logfmt.errors import BadInput
from overdub.tools.render import terminal


def standalone(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The new file to write.")
    ],
) -> None:
    """Write one static file that records, for a machine or an image without Python.

    It has the commands `record` and `rm`, with the same options.
    """
    if output == Path("-"):
        raise BadInput("standalone writes an executable file, not stdout: give -o a file's name")
    terminal.check_outputs({}, {"-o": output})
    with native.program("overdub-drain").open("rb") as source, output.open("xb") as copy:
        shutil.copyfileobj(source, copy)
    output.chmod(0o755)
