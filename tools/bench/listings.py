"""How long `show` and `diff` take for a million events of nginx."""

from overdub.logfmt import Recording
from overdub.tools.bench import recordings, takes
from overdub.tools.bench.processes import Command, Failure, run, scratch
from overdub.tools.bench.results import Row, Series, Target, Unit
from overdub.tools.bench.rounds import Settings

_REQUESTS_PER_SECOND = 70_000


def measure(show_target: Target, diff_target: Target, settings: Settings) -> list[Row]:
    with scratch() as folder:
        takes.record_requests(folder, settings.seconds * _REQUESTS_PER_SECOND)
        events = Recording(folder / recordings.NAME).event_count
        changes = "--swap", "nginx.conf=verbose.conf", "--only", "sockets"
        run(["overdub", "replay", recordings.NAME, *changes, "-o", "changed"], folder)

        def row(title: str, script: str, expected: str, target: Target | None) -> Row:
            command: Command = ["sh", "-c", script, recordings.NAME]
            runs = [run(command, folder) for _ in range(settings.rounds)]
            if any(expected not in one.output for one in runs):
                raise Failure(f"{title} did not print {expected!r}")
            seconds = [one.seconds * 1e6 / events for one in runs]
            return Row(f"{title}, for a million events", Series(seconds, Unit.SECONDS), target)

        diff = 'overdub diff "$0" changed {}; test $? = 1'
        return [
            row("show", 'overdub show "$0" | tail -n 1', "exit_group", show_target),
            row("diff of events", diff.format("--events-only"), "agent-0", diff_target),
            row("diff, which also replays both", diff.format(""), "agent-0", diff_target),
        ]
