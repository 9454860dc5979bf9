"""Recorded times and randomness stay with the code that read them, and go to no other."""

import pytest


@pytest.mark.parametrize(("before", "after"), [("X", "WORKER"), ("WORKER", "X")])
def test_a_job_that_another_thread_starts_keeps_its_randomness(studio, build, before, after):
    program = build("job_runner.c")
    take = studio.record("env", f"{before}=1", program)
    assert studio.mutate(take.path, command=["env", f"{after}=1", program]).stdout == take.stdout


@pytest.mark.parametrize("before", ["X", "WORKER"])
def test_two_jobs_never_share_randomness(studio, build, before):
    program = build("job_runner.c")
    take = studio.record("env", f"{before}=1", program)
    values = studio.mutate(take.path, command=["env", "TWICE=1", program]).stdout.split()
    assert len(set(values)) == 6
    assert set(take.stdout.split()) < set(values)
