"""Tells a changed program that broke down from one that only answers otherwise.

This explains a verdict, and never changes it.
"""

import signal
import struct
from collections.abc import Sequence

from overdub.abi.control import Ending
from overdub.abi.plan import STDERR, STDOUT
from overdub.explorer.compare.channels import Channel, channels
from overdub.explorer.compare.streams import as_text
from overdub.explorer.engine.driver import Driver, Run
from overdub.explorer.engine.watch import FILLS_THE_DISK
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.model.report import EffectKind, Failure, FailureKind, Kind, Report, Verdict
from overdub.explorer.plan.describe import signal_name
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.tree import within

_NOT_EXECUTED = (126, 127)
"""The statuses with which loaders and shells say that they could not run a program."""
_FAULTS = {
    128 + number: number
    for number in (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)
}
"""The statuses with which a shell passes a crash on."""
_STOPPED_BY_FORCE = "code that ran long with no system call"
_WORDS_READ = 1 << 14
_LINES_AT_EACH_END = 4
_LINE_SHOWN = 300
_ELF_HEADER = struct.Struct("<5s27xQ14xHH")
_SEGMENT = struct.Struct("<8xQ16xQ")


def failure(driver: Driver, run: Run, mutation: Mutation, report: Report) -> Failure | None:
    if not run.end.finished:
        return _unfinished(driver, run)
    if report.verdict is not Verdict.DIFFERENT_OUTPUT:
        return None
    status = report.exit.replayed
    ends_alike = status is None or status == report.exit.recorded
    crashes = [
        effect.text for effect in report.effects if effect.added and effect.kind is EffectKind.CRASH
    ]
    if crashes and ends_alike:
        return _with(FailureKind.CRASHES, crashes[0], _last_words(run, [STDERR]))
    if hang := _never_ends(report) or (ends_alike and _falls_silent(report)):
        return Failure(FailureKind.HANGS, hang)
    if ends_alike and any(out.replayed_size for out in report.outputs if out.kind is Kind.SOCKET):
        return None
    outputs = [channel for channel in channels(driver.plan, run) if channel.recorded_size]
    connections = [channel for channel in outputs if channel.kind is Kind.SOCKET]
    main = connections or [channel for channel in outputs if channel.kind is Kind.STDOUT]
    silent = not any(channel.size for channel in main)

    if status is None or ends_alike:
        # A daemon's first process exits in the same way whether or not the daemon then works.
        words = _last_words(run, [STDERR])
        if connections and words:
            return _with(FailureKind.DOES_NOT_START, "it writes to no connection", words)
        return None
    words = _last_words(run, [STDERR, STDOUT] if connections else [STDERR])
    if number := (-status if status < 0 else _FAULTS.get(status)):
        if silent and (path := _cut_short(mutation)):
            return Failure(FailureKind.DOES_NOT_START, f"{path} is an ELF file that is cut short")
        return _with(FailureKind.CRASHES, f"it is killed by {signal_name(number)}", words)
    ending = f"it exits with status {status}"
    complains_at_once = words and not run.spool.input_before(STDERR, run.results.tally(STDERR).size)
    if silent and (connections or status in _NOT_EXECUTED or (status and complains_at_once)):
        return _with(FailureKind.DOES_NOT_START, ending, words)
    if status and _unanswered(connections):
        return _with(FailureKind.CRASHES, f"{ending}, and leaves requests unanswered", words)
    return None


def early_exit(run: Run, status: int) -> Failure:
    """Of a service that exits before it has answered anybody."""
    words = _last_words(run, [STDERR, STDOUT])
    return _with(FailureKind.DOES_NOT_START, f"it exits with status {status}", words)


def _unfinished(driver: Driver, run: Run) -> Failure | None:
    if run.end.ending is Ending.STUCK or run.end.reason.startswith(FILLS_THE_DISK):
        return Failure(FailureKind.HANGS, run.end.reason)
    if driver.watch.stalled is not None:
        stall = f"it made no progress for {driver.watch.stalled:.0f} s, at event {run.end.event}"
        return _with(FailureKind.HANGS, stall, [run.end.reason])
    if " cannot be run: " in run.end.reason:
        return Failure(FailureKind.DOES_NOT_START, run.end.reason)
    return None


def _never_ends(report: Report) -> str | None:
    if report.exit.replayed is None and report.exit.recorded is not None and not report.truncated:
        return "it goes on waiting where the recorded program ended"
    return None


def _falls_silent(report: Report) -> str | None:
    """A loop with no calls ends with the signal that stopped the recorded server."""
    changed = [output for output in report.outputs if output.decides and output.same is False]
    cuts = [not out.difference.replayed for out in changed if out.difference]
    if cuts and all(cuts) and any(guess.startswith(_STOPPED_BY_FORCE) for guess in report.guesses):
        return "it computes with no system call until it is stopped, and its output ends early"
    return None


def _unanswered(connections: Sequence[Channel]) -> bool:
    return any(channel.size < (channel.recorded_size or 0) for channel in connections)


def _with(kind: FailureKind, what: str, words: Sequence[str]) -> Failure:
    return Failure(kind, "\n".join([what + ":" * bool(words), *words]))


def _last_words(run: Run, streams: Sequence[int]) -> list[str]:
    """The new lines that followed the last input, in the first of `streams` that has any."""
    for number in streams:
        tally = run.results.tally(number)
        size, agreed = tally.size, tally.agreed
        start = max(agreed, run.spool.answer(number, size, _WORDS_READ).start, size - _WORDS_READ)
        try:
            text = as_text(b"".join(run.spool.pieces(number, start, size)))
        except Inconclusive:
            continue
        lines = [line[:_LINE_SHOWN] for line in text.splitlines() if line.strip()]
        if len(lines) > 2 * _LINES_AT_EACH_END + 1:
            lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = ["..."]
        if lines:
            return lines
    return []


def _cut_short(mutation: Mutation) -> str | None:
    """Find a swapped-in program or library that ends before its segments do."""
    for path, node in mutation.tree.nodes.items():
        if node.source and within(path, mutation.tree.swapped) and _extent(node.source) > node.size:
            return path
    return None


def _extent(path: str) -> int:
    """Where the last segment of a 64-bit ELF file ends; 0 for other files."""
    try:
        with open(path, "rb") as file:
            magic, table, size, count = _ELF_HEADER.unpack(file.read(_ELF_HEADER.size))
            if magic != b"\x7fELF\x02":
                return 0
            file.seek(table)
            segments = [_SEGMENT.unpack_from(file.read(size)) for _ in range(count)]
    except (OSError, ValueError, struct.error):
        return 0
    return max((offset + length for offset, length in segments if length), default=0)
