"""Finds a duration that the candidate gives on another scale.

One that is measured within an exchange is 0 in every steady replay. So both programs are run once
more, with a clock that moves each time that it is read. A logger's added reads lengthen a duration
there, but not as a wrong unit does.
"""

from collections.abc import Iterator, Set

from overdub.explorer.steady.likeness import first_other_number
from overdub.explorer.steady.noise import place
from overdub.explorer.steady.peers import Setting
from overdub.explorer.steady.performance import perform
from overdub.explorer.steady.replies import compare_replies
from overdub.explorer.steady.trial import Trial

_OTHER_SCALE = 50


def rescaled(trial: Trial, durations: Set[tuple[str, str]]) -> Iterator[str]:
    """`durations` has the route and the field of each."""
    old, new = (
        perform(trial.driver, trial.script, program, Setting(ticking=True)).replies
        for program in (trial.original, trial.mutation)
    )
    routes = {route for route, _ in durations}
    for request, was, now in zip(trial.script.requests, old, new, strict=True):
        if (route := request.route) not in routes:
            continue
        for path, *values in compare_replies(was, now, trial.comparison).changes:
            pair = first_other_number(*values) if (route, place(path)) in durations else None
            # Whole seconds may go from 0 to 1 by one more read.
            if pair and max(pair) > _OTHER_SCALE * (min(pair) or 1):
                yield f"{route}: {path} is a duration on another scale, {pair[1]:g} for {pair[0]:g}"
                return
