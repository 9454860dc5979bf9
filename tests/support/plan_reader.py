"""Reads a plan as the replayer would, and checks what plan.h promises of every plan."""

import struct
from collections import defaultdict, namedtuple
from tempfile import TemporaryFile

from overdub.explorer.plan.plan import build_plan

INPUT, OUTPUT, INSIDE = 1, 2, 4

Step = namedtuple(
    "Step",
    "number task next next_input next_output key object second link_count flags family"
    " position event links",
)
Task = namedtuple("Task", "first last step_count parent pid tid ends killed")
Object = namedtuple(
    "Object",
    "kind flags identity address peer created ended first_input first_output name output_size",
)


class PlanFile:
    def __init__(self, recording):
        with TemporaryFile() as file:
            self.plan = build_plan(recording, file.fileno())
            self.data = file.read()
        first, end, _, self.truncated, self.last_pid, *spans = struct.unpack_from(
            "<II8xQH2xI10Q", self.data
        )
        tasks, objects, keys, files, names = zip(spans[::2], spans[1::2], strict=True)
        self.names = self.data[names[0] : sum(names)]
        self.tasks = [Task(*fields) for fields in self._array("<7IH2x", *tasks)]
        self.objects = [self._named(Object(*f)) for f in self._array("<BB2x5I4x3IQ", *objects)]
        self.keys = self._array("<4I", *keys)
        self.files = self._array("<I4xQ16s", *files)
        self.steps = list(self._steps(first, end))
        self.at = {step.position: step for step in self.steps}

        assert [(step.number, step.task, step.event) for step in self.steps] == [
            (event.number, event.task, event.raw) for event in recording
        ]
        self._check_chains()
        self._check_keys()

    def _array(self, layout, offset, count):
        assert offset % 8 == 0
        data = self.data[offset : offset + count * struct.calcsize(layout)]
        return list(struct.iter_unpack(layout, data))

    def _named(self, entry):
        name = self.names[entry.name : self.names.index(0, entry.name)]
        return entry._replace(name=name.decode())

    def _steps(self, position, end):
        while position < end:
            *fields, size = struct.unpack_from("<9I2HI", self.data, 8 * position)
            start = 8 * position + 40
            links = self._array("<II", start + size, fields[8])
            yield Step(*fields, position, self.data[start : start + size], links)
            position = (start + size) // 8 + len(links)
        assert position == end

    def chain(self, position, field):
        steps = []
        while position:
            steps.append(self.at[position])
            position = getattr(steps[-1], field)
        return steps

    def inputs(self, number):
        return [step.number for step in self.chain(self.objects[number].first_input, "next_input")]

    def outputs(self, number):
        first = self.objects[number].first_output
        return [step.number for step in self.chain(first, "next_output")]

    def _check_chains(self):
        by_task = defaultdict(list)
        for step in self.steps:
            by_task[step.task].append(step)
        for number, task in enumerate(self.tasks):
            steps = by_task[number]
            assert self.chain(task.first, "next") == steps
            assert (task.step_count, task.last) == (len(steps), steps[-1].position if steps else 0)
        for flag, chain in ((INPUT, self.inputs), (OUTPUT, self.outputs)):
            chained = sorted(step for number in range(len(self.objects)) for step in chain(number))
            assert chained == [step.number for step in self.steps if step.flags & flag]

    def _check_keys(self):
        positions = defaultdict(list)
        for step in self.steps:
            positions[step.key].append(step.position)
        size = len(self.keys)
        assert size.bit_count() == 1
        assert 2 * len(positions) == 2 * sum(1 for key, *_ in self.keys if key) < size
        for key, found in positions.items():
            assert find_key(self.keys.__getitem__, size, key) == (len(found), found[0], found[-1])


def find_key(slot_at, size, key):
    """The count, first step and last step of a key."""
    index = key
    while (slot := slot_at(index % size))[0] not in (key, 0):
        index += 1
    return slot[1:] if slot[0] else None
