"""Starts a recording. overdub-drain does the rest, so no Python runs beside the program."""

from __future__ import annotations

import os
import signal
import sys
from types import SimpleNamespace

from overdub.explorer.host import native
from overdub.explorer.model.sizes import read_size
from overdub.logfmt.errors import BadInput
from overdub.tools.recording import naming

# Importing typing, dataclasses or pathlib would take longer than recording a short program.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

_Path = str | os.PathLike[str]

KERNEL_DEVICE = "/dev/overdub"

_VALUED_OPTIONS = ("-o", "--output", "--recorder", "--max-size", "--snapshot", "--until-failure")


class Request(SimpleNamespace):
    def __init__(
        self,
        command: Sequence[_Path],
        output: _Path | None = None,
        recorder: str = "auto",
        max_size: int | None = None,
        snapshots: Sequence[_Path] = (),
        chaos: bool = False,
        check: bool = False,
        until_failure: int | None = None,
        parallel: bool = False,
    ) -> None:
        self.command, self.output, self.recorder = command, output, recorder
        self.max_size, self.snapshots, self.chaos, self.check = max_size, snapshots, chaos, check
        self.until_failure, self.parallel = until_failure, parallel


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
) -> int:
    """Record `command` into the new directory `output`, and return `overdub record`'s status."""
    import subprocess

    request = Request(command, output, recorder, max_size, snapshots, chaos, check, None, parallel)
    _check(request)
    status = subprocess.call(drain_command(request, output))
    return status if status >= 0 else 128 - status


def become(request: Request) -> NoReturn:
    """Replace this process with the recorder, as if Python had never run in it.

    For repeated runs, it stays to start each, and then exits.
    """
    _check(request)
    output = naming.new_path(request.command[0]) if request.output is None else request.output
    command = drain_command(request, output)
    if request.until_failure is not None:
        from overdub.tools.recording.repetition import until_failure

        sys.exit(until_failure(command, _original_environment(), request.until_failure))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execve(command[0], command, _original_environment())


def parse(arguments: Sequence[str]) -> Request | None:
    """Read the usual spellings of `record`'s arguments, in less time than importing Typer takes.

    Returns None for all else, --help and mistakes included, which Typer then handles.
    """
    values: dict[str, list[str]] = {name: [] for name in _VALUED_OPTIONS}
    switches, rest = set(), list(arguments)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if word == "--":
            break
        if word in ("--chaos", "--parallel"):
            switches.add(word)
        elif word in values and rest and not (values[word] and word != "--snapshot"):
            values[word].append(rest.pop(0))
        else:
            return None
    outputs = values["-o"] + values["--output"]
    if not rest or len(outputs) > 1 or not all(map(str.isdecimal, values["--until-failure"])):
        return None
    return Request(
        command=rest,
        output=next(iter(outputs), None),
        recorder=next(iter(values["--recorder"]), "auto"),
        max_size=next((read_size(text, "--max-size") for text in values["--max-size"]), None),
        snapshots=values["--snapshot"],
        chaos="--chaos" in switches,
        parallel="--parallel" in switches,
        until_failure=next(map(int, values["--until-failure"]), None),
    )


def _check(request: Request) -> None:
    if not request.command:
        raise BadInput("no command to record")
    if request.recorder not in ("auto", "user", "kernel"):
        raise BadInput(f"--recorder takes auto, user or kernel, not {request.recorder!r}")
    if request.recorder == "kernel" and request.chaos:
        raise BadInput("--chaos needs the user recorder: the kernel recorder schedules no threads")
    if request.recorder == "kernel" and request.check:
        raise BadInput("--check needs the user recorder: in the kernel's, threads run in parallel")
    if request.parallel and (request.chaos or request.check):
        other = "--chaos" if request.chaos else "--check"
        raise BadInput(f"{other} needs threads that take turns, so it cannot go with --parallel")
    if request.until_failure is not None and request.until_failure < 1:
        raise BadInput("--until-failure takes a number of runs, 1 or more")
    if request.output is not None and _may_lie_in_recording(request.output):
        from overdub.explorer.host.destinations import check_destinations

        check_destinations({"-o": request.output})


def _may_lie_in_recording(path: _Path) -> bool:
    folder = os.path.realpath(path)
    while folder != (folder := os.path.dirname(folder)):
        if os.path.isfile(f"{folder}/log") and os.path.isdir(f"{folder}/files"):
            return True
    return False


def has_kernel_recorder() -> bool:
    return os.access(KERNEL_DEVICE, os.R_OK | os.W_OK)


def _uses_kernel(request: Request) -> bool:
    if request.recorder == "auto":
        return not (request.chaos or request.check) and has_kernel_recorder()
    return request.recorder == "kernel"


def drain_command(request: Request, output: _Path) -> list[str]:
    words: list[_Path] = [native.locate("overdub-drain"), "record", "--output", output]
    words += ["--store", naming.shared_store()]
    if _uses_kernel(request):
        words.append("--kernel")
    else:
        words += ["--engine", native.locate("overdub-recorder")]
    if request.max_size is not None:
        words += ["--max-size", str(request.max_size)]
    for path in request.snapshots:
        words += ["--snapshot", path]
    if request.chaos:
        words.append("--chaos")
    if request.check:
        words.append("--check")
    if request.parallel and not _uses_kernel(request):  # That one's threads take no turns anyway.
        words.append("--parallel")
    if request.until_failure is not None:
        words.append("--only-failure")
    return [os.fspath(word) for word in (*words, "--", *request.command)]


def _original_environment() -> dict[bytes, bytes]:
    """In the C locale Python sets LC_CTYPE, which would change how the program behaves."""
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environb)
    return {name: value for name, equals, value in entries if name and equals}
