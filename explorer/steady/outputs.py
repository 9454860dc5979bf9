"""Judges each output, from the replay in the recorded order and from the steady ones."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain

from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import Connection, connections
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.steady.aligned import Aligned
from overdub.explorer.steady.findings import Finding, Findings
from overdub.explorer.steady.side_outputs import Key, against_recording
from overdub.explorer.steady.texts import Texts, is_as_much
from overdub.explorer.steady.trial import Trial

_NOISE = "it differs only by time, chance or the order of requests"
_SAME_REQUESTS = "the same requests, on whichever connections"
_UNREPEATED = "on its own, the original does not repeat it"
_IN_DOUBT = "it differs, but the replay may have caused that"


class Outputs:
    def __init__(
        self, trial: Trial, findings: Findings, aligned: Aligned, baseline: Baseline
    ) -> None:
        self._trial, self._findings, self._aligned = trial, findings, aligned
        self._plan, self._script = trial.driver.plan, trial.script
        self._repeated = against_recording(self._plan, baseline, trial.first.run, trial.comparison)
        self._texts = Texts(self._plan, baseline, trial.first.run, aligned.run)

    def __iter__(self) -> Iterator[Output]:
        yield from self._peers()
        yield from self._others()

    def _peers(self) -> Iterator[Output]:
        """The recorded connections, each with what the recorded order showed where that holds."""
        trial, script = self._trial, self._script
        before = {one.name: one for one in self._aligned.report.outputs if one.kind is Kind.SOCKET}
        asked_otherwise = chain(trial.added, trial.dropped)
        changed = {script.servers[one.address].address for one in asked_otherwise}
        unblamed = set(changed)
        worst: dict[str, Finding] = {}
        for at, finding in enumerate(self._findings.of):
            if not finding.is_same and (
                (name := script.requests[at].name) not in worst or finding.changes
            ):
                worst[name] = finding
        for one in connections(self._plan):
            if one.number not in script.played:
                continue
            output = before.get(one.name) or self._blank(one)
            if one.role is Role.CLIENT:
                yield self._client(output, worst.get(one.name))
            elif one.address in unblamed:
                unblamed.remove(one.address)
                yield self._judged(output, False, "it gets other requests")
            else:
                yield self._upstream(output, one, one.address in changed)

    def _blank(self, connection: Connection) -> Output:
        decides = self._trial.comparison.decides(Kind.SOCKET, connection.role)
        size = self._plan.objects[connection.number].output_size
        return Output(Kind.SOCKET, connection.name, None, decides, size, role=connection.role)

    def _client(self, output: Output, worst: Finding | None) -> Output:
        if worst and worst.changes:
            return self._judged(output, False, "some of its answers differ")
        if self._aligned.sound and not output.difference and not (worst and output.same):
            return output
        if worst:
            return self._judged(output, None, worst.reason)
        return self._judged(output, True, _NOISE)

    def _upstream(self, output: Output, connection: Connection, is_changed: bool) -> Output:
        if self._aligned.sound and (output.same or not output.difference or is_changed):
            return output
        server = self._script.servers[self._script.called[connection.number]]
        if server.mute and not output.same and server.key in self._untold:
            return self._judged(output, None, _UNREPEATED)
        return self._judged(output, True, _SAME_REQUESTS)

    @cached_property
    def _untold(self) -> set[str]:
        """The servers that only listen, and to which the control says less than was recorded."""
        told: Counter[str] = Counter()
        for one in self._trial.first.questions.asked:
            told[one.address] += one.question.size
        return {
            key
            for key, server in self._script.servers.items()
            if not is_as_much(
                told[key], sum(self._plan.objects[one].output_size for one in server.objects)
            )
        }

    def _judged(self, output: Output, same: bool | None, note: str | None) -> Output:
        holds = not self._findings.excused and (self._aligned.sound or output.role is Role.UPSTREAM)
        if same is False and output.same is False and holds:
            return output
        return replace(output, same=same, note=note, difference=None, exchange=None)

    def _others(self) -> Iterator[Output]:
        trial, plan, script = self._trial, self._plan, self._script
        played = {plan.objects[number].name for number in script.played}
        steady = trial.side_outputs()
        judged: set[Key] = set()
        for output in self._aligned.report.outputs:
            if output.kind is Kind.SOCKET and (
                output.name in played
                or any(one.is_at(output.name) for one in script.servers.values())
            ):
                continue
            judged.add(key := (output.kind, output.name))
            yield self._other(output, steady.get(key)) if output.decides else output
        for key, output in (self._repeated | steady).items():
            if key in judged:
                continue
            if key in steady and not output.same:
                yield _in_doubt(output) if trial.unsure else output
            elif output.recorded_size is None or self._aligned.sound or self._is_repeated(key):
                yield from [output] if key in steady else []
            elif not self._aligned.report.outputs:
                yield _in_doubt(output, _UNREPEATED)

    def _other(self, aligned: Output, steady: Output | None) -> Output:
        key = aligned.kind, aligned.name
        repeated = self._repeated.get(key)
        sound = self._aligned.sound or (not self._aligned.crossed and aligned.same is False)
        if sound and (aligned.same or not steady or (repeated and repeated.same)):
            return aligned
        if steady and not steady.same:
            is_new = steady.recorded_size is None and steady.kind is Kind.SOCKET
            return _in_doubt(steady) if self._trial.unsure and not is_new else steady
        if steady and self._is_repeated(key) and not (sound and self._texts.has_new_words(key)):
            return steady if aligned.same else replace(steady, note=_NOISE)
        return aligned if sound or aligned.same else _in_doubt(aligned)

    def _is_repeated(self, key: Key) -> bool:
        output = self._repeated.get(key)
        if not output or output.same:
            return bool(output)
        return self._texts.is_repeated(key, self._findings.lost)


def _in_doubt(output: Output, note: str = _IN_DOUBT) -> Output:
    return replace(output, same=None, note=note, difference=None, exchange=None)
