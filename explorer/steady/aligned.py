"""What the replay in the recorded order has shown, as far as a steady one cannot show it."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import partial

from overdub.explorer.compare.answers import WHOLE_ANSWER
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.channels import channels
from overdub.explorer.compare.clients import Pairing
from overdub.explorer.compare.connections import Placed, connections, pieces
from overdub.explorer.compare.replayed import Replayed
from overdub.explorer.compare.verdict import MISFITS
from overdub.explorer.engine.driver import Run
from overdub.explorer.model.exchanges import State
from overdub.explorer.model.masking import mask_request
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Report, Role
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.exchange import Exchange
from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.protocols.http2 import Http2Exchange
from overdub.explorer.steady.replies import Reply, against_recorded, size_of_changes
from overdub.explorer.steady.script import Request, Script
from overdub.explorer.steady.store import Index, Sparse
from overdub.explorer.steady.wire import stream_of


class Aligned:
    def __init__(
        self,
        plan: Plan,
        script: Script,
        baseline: Baseline,
        run: Run,
        report: Report,
        comparison: Comparison,
        is_adrift: bool,
    ) -> None:
        self.run, self.report = run, report
        self.crossed = is_adrift or _is_crossed(plan, script, run)
        """A peer was told something else, so that its recorded answers may not have fitted. Or
        the order of the threads is only a guess."""
        in_doubt = run.results.guessed or (report.exchanges and report.exchanges.undecided)
        in_doubt = in_doubt or any(output.note in MISFITS for output in report.outputs)
        self.sound = bool(report.outputs) and not self.crossed and not in_doubt
        """It is an execution that the candidate could have had on the recorded inputs."""
        self.is_complete = self.sound and report.exchanges is not None
        """Every answer of it that differs is known."""
        self._changes = Sparse[Sequence[FieldChange]](
            script.store, size_of_changes, len(script.requests), ()
        )
        if not report.exchanges:
            return
        listed = report.exchanges.changed
        firm = Counter(
            (one.connection, one.request) for one in listed if one.state is State.DIFFERENT
        )
        for request, reply in _replies(plan, script, baseline, run, report):
            if not (changes := against_recorded(request.reply, reply, comparison)):
                continue
            if not self.sound:
                key = request.name, mask_request(request.first.title, comparison.show_secrets)
                if not firm[key]:
                    continue
                firm[key] -= 1  # Of those with one title, the first: a doubt holds from there on.
            self._changes[request.number] = changes

    def changes(self, exchange: int) -> Sequence[FieldChange]:
        """How its answer differs from the recorded one, unless the replay may have caused that."""
        return self._changes[exchange]

    def vouches_for(self, exchange: int, paths: Set[str]) -> bool:
        """Whether it gave those fields their recorded values."""
        changed = {change.path for change in self.changes(exchange)}
        spoilt = changed & paths or (changed and WHOLE_ANSWER in {*changed, *paths})
        return self.is_complete and not spoilt


def _replies(
    plan: Plan, script: Script, baseline: Baseline, run: Run, report: Report
) -> Iterator[tuple[Request, Reply]]:
    """What the clients got on whose connections any byte differs."""
    differing = {one.name for one in report.outputs if one.difference or one.same is None}
    outputs = {one.number: one for one in channels(plan, run) if one.name in differing}
    by_name = Index(request.name for request in script.requests)
    for client in connections(plan, Role.CLIENT):
        if client.number not in outputs or client.number not in script.played:
            continue
        written = Replayed(plan, baseline, run, client, outputs[client.number]).writes()
        requests = map(script.requests.__getitem__, by_name.find(client.name))
        passed: defaultdict[int, deque[Request]] = defaultdict(deque)
        for stream, reply in _joined(Pairing(partial(pieces, plan, client, baseline), written)):
            while not passed[stream] and (request := next(requests, None)):
                passed[stream_of(request.connection)].append(request)
            if passed[stream]:
                yield passed[stream].popleft(), reply
            if stream:
                del passed[stream]


def _joined(pairs: Iterable[tuple[Placed, Exchange]]) -> Iterator[tuple[int, Reply]]:
    """Each with its stream. What was sent unasked belongs to the answer before it."""
    reply = Reply()
    for old, new in pairs:
        if isinstance(new, Http2Exchange):
            yield new.stream, Reply([new])
            continue
        if old.exchange.request and reply.parts:
            yield 0, reply
            reply = Reply()
        reply.parts.append(new)
    if reply.parts:
        yield 0, reply


def _is_crossed(plan: Plan, script: Script, run: Run) -> bool:
    answering = [server for server in script.servers.values() if not server.mute]
    for number in (number for server in answering for number in server.objects):
        tally = run.results.tally(number)
        size = plan.objects[number].output_size if run.end.finished else 0
        if tally.agreed < max(tally.size - tally.past_cut, size):
            return True
    return any(server.is_at(name) for server in answering for name in run.new_outputs.values())
