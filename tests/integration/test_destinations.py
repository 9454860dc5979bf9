"""The files that commands write are private, whole, and never in the place of an input."""

import json
import os
import stat

import pytest
from harness import OVERDUB

import overdub
from overdub.explorer.host.destinations import write_privately


@pytest.fixture
def site(studio):
    studio.write("job.sh", "echo one")
    studio.record("sh", "job.sh").path.rename(studio / "take")
    overdub.pack(overdub.Recording(studio / "take"), studio / "packed")
    studio.write("new.sh", "echo two")
    (studio / "tree").mkdir()
    (studio / "empty").mkdir()
    studio.write("tree/data", '{"verdict": "guilty"}')
    (studio / "link").symlink_to("take/log")
    (studio / "way").symlink_to("take/files")
    return studio


def contents(site):
    return {path: path.is_file() and path.read_bytes() for path in site.folder.rglob("*")}


@pytest.mark.parametrize(
    "words, text",
    [
        ("replay take --json take/log", "holds a recording"),
        ("replay take --json link", "holds a recording"),
        ("info take --json packed", "holds a recording"),
        ("diff take take --html way/page", "inside the recording"),
        ("trace take -o take/trace", "inside the recording"),
        ("pack take -o take/pack", "inside the recording"),
        ("unpack packed -o take/again", "inside the recording"),
        ("replay packed -o take/again", "inside the recording"),
        ("replay packed --export way/out", "inside the recording"),
        ("validate take --each job.sh=new* --junit new.sh", "is the candidate"),
        ("replay take --swap /opt=tree --json tree/data", "inside the candidate"),
        ("replay take --swap /opt=tree -o tree/again", "inside the candidate"),
        ("replay take --export empty -o empty/again", "same place"),
        ("replay take -o out --json out", "same place"),
        ("validate take --json report --junit tree/../report", "same place"),
        ("validate take --json - --markdown -", "same place"),
        ("validate take --json - --junit /dev/stdout", "same place"),
    ],
)
def test_harmful_destination_is_refused_before_the_work(site, words, text):
    before = contents(site)
    run = site.run(OVERDUB, *words.split())
    assert (run.status, run.stdout) == (2, "") and text in run.stderr
    assert contents(site) == before


@pytest.mark.parametrize(
    "words",
    [
        "validate take --swap /opt=tree --json tree/a --junit tree/b --markdown tree/c",
        "replay take --swap /opt=tree --json tree/a",
    ],
)
def test_report_may_lie_in_a_candidate_and_replace_an_earlier_one(site, words):
    for _ in range(2):
        assert "cannot write" not in site.run(OVERDUB, *words.split()).stderr
        assert "verdict" in json.loads((site / "tree/a").read_text())


def test_report_may_lie_in_the_export(site):
    site.run(OVERDUB, "replay", "take", "--export=empty", "--json=empty/report")
    assert json.loads((site / "empty/report").read_text())["verdict"] == "identical"


def test_report_is_private_even_in_the_place_of_a_public_one(site):
    site.write("old.json", "before", 0o644)
    (site / "latest.json").symlink_to("old.json")
    site.run(OVERDUB, "validate", "take", "--json=latest.json", "--junit=new.xml")
    assert json.loads((site / "old.json").read_text())["verdict"] == "identical"
    modes = {stat.S_IMODE((site / name).stat().st_mode) for name in ("old.json", "new.xml")}
    assert modes == {0o600} and (site / "latest.json").is_symlink()


def test_failed_write_leaves_the_old_report(studio, monkeypatch):
    def fail(_):
        raise OSError(28, os.strerror(28))

    old = studio.write("report", "before")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(overdub.BadInput, match="No space left"):
        write_privately(str(old), b"after")
    assert contents(studio) == {old: b"before"}


@pytest.mark.parametrize(
    "script",
    [
        "$0 validate take --json /dev/stderr 2>&1 > /dev/null",
        "$0 validate take --json >(cat >&3) > /dev/null; wait $!",
        "mkfifo fifo; $0 validate take --json fifo > /dev/null & cat fifo",
        "echo kept > log; $0 validate take --json /dev/fd/3 3>> log > /dev/null; sed 1d log",
    ],
)
def test_streams_are_written_as_they_are(site, script):
    run = site.run("bash", "-c", f"exec 3>&1; {script}", OVERDUB)
    assert json.loads(run.stdout)["verdict"] == "identical"
