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


@pytest.mark.parametrize(("before", "after"), [(0, 1), (1, 2), (2, 1)])
def test_commands_that_come_and_go_change_no_order(studio, before, after):
    script = studio.write("job.sh", "/bin/true\n" * before + "echo done\n")
    changed = studio.write("new.sh", "/bin/true\n" * after + "echo done\n")
    take = studio.record("sh", script)
    assert studio.mutate(take.path, swap=[f"{script}={changed}"]).report.thread_order == "kept"


def relay(studio, build, *change, built=()):
    """Record threads that are stopped by force, and replay a rebuild of them."""
    program = build("relay_race.c", *built)
    take = studio.record(program)
    assert take.was_stopped
    swap = f"{program}={build('relay_race.c', *built, *change)}"
    replay = studio.mutate(take.path, swap=[swap], env=["UNUSED=1"])
    return replay.stdout == take.stdout, replay.report.thread_order


@pytest.mark.parametrize("flags", [(), ("-no-pie", "-falign-loops=64")], ids=["alike", "moved"])
def test_a_forced_stop_keeps_its_place(studio, build, flags):
    assert relay(studio, build, "-DPRINT", *flags) == (True, "kept")


def test_a_stop_inside_an_instruction_keeps_its_place(studio, build):
    assert relay(studio, build, "-DUNUSED", built=["-DSTRINGS"]) == (True, "kept")


def test_a_stop_in_padding_keeps_its_place(studio, build):
    assert relay(studio, build, "-DPRINT", built=["-DPADDING"]) == (True, "kept")


def test_a_register_that_is_not_read_is_no_witness(studio, build):
    change = ["-DPRINT", "-ULEFTOVER", "-DLEFTOVER=2000"]
    assert relay(studio, build, *change, built=["-DLEFTOVER=1000"]) == (True, "kept")


@pytest.mark.parametrize(("change", "order"), [("PRINT", "kept"), ("REHEARSE", "changed")])
def test_a_stop_in_unchanged_code_needs_no_witness(studio, build, change, order):
    program = build("scanner.c")
    take = studio.record(program)
    assert take.was_stopped
    replay = studio.mutate(take.path, swap=[f"{program}={build('scanner.c', f'-D{change}')}"])
    assert replay.report.thread_order == order


def test_calls_before_a_stop_take_no_event_after_it(studio, build):
    assert relay(studio, build, "-DANNOUNCE", built=["-DREPORT"])[0]


@pytest.mark.parametrize(("change", "ran"), [("VERBOSE", "0\n"), ("JOIN", "1\n")])
def test_a_thread_that_never_had_a_turn_runs_only_if_it_must(studio, build, change, ran):
    program = build("straggler.c")
    takes = (studio.record("sh", "-c", f"{program}; echo $?") for _ in range(100))
    take = next(take for take in takes if take.stdout == "0\n")
    replay = studio.mutate(take.path, swap=[f"{program}={build('straggler.c', f'-D{change}')}"])
    assert replay.stdout == ran


def test_added_code_of_the_same_shape_leaves_a_doubt(studio, build):
    assert relay(studio, build, "-DREHEARSE")[1] == "changed"


def test_code_of_another_shape_is_stopped_somewhere(studio, build):
    assert relay(studio, build, "-O0") == (False, "changed")
