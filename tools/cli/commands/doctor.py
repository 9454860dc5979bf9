import typer

from overdub.explorer.model.text import printable
from overdub.tools.render import terminal
from overdub.tools.render.status import UNSUPPORTED


def doctor() -> None:
    """Check that this machine can record and replay.

    Says what to do about whatever it lacks, and exits with 1 if that is essential.
    """
    from overdub.tools.cli.checks import checks

    healthy = True
    for check in checks():
        if check.trouble is None:
            terminal.show([[("ok    ", "green"), check.subject]])
            continue
        healthy &= not check.required
        mark = ("FAIL  ", "bold red") if check.required else ("note  ", "yellow")
        finding = f"{check.subject}: {printable(check.trouble)}"
        terminal.show([[mark, finding]])
        terminal.show([f"      {printable(line)}"] for line in check.remedy.splitlines())
    if not healthy:
        raise typer.Exit(UNSUPPORTED)
