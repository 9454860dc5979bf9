"""The jobs that build the indexes of recordings, and of what other jobs have compared."""

import time
from pathlib import Path
from typing import Any

from overdub.logfmt import Recording
from overdub.tools.service.catalog import recording_id
from overdub.tools.service.inputs import name_in, outdated
from overdub.tools.service.jobs import MUTATED, Job, Jobs, Kind
from overdub.tools.service.stamps import stamp

EVENTS, DIFF, CONTENTS = "events", "diff", "contents"
"""The kinds of index."""

_SNAPSHOT_LIFE = 60


def index_id(subject: Job | Path, kind: str) -> str:
    return f"{subject.id if isinstance(subject, Job) else recording_id(subject)}-{kind}"


def of_recording(
    jobs: Jobs, path: Path, kind: str, limits: dict[str, Any], renew: bool, fresh: bool
) -> Job:
    """With `renew`, a recording that has grown or been made again gets a new index.

    One that is still being recorded is always out of date, so its index lasts a while, unless a
    `fresh` one is asked for.
    """
    request: dict[str, Any] = {"recording": str(path), "stamp": stamp(path), "limits": limits}
    if kind == CONTENTS:
        request[CONTENTS] = {EVENTS: str(path)}
    job = jobs.add(Kind.INDEX, request, index_id(path, kind))
    if not renew or job.is_active or job.request["stamp"] == request["stamp"]:
        return job
    is_recent = job.ended and time.time() < job.ended + _SNAPSHOT_LIFE
    if is_recent and not fresh and Recording(path).seal is None:
        return job
    jobs.remove(job.id)
    return jobs.add(Kind.INDEX, request, job.id)


def of_diff(jobs: Jobs, exploration: Job, limits: dict[str, Any]) -> Job:
    """Return the job that indexes an exploration's diff, queueing it if there is none."""
    first = exploration.request["recording"]
    request = {
        "exploration": exploration.id,
        "first": first,
        "stamp": exploration.request["stamp"],
        "second": str(jobs.results(exploration.id) / MUTATED),
        "names": [name_in(exploration, Path(first)), "mutated replay"],
        "limits": limits,
        "show_secrets": exploration.request.get("show_secrets", False),
    }
    return jobs.add(Kind.INDEX, request, index_id(exploration, DIFF))


def of_contents(jobs: Jobs, job: Job, limits: dict[str, Any]) -> Job:
    """Likewise for the contents of the recordings of an exploration or a diff."""
    if job.kind is Kind.DIFF:
        sides = {side: job.request[side] for side in ("first", "second")}
    else:
        sides = {"first": job.request["recording"]}
        if (mutated := jobs.results(job.id) / MUTATED).exists():
            sides["second"] = str(mutated)
    request = {CONTENTS: sides, "of": job.id, "limits": limits}
    return jobs.add(Kind.INDEX, request, index_id(job, CONTENTS))


def stale_recordings(job: Job) -> list[str]:
    """Why an index of the job's recordings would not be one of what it compared."""
    stale = (one for one in outdated(job) if one.kind == "recording")
    return [f"{one.path} has changed or gone since the {job.kind} ran" for one in stale]
