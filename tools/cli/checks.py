"""Tries out what recording and replay need from this machine."""

import ctypes
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from overdub.explorer.host import native
from overdub.explorer.model.report import Verdict
from overdub.explorer.replay.replay import replay
from overdub.explorer.sandbox import sandbox
from overdub.logfmt import Recording
from overdub.logfmt.errors import OverdubError
from overdub.tools.cli import remedies
from overdub.tools.recording.recorder import (
    KERNEL_DEVICE,
    Request,
    drain_command,
    has_kernel_recorder,
)
from overdub.tools.vm import packages

_PROGRAMS = (
    "overdub-recorder",
    "overdub-drain",
    "overdub-replayer",
    "overdub-sandbox",
    "overdub-stepper",
)
_PR_SET_SYSCALL_USER_DISPATCH = 59
_SYS_ARCH_PRCTL, _ARCH_SET_CPUID = 158, 0x1012
_TRIAL_SECONDS = 60


@dataclass(frozen=True)
class Check:
    subject: str
    trouble: str | None
    remedy: str
    required: bool = True


def checks() -> Iterator[Check]:
    """Yield each finding, leaving out those that an earlier failure would decide."""
    basics = [
        Check("x86-64 Linux", _wrong_machine(), "Use an x86-64 machine."),
        Check("Syscall User Dispatch", _no_dispatch(), "Use Linux 5.11 or later."),
        Check("overdub's programs", _missing_program(), "Run `make`, or install overdub again."),
    ]
    yield from basics
    if _failed(basics):
        return
    isolation = _sandbox_checks()
    yield from isolation
    if not _failed(isolation):
        remedy = "Run `overdub record -- true`, then `overdub replay`, to see more."
        yield Check("recording and replaying `true`", _failed_trial(), remedy)
    remedy = "A replay diverges if generated code asks cpuid which core it is on."
    yield Check("cpuid faulting", _no_cpuid_faulting(), remedy, required=False)
    yield from _kernel_checks()


def _failed(found: list[Check]) -> bool:
    return any(check.required and check.trouble for check in found)


def _wrong_machine() -> str | None:
    machine = os.uname().machine
    return None if (sys.platform, machine) == ("linux", "x86_64") else f"this is {machine}"


def _no_dispatch() -> str | None:
    # Turning it off succeeds wherever it exists.
    off = [ctypes.c_ulong(0)] * 4
    failed = ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_SYSCALL_USER_DISPATCH, *off)
    return os.strerror(ctypes.get_errno()) if failed else None


def _no_cpuid_faulting() -> str | None:
    # Allowing cpuid changes nothing, and fails where it could not be trapped.
    failed = ctypes.CDLL(None).syscall(_SYS_ARCH_PRCTL, _ARCH_SET_CPUID, 1)
    return "this processor has none" if failed else None


def _missing_program() -> str | None:
    for name in _PROGRAMS:
        try:
            native.program(name)
        except OverdubError:
            return f"{name} is missing"
    return None


def _sandbox_checks() -> list[Check]:
    support = sandbox.probe()
    remedy = remedies.for_namespaces(native.program("overdub-sandbox").resolve())
    namespaces = Check("user namespaces, for replay", support.namespaces, remedy)
    if support.namespaces:
        return [namespaces]
    neither = bool(support.overlayfs and support.fuse)
    overlayfs_remedy = remedies.for_overlayfs(Path(tempfile.gettempdir()).resolve())
    fuse_remedy = "Where overlayfs fails: `sudo apt-get install unionfs-fuse`, and allow /dev/fuse."
    return [
        namespaces,
        Check("overlayfs", support.overlayfs, overlayfs_remedy, required=False),
        Check("unionfs-fuse", support.fuse, fuse_remedy, required=neither),
    ]


def _kernel_checks() -> Iterator[Check]:
    absent = None if has_kernel_recorder() else f"cannot open {KERNEL_DEVICE}"
    remedy = "A process's threads take turns without it. `overdub vm` runs a kernel that has it."
    yield Check("the kernel recorder", absent, remedy, required=False)
    needed = {**packages.TO_BOOT, **packages.TO_BUILD, **packages.SOURCE}
    names = " ".join(packages.missing(needed))
    trouble = "some are missing" if names else None
    yield Check("packages for `overdub vm`", trouble, f"sudo apt-get install {names}", False)


def _failed_trial() -> str | None:
    with tempfile.TemporaryDirectory(prefix="overdub-doctor-") as folder:
        path = Path(folder, "trial")
        try:
            command = drain_command(Request(["true"]), path)
            recorded = subprocess.run(command, capture_output=True, timeout=_TRIAL_SECONDS)
            if recorded.returncode:
                return os.fsdecode(recorded.stderr).strip() or f"status {recorded.returncode}"
            report = replay(Recording(path), timeout=_TRIAL_SECONDS)
        except (OverdubError, subprocess.TimeoutExpired) as error:
            return str(error)
    return None if report.verdict == Verdict.IDENTICAL else report.reason or report.verdict
