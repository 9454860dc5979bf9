"""Compares the outputs of steady replays that go to no peer of the explorer's."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import Channel, channels, judge_contents, whole
from overdub.explorer.compare.files import judge_files
from overdub.explorer.compare.streams import judge_bytes
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output
from overdub.explorer.plan.plan import Plan
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.tree import Node

Key = tuple[Kind, str]

MOST_READ = 16 << 20
"""Of an output, to be judged word by word."""


def between_runs(plan: Plan, old: Run, new: Run, comparison: Comparison) -> dict[Key, Output]:
    """Those that decide. Of several with one name, the first that differs stands for all."""
    before, after = (dict(_numbered(_streams(plan, run, comparison))) for run in (old, new))
    outputs = []
    for key in before | after:
        was, now = before.get(key), after.get(key)
        sizes = was.size if was else None, now.size if now else None
        contents = whole(was, old) if was else b"", whole(now, new) if now else b""
        output, _ = judge_bytes(Output(*key[:2], None, True, *sizes), *contents, comparison)
        if not was:
            output = replace(output, same=False, note="only the replay has it")
        outputs.append(output)
    if comparison.decides(Kind.FILE):
        outputs += judge_files(old, new, comparison, truncated=False)
    return {(one.kind, one.name): one for one in sorted(outputs, key=lambda one: not one.same)}


def decisive_texts(
    plan: Plan, old: Run, new: Run, comparison: Comparison
) -> Iterator[tuple[Key, bytes, bytes]]:
    """Both versions of each output that decides, has its name to itself, and is not too long."""
    before, after = (dict(_numbered(_streams(plan, run, comparison))) for run in (old, new))
    for (kind, name, _), was in before.items():
        is_alone = (kind, name, 2) not in before and (kind, name, 2) not in after
        if (
            is_alone
            and (now := after.get((kind, name, 1)))
            and max(was.size, now.size) <= MOST_READ
        ):
            yield (kind, name), bytes(whole(was, old)), bytes(whole(now, new))
    for path in old.written.keys() & new.written.keys() if comparison.decides(Kind.FILE) else ():
        first, second = (contents_of(run.written[path]) for run in (old, new))
        if first and second:
            yield (Kind.FILE, path), first, second


def contents_of(node: Node | None) -> bytes | None:
    """None if the file is too long."""
    if not node or not node.source:
        return b""
    if node.size > MOST_READ:
        return None
    with opened(node.source, os.O_RDONLY) as file:
        return os.pread(file, MOST_READ, 0)


def against_recording(
    plan: Plan, baseline: Baseline, run: Run, comparison: Comparison
) -> dict[Key, Output]:
    streams = _streams(plan, run, comparison)
    outputs = [judge_contents(one, plan, run, baseline, comparison) for one in streams]
    if comparison.decides(Kind.FILE):
        outputs += judge_files(baseline, run, comparison, plan.truncated)
    return {(one.kind, one.name): one for one in outputs}


def _streams(plan: Plan, run: Run, comparison: Comparison) -> Iterator[Channel]:
    """A steady replay uses none of the recorded sockets."""
    for one in channels(plan, run):
        recorded_socket = one.kind is Kind.SOCKET and one.recorded_size is not None
        if comparison.decides(one.kind, one.role) and not recorded_socket:
            yield one


def _numbered(found: Iterable[Channel]) -> Iterator[tuple[tuple[Kind, str, int], Channel]]:
    seen: Counter[Key] = Counter()
    for one in found:
        seen[one.kind, one.name] += 1
        yield (one.kind, one.name, seen[one.kind, one.name]), one
