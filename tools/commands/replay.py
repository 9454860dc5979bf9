import os
from pathlib import Path
from typing import Annotated

import typer

from overdub.logfmt.errors import BadInput
from overdub.tools import terminal
from overdub.tools.commands.common import Json, Name, Timeout, open_recording
from overdub.tools.status import INCONCLUSIVE


def _repeatable(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


Texts = list[str] | None


def replay(
    context: typer.Context,
    name: Name = None,
    swap: Annotated[
        Texts, _repeatable("OLD=NEW", "Put NEW at the path OLD. One PATH takes today's file.")
    ] = None,
    env: Annotated[Texts, _repeatable("NAME=VALUE", "Set a variable.")] = None,
    only: Annotated[
        Texts, _repeatable("KIND", "Judge by sockets, files, stdout or stderr alone.")
    ] = None,
    ignore: Annotated[
        Texts, _repeatable("REGEX", "Do not count matching bytes as a difference.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Save the replay as a recording."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the files that the replay wrote.")
    ] = None,
    json: Json = None,
    timeout: Timeout = None,
) -> None:
    """Replay a recording, exactly or with changes.

    Words after -- replace the recorded command line.
    Exits with 0 if a replay was found, whatever its verdict, and with 125 if none was.
    """
    from overdub.explorer import replay as explorer
    from overdub.explorer.report import Verdict
    from overdub.tools.summary import summary

    if context.obj == []:
        raise BadInput("no command follows --")
    changes = explorer.Changes.parse(swap or (), env or (), context.obj or ())
    comparison = explorer.Comparison.parse(only or (), ignore or ())
    terminal.check_destination(json)
    recording = open_recording(name)

    # The report has stdout to itself. An exact replay prints as it goes, which a bar would garble.
    echo = json != "-"
    with terminal.progress_bar(wanted=bool(changes) or not echo) as progress:
        report = explorer.replay(
            recording,
            changes,
            comparison,
            output=output,
            export=export,
            timeout=timeout,
            progress=progress,
            echo=echo,
        )
    terminal.show(summary(report, os.fspath(recording.path)), stderr=True)
    if json is not None:
        terminal.save_json(report.to_json(), json)
    if report.verdict == Verdict.INCONCLUSIVE:
        raise typer.Exit(INCONCLUSIVE)
