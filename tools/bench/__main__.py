"""The command line of `make bench`."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from overdub.explorer.model.text import printable
from overdub.logfmt.errors import BadInput, OverdubError
from overdub.tools.bench import plot, report
from overdub.tools.bench.catalog import BENCHMARKS
from overdub.tools.bench.processes import require
from overdub.tools.bench.results import Result
from overdub.tools.bench.rounds import Settings
from overdub.tools.render import status, terminal


def bench(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help=f"Only these, of: {', '.join(BENCHMARKS)}."),
    ] = None,
    rounds: Annotated[
        int, typer.Option(min=1, help="How often each run is repeated.")
    ] = Settings.rounds,
    seconds: Annotated[
        int, typer.Option(min=1, max=10, help="How long each load lasts.")
    ] = Settings.seconds,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    json: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save every round; - is stdout.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Save a chart, as SVG or PNG.")
    ] = None,
    publish: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Update this Markdown page of results.")
    ] = None,
) -> None:
    """Measure what recording and replay cost. Exits with 1 unless every target is met."""
    names = names or list(BENCHMARKS)
    for name in names:
        if name not in BENCHMARKS:
            raise BadInput(f"there is no benchmark {name!r}: choose from {', '.join(BENCHMARKS)}")
    require(program for name in names for program in BENCHMARKS[name].programs)
    terminal.check_outputs({"--json": json, "--publish": str(publish) if publish else None})

    settings = Settings(rounds, seconds)
    results = []
    for number, name in enumerate(names, 1):
        terminal.show([[f"[{number}/{len(names)}] {name}"]], stderr=True)
        results.append(_measure(name, settings))

    if json != "-":
        terminal.show((report.markdown if markdown else report.text)(results, settings))
    if json is not None:
        terminal.save_json(report.as_json(results, settings), json)
    if publish:
        earlier = publish.read_text() if publish.exists() else ""
        publish.write_text(report.page(results, settings, earlier))
    if picture:
        plot.save(results, picture)
    raise typer.Exit(0 if all(result.passed for result in results) else 1)


def _measure(name: str, settings: Settings) -> Result:
    try:
        return Result(name, BENCHMARKS[name].measure(settings))
    except (OverdubError, OSError) as error:
        return Result(name, failure=str(error))


def main() -> None:
    # The servers are in other sessions, so only unwinding stops them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        typer.run(bench)
    except BadInput as error:
        print(f"bench: {printable(str(error))}", file=sys.stderr)
        sys.exit(status.BAD_INPUT)


if __name__ == "__main__":
    main()
