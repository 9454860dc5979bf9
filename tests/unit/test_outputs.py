"""How outputs are compared, and the verdict that follows."""

import random
import re

import pytest
from mock_replay import CONNECTION

from overdub.explorer.compare.outputs import comparing_recordings
from overdub.explorer.compare.streams import Parting, compare, join
from overdub.explorer.model.report import Difference, Exit


def named(report, name):
    (found,) = [output for output in report.outputs if output.name == name]
    return found


def record_prints(stage, *texts, **ending):
    for text in texts:
        stage.write(1, text)
    stage.record(*(f"same 2 {text}" for text in texts), **ending)


def test_exact_replay_is_identical_and_prints_once(stage):
    stage.write(2, "warned")
    stage.write(1, "printed")
    stage.record("same 3 warned", "same 2 printed", "match 3", "exit 7", status=7)
    report = stage.exact()
    assert (report.verdict, report.events.matched, report.exit) == ("identical", 3, Exit(7, 7))
    assert (stage.stdout, stage.stderr) == ("printed", "warned")


def test_agreed_writes_need_no_baseline(stage):
    stage.write(1, "text")
    stage.record("crash")
    assert stage.mutated("same 2 text").verdict == "identical"
    assert stage.mutated("same 2 text", "add 1").verdict == "same-output"
    assert stage.stdout == "text"


def test_same_bytes_in_other_writes_are_the_same(stage):
    record_prints(stage, "a" * 200, "bc", "d")
    report = stage.mutated(f"same 2 {'a' * 200}", "other 2 b", "other 2 cd", "add 1")
    assert report.verdict == "same-output"
    assert stage.stdout == "a" * 200 + "bcd"


@pytest.mark.parametrize(
    "rest, difference",
    [
        (["other 2 twin"], Difference(202, "a" * 78 + "tw", "o", "in")),
        ([], Difference(200, "a" * 80, "two", "")),
        (["same 2 two", "other 2 more"], Difference(203, "a" * 77 + "two", "", "more")),
    ],
)
def test_first_difference_is_shown(stage, rest, difference):
    record_prints(stage, "a" * 200, "two")
    report = stage.mutated(f"same 2 {'a' * 200}", *rest)
    assert report.verdict == "different-output"
    assert named(report, "stdout").difference == difference


def test_difference_comes_with_the_input_before_it(stage):
    stage.read(0, b"question")
    record_prints(stage, "yes")
    report = stage.mutated("reply 1 no")
    assert named(report, "stdout").difference.input == "question"


def test_ignored_text_may_start_in_an_agreed_write(stage):
    record_prints(stage, "app/" + "1" * 200, ".2;end")
    changed = [f"same 2 app/{'1' * 200}", "other 2 .10;end"]
    report = stage.mutated(*changed, ignore=[r"app/[\d.]+"])
    assert (report.verdict, report.ignored) == ("same-output", 206 + 207)


def test_outputs_that_do_not_decide_cost_no_baseline(stage):
    stage.accept()
    stage.write(4, "answer")
    stage.write(1, "one")
    stage.record("crash")
    script = [f"same {CONNECTION} answer", "other 2 two", "other 3 noise", "append /log x"]
    report = stage.mutated(*script, only=["sockets"])
    assert report.verdict == "same-output"
    assert [(output.name, output.same, output.decides) for output in report.outputs] == [
        ("stdout", None, False),
        ("stderr", False, False),
        ("127.0.0.1:4660", True, True),
        ("/log", None, False),
    ]


def test_failed_baseline_is_inconclusive(stage):
    stage.write(1, "one")
    stage.record("end 1 it went astray")
    report = stage.mutated("other 2 two")
    assert report.verdict == "inconclusive" and "it went astray" in report.reason


def test_new_connection_is_a_difference(stage):
    report = stage.mutated("new 4 192.0.2.1:80", "other 4 hello")
    assert report.verdict == "different-output"
    assert named(report, "192.0.2.1:80").difference.replayed == "hello"


