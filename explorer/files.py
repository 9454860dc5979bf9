"""The outputs that are files, which count by what they hold when the run has ended."""

import os
from collections.abc import Iterator
from dataclasses import replace

from overdub.explorer.baseline import Baseline
from overdub.explorer.driver import Run
from overdub.explorer.options import Comparison
from overdub.explorer.report import Kind, Output
from overdub.explorer.spool import Bytes, mapped
from overdub.explorer.streams import judge_bytes
from overdub.explorer.tree import Node


def list_files(run: Run, comparison: Comparison, same: bool | None) -> Iterator[Output]:
    """Yield the files that `run` wrote or removed, without looking into them."""
    for path, node in sorted(run.written.items()):
        size = _size(node)
        decides = comparison.decides(Kind.FILE)
        yield Output(Kind.FILE, path, same, decides, size if same else None, size)


def judge_files(
    recorded: Run | Baseline, replayed: Run, comparison: Comparison, truncated: bool
) -> Iterator[Output]:
    """Compare each file that either run wrote or removed."""
    for path in sorted({*recorded.written, *replayed.written}):
        old, new = _final(recorded, path), _final(replayed, path)
        output = Output(
            Kind.FILE, path, False, comparison.decides(Kind.FILE), _size(old), _size(new)
        )
        if old and new and old.is_link == new.is_link:
            output, _ = judge_bytes(output, _read(old), _read(new), comparison, truncated=truncated)
            if not output.same and (start := recorded.tree.nodes.get(path)) and start.is_hollow:
                output = replace(output, note="the recording does not hold its earlier contents")
        elif old and new:
            output = replace(output, note="it is a link on one side only")
        elif path in recorded.written and path in replayed.written and not old and not new:
            output = replace(output, same=True)
        else:
            output = replace(output, note=_one_sided(path, recorded, replayed))
        yield output


def _one_sided(path: str, recorded: Run | Baseline, replayed: Run) -> str:
    for name, run in (("the replay", replayed), ("the recorded run", recorded)):
        if path in run.written and run.written[path] is None:
            return f"only {name} removes it"
    return f"only {'the replay' if path in replayed.written else 'the recorded run'} writes it"


def _final(run: Run | Baseline, path: str) -> Node | None:
    node = run.written.get(path, run.tree.nodes.get(path))
    return None if node is None or node.is_directory else node


def _size(node: Node | None) -> int | None:
    if node is None:
        return None
    return len(os.fsencode(node.target)) if node.is_link else node.size


def _read(node: Node) -> Bytes:
    if node.source is None:
        return os.fsencode(node.target)
    with open(node.source, "rb") as file:
        return mapped(file.fileno())
