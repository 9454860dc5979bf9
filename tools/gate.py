"""`python -m overdub.tools.gate`: the step that the GitHub Action and the GitLab job share.

It runs `doctor`, then `validate`. Its settings come as variables, which no shell reads:

    OVERDUB_RECORDINGS   paths or patterns, one on each line
    OVERDUB_SWAP         OLD=NEW, one on each line
    OVERDUB_OPTIONS      more words for `validate`, quoted as in a shell
    OVERDUB_REPORTS      the directory for the reports
"""

import glob
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from overdub.explorer.model.text import printable
from overdub.logfmt.errors import BadInput
from overdub.tools.render.status import BAD_INPUT

_OVERDUB = [sys.executable, "-Pc", "from overdub.tools.main import main; raise SystemExit(main())"]
_REPORTS = {"--json": "overdub.json", "--junit": "overdub.xml", "--markdown": "overdub.md"}


def gate(settings: Mapping[str, str]) -> int:
    """Return the status of `validate`."""
    folder = Path(settings.get("OVERDUB_REPORTS") or "overdub-reports")
    folder.mkdir(parents=True, exist_ok=True)
    reports = {option: folder / name for option, name in _REPORTS.items()}
    for path in reports.values():
        path.unlink(missing_ok=True)  # An earlier run's must not be taken for this one's.
    words = [
        *_recordings(settings),
        *(f"--swap={swap}" for swap in _lines(settings, "OVERDUB_SWAP")),
        *(f"{option}={path}" for option, path in reports.items()),
        *_options(settings),
    ]
    if subprocess.call([*_OVERDUB, "doctor"]):
        raise BadInput("this machine cannot replay; the lines above say what to do")
    status = subprocess.call([*_OVERDUB, "validate", *words])
    if status == 0 and not all(path.exists() for path in reports.values()):
        raise BadInput("a report is missing: the options may not ask for help or name a report")
    return status if status >= 0 else 128 - status


def _lines(settings: Mapping[str, str], name: str) -> list[str]:
    """Left empty, it would have the latest recording replayed, or no change: both would pass."""
    if lines := [line.strip() for line in settings.get(name, "").splitlines() if line.strip()]:
        return lines
    raise BadInput(f"the gate has no {name.removeprefix('OVERDUB_').lower()}: {name} is empty")


def _recordings(settings: Mapping[str, str]) -> list[str]:
    found: list[str] = []
    for pattern in _lines(settings, "OVERDUB_RECORDINGS"):
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        if not matches:
            raise BadInput(f"no recording matches {pattern}")
        found += sorted(f"./{path}" if path.startswith("-") else path for path in matches)
    return list(dict.fromkeys(found))


def _options(settings: Mapping[str, str]) -> list[str]:
    try:
        return shlex.split(settings.get("OVERDUB_OPTIONS", ""))
    except ValueError as error:
        raise BadInput(f"cannot read the options: {str(error).lower()}") from None


if __name__ == "__main__":
    try:
        sys.exit(gate(os.environ))
    except (BadInput, OSError) as error:
        print(f"overdub: {printable(str(error))}", file=sys.stderr)
        sys.exit(BAD_INPUT)
