import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from overdub.logfmt.errors import BadInput
from overdub.tools.cli.commands.common import (
    DescriptorSet,
    Forward,
    Ignore,
    IgnoreField,
    Json,
    MaxDisk,
    MaxMemory,
    MaxProcesses,
    Name,
    Only,
    ShowSecrets,
    Swaps,
    Timeout,
    Variables,
    changed_command,
    open_recording,
)
from overdub.tools.render import terminal
from overdub.tools.render.status import INCONCLUSIVE, CommandEnded

if TYPE_CHECKING:
    from overdub.explorer.model.report import Report


def replay(
    context: typer.Context,
    name: Name = None,
    swap: Swaps = None,
    env: Variables = None,
    only: Only = None,
    ignore: Ignore = None,
    ignore_field: IgnoreField = None,
    descriptor_set: DescriptorSet = None,
    forward: Forward = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Save the replay as a recording."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the files that the replay wrote.")
    ] = None,
    json: Json = None,
    show_secrets: ShowSecrets = False,
    timeout: Timeout = None,
    max_memory: MaxMemory = None,
    max_disk: MaxDisk = None,
    max_processes: MaxProcesses = None,
    live: Annotated[
        bool,
        typer.Option("--live", help="When the log ends, go on with this machine's network."),
    ] = False,
) -> None:
    """Replay a recording, exactly or with changes.

    Words after -- replace the recorded command line.
    Exits with 0 if a replay was found, whatever its verdict, and with 125 if none was.
    With --live, it exits as the program does.
    """
    from overdub.explorer.model.report import Verdict
    from overdub.explorer.replay import replay as explorer
    from overdub.tools.render import live_view
    from overdub.tools.render.summary import summary

    changes = explorer.Changes.parse(swap or (), env or (), changed_command(context), forward or ())
    comparison = explorer.Comparison.parse(
        only or (), ignore or (), show_secrets, ignore_field or (), descriptor_set or ()
    )
    limits = explorer.Limits.parse(max_memory, max_disk, max_processes)
    if live and json == "-":
        raise BadInput("a live program has stdout to itself, so give --json a file")
    terminal.check_outputs({"--json": json}, {"-o": output, "--export": export}, changes.swaps)
    recording = open_recording(name)
    path = os.fspath(recording.path)

    # The report has stdout to itself. An exact replay prints as it goes, which a bar would garble.
    echo = json != "-"
    with ExitStack() as bar:

        def announce(report: "Report", addresses: Sequence[str]) -> None:
            bar.close()
            lines = [*summary(report, path), *live_view.beginning(addresses, report)]
            terminal.show(lines, stderr=True)

        wanted = bool(changes) or live or not echo
        report = explorer.replay(
            recording,
            changes,
            comparison,
            output=output,
            export=export,
            timeout=timeout,
            limits=limits,
            progress=bar.enter_context(terminal.progress_bar(wanted=wanted)),
            echo=echo,
            live=live,
            on_live=announce,
        )
    if not report.went_live:
        terminal.show(summary(report, path), stderr=True)
    if live:
        terminal.show(live_view.ending(report), stderr=True)
    if json is not None:
        terminal.save_json(report.to_json(), json)
    if report.verdict == Verdict.INCONCLUSIVE and not report.went_live:
        raise typer.Exit(INCONCLUSIVE)
    if live:
        raise CommandEnded(live_view.exit_status(report))
