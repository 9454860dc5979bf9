"""The outputs of a parallel recording, which its log holds since no exact replay can make them."""

from collections import Counter
from collections.abc import Container
from pathlib import Path

from overdub.abi.control import Spooled
from overdub.explorer.engine.spool import Spool
from overdub.explorer.model.errors import Inconclusive
from overdub.explorer.plan.plan import Plan

_RECORD = Spooled.layout_of("object", "size", "offset", "input")


def transcribe(plan: Plan, objects: Container[int], path: Path) -> Spool:
    """Write the spool that an exact replay would leave for `objects`."""
    sizes: Counter[int] = Counter()
    with path.open("xb") as file:
        for number, position, before, data in plan.writes():
            if number not in objects:
                continue
            if data is None:
                reason = f"the recording lacks what was written to {plan.objects[number].name}"
                raise Inconclusive(reason, plan.event_number(position))
            header = _RECORD.pack(number, len(data), sizes[number], before)
            file.write(header + data + bytes(-len(data) % 8))
            sizes[number] += len(data)
    return Spool(path)
