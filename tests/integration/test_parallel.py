"""`record --parallel`, and the search for an order of the threads."""

import os

import pytest
from harness import CPU_FLAGS, OVERDUB

import overdub
from overdub.explorer.replay import settling
from overdub.logfmt.errors import BadInput


@pytest.fixture
def record(studio, build):
    return lambda case: studio.record(build("at_once.c"), case, parallel=True)


def test_threads_take_no_turns_and_are_not_stopped(record):
    recording = record("meeting").recording
    assert recording.facts.parallel
    assert {event.name for event in recording if event.kind == "own"} == {"start"}


def test_descriptors_get_the_lowest_numbers(studio, build):
    take = studio.record(build("surroundings.c"), "open_gets_the_lowest_number", parallel=True)
    assert take.stdout.splitlines() == ["0 got another number"]


@pytest.mark.skipif(
    not {"cpuid_fault", "rdrand"} <= CPU_FLAGS,
    reason="this processor lacks cpuid faulting or rdrand",
)
@pytest.mark.parametrize(("parallel", "later"), [(False, "hidden"), (True, "shown")])
def test_trap_for_generated_cpuid_lasts_only_with_turns(studio, build, parallel, later):
    take = studio.record(build("at_once.c"), "generated_cpuid", parallel=parallel)
    assert take.stdout.splitlines() == [
        "at first: hidden",
        "in a new thread: hidden",
        f"much later: {later}",
        "in new code: hidden",
    ]
    replay = studio.replay(take.path)
    assert replay.verdict == ("inconclusive" if parallel else "identical")


@pytest.mark.parametrize("case", ["pool", "rounds", "clocks", "addresses", "xz"])
def test_settled_recording_replays_exactly(studio, record, case):
    script = "seq 500000 | xz -T2 -1 --block-size=300k | cksum"
    take = studio.record("sh", "-c", script, parallel=True) if case == "xz" else record(case)
    replay = studio.replay(take.path, output=studio / "settled")
    replay.require(replay.verdict in ("identical", "same-output"), "it is not settled")
    assert replay.stdout == take.stdout
    assert not overdub.Recording(studio / "settled").facts.parallel
    studio.replay_exactly(studio / "settled", take.stdout, times=2)


@pytest.mark.parametrize(
    ("name", "verdict"), [("VOICE", "same-output"), ("STEP", "different-output")]
)
def test_change_is_judged(studio, record, name, verdict):
    replay = studio.replay(record("pool").path, env=[f"{name}=1"], only=["stdout"])
    replay.require(replay.verdict == verdict, "the verdict is wrong")


@pytest.mark.parametrize("env", [[], ["UNUSED=1"]], ids=["unchanged", "harmless"])
@pytest.mark.parametrize("case", ["race_to_stdout", "race_to_file"])
def test_lost_updates_neither_pass_nor_are_blamed(studio, record, case, env):
    take = record(case)
    if "80000000" in (take.stdout or (studio / "total").read_text()):
        pytest.skip("the threads did not overlap")
    replay = studio.replay(take.path, env=env, output=None if env else studio / "settled")
    assert replay.verdict == "inconclusive"
    assert settling.UNSETTLED in replay.report.reason
    assert not (studio / "settled").exists()


@pytest.mark.parametrize("races", [False, True])
@pytest.mark.parametrize("case", ["seek_and_write", "copy_a_range", "splice_a_pipe"])
def test_only_the_recorded_file_passes(studio, record, monkeypatch, case, races):
    (studio / "source").write_text(os.urandom(60_000).hex())
    if races:
        monkeypatch.setenv("RACE", "1")
    replay = studio.replay(record(case).path)
    is_same = replay.file(studio / "total") == (studio / "total").read_text()
    assert is_same or races
    assert replay.verdict in (("identical", "same-output") if is_same else ("inconclusive",))


def test_debugger_asks_for_a_settled_recording(studio, record):
    run = studio.run(OVERDUB, "debug", record("pool").path)
    assert run.status == 2 and "overdub replay REC -o NEW" in run.stderr


@pytest.mark.parametrize("other", ["chaos", "check"])
def test_modes_that_need_turns_are_refused(studio, other):
    with pytest.raises(BadInput, match=f"--{other} needs threads that take turns"):
        overdub.record(["true"], studio / "take", parallel=True, **{other: True})
    assert not (studio / "take").exists()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core has nothing to gain")
@pytest.mark.parametrize(
    ("prefix", "options", "advises"),
    [([], [], True), ([], ["--parallel"], False), (["taskset", "1"], [], False)],
    ids=["turns", "parallel", "one core"],
)
def test_long_waits_for_turns_are_reported(studio, build, prefix, options, advises):
    command = OVERDUB, "record", *options, "-o", "take", "--", build("at_once.c"), "busy"
    run = studio.run(*prefix, *command)
    assert run.status == 0
    assert ("record --parallel lets them run at once" in run.stderr) == advises