@pytest.mark.parametrize(
    "status, truncated, script, verdict",
    [
        (0, False, "exit 1", "different-output"),
        (-8, False, "", "different-output"),
        (None, False, "exit 0", "different-output"),
        (None, True, "exit 0", "identical"),
        (0, True, "", "identical"),
        (0, True, "exit 1", "different-output"),
    ],
)
def test_exit_status_always_counts(stage, status, truncated, script, verdict):
    stage.record(status=status, truncated=truncated)
    assert stage.mutated(script, only=["sockets"]).verdict == verdict


def test_output_past_a_truncated_recording_is_a_noted_difference(stage):
    record_prints(stage, "one", truncated=True)
    output = named(stage.mutated("same 2 one", "other 2 two"), "stdout")
    assert output.same is False and "cut short" in output.note


def test_files_count_by_their_final_contents(stage, union):
    stage.file("/d/kept", "x", changed=True)
    stage.file("/d/both", "x", changed=True)
    stage.file("/d/lower", "x")
    for name in ("same", "other", "old", "new", "brief"):
        stage.entry(f"/d/{name}")
    stage.record(
        *("append /d/same ab", "append /d/other ab", "append /d/old x"),
        *("remove /d/kept", "remove /d/both"),
    )
    report = stage.mutated(
        *("append /d/same a", "append /d/same b", "append /d/other ac", "append /d/new x"),
        *("remove /d/both", "remove /d/lower", "append /d/brief x", "remove /d/brief"),
    )
    assert {output.name: (output.same, output.note) for output in report.outputs[2:]} == {
        "/d/same": (True, None),
        "/d/other": (False, None),
        "/d/old": (False, "only the recorded run writes it"),
        "/d/new": (False, "only the replay writes it"),
        "/d/kept": (False, "only the recorded run removes it"),
        "/d/both": (True, None),
        "/d/lower": (False, "only the replay removes it"),
    }
    assert named(report, "/d/other").difference == Difference(1, "a", "b", "c")


def test_file_in_a_directory_that_was_made_anew_is_removed(stage, union):
    stage.file("/d/lower", "x")
    report = stage.mutated("remove /d/lower", "remove /d", "mkdir /d")
    assert named(report, "/d/lower").note == "only the replay removes it"


def test_two_recordings_are_compared_by_their_exact_replays(stage):
    stage.accept()
    stage.write(4, "abc")
    first = stage.record(f"same {CONNECTION} abc", "append /log x")
    stage.begin("second")
    stage.accept()
    stage.write(4, "abd")
    second = stage.record(f"same {CONNECTION} abd", "append /log x")
    with comparing_recordings(first, second) as compared:
        outputs = compared()
    assert [output.name for output in outputs if not output.same] == ["127.0.0.1:4660"]
    with comparing_recordings(first, first) as compared:
        assert len(outputs) == 4 and all(output.same for output in compared())


def test_large_streams_part_at_the_right_byte():
    size = 3 << 20
    left, right = join([bytes(size)], size), join([bytes(size - 9), b"\1", bytes(8)], size)
    assert compare(left, right) == (Parting(size - 9, size - 9), 0)


def test_comparison_agrees_with_removing_the_matches():
    chance = random.Random(1)
    patterns = [re.compile(b"ab*"), re.compile(b"bc?"), re.compile(b"x*")]

    def kept(data):
        spans = [match.span() for pattern in patterns for match in pattern.finditer(data)]
        return bytes(data[at] for at in range(len(data)) if all(not a <= at < b for a, b in spans))

    for _ in range(2000):
        left, right = (bytes(chance.choices(b"abcd", k=chance.randrange(7))) for _ in range(2))
        parting, ignored = compare(left, right, patterns)
        assert (parting is None) == (kept(left) == kept(right))
        assert ignored == len(left + right) - len(kept(left) + kept(right))
