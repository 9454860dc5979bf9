"""Which of today's files a changed program gets."""

import os

import pytest

pytestmark = pytest.mark.usefixtures("union")


def today(stage, *names):
    for name in names:
        (stage.host / name).parent.mkdir(parents=True, exist_ok=True)
        (stage.host / name).write_text(name)
    return [stage.host / name for name in names]


def file_outputs(report):
    return [output.name for output in report.outputs if output.kind == "file"]


def test_unseen_file_arrives_with_its_parents_and_is_no_output(stage):
    (path,) = today(stage, "a/b/c")
    report = stage.mutated(f"cat {path}")
    assert stage.lines == ["a/b/c"]
    assert report.host_files == (str(path),) and not file_outputs(report)


def test_taken_file_is_an_output_once_written(stage):
    (path,) = today(stage, "log")
    report = stage.mutated(f"append {path} !", f"cat {path}")
    assert stage.lines == ["log!"] and path.read_text() == "log"
    assert file_outputs(report) == [str(path)]


def test_links_resolve_inside_the_sandbox(stage):
    recorded, unseen = today(stage, "real/recorded", "real/unseen")
    stage.file(recorded, "as recorded")
    (stage.host / "way").symlink_to(stage.host / "real")
    (stage.host / "loop").symlink_to("loop")
    names = ("way/recorded", "way/../way/unseen", "loop")
    report = stage.mutated(*(f"cat {stage.host}/{name}" for name in names))
    assert stage.lines == ["as recorded", "real/unseen", "ELOOP"]
    assert report.host_files == (str(unseen),)


def test_what_was_missing_stays_missing(stage):
    file, nested = today(stage, "file", "folder/nested")
    stage.entry(file)
    stage.entry(nested.parent)
    stage.mutated(f"cat {file}", f"cat {nested}", f"mkdir {nested.parent}", f"cat {nested}")
    assert stage.lines == ["ENOENT"] * 3


def test_what_was_removed_stays_removed(stage):
    recorded, unseen = today(stage, "recorded", "unseen")
    stage.file(recorded, "as recorded")
    stage.mutated(
        *(f"{verb} {path}" for verb in ("remove", "cat") for path in (recorded, unseen)),
    )
    assert stage.lines == ["ENOENT", "ENOENT"]
    assert recorded.exists() and unseen.exists()


def test_special_files_and_the_kernels_are_never_taken(stage):
    os.mkfifo(stage.host / "fifo")
    (stage.host / "kernel").symlink_to("/sys")
    paths = (stage.host / "fifo", stage.host / "kernel/kernel", "/sys", "/dev/pts")
    report = stage.mutated(*(f"cat {path}" for path in paths))
    assert stage.lines == ["ENOENT"] * 4 and not report.host_files


def test_listing_joins_the_union_and_today(stage):
    missing, removed, *_ = today(stage, "missing", "removed", "unseen", "folder/nested")
    stage.entry(missing)
    stage.file(stage.host / "recorded", "gone today")
    os.mkfifo(stage.host / "fifo")
    stage.mutated(f"remove {removed}", f"append {stage.host}/made x", f"list {stage.host}")
    assert stage.stdout.split() == ["./", "../", "folder/", "made", "recorded", "unseen"]
