"""Answers the requests of the commands in gdb_commands.py, each in a line of text."""

from overdub.abi.debug import MAX_MARKS
from overdub.explorer.travel.wire import Moment
from overdub.logfmt import BadInput, Recording
from overdub.tools.gdb.inferior import Inferior
from overdub.tools.render import wording


def answer(inferior: Inferior, recording: Recording, request: str) -> str:
    """A move answers with the thread that runs there. Raises BadInput with words for the user."""
    timeline = inferior.timeline
    notes = timeline.notes
    verb, *words = request.split()
    numbers = [int(word) for word in words]
    match verb, numbers:
        case "take", addresses:
            if len(addresses) > MAX_MARKS // 2:
                raise BadInput(f"history can be taken at {MAX_MARKS // 2} addresses at most")
            notes.addresses = set(addresses)
            return ""
        case "clear", []:
            notes.addresses.clear()
            notes.forget()
            return ""
        case "count", []:
            return str(len(notes))
        case "moment", []:
            return " ".join(map(str, timeline.recorded_moment))
        case "when", []:
            index = notes.index(timeline.recorded_moment)
            place = "" if index is None else f", at checkpoint {index}"
            return f"After event {timeline.halt.event - 1}{place}."
        case "memory", []:
            forks = wording.count(len(timeline.checkpoints), "fork")
            return f"{forks} of the replay: {wording.size(timeline.checkpoints.weigh())}"
        case "goto", [index]:
            if not 0 <= index < len(notes):
                raise BadInput(f"The checkpoints are 0 to {len(notes) - 1}.")
            inferior.jump(notes[index])
        case "return", [tick, pc] if Moment(tick, pc) >= timeline.begin:
            inferior.jump(Moment(tick, pc))
        case "present", []:
            inferior.jump(inferior.present)
        case "event", [event]:
            if not 0 <= event < recording.event_count:
                raise BadInput(f"The events are 0 to {recording.event_count - 1}.")
            inferior.jump_to_event(event)
        case _:
            raise BadInput(f"There is no request {request!r}.")
    return str(inferior.hit.thread)
