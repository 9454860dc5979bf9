"""A candidate that never ran does not pass, in a replay or in a validation."""

import os
import shutil
from pathlib import Path

import pytest
from harness import OVERDUB

import overdub
from overdub import Changes


def both(take, *swaps):
    """Return the report of a replay, having checked that a validation agrees."""
    changes = Changes.parse(swaps)
    report = overdub.replay(take.path, changes)
    (result,) = overdub.validate(take.path, [changes], jobs=1)
    assert (result.verdict, result.report.reason) == (report.verdict, report.reason)
    assert (result.outcome == "unused") == (report.verdict == "inconclusive")
    return report


def whys(report):
    return [swap.why for swap in report.unused]


@pytest.fixture(autouse=True)
def in_the_studio(studio, monkeypatch):
    monkeypatch.chdir(studio.folder)


@pytest.fixture
def job(studio):
    studio.write("server.sh", ". ./conf; echo $WORD")
    studio.write("conf", "WORD=one")
    studio.write("other", "WORD=two")
    return studio.record("sh", "server.sh")


@pytest.mark.parametrize(
    "actions, why",
    [
        ("read", None),
        ("map", None),
        ("send", None),
        ("read create", None),
        ("move read remove", None),
        ("stat", "unread"),
        ("open", "unread"),
        ("create read", "overwritten"),
        ("recreate read", "overwritten"),
        ("overwrite read", "overwritten"),
        ("truncate read", "overwritten"),
        ("ftruncate read", "overwritten"),
        ("replace map", "overwritten"),
        ("remove", "overwritten"),
    ],
)
def test_only_its_own_contents_count_as_a_use(studio, build, actions, why):
    studio.write("data", "old")
    take = studio.record(build("uses.c"), *actions.split())
    studio.write("new", "new")
    report = both(take, "data=new")
    assert whys(report) == [why] * bool(why)
    assert (report.verdict == "inconclusive") == bool(why)


@pytest.mark.parametrize("action, text", [("read", ""), ("open", ""), ("read", "old")])
def test_empty_or_identical_file_is_used(studio, build, action, text):
    studio.write("data", "old")
    take = studio.record(build("uses.c"), action)
    studio.write("new", text)
    assert both(take, "data=new").verdict in ("identical", "same-output")


def test_difference_that_a_look_causes_stands(studio):
    studio.write("flag", "set")
    take = studio.record("sh", "-c", "test -x flag || echo plain")
    studio.write("new", "set", 0o755)
    assert both(take, "flag=new").verdict == "different-output"


@pytest.mark.parametrize("beside", [[], ["conf"], ["conf=other"]], ids=["alone", "same", "differs"])
def test_mistyped_path_names_the_nearest(studio, job, beside):
    report = both(job, "sevrer.sh=server.sh", *beside)
    assert (report.verdict, report.untouched) == ("inconclusive", (str(studio / "sevrer.sh"),))
    assert f"nearest recorded: {studio / 'server.sh'}" in report.reason


def test_candidate_that_fails_before_its_other_swap_differs(studio, job):
    studio.write("broken", "exit 3")
    report = both(job, "server.sh=broken", "conf=other")
    assert (report.verdict, whys(report)) == ("different-output", ["unreached"])


def test_program_that_the_run_builds_anew(studio):
    studio.write("source", "#!/bin/sh\necho old")
    take = studio.record("sh", "-c", "cat source > tool; chmod +x tool; ./tool")
    studio.write("new", "#!/bin/sh\necho new", 0o755)
    assert whys(both(take, "tool=new")) == ["overwritten"]


def test_directory_needs_a_file_used(studio):
    for name in ("plugins", "next"):
        (studio / name).mkdir()
        studio.write(f"{name}/one", "true")
    listed = studio.record("sh", "-c", "echo plugins/*")
    made = studio.record("sh", "-c", "echo true > plugins/two; . plugins/two; rm plugins/two")
    sourced = studio.record("sh", "-c", ". plugins/one")
    reports = [both(take, "plugins=next") for take in (listed, made, sourced)]
    assert list(map(whys, reports)) == [["unread"], ["unread"], []]
    assert whys(both(sourced, "plugins=next", "plugins/one")) == ["unreached"]


