"""The command line of `make kernel-bench`: what the kernel recorder gains, and its patch costs."""

import json
import sys
from contextlib import chdir
from pathlib import Path
from typing import Annotated, Any

import typer

from overdub.logfmt.errors import OverdubError
from overdub.tools.bench import guest, report
from overdub.tools.bench.processes import Failure, compile_source, scratch
from overdub.tools.bench.results import Result, Row, Series, Target, Unit, ratio
from overdub.tools.bench.rounds import Settings
from overdub.tools.render import status, terminal
from overdub.tools.vm import build, machine
from overdub.tools.vm.machine import Machine
from overdub.tools.vm.options import Linux
from overdub.tools.vm.progress import build_progress


def bench(
    rounds: Annotated[int, typer.Option(min=1, help="How often each run is repeated.")] = 9,
    linux: Linux = None,
) -> None:
    """Measure in an emulated guest. Exits with 1 unless every target is met."""
    with build_progress() as progress:
        kernel = build.kernel(build.PLAIN, linux, progress)
    settings = Settings(rounds)
    with scratch() as folder, chdir(folder):
        machine.check_host()
        results = [
            Result("threads", measure_threads(kernel, settings)),
            Result("unrecorded", measure_patch(kernel, settings)),
        ]
    terminal.show(report.text(results, settings))
    terminal.show([["In QEMU's emulation. An unrecorded second is a billion instructions."]])
    raise typer.Exit(0 if all(result.passed for result in results) else 1)


def measure_threads(kernel: Path, settings: Settings) -> list[Row]:
    compile_source("two_threads", Path.cwd())
    in_kernel, in_user, on_two, on_one = _in_guest(
        Machine(kernel, emulate=True), "threads", settings
    )
    title = "user recorder's time over the kernel's"
    return [
        ratio(title, in_kernel, in_user, Unit.SECONDS, Target(">=", 1.6)),
        # A busy host can keep its second core from the guest for seconds on end.
        ratio("control: unrecorded, on one processor over two", on_two, on_one, Unit.SECONDS),
    ]


def measure_patch(kernel: Path, settings: Settings) -> list[Row]:
    """An emulated clock cannot tell 1% apart, so the guest counts instructions."""

    def row(name: str, off: list[float], on: list[float]) -> Row:
        added = [100 * (b / a - 1) for a, b in zip(off, on, strict=True)]
        times = Series(off, Unit.SECONDS), Series(on, Unit.SECONDS)
        return Row(f"added to {name}", Series(added, Unit.PERCENT), Target("<", 1), *times)

    where = Machine(kernel, emulate=True, as_root=True, count_instructions=True)
    return [row(name, *times) for name, times in _in_guest(where, "programs", settings).items()]


def _in_guest(where: Machine, what: str, settings: Settings) -> Any:
    words = [guest.__name__, what, str(settings.rounds), str(settings.seconds)]
    if machine.run(where, [sys.executable, "-m", *words]):
        raise Failure(f"measuring {what} failed in the guest")
    return json.loads(Path(guest.FIGURES).read_text())


if __name__ == "__main__":
    try:
        typer.run(bench)
    except OverdubError as error:
        print(f"bench: {error}", file=sys.stderr)
        sys.exit(status.BAD_INPUT)
