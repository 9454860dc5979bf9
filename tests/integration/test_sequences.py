"""A few of sequences.py's random sequences of calls. `make sequences` runs ten thousand."""

import pytest
from sequences import MIXES, Failure, Judge


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    return Judge(tmp_path_factory.mktemp("sequences"))


@pytest.mark.parametrize("mix", MIXES)
def test_every_result_is_linuxs(judge, mix):
    failures = judge.failures(mix, 0, 40)
    assert not failures, judge.shrink(mix, failures[0])


@pytest.mark.parametrize(("mix", "seed"), [("timers", 463), ("children", 545)])
def test_rare_sequences(judge, mix, seed):
    """A matched read with more room than the recorded one; a wait for a child that has ended."""
    assert not judge.failures(mix, seed, 1)


def test_a_failure_shows_the_first_result_that_differs():
    text = str(Failure(7, ["7.0 a = 1", "7.1 b = 2", "7.2 c = 3"], ["7.0 a = 1"], "it hung"))
    assert " ".join(text.split()) == "7.0 a = 1 Linux: 7.1 b = 2 replay: None it hung"
