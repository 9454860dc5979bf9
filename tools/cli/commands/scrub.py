from pathlib import Path
from typing import Annotated

import typer

from overdub.explorer.model.text import printable
from overdub.tools.cli.commands.common import Name, Timeout, open_recording
from overdub.tools.render import terminal, wording
from overdub.tools.render.status import INCONCLUSIVE


def scrub(
    secrets: Annotated[
        Path, typer.Option(metavar="FILE", help="A text file with one secret on each line.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The new recording.")
    ],
    name: Name = None,
    timeout: Timeout = None,
) -> None:
    """Make a recording with stand-ins in the place of secrets, to give to others.

    Exits with 125, and saves nothing, if the program needs a real value or a secret would be left.
    """
    from overdub.explorer.scrub import scrub as scrubbing
    from overdub.explorer.scrub.stand_ins import read_secrets

    recording, lines = open_recording(name), read_secrets(secrets)
    try:
        with terminal.progress_bar() as progress:
            done = scrubbing.scrub(recording, lines, output, timeout=timeout, progress=progress)
    except scrubbing.CannotScrub as error:
        said = f"overdub: nothing was saved: {error}".splitlines()
        terminal.show(([printable(line)] for line in said), stderr=True)
        raise typer.Exit(INCONCLUSIVE) from None
    said = [f"replaced {wording.count(len(done.replaced), 'secret')}, in {printable(str(output))}"]
    if done.absent:
        absent = ", ".join(map(str, done.absent))
        said.insert(0, f"warning: the secrets on these lines were not in the recording: {absent}")
    terminal.show(([f"overdub: {line}"] for line in said), stderr=True)