@pytest.mark.skipif(os.geteuid(), reason="only root can make another user's setuid program")
@pytest.mark.parametrize("before", ["", "cat tool > /dev/null;"], ids=["run", "read-too"])
def test_program_that_ran_unrecorded(studio, before):
    tool = shutil.copy("/bin/echo", studio / "tool")
    os.chown(tool, 65534, 65534)
    os.chmod(tool, 0o4755)
    take = studio.record("sh", "-c", f'{before} echo "$(./tool hello)"')
    assert whys(both(take, "tool=/bin/false")) == ["unrecorded"]
    other = studio.record("sh", "-c", "cat tool > /dev/null")
    changes = Changes.parse("tool=/bin/false")
    assert not overdub.validate([take.path, other.path], [changes], jobs=1).passed


def test_each_swap_needs_only_some_recording(studio, job):
    takes = [job.path, studio.record("sh", "conf").path, studio.record("true").path]
    validation = overdub.validate(takes, [Changes.parse(["server.sh", "conf"])], jobs=1)
    assert [result.outcome for result in validation] == ["same", "same", "unused"]
    assert validation.passed
    mistyped = overdub.validate(takes, [Changes.parse(["server.sh", "cnof=conf"])], jobs=1)
    assert {result.verdict for result in mistyped} == {"inconclusive"}


@pytest.mark.parametrize(
    "words, text",
    [
        ("validate --swap conf=other --swap conf", "swapped twice"),
        ("replay --swap conf=other --swap link=other", "swapped twice"),
        ("validate --each conf=o* --each server.sh=o* --swap conf -j1", "swapped twice"),
        ("replay --swap etc/conf=other --swap etc", "would hide"),
    ],
)
def test_swaps_that_clash_are_bad_input(studio, job, words, text):
    (studio / "link").symlink_to("conf")
    (studio / "etc").mkdir()
    run = studio.run(OVERDUB, *words.split(), job.path)
    assert run.status == 2 and text in run.stderr


def test_relative_path_may_start_in_the_recorded_directory(studio, job, monkeypatch):
    (studio / "elsewhere").mkdir()
    monkeypatch.chdir(studio / "elsewhere")
    assert both(job, "./conf=../other").verdict == "different-output"
    assert both(job, "../conf=../other").verdict == "different-output"
    (result,) = overdub.validate(job.path, overdub.candidates("conf=../o*"))
    assert result.outcome == "differs"


@pytest.mark.parametrize(
    "words, status, text",
    [
        ("--ignore one|two", 0, "--ignore hid 6 of 8 bytes"),
        ("--ignore (?s).+", 125, "--ignore removes every byte"),
        ("--only sockets", 125, "no output of the kinds"),
        ("--only stderr", 0, "same-output"),
    ],
)
def test_pass_rests_on_something_compared(studio, job, words, status, text):
    command = [OVERDUB, "validate", job.path, "--swap=conf=other", "--junit=junit.xml"]
    run = studio.run(*command, *words.split())
    assert run.status == status and text in run.stdout
    assert "--only" in words or text in (studio / "junit.xml").read_text()
    replay = studio.run(OVERDUB, "replay", job.path, "--swap=conf=other", *words.split())
    assert replay.status == status and (not status or text in replay.stderr)


def test_library_for_another_machine_is_passed_over(studio):
    library = studio.run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    (studio / "lib").mkdir()
    data = Path(shutil.copy(library, studio / "lib")).read_bytes()
    (studio / "arm").write_bytes(data[:18] + b"\xb7" + data[19:])
    take = studio.record("env", f"LD_LIBRARY_PATH={studio / 'lib'}", "true")
    assert "another kind of machine" in both(take, "lib/libc.so.6=arm").reason
