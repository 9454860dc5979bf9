"""Tells when a changed program's TLS handshake has left the recorded one.

The recorded peer then goes on with keys that the program does not have. What follows, be it an
alert, a log line or a crash, is the replay's doing.
"""

from collections.abc import Iterable
from dataclasses import replace

from overdub.abi.control import Ending
from overdub.explorer.compare.connections import Connection, connections
from overdub.explorer.compare.tls_sockets import peer_hello
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.report import Kind, Report, Verdict
from overdub.explorer.plan.plan import Plan
from overdub.explorer.tls.records import (
    ANOTHER_HANDSHAKE,
    APPLICATION_DATA,
    CHANGE_CIPHER_SPEC,
    HANDSHAKE,
    Records,
    Unreadable,
    hello_offset,
)

_IN_DOUBT = "it differs, but the replay may have caused that"


def astray(plan: Plan, run: Run, report: Report) -> Connection | None:
    """The first connection on which it has.

    Once both sides have the recorded keys, what the program does is its own doing. A handshake
    that differs only from there on counts if nothing else has decided.
    """
    sockets = [one for one in report.outputs if one.kind is Kind.SOCKET]
    same = {one.name for one in sockets if one.same}
    late = {one.name for one in sockets if ANOTHER_HANDSHAKE in (one.note or "")}
    for one in connections(plan):
        if one.name in late and report.verdict is Verdict.INCONCLUSIVE:
            return one
        tally = run.results.tally(one.number)
        writes_otherwise = tally.size - tally.past_cut > tally.agreed and one.name not in same
        if writes_otherwise and tally.agreed < _keying_size(plan, one):
            return one
    return None


def after_astray(run: Run, report: Report, connection: Connection) -> Report:
    reason = f"the TLS handshake with {connection.name} went another way than the recorded one"
    still_holds = report.unused or run.end.ending is Ending.FAILED
    return in_doubt(report, [reason, report.reason] if still_holds and report.reason else [reason])


def in_doubt(report: Report, reasons: Iterable[str]) -> Report:
    """Take back the verdict, and all that was held against the program."""
    outputs = (
        replace(one, same=None, note=_IN_DOUBT, difference=None, exchange=None)
        if one.same is False
        else one
        for one in report.outputs
    )
    return replace(
        report,
        verdict=Verdict.INCONCLUSIVE,
        reason="\n".join(dict.fromkeys(reasons)),
        outputs=tuple(outputs),
        failure=None,
        effects=(),
        exchanges=None,
        upstream=None,
    )


def _keying_size(plan: Plan, connection: Connection) -> int:
    """How much the program wrote before it read a protected record. 0 without TLS."""
    if not (hello := peer_hello(plan, connection)):
        return 0
    records, skip, written, changed_cipher = Records(), hello.offset, 0, False
    for *_, size, data in plan.traffic(connection.number):
        if data is None:
            written += size
            continue
        try:
            found = records.feed(data[skip:])
        except Unreadable:
            break
        skip = max(skip - len(data), 0)
        for record in found:
            is_retry = hello_offset(record.header + record.body, connection.peer_side) == 0
            is_finished = record.kind == HANDSHAKE and changed_cipher and not is_retry
            if is_finished or record.kind == APPLICATION_DATA:
                return written
            changed_cipher |= record.kind == CHANGE_CIPHER_SPEC
    return written
