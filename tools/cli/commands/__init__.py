"""The subcommands. Each is the function of its name in the module of its name.

A command line loads only the module that it names. --help and completion load them all, so a
module imports what is slow to load, such as Dask or FastAPI, inside its function.
"""

from collections.abc import Iterable
from enum import Enum, auto
from importlib import import_module
from typing import Annotated

import typer

from overdub.about import VERSION
from overdub.tools.render import terminal


class Words(Enum):
    """What a subcommand takes besides its options and arguments."""

    NONE = auto()
    PROGRAM = auto()
    """A command line to run, whose options are not ours."""
    CHANGED_COMMAND = auto()
    """A command line after "--". It comes as `context.obj`, which is None without the "--"."""


COMMANDS = {
    "record": Words.PROGRAM,
    "replay": Words.CHANGED_COMMAND,
    "validate": Words.CHANGED_COMMAND,
    "debug": Words.CHANGED_COMMAND,
    "trace": Words.CHANGED_COMMAND,
    "diff": Words.NONE,
    "show": Words.NONE,
    "info": Words.NONE,
    "ps": Words.NONE,
    "ls": Words.NONE,
    "rm": Words.PROGRAM,
    "pack": Words.NONE,
    "unpack": Words.NONE,
    "scrub": Words.NONE,
    "standalone": Words.NONE,
    "serve": Words.NONE,
    "vm": Words.PROGRAM,
    "doctor": Words.NONE,
}


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    name = arguments[0] if arguments else ""
    # Typer drops the "--", after which nobody could tell a recording from a command.
    changed_command = None
    if COMMANDS.get(name) is Words.CHANGED_COMMAND and "--" in arguments:
        at = arguments.index("--")
        arguments, changed_command = arguments[:at], arguments[at + 1 :]
    app = application([name] if name in COMMANDS else COMMANDS)
    try:
        app(arguments, prog_name="overdub", obj=changed_command)
    except SystemExit as exit:
        return int(exit.code or 0)
    return 0


def application(names: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_options)
    for name in names:
        settings = {"allow_interspersed_args": COMMANDS[name] is not Words.PROGRAM}
        app.command(context_settings=settings)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.show([[f"overdub {VERSION}"]])
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Record a program, then replay it exactly or against a changed program."""
