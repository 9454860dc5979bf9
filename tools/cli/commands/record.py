import typer

from overdub.tools.recording import drain


def record(context: typer.Context) -> None:
    """Run a command, recording it and all its descendants, or record one that runs."""
    drain.become("record", context.args)
