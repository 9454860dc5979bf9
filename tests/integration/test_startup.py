"""Short commands are quick because of what they do not import."""

import re
import sys

from harness import OVERDUB


def imported(studio, *arguments):
    run = studio.run(sys.executable, "-X", "importtime", OVERDUB, *arguments)
    assert run.status == 0, run.stderr
    return set(re.findall(r"^import time:.*\| +([\w.]+)$", run.stderr, re.MULTILINE))


def test_record_and_plain_replay_import_little(studio):
    slow = {"dataclasses", "pathlib", "overdub.logfmt._native"}
    assert imported(studio, "record", "-o", "take", "true") & {"os", *slow} == {"os"}
    slow = {"typer", "rich", "networkx", "dask", "fastapi", "logging", "overdub.explorer.search"}
    slow |= {"overdub.explorer.protocols", "overdub.explorer.model.exchanges"}
    assert imported(studio, "replay", "take") & {"os", *slow} == {"os"}
    with_option = studio.run(OVERDUB, "replay", "take", "--timeout", "60")
    assert studio.run(OVERDUB, "replay", "take") == with_option
