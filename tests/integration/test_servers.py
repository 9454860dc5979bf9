"""What real servers have shown to be hard, as the small cases of programs/servers.c."""

import pytest


@pytest.fixture
def change(studio, build):
    """Record a case, check its exact replay, and replay it with its change."""
    before, after = (build("servers.c", f"-DCHANGED={changed}") for changed in (0, 1))

    def run(*arguments, **recording):
        take = studio.record(before, *arguments, **recording)
        studio.replay_exactly(take.path, take.stdout)
        return take, studio.mutate(take.path, swap=[f"{before}={after}"])

    return run


@pytest.mark.parametrize(
    "case",
    [
        "list_of_interfaces",
        "added_look_at_a_socket",
        "pool_with_a_shorter_start",
        "start_that_keeps_reading_the_clock",
    ],
)
def test_change_keeps_every_recorded_value(change, case):
    take, replay = change(case)
    assert replay.stdout == take.stdout
    assert replay.verdict in ("identical", "same-output")


def test_added_calls_agree_on_which_file_it_is(studio, change):
    _, replay = change("added_check_of_a_file")
    assert replay.file(studio / "mailbox") == "first\nadded\nlast\n"
