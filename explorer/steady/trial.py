"""Runs the original and the candidate side by side, until they differ only by the change.

A question with no answer gets an error, and a client that waits in vain moves the clock. Either
may disturb the exchanges that follow, so both programs are then run again without that exchange.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from overdub.abi.control import Surplus
from overdub.explorer.compare.answers import Compared
from overdub.explorer.engine.driver import Driver
from overdub.explorer.engine.spool import Guess
from overdub.explorer.model.masking import mask_request
from overdub.explorer.model.options import Comparison
from overdub.explorer.model.report import Kind, Output, Role
from overdub.explorer.protocols.fields import FieldChange, bytes_of
from overdub.explorer.protocols.question import Question
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.steady.chance import Renaming
from overdub.explorer.steady.control_answers import BACKGROUND, Asking, askings
from overdub.explorer.steady.other_ids import OtherIds
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import Performance, perform
from overdub.explorer.steady.replies import compare_replies
from overdub.explorer.steady.script import Script
from overdub.explorer.steady.side_outputs import Key, between_runs, decisive_texts
from overdub.explorer.steady.store import Stored

_ROUNDS = 4
_UNTRIED = "it was left out, as others of its route asked what the recording does not answer"


class Trouble(NamedTuple):
    """Something after which the two runs may part for no fault of the change."""

    latest: int
    exchange: int
    reason: str
    miss: Asking | None = None
    timeout: bool = False


@dataclass
class Trial:
    driver: Driver
    script: Script
    original: Mutation
    mutation: Mutation
    comparison: Comparison
    forward: Mapping[str, str]
    first: Performance
    """The original's run with every exchange."""
    rehearsed: Performance | None
    """The candidate's against that, if it has been made and not yet used."""
    control: Performance = field(init=False)
    candidate: Performance = field(init=False)
    other_ids: OtherIds = field(init=False)
    undecided: dict[int, str] = field(default_factory=dict)
    late: dict[int, list[FieldChange]] = field(default_factory=dict)
    """The exchanges that only the candidate left unanswered."""
    added: Stored[Asking] = field(init=False)
    dropped: Stored[Asking] = field(init=False)
    unsure: Trouble | None = None
    """The first trouble in the last round, if it may have disturbed anything."""

    def __post_init__(self) -> None:
        self.added, self.dropped = askings(self.script.store), askings(self.script.store)
        self.control, setting, retimed = self.first, Setting(), False
        for left in reversed(range(1 if self.forward else _ROUNDS)):
            control = self.control
            asked, times = control.questions.asked, control.times
            played = replace(setting, control=asked, not_before=times, forward=self.forward)
            self._run_candidate(played, setting)
            troubles = self._troubles()
            if left and not retimed and self._lags(troubles) and (troubles or self._differs(())):
                setting, retimed = replace(setting, not_before=self.candidate.times), True
            elif self._settle(troubles, final=not left):
                break
            else:
                setting = replace(setting, omitted={*self.undecided, *self.late})
            self.control = perform(self.driver, self.script, self.original, setting)
        questions, skipped = self.candidate.questions, {*self.undecided, *self.late}
        self.added.extend(questions.added)
        self.dropped.extend(one for one in questions.dropped if self._counts(one.exchange, skipped))

    def _run_candidate(self, setting: Setting, of_control: Setting) -> None:
        """If it has other ids than the control, find out which of those are random."""
        self.candidate = self.rehearsed or perform(self.driver, self.script, self.mutation, setting)
        self.rehearsed = None
        self.other_ids = OtherIds(
            self.driver, self.script, self.original, self.comparison, self.control, of_control
        )
        if not self.other_ids.are_in(self.candidate):
            return
        ids = self.other_ids.random
        if ids and self.candidate.questions.missed and not self.forward:
            setting = replace(setting, random_ids=ids)
            self.candidate = perform(self.driver, self.script, self.mutation, setting)
        else:
            self.candidate.questions.renaming = Renaming(ids)

    def side_outputs(self) -> dict[Key, Output]:
        """The control's with the candidate's, but for the names of random ids."""
        old, new, renaming = self.control.run, self.candidate.run, self.candidate.questions.renaming
        outputs = between_runs(self.driver.plan, old, new, self.comparison)
        if not renaming.is_possible or not any(one.difference for one in outputs.values()):
            return outputs
        # Unless it is about a mask, a note tells of a further difference, such as a file's mode.
        unmasked = replace(self.comparison, show_secrets=True)
        plain = between_runs(self.driver.plan, old, new, unmasked)
        for key, was, now in decisive_texts(self.driver.plan, old, new, self.comparison):
            if plain[key].difference and not plain[key].note and renaming.accept([was], [now]):
                outputs[key] = replace(plain[key], same=True, difference=None)
        return outputs

    def compared(self, exchange: int) -> Compared:
        """The control's answer with the candidate's, but for the names of random ids."""
        old, new = self.control.replies[exchange], self.candidate.replies[exchange]
        found = compare_replies(old, new, self.comparison)
        return found._replace(changes=[one for one in found.changes if not self._renames(one)])

    def named(self, question: Question) -> str:
        """For a sentence, in which a credential could no longer be told from other words."""
        return mask_request(question.title, self.comparison.show_secrets)

    def unanswered(self, asking: Asking) -> str:
        return f"the recording has no answer from {asking.address} to {self.named(asking.question)}"

    def _renames(self, change: FieldChange) -> bool:
        _, old, new = change
        accept = self.candidate.questions.renaming.accept
        return bool(old and new and accept([bytes_of(old)], [bytes_of(new)]))

    @property
    def new_guesses(self) -> list[Guess]:
        return [one for one in self.candidate.guesses if one not in self.control.guesses]

    @property
    def surpluses(self) -> list[Surplus]:
        """What the candidate did to processes more often than the control, or less."""
        counts: Counter[tuple[int, int, int]] = Counter()
        for sign, run in ((1, self.candidate.run), (-1, self.control.run)):
            for one in run.results.surpluses:
                counts[one.kind, one.what, one.whom] += sign * one.count
        return [Surplus(*one, count) for one, count in counts.items() if count]

    def unreported_writes(self) -> Iterator[Asking]:
        """Dropped ones that do not decide. The answers after them are not a real server's."""
        for one in () if self.comparison.decides(Kind.SOCKET, Role.UPSTREAM) else self.dropped:
            is_real = self.script.servers[one.address].address in self.forward
            if one.question.writes and not is_real and one.exchange not in self.undecided:
                yield one

    def _counts(self, exchange: int, skipped: set[int]) -> bool:
        sure = not self.unsure or BACKGROUND < exchange < self.unsure.latest
        return sure and exchange not in skipped

    def _troubles(self) -> list[Trouble]:
        control, candidate = self.control, self.candidate
        known = {(one.exchange, one.question) for _, one in control.questions.missed}
        found = [
            Trouble(latest, one.exchange, self.unanswered(one), one)
            for latest, one in candidate.questions.missed
            if (one.exchange, one.question) not in known
        ]
        found += (
            Trouble(latest, BACKGROUND, f"an answer was made up: {guess.text}")
            for guess, latest in candidate.guesses.items()
            if guess.steers and guess not in control.guesses
        )
        found += (
            Trouble(exchange, exchange, "a client waited in vain", timeout=True)
            for exchange in candidate.timeouts
            if exchange not in control.timeouts
        )
        return sorted(found, key=lambda trouble: trouble.latest)

    def _lags(self, troubles: list[Trouble]) -> bool:
        """Whether the candidate took longer, so that a request came later than in the control."""
        limit = troubles[0].latest + 1 if troubles else len(self.first.replies)
        began = zip(self.control.began, self.candidate.began[:limit], strict=False)
        return any(new and new != old for old, new in began)

    def _differs(self, but_for: set[int] | tuple[()], since: int = 0) -> bool:
        old, new = self.control, self.candidate
        return (
            old.run.results.status != new.run.results.status
            or old.run.results.surpluses != new.run.results.surpluses
            or not all(output.same for output in self.side_outputs().values())
            or any(one.exchange not in but_for for one in new.questions.dropped)
            or any(
                at not in but_for
                and (old.replies[at].ending != new.replies[at].ending or self.compared(at).changes)
                for at in range(max(since, 0), len(old.replies))
            )
        )

    def _settle(self, troubles: list[Trouble], final: bool) -> bool:
        """Note what the troubles prove. Returns false if another round can prove more."""
        if not troubles:
            return True
        requests = self.script.requests
        routes = {requests[at].route for at in (*self.undecided, *self.late)}
        shapes = {one.question.shape for one in self.control.questions.asked}
        firm = [
            trouble
            for trouble in troubles
            if trouble.latest == troubles[0].latest
            or (trouble.miss and trouble.miss.question.shape not in shapes)
            or (trouble.exchange != BACKGROUND and requests[trouble.exchange].route in routes)
        ]
        troubled = {trouble.exchange for trouble in firm}
        if len(firm) < len(troubles) or BACKGROUND in troubled or self._differs(troubled):
            if final or troubles[0].exchange == BACKGROUND:
                self.unsure = troubles[0]
            else:
                self._note([trouble for trouble in firm if trouble.exchange != BACKGROUND])
                self._leave_out(routes)
                return False
        self._note(firm)
        return True

    def _note(self, troubles: list[Trouble]) -> None:
        misses = [trouble.miss for trouble in troubles if trouble.miss]
        self.added.extend(one for one in misses if not one.question.session)
        rewritten = Counter((miss.exchange, miss.question.shape) for miss in misses)
        for one in self.candidate.questions.dropped:
            if rewritten[kind := (one.exchange, one.question.shape)] > 0:
                rewritten[kind] -= 1
                self.dropped.append(one)
        for trouble in troubles:
            if (at := trouble.exchange) == BACKGROUND or at in self.undecided:
                continue
            if trouble.timeout:
                old, new = self.control.replies[at], self.candidate.replies[at]
                self.late[at] = list(compare_replies(old, new, self.comparison).changes)
            else:
                self.undecided[at] = trouble.reason

    def _leave_out(self, routes: set[str]) -> None:
        """A program that dies of each error would need a round for each request."""
        if self.control.run.results.status == self.candidate.run.results.status:
            return
        latest = max((at for at, time in enumerate(self.candidate.began) if time), default=0)
        for at in range(latest, len(self.script.requests)):
            if self.script.requests[at].route in routes:
                self.undecided.setdefault(at, _UNTRIED)
