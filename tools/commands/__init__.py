"""The subcommands. Each imports what is slow to load only when it runs."""

from typing import Annotated

import typer

import overdub
from overdub.tools import terminal
from overdub.tools.commands import diff, doctor, info, ls, ps, record, replay, show, vm

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for runner in (record.record, vm.vm):
    app.command(context_settings={"allow_interspersed_args": False})(runner)
for command in (replay.replay, diff.diff, show.show, info.info, ps.ps, ls.ls, doctor.doctor):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.show([[f"overdub {overdub.__version__}"]])
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Record a program, then replay it exactly or against a changed program."""


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status."""
    # Typer drops the "--", after which `replay` could not tell a recording from a command.
    other_command = None
    if arguments[:1] == ["replay"] and "--" in arguments:
        at = arguments.index("--")
        arguments, other_command = arguments[:at], arguments[at + 1 :]
    try:
        app(arguments, prog_name="overdub", obj=other_command)
    except SystemExit as exit:
        return int(exit.code or 0)
    return 0
