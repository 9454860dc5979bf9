from typing import Annotated

import typer

from overdub.tools.cli.commands.common import Json, ShowSecrets, Timeout, open_recording
from overdub.tools.render import terminal
from overdub.tools.render.status import BAD_INPUT, DIFFERENT


def diff(
    first: Annotated[str, typer.Argument(metavar="A", help="A recording.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another, such as a saved replay.")],
    json: Json = None,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write a page here, or to stdout for -.")
    ] = None,
    context: Annotated[
        int,
        typer.Option("--context", "-U", metavar="N", min=0, max=1000, help="Events of context."),
    ] = 2,
    everything: Annotated[bool, typer.Option("--all", help="Do not shorten the list.")] = False,
    events_only: Annotated[
        bool, typer.Option("--events-only", help="Do not replay both to compare their outputs.")
    ] = False,
    show_secrets: ShowSecrets = False,
    timeout: Timeout = None,
) -> None:
    """Show the events and outputs that differ between two recordings.

    Exits with 0 if they are the same, 1 if they differ, and 2 on trouble.
    """
    from overdub.explorer.diff.diff import diff as compare
    from overdub.explorer.diff.rows import Alignment
    from overdub.tools.render import diff_view

    terminal.check_outputs({"--json": json, "--html": html})
    a, b = open_recording(first), open_recording(second)
    alignment = None if html is None else Alignment()
    with terminal.progress_bar() as progress:
        result = compare(
            a,
            b,
            outputs=not events_only,
            context=context,
            timeout=timeout,
            progress=progress,
            alignment=alignment,
            show_secrets=show_secrets,
        )
        if alignment:
            from overdub.tools.service.page import diff_page

            options = progress, show_secrets, not events_only, timeout
            page = diff_page(result, alignment, (a, b), (first, second), *options)
    if json is not None:
        terminal.save_json(result.to_json(), json)
    if html is not None:
        terminal.save(page, html)
    if "-" not in (json, html):
        terminal.show(diff_view.lines(result, (first, second), everything=everything))
    raise typer.Exit({True: 0, False: DIFFERENT, None: BAD_INPUT}[result.same])
