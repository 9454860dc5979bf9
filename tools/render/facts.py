"""A recording's facts, as rows of text and as JSON."""

import os
from collections.abc import Iterator
from datetime import datetime

from overdub.logfmt import Recording
from overdub.tools.render import wording


def started(recording: Recording) -> datetime:
    return datetime.fromtimestamp(recording.facts.realtime // 10**9).astimezone()


def ending(recording: Recording) -> str:
    if recording.truncated and recording.status is None:
        return "truncated"
    return wording.status(recording.status) + ", truncated" * recording.truncated


def _processes(recording: Recording) -> int:
    return len({task.pid for task in recording.tasks})


def rows(recording: Recording) -> Iterator[tuple[str, str]]:
    facts = recording.facts
    system, host, release, _, machine, _ = facts.uname
    processes, tasks = _processes(recording), len(recording.tasks)
    yield "Recording", os.fspath(recording.path)
    yield "Command", wording.command(recording.command)
    yield "Directory", facts.cwd
    yield "Started", f"{started(recording):%Y-%m-%d %H:%M:%S %Z}, by user {facts.uid}"
    yield "Ended", f"{ending(recording)}, after {recording.duration / 1e9:.3f} s"
    yield "Machine", f"{host} ({system} {release} {machine})"
    modes = ", chaos" * facts.chaos + ", checked" * facts.checked + ", parallel" * facts.parallel
    modes += ", attached" * facts.attached + ", from a snapshot" * facts.snapshot
    yield "Recorder", facts.recorder + modes + ", saved replay" * facts.mutated
    yield "Events", f"{recording.event_count:,}"
    yield "Processes", f"{processes:,}, with {wording.count(tasks, 'thread')} in all"
    stored = f"{wording.count(recording.file_count, 'stored file')}"
    yield (
        "Size",
        f"{wording.size(recording.size)}: {wording.size(recording.log_size)} of log, {stored}",
    )
    for warning in recording.warnings:
        yield "Warning", warning


def as_json(recording: Recording) -> dict[str, object]:
    facts = recording.facts
    return {
        "path": os.fspath(recording.path),
        "packed": recording.packed,
        "recorder": facts.recorder,
        "mutated": facts.mutated,
        "chaos": facts.chaos,
        "parallel": facts.parallel,
        "checked": facts.checked,
        "snapshot": facts.snapshot,
        "attached": facts.attached,
        "executable": recording.executable,
        "command": recording.command,
        "cwd": facts.cwd,
        "uid": facts.uid,
        "uname": facts.uname,
        "started": started(recording).isoformat(),
        "seconds": recording.duration / 1e9,
        "status": recording.status,
        "truncated": recording.truncated,
        "events": recording.event_count,
        "tasks": len(recording.tasks),
        "processes": _processes(recording),
        "files": recording.file_count,
        "size": recording.size,
        "log_size": recording.log_size,
        "warnings": recording.warnings,
    }
