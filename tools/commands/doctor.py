import typer

from overdub.explorer.text import printable
from overdub.tools import terminal
from overdub.tools.status import UNSUPPORTED


def doctor() -> None:
    """Check that this machine can record and replay.

    Says what to do about whatever it lacks, and exits with 1 if that is essential.
    """
    from overdub.tools.checks import checks

    healthy = True
    for check in checks():
        if check.trouble is None:
            terminal.show([[("ok    ", "green"), check.subject]])
            continue
        healthy &= not check.required
        mark = ("FAIL  ", "bold red") if check.required else ("note  ", "yellow")
        finding = f"{check.subject}: {printable(check.trouble)}"
        terminal.show([[mark, finding], [f"      {check.remedy}"]])
    if not healthy:
        raise typer.Exit(UNSUPPORTED)
