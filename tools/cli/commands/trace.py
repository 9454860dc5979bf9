import os
from typing import Annotated

import typer

from overdub.explorer.model.text import printable
from overdub.tools.cli.commands.common import (
    Jobs,
    Name,
    Scheduler,
    Swaps,
    Timeout,
    Variables,
    changed_command,
    open_recording,
)
from overdub.tools.cli.commands.debug import replayed, tell
from overdub.tools.render import terminal, wording
from overdub.tools.render.status import INCONCLUSIVE

_SHOWN = 10


def trace(
    context: typer.Context,
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, or to stdout for -."),
    ],
    name: Name = None,
    first: Annotated[int, typer.Option("--from", metavar="N", help="Begin after this event.")] = 0,
    last: Annotated[
        int | None, typer.Option("--to", metavar="N", help="End at this event.")
    ] = None,
    swap: Swaps = None,
    env: Variables = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Timeout = None,
) -> None:
    """Count every instruction and call of a replay, in callgrind's format.

    Exits with 125 if there is no replay, or time runs out.
    """
    from overdub.explorer.model.errors import Inconclusive
    from overdub.explorer.model.options import Changes
    from overdub.explorer.travel import trace as tracer
    from overdub.explorer.travel.callgrind import Named

    changes = Changes.parse(swap or (), env or (), changed_command(context))
    terminal.check_outputs({"-o": output}, swaps=changes.swaps)
    with replayed(open_recording(name), changes, timeout) as recording:
        try:
            with terminal.progress_bar() as progress:
                profile = tracer.trace(
                    recording,
                    first,
                    last,
                    jobs=jobs,
                    scheduler=scheduler,
                    progress=progress,
                    timeout=timeout,
                )
        except Inconclusive as error:
            tell(str(error))
            raise typer.Exit(INCONCLUSIVE) from None
        named = Named(profile, recording)
        terminal.save("\n".join(named.callgrind()), output)
    for warning in profile.warnings:
        tell(warning)
    total = named.costs.total()
    tell(f"{total:,} instructions ran, at {len(profile.instructions):,} addresses")
    rows = [
        (f"{cost:,}", f"{cost / total:.1%}", printable(name), printable(os.path.basename(file)))
        for (file, name), cost in named.costs.most_common(_SHOWN)
    ]
    terminal.show(wording.table(("INSTRUCTIONS", "SHARE", "FUNCTION", "FILE"), rows), stderr=True)
