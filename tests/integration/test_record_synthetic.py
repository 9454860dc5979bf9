"""A file whose contents the kernel makes up is read from the log, wherever it is mounted."""

import shlex

import pytest
from harness import OVERDUB


def test_a_message_queue_is_no_plain_file(studio):
    record = shlex.join(map(str, [OVERDUB, "record", "-o", "take", "cat", "queues/jobs"]))
    script = f"mkdir queues; mount -t mqueue none queues || exit 77; touch queues/jobs; {record}"
    run = studio.run("unshare", "--map-root-user", "--ipc", "--mount", "sh", "-c", script)
    if run.status == 77:
        pytest.skip("this machine cannot mount mqueue")
    assert run.stdout.startswith("QSIZE:0")
    studio.replay_exactly(studio / "take", run.stdout)
    changed = studio.mutate(studio / "take", env=["HARMLESS=1"])
    assert (changed.verdict, changed.stdout) == ("same-output", run.stdout)
