"""What a user reads after a replay."""

import pytest

from overdub.explorer.model.report import (
    Difference,
    EventCounts,
    Exit,
    Failure,
    FailureKind,
    Kind,
    Output,
    Report,
    Verdict,
)
from overdub.tools.render.summary import summary
from overdub.tools.render.terminal import plain

ENDED = Exit(0, 0)


def lines(verdict, events=None, exit=ENDED, **details):
    report = Report(verdict, events or EventCounts(matched=1200), exit, **details)
    return [plain(line) for line in summary(report, "my take")]


def test_exact_replay_takes_one_line():
    assert lines(Verdict.IDENTICAL, exact=True) == [
        "overdub: identical (1,200 events matched; exit 0)"
    ]


def test_difference_comes_with_the_input_before_it():
    difference = Difference(9, "+OK\r\n$3\r\n", "0.1\r\nmore", "", "ZSCORE a\r\n")
    outputs = (
        Output(Kind.STDOUT, "stdout", True),
        Output(Kind.SOCKET, "127.0.0.1:5", False, difference=difference),
    )
    events = EventCounts(matched=5, replaced=1)
    assert lines(Verdict.DIFFERENT_OUTPUT, events, Exit(0, -11), outputs=outputs) == [
        "socket 127.0.0.1:5 differs at byte 9",
        r"  input     ZSCORE a\r\n",
        r"  recorded  0.1\r\n",
        "  replayed  (ends here)",
        "The exit status differs: recorded exit 0, replayed killed by SIGSEGV",
        "overdub: different-output "
        "(5 events matched, 1 replaced; 1 of 2 outputs changed; killed by SIGSEGV)",
    ]


def test_long_lists_are_folded_and_nothing_is_dropped_silently():
    shown = lines(
        Verdict.DIFFERENT_OUTPUT,
        outputs=tuple(Output(Kind.SOCKET, str(n), False) for n in range(1000)),
        guesses=tuple(f"guess {n}" for n in range(30)),
        host_files=("/etc/hosts", *(f"/usr/lib/{n}.so" for n in range(50))),
    )
    assert len(shown) < 25
    assert {"  /etc/hosts", "  /usr/lib/ (50 files)"} < set(shown)
    assert "995 more" in "".join(shown) and "22 more" in "".join(shown)


def test_inconclusive_replay_says_what_to_do_next():
    shown = lines(Verdict.INCONCLUSIVE, reason="deadlock\ntask 2 waits", stuck_at=4)
    assert shown[:2] == ["Stopped: deadlock", "  task 2 waits"]
    assert shown[2].endswith("overdub show 'my take' --from 0 --to 14")


@pytest.mark.parametrize(
    ("reason", "kind", "advice"),
    [
        ("timed out after 5 s", None, "still going on"),
        ("timed out after 5 s", FailureKind.HANGS, "unless it loops"),
        ("no progress for 60 s; --timeout allows more", FailureKind.HANGS, "unless it loops"),
        ("deadlock: tasks wait for each other", FailureKind.HANGS, "More time will not help"),
        ("/app cannot be run: it is not executable", FailureKind.DOES_NOT_START, "overdub show"),
    ],
)
def test_advice_fits_the_cause(reason, kind, advice):
    failure = kind and Failure(kind, reason)
    assert advice in lines(Verdict.INCONCLUSIVE, reason=reason, stuck_at=4, failure=failure)[-2]


def test_limit_is_not_blamed_on_the_recorder():
    shown = lines(Verdict.INCONCLUSIVE, exact=True, reason="too much; --max-disk sets another")
    assert "overdub info" not in "".join(shown)


def test_pass_never_says_that_the_status_differs():
    outputs = (Output(Kind.STDOUT, "stdout", True),)
    assert len(lines(Verdict.IDENTICAL, exit=Exit(-9, None), outputs=outputs)) == 1


def test_recorded_text_is_escaped():
    text = "\x1b[2J\udcff\n"
    difference = Difference(0, text + "\x07", text, text, text)
    output = Output(Kind.FILE, text, False, note=text, difference=difference)
    lists = dict.fromkeys(["guesses", "host_files", "warnings"], (text,))
    shown = lines(Verdict.INCONCLUSIVE, outputs=(output,), reason=text, **lists)
    assert all(line.isprintable() for line in shown)
