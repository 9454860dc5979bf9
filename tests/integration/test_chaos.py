"""`record --chaos` brings out a race that plain recording seldom shows."""

import os
import shutil

RUNS = 200


def find_races(studio, program, chaos):
    found = []
    for _ in range(RUNS):
        take = studio.record(program, chaos=chaos)
        if take.stdout == "torn\n":
            found.append(take)
        else:
            shutil.rmtree(take.path)
    return found


def test_chaos_finds_a_race_ten_times_as_often(studio, build):
    program = build("rare_race.c")
    plain, chaotic = (find_races(studio, program, chaos) for chaos in (False, True))
    print(f"in {RUNS} runs: {len(plain)} plain, {len(chaotic)} with chaos")
    assert len(chaotic) >= 10 * max(len(plain), 1)
    assert chaotic[0].recording.facts.chaos
    studio.replay_exactly(chaotic[0].path, "torn\n", times=2)


def test_chaos_preempts_a_short_computation(studio, build):
    takes = (studio.record(build("short_race.c"), chaos=True) for _ in range(RUNS))
    take = next(take for take in takes if take.stdout == "twice\n")
    assert take.was_stopped
    studio.replay_exactly(take.path, "twice\n")


def test_a_thread_that_chaos_paused_at_its_last_event_goes_on(studio, build):
    take = studio.record(build("last_step.c"), chaos=True)
    assert studio.replay_exactly(take.path).stdout == "done\n"


def test_chaos_preempts_with_no_processor_to_spare(studio, build):
    processor = str(min(os.sched_getaffinity(0)))
    command = "taskset", "-c", processor, "chrt", "--batch", "0", build("short_race.c")
    takes = [studio.record(*command, chaos=True) for _ in range(40)]
    assert sum(take.stdout == "twice\n" for take in takes) >= 10
