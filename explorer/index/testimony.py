"""Keeps a replay's evidence, masked, until its index is built.

The file has a line of JSON for each finding. It may have come from another machine.
"""

import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from overdub.explorer.compare.evidence import Evidence, Source, Witness
from overdub.explorer.index.messages import Line, Messages

_ROOM = 512 << 20
"""For answers, in characters. Past it, a row has what the report quotes."""


@contextmanager
def recording_testimony(path: Path, show_secrets: bool) -> Iterator[Witness]:
    messages, left = Messages(show_secrets), _ROOM
    with gzip.open(path, "wt", compresslevel=1) as file:

        def note(evidence: Evidence) -> None:
            nonlocal left
            shown = None
            if (answers := evidence.answers) and left > 0:
                shown = answers.source, messages.lines(answers.old, answers.new, answers.counted)
            left -= file.write(json.dumps([evidence.finding, evidence.occurrence, shown]) + "\n")

        yield note


class Testimony:
    """By the number of a finding. Answers wait in `spill`."""

    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._offsets: dict[int, int] = {}
        self.occurrences: dict[int, int] = {}

    def read(self, path: Path) -> None:
        with gzip.open(path) as file:
            for line in file:
                finding, occurrence, _ = line[1:].split(b",", 2)
                self.occurrences[int(finding)] = int(occurrence)
                self._offsets[int(finding)] = self._spill.tell()
                self._spill.write(line)

    def answers(self, finding: int) -> tuple[Source, list[Line]] | None:
        if finding not in self._offsets:
            return None
        self._spill.seek(self._offsets[finding])
        shown = json.loads(self._spill.readline())[2]
        return (Source(shown[0]), [Line(*line) for line in shown[1]]) if shown else None


@contextmanager
def reading_testimony(path: Path | None) -> Iterator[Testimony]:
    with TemporaryFile() as spill:
        testimony = Testimony(spill)
        if path:
            testimony.read(path)
        yield testimony
