"""The report says whether a changed program's threads took turns as the recorded ones did."""

import pytest

from overdub.tools.render.summary import summary


def warns(report):
    return "thread order changed" in str(list(summary(report, "take")))


def test_prints_keep_the_order(studio, build):
    program = build("tellers.c")
    take = studio.record(program)
    assert studio.replay_exactly(take.path).report.thread_order == "kept"
    replay = studio.mutate(take.path, swap=[f"{program}={build('tellers.c', '-DPRINT')}"])
    assert (replay.stdout, replay.stderr.count("saw")) == (take.stdout, 10)
    assert replay.report.to_json()["thread_order"] == "kept"
    assert not warns(replay.report)


@pytest.mark.parametrize("change", ["LOCK", "HURRY", "NAP", "MEDDLE"])
def test_another_order_is_reported(studio, build, change):
    program = build("tellers.c")
    take = studio.record(program)
    report = studio.mutate(
        take.path, swap=[f"{program}={build('tellers.c', f'-D{change}')}"]
    ).report
    assert report.to_json()["thread_order"] == "changed"
    assert warns(report)


def test_a_single_task_has_no_order_to_lose(studio):
    script = studio.write("job.sh", "echo done\n")
    changed = studio.write("new.sh", "/bin/true; echo done\n")
    take = studio.record("sh", script)
    assert studio.mutate(take.path, swap=[f"{script}={changed}"]).report.thread_order == "kept"
