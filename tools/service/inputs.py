"""The recordings and files that a job was given, and what has become of them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

from overdub.tools.service.jobs import Job
from overdub.tools.service.stamps import file_stamp, is_newer, stamp

_NAME_PART = 48


class Outdated(NamedTuple):
    kind: Literal["recording", "swap"]
    path: str
    name: str
    fate: Literal["deleted", "replaced"]


def recordings_of(job: Job) -> list[Path]:
    single = (job.request.get(name) for name in ("recording", "first", "second"))
    return [Path(path) for path in (*single, *job.request.get("recordings", ())) if path]


def swaps_of(request: dict[str, Any]) -> list[str]:
    return [
        swap for one in (request, *request.get("candidates", ())) for swap in one.get("swap", ())
    ]


def name_in(job: Job, path: Path) -> str:
    """The name that one of its recordings had when it was asked for."""
    return str(job.request.get("labels", {}).get(str(path), path.name))


def mutated_name(job: Job) -> str:
    """An exploration's recording is named for what was replayed, and the first change to it."""
    request = job.request
    changes = [
        *(os.path.basename(swap.rpartition("=")[2]) for swap in request["swap"]),
        *(os.path.basename(setting.partition("=")[0]) for setting in request["env"]),
        "command" if request["command"] else "unchanged",
    ]
    base = name_in(job, Path(request["recording"])).removesuffix(".pack")
    return f"{base[:_NAME_PART]}+{changes[0][:_NAME_PART]}.{job.id[:6]}"


def outdated(job: Job) -> Iterator[Outdated]:
    """Those that are no longer as they were. Without a stamp, their times must tell."""
    request = job.request
    stamps = request.get("stamps", {})
    if "stamp" in request:
        stamps = {request["recording"]: request["stamp"]}
    for path in dict.fromkeys(recordings_of(job)):
        then, now = stamps.get(str(path)), stamp(path)
        if not now or (now != then if then else is_newer(path, job.created)):
            fate: Literal["deleted", "replaced"] = "replaced" if now else "deleted"
            yield Outdated("recording", str(path), name_in(job, path), fate)
    unstamped = dict.fromkeys(swap.rpartition("=")[2] for swap in swaps_of(request))
    for name, then in request.get("swap_stamps", unstamped).items():
        now = file_stamp(path := Path(name))
        if not now or (now != then if then else path.stat().st_ctime > job.created):
            yield Outdated("swap", name, path.name, "replaced" if now else "deleted")
