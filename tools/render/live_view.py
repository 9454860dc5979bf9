"""What `replay --live` says before and after the program's time on the host."""

from collections.abc import Iterator, Sequence

from overdub.explorer.model.report import Report, Verdict
from overdub.explorer.model.text import printable
from overdub.tools.render.status import INCONCLUSIVE
from overdub.tools.render.terminal import Line


def beginning(addresses: Sequence[str], report: Report) -> Iterator[Line]:
    where = f" on {', '.join(map(printable, addresses))}" if addresses else ""
    files = printable(report.live_files or "")
    yield ["overdub: ", ("live", "bold green"), f"{where}. The files that it writes are in {files}"]


def ending(report: Report) -> Iterator[Line]:
    if report.went_live and report.reason:
        yield ["overdub: ", ("the live program was lost: ", "bold red"), printable(report.reason)]
    elif not report.went_live and report.verdict is not Verdict.INCONCLUSIVE:
        yield ["overdub: the program ended with the log, so nothing went live."]
    if report.live_files:
        yield [f"overdub: the files that it wrote are in {printable(report.live_files)}"]


def exit_status(report: Report) -> int:
    """The program's, as a shell gives it."""
    status = report.live_status if report.went_live else report.exit.replayed
    if status is None:
        return INCONCLUSIVE
    return 128 - status if status < 0 else status
