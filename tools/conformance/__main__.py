"""The command line of `make conformance`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from overdub.explorer.model.text import printable
from overdub.logfmt.errors import BadInput, OverdubError
from overdub.tools.conformance import cpython, everyday, report
from overdub.tools.conformance.results import Outcomes, Store
from overdub.tools.render import status, terminal

_Group = cpython.Module | everyday.Programs


def conformance(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Only these: test_os and the like, or programs."),
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Repeat only what remained in the last run.")
    ] = False,
    python: Annotated[
        str, typer.Option(metavar="PATH", help="The CPython whose tests are run.")
    ] = str(Path(sys.executable).resolve()),
    results: Annotated[
        Path, typer.Option(metavar="DIR", help="Keep results, and recordings that diverged, here.")
    ] = Path("build/conformance"),
    publish: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a Markdown page of all the results.")
    ] = None,
) -> None:
    """Run tests unrecorded, recorded and replayed.

    Exits with 1 unless 99% of those that pass unrecorded pass all three ways, and each of the
    rest has a known reason.
    """
    if publish and names:
        raise BadInput("--publish needs all the groups")
    terminal.check_outputs({"--publish": str(publish) if publish else None})
    python = os.path.abspath(python) if os.sep in python else python
    names = names or [*cpython.MODULES, everyday.Programs.name]
    groups: list[_Group] = [
        everyday.Programs() if name == everyday.Programs.name else cpython.Module(name, python)
        for name in names
    ]
    if any(isinstance(group, cpython.Module) for group in groups):
        print(f"CPython {cpython.version(python)}", file=sys.stderr)
    outcomes = {}
    for group in groups:
        outcomes[group.name] = _run(group, Store(results), failed)
        print(report.row(group.name, outcomes[group.name]), file=sys.stderr)
    for line in report.markdown(outcomes):
        print(printable(line))
    if publish:
        publish.write_text(report.page(outcomes, cpython.version(python)))
    raise typer.Exit(0 if report.passes(outcomes) else 1)


def _run(group: _Group, store: Store, only_failed: bool) -> Outcomes:
    outcomes = (store.load(group.name) if only_failed else None) or group.run_unrecorded()
    store.save(group.name, outcomes)
    remaining = [name for name, outcome in outcomes.items() if outcome.remains]
    outcomes |= group.record_and_replay(remaining, store)
    store.save(group.name, outcomes)
    return outcomes


def main() -> None:
    try:
        typer.run(conformance)
    except OverdubError as error:
        print(f"conformance: {printable(str(error))}", file=sys.stderr)
        sys.exit(status.BAD_INPUT)


if __name__ == "__main__":
    main()
