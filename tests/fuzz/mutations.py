"""Changes inputs at random, in ways that get past their checksums and their outermost checks."""

import struct
from dataclasses import dataclass, replace

import frames
from synthetic import CALLS

from overdub.abi import format as abi
from overdub.abi.format import FrameType

EVENT, ITEM = abi.Event.LAYOUT, abi.Item.LAYOUT
EDGES = [0, 1, 2, 7, 8, 9, 16, 63, 64, 127, 128, 255, 256, 1023, 4095, 4096]
EDGES += [2**bits + step for bits in (15, 16, 22, 31, 32, 47, 56, 63, 64) for step in (-2, -1, 0)]
ITEM_SIZES = [0, 1, 2, 4, 8, 12, 16, 24, 28, 40, 56, 110, 128]


def number(chance):
    """Mostly a small one, which may be a descriptor, a task or a file."""
    return chance.randrange(12) if chance.random() < 0.6 else chance.choice(EDGES) % 2**64


def signed(word):
    return word - (word >> 63 << 64)


def scramble(chance, data, places=None):
    """Change one thing in `data`. `places` are spans that deserve most of the changes."""
    if not data:
        return chance.randbytes(chance.choice(ITEM_SIZES))
    start, size = chance.choice(places) if places else (0, len(data))
    at, width = start + chance.randrange(size), chance.choice([1, 2, 4, 4, 8, 8])
    aligned = at - at % width
    old = int.from_bytes(data[aligned : aligned + width], "little")
    match chance.randrange(16):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + width :]
        case 2:
            return data[:at] + chance.randbytes(width) + data[at:]
        case 3 | 4 | 5:
            new = old ^ 1 << chance.randrange(8 * width)
        case 6 | 7 | 8:
            new = old + chance.randint(-8, 8)
        case _:
            new = number(chance)
    value = (new % 256**width).to_bytes(width, "little")
    return (data[:aligned] + value + data[aligned + width :])[: len(data)]


@dataclass(frozen=True)
class Event:
    task: int
    kind: int
    code: int
    result: int
    delay: int
    args: tuple
    items: tuple
    """Each is a type, a slot and bytes."""

    @classmethod
    def all_in(cls, task, stream):
        at = 0
        while at + EVENT.size <= len(stream):
            size, kind, count, code, result, delay = EVENT.unpack_from(stream, at)
            args = struct.unpack_from(f"<{count}Q", stream, at + EVENT.size)
            items, end, at = [], at + size, at + EVENT.size + 8 * count
            while at < end:
                item_type, slot, length = ITEM.unpack_from(stream, at)
                items.append((item_type, slot, stream[at + ITEM.size :][:length]))
                at += ITEM.size + (length + 7 & ~7)
            yield cls(task, kind, code, result % 2**64, delay, args, tuple(items))

    def frame(self):
        """One event to a frame, so that a read past its end is a read past an allocation."""
        body = struct.pack(f"<{len(self.args)}Q", *self.args)
        for item_type, slot, data in self.items:
            body += ITEM.pack(item_type, slot, len(data)) + data + bytes(-len(data) % 8)
        fields = self.kind, len(self.args), self.code, signed(self.result), self.delay
        header = EVENT.pack(EVENT.size + len(body), *fields)
        return frames.Frame(FrameType.EVENTS, self.task, header + body)


def parts_of(log):
    """Return a log as a list of frames that hold no events, and of events."""
    streams, others = {}, []
    for frame in frames.split(log):
        if frame.type == FrameType.EVENTS:
            streams[frame.task] = streams.get(frame.task, b"") + frame.body
        else:
            others.append(frame)
    events = [event for task, data in streams.items() for event in Event.all_in(task, data)]
    return [*others[:-1], *events, others[-1]]


def log_of(parts):
    return frames.join(part.frame() if isinstance(part, Event) else part for part in parts)


def change_log(chance, parts):
    parts, at = list(parts), chance.randrange(len(parts))
    part = parts[at]
    match chance.randrange(12):
        case 0 if len(parts) > 1:
            del parts[at]
        case 1:
            parts.insert(chance.randrange(len(parts)), part)
        case _ if not isinstance(part, Event):
            parts[at] = part._replace(body=scramble(chance, part.body))
        case 2:
            parts[at] = part.frame()._replace(body=scramble(chance, part.frame().body))
        case 3 | 4 | 5 | 6:
            parts.insert(at + 1, _new_call(chance, part.task))
        case _:
            parts[at] = _change_event(chance, part)
    return parts


def _new_item(chance):
    size = chance.choice(ITEM_SIZES)
    words = (struct.pack("<I", number(chance) % 2**32) for _ in range(size // 4 + 1))
    item_type = chance.choice([2, 2, 2, 3, 3, 3, 7, 8, 9, chance.randrange(22)])
    return item_type, chance.choice([0, 0, 1, 1, 2, 3, 8, 9]), b"".join(words)[:size]


def _new_call(chance, task):
    code = chance.choice([*CALLS.values(), *chance.sample(range(470), 20)])
    args = tuple(number(chance) for _ in range(6))
    items = tuple(_new_item(chance) for _ in range(chance.randrange(3)))
    return Event(task, 1, code, number(chance), chance.randrange(1000), args, items)


def _change_event(chance, event):
    args, items = list(event.args), list(event.items)
    match chance.randrange(10):
        case 0:
            return replace(event, result=number(chance))
        case 1:
            return replace(event, delay=number(chance))
        case 2:
            return replace(event, task=chance.randrange(1, 5))
        case 3:
            return replace(event, kind=chance.randint(1, 4), code=_new_call(chance, 0).code)
        case 4 | 5 if args:
            args[chance.randrange(len(args))] = number(chance)
            del args[chance.randrange(30) :]
        case 6 | 7 | 8 if items:
            # It goes last, where a read past its end is noticed.
            item_type, slot, data = items.pop(chance.randrange(len(items)))
            items += [(item_type, slot, scramble(chance, data))] * (chance.random() < 0.8)
        case _:
            items.append(_new_item(chance))
    return replace(event, args=tuple(args), items=tuple(items))
