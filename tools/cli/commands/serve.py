import os
import re
import secrets
from pathlib import Path
from typing import Annotated

import typer

from overdub.explorer.model.sizes import read_size
from overdub.explorer.model.text import printable
from overdub.logfmt.errors import BadInput
from overdub.tools.cli.commands.common import Scheduler
from overdub.tools.render import terminal
from overdub.tools.service.settings import JobLimits, Settings, default_data


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8377,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Listen here.")] = "127.0.0.1",
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep jobs and uploads here, not in $XDG_STATE_HOME."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Jobs at once: one a core, or 32 on a cluster."),
    ] = None,
    scheduler: Scheduler = None,
    max_time: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time that a job may run.")
    ] = 3600,
    max_memory: Annotated[str, typer.Option(metavar="SIZE", help="A job's memory.")] = "4G",
    max_disk: Annotated[str, typer.Option(metavar="SIZE", help="A job's disk space.")] = "16G",
    max_upload: Annotated[str, typer.Option(metavar="SIZE", help="The largest upload.")] = "1G",
) -> None:
    """Run the exploration service and its web page.

    Every request needs the token: $OVERDUB_TOKEN, or else a random one that is printed.
    """
    given = os.environ.get("OVERDUB_TOKEN")
    if given is not None and not re.fullmatch(r"[!-~]+", given):
        raise BadInput("OVERDUB_TOKEN must be printable ASCII without spaces, and not empty")
    if not 0 < max_time < float("inf"):
        raise BadInput(f"--max-time takes a number of seconds above 0, not {max_time:g}")
    sizes = read_size(max_memory, "--max-memory"), read_size(max_disk, "--max-disk")
    settings = Settings(
        data=(data or default_data()).resolve(),
        token=given or secrets.token_urlsafe(24),
        limits=JobLimits(max_time, *sizes),
        max_upload=read_size(max_upload, "--max-upload"),
        slots=jobs or (32 if scheduler else len(os.sched_getaffinity(0))),
        scheduler=scheduler,
    )

    def announce(url: str, is_local: bool) -> None:
        link = url if given else f"{url}#token={settings.token}"
        lines: list[terminal.Line] = [
            ["overdub: serving at ", (link, "bold")],
            [f"  token: {'$OVERDUB_TOKEN' if given else settings.token}"],
            [f"  data:  {printable(str(settings.data))}"],
        ]
        if not is_local:
            lines.append([("Warning: ", "yellow"), "this is plain HTTP, so use a TLS proxy."])
        terminal.show(lines, stderr=True)

    from overdub.tools.service import server

    server.serve(settings, host, port, announce)
