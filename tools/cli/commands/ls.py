from pathlib import Path

from overdub.explorer.model.text import printable
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput
from overdub.tools.recording import store
from overdub.tools.render import terminal, wording
from overdub.tools.render.facts import ending, started


def ls() -> None:
    """List the stored recordings, the latest last."""
    if rows := [_row(path) for path in store.recordings()]:
        terminal.show(wording.table(["NAME", "STARTED", "SIZE", "ENDED", "COMMAND"], rows))
    else:
        terminal.show([[f"No recordings in {printable(str(store.directory()))}."]], stderr=True)


def _row(path: Path) -> list[str]:
    try:
        recording = Recording(path)
    except BadInput as error:
        return [printable(path.name), "-", "-", "unreadable", printable(str(error))]
    return [
        printable(path.name),
        f"{started(recording):%Y-%m-%d %H:%M}",
        wording.size(recording.size),
        ending(recording),
        wording.command(recording.command),
    ]
