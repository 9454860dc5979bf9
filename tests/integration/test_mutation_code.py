"""Replays against a rebuilt program. Studio.mutate also replays each saved result exactly."""

import secrets
import socket

import pytest

INPUT = "".join(f"line {number}\n" for number in range(400))


@pytest.fixture
def change(studio, build):
    """Record a case of programs/changes.c, and replay it with its change."""
    before, after = (build("changes.c", f"-DCHANGED={changed}") for changed in (0, 1))

    def run(*arguments, replay=studio.mutate, only=(), **recording):
        take = studio.record(before, *arguments, **recording)
        return take, replay(take.path, swap=[f"{before}={after}"], only=only)

    return run


def test_added_print_shows_a_recorded_value(studio, change):
    take, replay = change("print_of_a_hidden_value")
    assert int(replay.file(studio / "revealed")) % 1000003 == int(take.stdout)
    assert replay.stdout == take.stdout
    assert replay.verdict == "different-output"
    assert not (studio / "revealed").exists()


@pytest.mark.parametrize("case", ["smaller_reads", "larger_reads", "vector_calls"])
def test_other_calls_get_the_same_input(change, case):
    _, replay = change(case, stdin=INPUT)
    assert replay.stdout == INPUT
    assert replay.verdict in ("identical", "same-output")


@pytest.mark.parametrize(
    "case",
    ["shifted_descriptors", "reordered_start", "other_layout", "added_sleep", "added_watchdog"],
)
def test_change_keeps_every_recorded_value(change, case):
    take, replay = change(case, stdin=secrets.token_hex())
    assert replay.stdout == take.stdout
    assert replay.verdict in ("identical", "same-output")


def test_added_lock_ends_the_lost_updates(change):
    take, replay = change("added_lock")
    assert take.stdout != "lost 0\n"
    assert replay.stdout == "lost 0\n"
    assert replay.verdict == "different-output"


@pytest.mark.parametrize("task", ["thread", "process"])
def test_added_task_runs(change, task):
    take, replay = change(f"added_{task}", only=["stdout"])
    assert (replay.stdout, replay.stderr) == (take.stdout, "helping\n" * 3)
    assert replay.verdict == "same-output"
    assert replay.report.events.added


@pytest.mark.parametrize("task", ["thread", "process"])
def test_removed_task_is_not_awaited(change, task):
    take, replay = change(f"removed_{task}", only=["stdout"])
    assert (replay.stdout, replay.stderr) == (take.stdout, "")
    assert replay.verdict == "same-output"
    assert replay.report.events.deleted


def test_added_alarm_fires_without_the_wait(change):
    take, replay = change("added_alarm")
    assert (replay.stdout, replay.stderr) == (take.stdout, "1 alarm\n")


def test_fixed_crash_is_not_injected(change):
    take, replay = change("fixed_crash", status=139)
    assert replay.stdout == take.stdout + "survived\n"
    assert (replay.report.exit.recorded, replay.report.exit.replayed) == (-11, 0)
    assert replay.verdict == "different-output"


def test_added_crash_is_reported(change):
    take, replay = change("added_crash")
    assert replay.stdout + "survived\n" == take.stdout
    assert (replay.report.exit.recorded, replay.report.exit.replayed) == (0, -6)
    assert replay.verdict == "different-output"


@pytest.mark.parametrize(("case", "number"), [("removed_sigterm", 15), ("removed_sigkill", 9)])
def test_removed_kill_takes_its_signal_along(change, case, number):
    take, replay = change(case)
    assert take.stdout == f"status -{number}\n"
    assert replay.stdout == "child got work\nstatus 0\n"


def test_new_connection_is_refused_and_listed(studio, change):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        take, replay = change("new_connection", port, replay=studio.replay)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (replay.stdout, replay.stderr) == (take.stdout, "ECONNREFUSED\n")
    assert any(f"127.0.0.1:{port}" in guess for guess in replay.report.guesses)


@pytest.mark.parametrize(
    ("case", "calls"),
    [("deadlock_of_threads", ["futex", "futex"]), ("deadlock_of_processes", ["read", "wait4"])],
)
def test_deadlock_says_what_each_task_waits_for(studio, change, case, calls):
    _, replay = change(case, replay=studio.replay)
    assert replay.verdict == "inconclusive"
    assert "deadlock" in replay.report.reason
    waits = replay.report.reason.split(" waits in ")[1:]
    assert sorted(wait.split()[0] for wait in waits) == calls


def test_idle_thread_hides_no_deadlock(studio, change):
    _, replay = change("deadlock_beside_an_idle_thread", replay=studio.replay)
    assert replay.verdict == "inconclusive"
    assert "deadlock" in replay.report.reason
    assert replay.report.reason.count(" waits in futex") == 2


def test_program_that_never_ends_is_saved_with_no_status(change):
    _, replay = change("added_endless_wait")
    assert (replay.report.exit.recorded, replay.report.exit.replayed) == (0, None)
    assert replay.verdict == "different-output"


@pytest.mark.parametrize("case", ["other_bytes_in_a_fifo", "other_bytes_wait_in_a_fifo"])
def test_other_bytes_in_a_fifo_are_listed_as_a_guess(studio, change, case):
    _, replay = change(case)
    assert any(f"FIFO {studio / 'fifo'}" in guess for guess in replay.report.guesses)


def test_handler_of_a_fixed_crash_does_not_keep_the_log_from_ending(studio, change):
    _, replay = change("fixed_crash_with_a_handler", status=139, replay=studio.replay)
    assert replay.report.reason.startswith("the log has ended")


def test_dropped_clock_read_keeps_the_order_of_threads(change):
    take, replay = change("no_clock_before_a_wake")
    assert (replay.verdict, replay.stdout) == ("same-output", take.stdout)


def test_open_of_a_fifo_that_was_made_otherwise_is_not_refused(studio, change):
    take, replay = change("fifo_is_made_otherwise", replay=studio.replay)
    assert (replay.stdout, replay.report.exit.replayed) == (take.stdout, 0)


def test_dropped_netlink_query_is_no_lost_output(change):
    assert change("no_look_at_the_interfaces")[1].verdict == "same-output"
