from overdub.explorer.model.text import printable
from overdub.tools.cli.commands.common import Json, Name, open_recording
from overdub.tools.render import terminal
from overdub.tools.render.facts import as_json, rows


def info(name: Name = None, json: Json = None) -> None:
    """Check a recording for damage, and show its facts."""
    terminal.check_outputs({"--json": json})
    recording = open_recording(name)
    recording.verify_files()
    if json is not None:
        terminal.save_json(as_json(recording), json)
    if json != "-":
        terminal.show([(f"{label:11}", "bold"), printable(text)] for label, text in rows(recording))
