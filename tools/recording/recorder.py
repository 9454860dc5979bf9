"""Records from Python. overdub-drain checks the options, and does the work."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from overdub.logfmt.errors import BadInput
from overdub.tools.recording import drain

_Path = str | os.PathLike[str]

KERNEL_DEVICE = "/dev/overdub"


@dataclass(frozen=True)
class Request:
    command: Sequence[_Path]
    recorder: str = "auto"
    max_size: int | None = None
    snapshots: Sequence[_Path] = ()
    chaos: bool = False
    check: bool = False
    parallel: bool = False
    last: str | None = None
    save_on: str = "exit"
    cpu: str = "common"


def record(
    command: Sequence[_Path],
    output: _Path,
    *,
    recorder: str = "auto",
    max_size: int | None = None,
    snapshots: Sequence[_Path] = (),
    chaos: bool = False,
    check: bool = False,
    parallel: bool = False,
    last: str | None = None,
    save_on: str = "exit",
    cpu: str = "common",
) -> int:
    """Record `command` into the new directory `output`, and return `overdub record`'s status."""
    request = Request(
        command, recorder, max_size, snapshots, chaos, check, parallel, last, save_on, cpu
    )
    trial = subprocess.run(drain_command(request, output, "--dry-run"), capture_output=True)
    if trial.returncode:
        raise BadInput(os.fsdecode(trial.stderr).strip().removeprefix("overdub: "))
    status = subprocess.call(drain_command(request, output))
    return status if status >= 0 else 128 - status


def has_kernel_recorder() -> bool:
    return os.access(KERNEL_DEVICE, os.R_OK | os.W_OK)


def drain_command(request: Request, output: _Path, *options: str) -> list[str]:
    words: list[_Path] = ["--output", output, "--recorder", request.recorder, *options]
    words += ["--save-on", request.save_on, "--cpu", request.cpu]
    for name, value in (("--max-size", request.max_size), ("--last", request.last)):
        words += [] if value is None else [name, str(value)]
    for path in request.snapshots:
        words += ["--snapshot", path]
    modes = {"--chaos": request.chaos, "--check": request.check, "--parallel": request.parallel}
    words += [name for name, is_on in modes.items() if is_on]
    words += ["--", *request.command]
    return drain.command("record", [os.fspath(word) for word in words])
