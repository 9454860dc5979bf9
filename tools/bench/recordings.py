"""Records through the `overdub` command, and refuses a recording that is not whole."""

from pathlib import Path

from overdub.logfmt import Recording
from overdub.tools.bench.processes import Command, Failure, run

NAME = "take"


def recorded(command: Command) -> Command:
    """Return the command that records `command` into NAME, in the directory where it runs."""
    return ["overdub", "record", "-o", NAME, "--", *command]


def replay(folder: Path) -> float:
    """Return how long the exact replay takes. One that diverges exits with 125, and so fails."""
    return run(["overdub", "replay", NAME], folder).seconds


def check(folder: Path, least_events: int) -> Recording:
    """A recorder that gives up lets the program run at full speed, which must not pass."""
    recording = Recording(folder / NAME)
    if recording.truncated:
        raise Failure("the recording is incomplete: it ends before the program did")
    if recording.warnings:
        raise Failure(f"the recorder warned: {recording.warnings[0]}")
    if recording.event_count < least_events:
        raise Failure(
            f"the recording is incomplete: it has {recording.event_count:,} events, "
            f"and the run made at least {least_events:,} calls"
        )
    return recording


def last(period: str, command: Command) -> Command:
    return ["overdub", "record", "--last", period, "-o", NAME, "--", *command]


def in_parallel(command: Command) -> Command:
    return ["overdub", "record", "--parallel", "-o", NAME, "--", *command]
