"""The parameters that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput
from overdub.tools.recording import store


def positive_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < float("inf"):
        raise BadInput(f"--timeout takes a number of seconds above 0, not {seconds:g}")
    return seconds


def complete_recording(incomplete: str) -> list[str]:
    """Offer the recordings here and in the store. With none on offer, the shell offers files."""
    if "/" in incomplete:
        return []
    nearby = (log.parent for log in Path().glob("*/log") if (log.parent / "files").is_dir())
    return [path.name for path in (*nearby, *store.recordings())]


Name = Annotated[
    str | None,
    typer.Argument(
        metavar="REC",
        help="A recording's path or stored name. By default, the latest stored.",
        autocompletion=complete_recording,
    ),
]
Json = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write JSON here, or to stdout for -.")
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS", callback=positive_timeout, help="Give up replaying after this long."
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        envvar="OVERDUB_SCHEDULER",
        help="Work on the Dask cluster that has this scheduler, and not in local processes.",
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs", "-j", metavar="N", min=1, help="Work at once. By default, one for each core."
    ),
]


def _repeatable(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=f"{help} Repeatable.")


Texts = list[str] | None
Swaps = Annotated[
    Texts, _repeatable("OLD=NEW", "Put NEW at the path OLD. One PATH takes today's file.")
]
Variables = Annotated[Texts, _repeatable("NAME=VALUE", "Set a variable.")]
Only = Annotated[
    Texts,
    typer.Option(
        metavar="KIND",
        help="Judge by sockets, clients, upstreams, files, stdout or stderr alone. Repeatable.",
        autocompletion=lambda: ["sockets", "clients", "upstreams", "files", "stdout", "stderr"],
    ),
]
Ignore = Annotated[Texts, _repeatable("REGEX", "Do not count matching bytes as a difference.")]
IgnoreField = Annotated[
    Texts, _repeatable("PATH", "Do not count a decoded field, such as header.server or body.id.")
]
DescriptorSet = Annotated[
    Texts, _repeatable("FILE", "Name the fields of gRPC messages by this protobuf descriptor set.")
]
Forward = Annotated[
    Texts, _repeatable("RECORDED=REAL", "Send connections to a recorded address to a real server.")
]
ShowSecrets = Annotated[
    bool, typer.Option("--show-secrets", help="Do not mask the credentials that a report quotes.")
]


def _limit(resource: str, metavar: str, default: str) -> object:
    return typer.Option(
        metavar=metavar, help=f"Stop a replay past this {resource}. By default, {default}."
    )


MaxMemory = Annotated[str | None, _limit("much memory", "SIZE", "3/4 of what is free")]
MaxDisk = Annotated[str | None, _limit("much disk", "SIZE", "3/4 of what is free")]
MaxProcesses = Annotated[str | None, _limit("many processes", "N", "10,000")]


def changed_command(context: typer.Context) -> list[str]:
    """The words after "--", for a subcommand that takes another command line."""
    if context.obj == []:
        raise BadInput("no command follows --")
    return list(context.obj or ())


def open_recording(name: str | None) -> Recording:
    return Recording(store.find(name))
