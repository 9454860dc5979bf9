"""Tells which request each listed finding is about, and which two answers it rests on."""

from collections import Counter
from collections.abc import Iterator, Sequence

from overdub.explorer.compare.answers import WHOLE_ANSWER
from overdub.explorer.compare.evidence import Answers, Evidence, Source
from overdub.explorer.model.exchanges import ChangedExchange
from overdub.explorer.model.masking import mask_request
from overdub.explorer.protocols.exchange import shortened
from overdub.explorer.protocols.fields import FieldChange, Fields
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.findings import Findings
from overdub.explorer.steady.replies import Reply, compare_endings, compare_replies
from overdub.explorer.steady.script import Request
from overdub.explorer.steady.trial import Trial


def evidence(
    trial: Trial, findings: Findings, aligned: Aligned, listed: Sequence[ChangedExchange]
) -> Iterator[Evidence]:
    """`listed` has some of the findings, in their order."""
    keys = {(one.connection, one.request) for one in listed}
    earlier: Counter[tuple[str, str]] = Counter()
    at = 0
    for request, finding in zip(trial.script.requests, findings.of, strict=True):
        if at == len(listed):
            return
        key = request.name, mask_request(request.first.title, trial.comparison.show_secrets)
        if key not in keys:
            continue
        one, changes = listed[at], () if finding.reason else finding.changes
        is_listed = not finding.is_same and key == (one.connection, one.request)
        if is_listed and {shortened(change.path) for change in changes}.issuperset(one.fields):
            answers = _answers(trial, aligned, request, changes) if changes else None
            yield Evidence(at, earlier[key], answers)
            at += 1
        earlier[key] += 1


def _answers(
    trial: Trial, aligned: Aligned, request: Request, changes: Sequence[FieldChange]
) -> Answers:
    at, counted = request.number, frozenset(shortened(one.path) for one in changes)
    control, candidate = trial.control.replies[at], trial.candidate.replies[at]
    steady = compare_replies(control, candidate, trial.comparison).changes
    # What a TLS handshake has shown comes first, and is in neither answer.
    if changes[-1] in (steady or compare_endings(control, candidate)):
        source, old, new = Source.STEADY, _fields(control), _fields(candidate)
    else:
        source, old, new = Source.OTHER, _fields(request.reply), _fields(request.reply)
        if changes[-1] in aligned.changes(at):
            source, changes = Source.RECORDED_ORDER, aligned.changes(at)
        if WHOLE_ANSWER in counted:
            old, new = {}, {}
    shows_whole = old != new
    for path, *values in changes:
        # The fields do not show a later message, the order of keys, or the connection's end.
        if old.get(path) == new.get(path) and not (path == WHOLE_ANSWER and shows_whole):
            for fields, value in zip((old, new), values, strict=True):
                if value is None:
                    fields.pop(path, None)
                else:
                    fields[path] = value
    return Answers(source, old, new, counted)


def _fields(reply: Reply) -> Fields:
    return dict(reply.parts[0].answer_fields()) if reply.parts else {}
