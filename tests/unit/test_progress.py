"""Progress where stderr is no terminal."""

from overdub.tools.render import terminal


def written(monkeypatch, capfd, reports):
    """Report one place a second."""
    with terminal.progress_bar() as progress:
        for second, (stage, done) in enumerate(reports):
            monkeypatch.setattr(terminal.time, "monotonic", lambda now=second: now)
            progress(stage, done, 90)
    return capfd.readouterr().err.splitlines()


def test_a_replay_that_stands_still_says_so_ever_less_often(monkeypatch, capfd):
    assert written(monkeypatch, capfd, [("replaying", 7)] * 30 + [("replaying", 8)] * 6) == [
        *(f"overdub: still at event 7 of 90, after {seconds} s" for seconds in (5, 10, 20)),
        "overdub: still at event 8 of 90, after 5 s",
    ]


def test_work_that_goes_on_is_silent(monkeypatch, capfd):
    reports = [("replaying", done) for done in range(60)] + [("comparing", 0)] * 60
    assert written(monkeypatch, capfd, reports) == []
