"""Checkpoints, forced stops, and the decoder behind the stepper."""

import ctypes
import re
import subprocess
from pathlib import Path

from harness import installed
from travel_rig import bind_now, run_to_end, travelling, wander  # noqa: F401

from overdub.abi.debug import Reason
from overdub.explorer.travel.wire import Step, Stops

ROOT = Path(__file__).parents[2]


def test_checkpoints_keep_to_their_budget(studio, build):
    take = studio.record(build("travel.c", "-O0"), "churn")
    budget = 30 << 20
    with travelling(take.path, budget=budget) as timeline:
        timeline.checkpoints.interval = 0
        run_to_end(timeline)
        assert len(timeline.checkpoints) > 2
        assert timeline.checkpoints.weigh() < budget + (10 << 20)
        assert wander(timeline, "churn", visits=3, steps=10)


def test_stepping_back_from_an_interruption(studio, build):
    with travelling(studio.record(build("travel.c", "-O0"), "compute").path) as timeline:
        timeline.interrupted = lambda: timeline.now.tick > 100_000
        hit = timeline.forward(Stops())
        assert hit.reason is Reason.INTERRUPTION
        assert timeline.step_back(Stops(), hit.thread).moment < hit.moment
        assert timeline.forward(Stops(), Step()).moment == hit.moment


def test_a_breakpoint_in_the_code_before_a_forced_stop(studio, build):
    take = studio.record(build("spinning.c"), "threads")
    assert take.was_stopped
    stop = next(number for number, event in enumerate(take.recording) if event.name == "stop")
    with travelling(take.path, event=stop) as timeline:
        assert not timeline.warnings
        threads = timeline.stepper.threads()
        # The thread that was stopped spun for millions of ticks, all of which can be entered.
        last = max(threads.values())
        assert last.tick > 1_000_000
        hits = [timeline.backward(Stops({last.pc})) for _ in range(3)]
        assert all(hit.reason is Reason.BREAKPOINT for hit in hits)
        assert [hit.moment.tick for hit in hits] == [last.tick, last.tick - 1, last.tick - 2]


def test_the_decoder_agrees_with_objdump_on_the_c_library(tmp_path):
    library = tmp_path / "decode.so"
    source = ROOT / "kernel/user/translate/decode.c"
    subprocess.run(["gcc", "-shared", "-fPIC", f"-I{ROOT}", source, "-o", library], check=True)
    decode, result = ctypes.CDLL(library).od_decode, ctypes.create_string_buffer(64)
    libc = re.search(r"/\S*/libc\.so\S*", Path("/proc/self/maps").read_text())[0]
    command = [installed("objdump"), "-d", "--insn-width=15", libc]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    instructions = dict(re.findall(r":\t([0-9a-f ]+?) *\t(.*)", listing))
    assert len(instructions) > 50_000
    for code, text in instructions.items():
        # objdump joins fwait to the instruction after it.
        data = bytes.fromhex(code).removeprefix(b"\x9b") or b"\x9b"
        decode(result, data + bytes(30))
        size, relative = result.raw[0], result.raw[12]
        assert (size, relative) == (len(data), "(%rip)" in text), text
