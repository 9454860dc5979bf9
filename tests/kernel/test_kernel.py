"""The kernel recorder: one boot records everything, and each test replays or checks a part.

OVERDUB_TEST_DEBUG=1 boots the kernel with lockdep, KASAN and kmemleak. OVERDUB_TEST_SEED repeats
the choice of victims, though not the exact moments.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import kernel_guest
import pytest
from generator import Program, build_program
from harness import OVERDUB, Studio, gcc

import overdub
from overdub.tools import bench

pytestmark = pytest.mark.vm

SEEDS = range(24)
DEBUG = bool(os.environ.get("OVERDUB_TEST_DEBUG"))
KILLS = 8 if DEBUG else 20
"""Of each kind: the recorder, one recorded process, and all of them."""


@dataclass(frozen=True)
class Boot:
    folder: Path
    process: subprocess.CompletedProcess

    def result(self, job):
        path = self.folder / f"{job}.json"
        assert path.exists(), f"the guest ended before {job} did: {self.process.stderr}"
        outcome = json.loads(path.read_text())
        assert "error" not in outcome, outcome["error"]
        return outcome["result"]

    def take(self, job):
        recording = overdub.Recording(self.folder / job / "take")
        assert (recording.facts.recorder, recording.truncated) == ("kernel", False)
        return self.folder / job / "take"


@pytest.fixture(scope="module")
def boot(build, request):
    # Not below pytest's own folder, which Apache's workers could not enter.
    folder = Path(tempfile.mkdtemp(prefix="overdub-kernel-"))
    folder.chmod(0o755)
    for seed in SEEDS:
        (folder / f"seed-{seed}").mkdir()
        build_program(Studio(folder / f"seed-{seed}"), build, "program", Program(seed).source())
    (folder / "memcached").mkdir()
    gcc(Path(bench.__file__).with_name("memcached_load.c"), folder / "memcached/load")

    seed = os.environ.get("OVERDUB_TEST_SEED") or str(random.randrange(2**32))
    print(f"OVERDUB_TEST_SEED={seed}; the recordings and the kernel's log are in {folder}")
    options = ["--root", "--log", "kernel.log", "--timeout", "3000", *["--debug"] * DEBUG]
    job = [sys.executable, kernel_guest.__file__, seed, str(KILLS)]
    command = [OVERDUB, "vm", *options, "--", *job]
    failures = request.session.testsfailed
    yield Boot(folder, subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True))
    if request.session.testsfailed == failures:
        shutil.rmtree(folder)


def test_the_kernel_reports_nothing(boot):
    assert boot.process.returncode == 0, boot.process.stderr


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_program_replays(boot, studio, seed):
    printed = boot.result(f"seed-{seed}")
    studio.replay_exactly(boot.take(f"seed-{seed}"), printed, times=2)


def test_memcached_with_four_threads_replays(boot, studio):
    assert boot.result("memcached") > 0
    replay = studio.replay_exactly(boot.take("memcached"))
    assert sum(output.kind == "socket" for output in replay.report.outputs) >= 8


def test_apache_with_the_event_mpm_replays(boot, studio):
    requests, log = boot.result("apache"), boot.folder / "apache/access.log"
    replay = studio.replay_exactly(boot.take("apache"))
    assert replay.file(log) == log.read_text() == "200\n" * requests


def test_random_kills_leave_no_pages_behind(boot):
    growth = boot.result("kills")
    assert (growth["pinned"], growth["shared"]) == (0, 0)
    # Caches move these a little. KASAN keeps freed objects and stacks, so kmemleak judges there.
    if not DEBUG:
        assert max(growth["slab"], growth["other"]) < 3 * KILLS, growth


@pytest.mark.skipif(not DEBUG, reason="only `make kernel-check` has kmemleak")
def test_no_object_is_leaked(boot):
    assert boot.result("kmemleak") == ""
