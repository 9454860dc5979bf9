"""The option of every command that builds a kernel."""

from pathlib import Path
from typing import Annotated

import typer

Linux = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        envvar="OVERDUB_LINUX",
        help="Build from this tree or archive of Linux 6.12, and not from Debian's.",
    ),
]
