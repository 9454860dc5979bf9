import typer

from overdub.tools.recording import drain


def rm(context: typer.Context) -> None:
    """Remove recordings."""
    drain.become("rm", context.args)
