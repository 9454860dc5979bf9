"""The parameters that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput
from overdub.tools import store


def positive_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise BadInput(f"--timeout takes a number of seconds above 0, not {seconds:g}")
    return seconds


Name = Annotated[
    str | None,
    typer.Argument(
        metavar="REC", help="A recording's path or stored name. By default, the latest stored."
    ),
]
Json = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write JSON here, or to stdout for -.")
]
Linux = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        envvar="OVERDUB_LINUX",
        help="Build from this tree or archive of Linux 6.12, and not from Debian's.",
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", callback=positive_timeout, help="Give up replaying after this long."
    ),
]


def open_recording(name: str | None) -> Recording:
    return Recording(store.find(name))
