"""`overdub doctor`, with and without user namespaces."""

from drain_rig import in_namespace
from harness import OVERDUB


def test_healthy_machine(studio):
    run = studio.run(OVERDUB, "doctor")
    assert run.status == 0 and "ok    recording and replaying `true`" in run.stdout


def test_remedy_follows_the_failure(studio):
    # Each user namespace has a limit of its own, so the machine's stays as it is.
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$0" doctor'
    run = studio.run(*in_namespace("sh", "-c", script, OVERDUB))
    assert run.status == 1 and "FAIL  user namespaces" in run.stdout
    assert "\n          echo user.max_user_namespaces=15000 | sudo tee" in run.stdout
