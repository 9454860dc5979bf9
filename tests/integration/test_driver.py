"""How runs end, and what they leave behind."""

import os

import pytest

from overdub.explorer.engine import watch
from overdub.explorer.host import cpu
from overdub.logfmt import Recording, Writer
from overdub.logfmt.errors import BadInput


@pytest.mark.parametrize(
    "script, reason",
    [
        ("end 1 wrote other bytes", "wrote other bytes"),
        ("end 2", "stuck"),
        ("end 3 out of memory", "out of memory"),
        ("crash", "signal 4"),
        ("babble x", "malformed"),
        ("diverge", "out of place"),
    ],
)
def test_run_that_does_not_finish_is_inconclusive(stage, script, reason):
    stage.record("match 1", script)
    report = stage.exact()
    assert (report.verdict, report.stuck_at) == ("inconclusive", 1)
    assert reason in report.reason


def test_timeout_ends_a_run_and_saves_what_it_has(stage):
    report = stage.mutated("hang", timeout=0.2, output=stage.host / "saved")
    assert report.verdict == "inconclusive" and "timed out" in report.reason
    assert os.listdir(stage.host) == ["saved"]


def test_run_that_makes_no_progress_is_ended(stage, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE", 0.2)
    stage.record("hang")
    assert "no progress" in stage.exact().reason


def test_progress_is_reported_and_may_cancel(stage):
    def cancel_at_first_event(*where):
        if where == ("replaying", 1, 1):
            raise KeyboardInterrupt

    stage.record("match 1", "hang")
    with pytest.raises(KeyboardInterrupt):
        stage.exact(progress=cancel_at_first_event, timeout=60)


def test_divergence_is_decided_by_the_search(stage):
    report = stage.mutated("diverge")
    assert stage.lines == ["1"] and report.search["trips"] == 1


def test_each_run_starts_afresh_and_only_one_is_printed(stage):
    report = stage.mutated("append /dev/shm/runs x", "cat /dev/shm/runs", "diverge", "end 2 stuck")
    assert report.search["runs"] > 1 and report.verdict == "inconclusive"
    assert stage.lines[0] == "x" and len(stage.lines) == 2


def test_warnings_and_guesses_reach_the_report(stage):
    stage.log.warning("an unknown call")
    report = stage.mutated("guess randomness", "guess randomness")
    assert (report.warnings, report.guesses) == (("an unknown call",), ("randomness",))


def test_mutated_recording_is_saved_by_the_drain(stage):
    stage.record(truncated=True)
    stage.mutated(output=stage.host / "saved")
    saved = Recording(stage.host / "saved")
    assert saved.facts.mutated and saved.truncated
    assert os.listdir(stage.host) == ["saved"]


def test_output_with_no_changes_is_a_private_copy(stage):
    stage.exact(output=stage.host / "saved")
    saved = Recording(stage.host / "saved")
    saved.verify_files()
    assert saved.paths == stage.recording.paths and not saved.path.stat().st_mode & 0o077


@pytest.mark.parametrize("option", ["output", "export"])
@pytest.mark.parametrize("place", ["", "precious", "precious/under"])
def test_nothing_is_overwritten(stage, option, place):
    (stage.host / "precious").write_text("kept")
    stage.record("other 2 ran")
    with pytest.raises(BadInput, match=str(stage.host)):
        stage.exact(**{option: stage.host / place})
    assert (stage.host / "precious").read_text() == "kept" and not stage.capfd.readouterr().out


def test_export_holds_what_was_written_and_follows_no_link(stage, union):
    (stage.host / "private").write_text("today")
    stage.file("/d/log", "a", changed=True)
    stage.file("/d/untouched", "a", changed=True)
    stage.record("append /d/log b", f"symlink {stage.host} /d/way", "chmod /d/log 4700")
    export = stage.folder / "export"
    stage.exact(export=export)
    assert sorted(os.listdir(export / "d")) == ["log", "way"] and os.listdir(export) == ["d"]
    assert (export / "d/log").read_text() == "ab"
    assert (export / "d/log").stat().st_mode & 0o7777 == 0o700
    assert (export / "d/way").readlink() == stage.host


def test_recording_with_no_events_is_bad_input(stage):
    Writer(stage.folder / "empty").close()
    stage.recording = Recording(stage.folder / "empty")
    with pytest.raises(BadInput, match="no events"):
        stage.exact()


def test_cpu_that_lacks_a_recorded_feature_is_refused_by_name(stage):
    stage.log.close()
    # No CPU has had both Intel's AVX-512ER and AMD's XOP.
    rows = ((7, 0, 0, 1 << 27, 0, 0), (0x80000001, 0xFFFFFFFF, 0, 0, 1 << 11, 0))
    stage.begin("exotic", cpuid=rows)
    with pytest.raises(BadInput, match=r"avx512er|xop"):
        stage.exact()
    cpu.require_features([(1, 0xFFFFFFFF, 0, 0, 1 << 20, 0)])
