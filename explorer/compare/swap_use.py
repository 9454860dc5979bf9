"""Tells which swaps a replay made no use of. A candidate that never ran has not passed."""

import difflib
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from overdub.abi.control import SwapUse
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.report import Disuse, Report, UnusedSwap, Verdict
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.swaps import Placed
from overdub.explorer.sandbox.tree import BARE, Node, Tree, within

_NEAREST = 3
_X86_64 = (b"\2", b"\x3e\0")


def with_unused_swaps(report: Report, run: Run, mutation: Mutation, recorded: Tree) -> Report:
    """Add to the report on a run that finished the swaps that it did not use."""
    unused = tuple(_unused(run, mutation.swaps, recorded))
    report = replace(
        report,
        unused=unused,
        untouched=tuple(swap.path for swap in unused),
        warnings=(*report.warnings, *(swap.reason for swap in unused)),
    )
    # A program that goes live may yet use a path that it knows.
    binding = [
        swap
        for swap in unused
        if swap.why is Disuse.UNRECORDED
        or not (
            mutation.swaps[swap.index].optional or (run.paused and swap.why is not Disuse.UNKNOWN)
        )
    ]
    return doubt(report, binding)


def doubt(report: Report, unused: Sequence[UnusedSwap]) -> Report:
    """Take back a verdict that these swaps leave unearned.

    A difference stands, since it may be why the program never came to a swap, unless the swap's
    path seems mistyped: the difference could then come from the half of a change that is missing.
    """
    if report.verdict is Verdict.DIFFERENT_OUTPUT:
        unused = [swap for swap in unused if swap.why is Disuse.UNKNOWN]
    if report.verdict is Verdict.INCONCLUSIVE or not unused:
        return report
    reasons = [swap.reason for swap in unused]
    return replace(
        report,
        verdict=Verdict.INCONCLUSIVE,
        reason="\n".join(reasons),
        failure=None,
        warnings=tuple(warning for warning in report.warnings if warning not in reasons),
    )


def is_doubted(report: Report) -> bool:
    """Say whether an unused swap is why a report is inconclusive."""
    reason = report.reason or ""
    return any(swap.why is Disuse.UNRECORDED or swap.reason in reason for swap in report.unused)


def _unused(run: Run, swaps: Sequence[Placed], recorded: Tree) -> Iterator[UnusedSwap]:
    for index, swap in enumerate(swaps):
        # The control block has each path as it was given, and then with its links resolved.
        use = SwapUse(run.results.touched[2 * index + 1])
        if why := _disuse(swap, use, run, recorded):
            path, is_directory = swap.given, run.tree.nodes[swap.resolved].is_directory
            cause = _cause(why, is_directory)
            if why is Disuse.UNREAD and SwapUse.USED in use:
                cause = "it is built for another kind of machine"
            if why is Disuse.UNKNOWN and (nearest := _nearest(path, is_directory, recorded)):
                cause += f"; the nearest recorded: {', '.join(nearest)}"
            yield UnusedSwap(index, path, why, f"the swap of {path} was never used: {cause}")


def _disuse(swap: Placed, use: SwapUse, run: Run, recorded: Tree) -> Disuse | None:
    path = swap.resolved
    if SwapUse.UNRECORDED in use:
        return Disuse.UNRECORDED
    if SwapUse.USED in use and _is_for_another_machine(
        run.tree.nodes[path], recorded.nodes.get(path)
    ):
        return Disuse.UNREAD
    if SwapUse.USED in use:
        return None
    if SwapUse.REACHED not in use:
        is_known = path in recorded.nodes or path in recorded.missing
        return Disuse.UNREACHED if is_known else Disuse.UNKNOWN
    # An empty file has nothing to read, and a new one may only have to be there.
    is_empty = not any(node.size for name, node in run.tree.nodes.items() if within(name, {path}))
    if is_empty and SwapUse.OPENED in use:
        return None
    if any(within(name, {path}) for name in run.written):
        return Disuse.OVERWRITTEN
    return None if is_empty and path not in recorded.nodes else Disuse.UNREAD


def _is_for_another_machine(new: Node, old: Node | None) -> bool:
    """The loader reads the header of such a library, and silently looks for another."""
    return _machine(new) not in (None, _X86_64) and old is not None and _machine(old) == _X86_64


def _machine(node: Node) -> tuple[bytes, bytes] | None:
    """An ELF file's class and machine."""
    if not node.source:
        return None
    with open(node.source, "rb") as file:
        header = file.read(20)
    return (header[4:5], header[18:]) if header.startswith(b"\x7fELF") else None


def _cause(why: Disuse, is_directory: bool) -> str:
    it = "anything that it holds" if is_directory else "it"
    match why:
        case Disuse.UNKNOWN:
            return "the recording has no such path"
        case Disuse.UNREACHED:
            return "the replay never comes to that path"
        case Disuse.UNREAD:
            return f"the program looks there, but never reads or runs {it}"
        case Disuse.OVERWRITTEN:
            return f"the program writes or removes it, and never reads or runs {it} before"
        case Disuse.UNRECORDED:
            return "that program ran unrecorded, so no replay can run it"


def _nearest(path: str, is_directory: bool, recorded: Tree) -> list[str]:
    """By name, and then by directory."""
    by_name: dict[str, list[str]] = {}
    for other, node in recorded.nodes.items():
        if (node.is_directory == is_directory or node.is_link) and other not in BARE.nodes:
            by_name.setdefault(posixpath.basename(other), []).append(other)
    name = posixpath.basename(path)
    alike = difflib.get_close_matches(name, by_name, _NEAREST)
    alike = alike or difflib.get_close_matches(name, by_name, _NEAREST, cutoff=0)

    def likeness(other: str) -> tuple[float, int]:
        ratio = difflib.SequenceMatcher(None, name, posixpath.basename(other)).ratio()
        return ratio, len(posixpath.commonpath([path, other]))

    paths = sorted(other for name in alike for other in by_name[name])
    return sorted(paths, key=likeness, reverse=True)[:_NEAREST]
