"""Counts the requests of clients that got their recorded bytes, with no replay where it can."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from operator import itemgetter

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.counting import count_requests
from overdub.explorer.protocols.exchange import TLS_HANDSHAKE

# TLS and the protocols are slow to load, and most recordings need neither here.


def requests_on(plan: Plan, number: int, baseline: Baseline | None) -> int:
    session = baseline.tls.get(number) if baseline else None
    if session and not session.opaque:
        from overdub.explorer.tls.stream import client_plaintext

        return count_requests(client_plaintext(_traffic(plan, number), session))
    if number in plan.request_counts:
        return plan.request_counts[number]
    if _begins_tls(plan, number):
        from overdub.explorer.tls.outline import count_turns

        return count_turns(_traffic(plan, number))
    return count_requests(_traffic(plan, number))


def count_ahead(plan: Plan, clients: Iterable[int], is_over: Callable[[], bool]) -> None:
    """Leave counts in the plan for `requests_on`, of as many as there is time for."""
    for number in clients:
        if not _begins_tls(plan, number):
            count = count_requests(takewhile(lambda _: not is_over(), _traffic(plan, number)))
            if is_over():
                return
            plan.request_counts[number] = count


def need_keys(plan: Plan, clients: Iterable[int]) -> Iterator[int]:
    """Those whose requests may overlap inside TLS, so that its turns say nothing."""
    for number in clients:
        if _begins_tls(plan, number):
            from overdub.explorer.tls.outline import offered_protocols

            if "h2" in offered_protocols(filter(None, _traffic(plan, number))):
                yield number


def _traffic(plan: Plan, number: int) -> Iterator[bytes | None]:
    return map(itemgetter(4), plan.traffic(number))


def _begins_tls(plan: Plan, number: int) -> bool:
    first = next(_traffic(plan, number), None)
    return bool(first and TLS_HANDSHAKE.startswith(first[: len(TLS_HANDSHAKE)]))
