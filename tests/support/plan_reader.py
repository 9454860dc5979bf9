"""Reads a plan as the replayer would, and checks what plan.h promises of every plan."""

from collections import defaultdict, namedtuple
from tempfile import TemporaryFile

from overdub.abi import plan as abi
from overdub.abi.format import Event, File
from overdub.explorer.plan.plan import build_plan

Step = namedtuple("Step", [*abi.Step.FIELDS, "position", "event", "links"])
Task = namedtuple("Task", abi.PlanTask.FIELDS)
Object = namedtuple("Object", abi.PlanObject.FIELDS)


class PlanFile:
    def __init__(self, recording):
        with TemporaryFile() as file:
            self.plan = build_plan(recording, file.fileno())
            self.data = file.read()
        header = abi.Plan.unpack(self.data)
        self.truncated, self.last_pid = header.truncated, header.last_pid
        self.names = self.data[header.names.offset :][: header.names.count]
        self.tasks = [Task(*fields) for fields in self._array(abi.PlanTask, header.tasks)]
        objects = self._array(abi.PlanObject, header.objects)
        self.objects = [self._named(Object(*fields)) for fields in objects]
        self.keys = self._array(abi.PlanKey, header.keys)
        self.files = [File(*fields) for fields in self._array(File, header.files)]
        self.steps = list(self._steps(header.first_step, header.end_step))
        self.at = {step.position: step for step in self.steps}

        assert [(step.number, step.task, step.event) for step in self.steps] == [
            (event.number, event.task, event.raw) for event in recording
        ]
        self._check_chains()
        self._check_keys()

    def _array(self, kind, section):
        assert section.offset % 8 == 0
        data = self.data[section.offset : section.offset + section.count * kind.SIZE]
        return list(kind.LAYOUT.iter_unpack(data))

    def _named(self, entry):
        name = self.names[entry.name : self.names.index(0, entry.name)]
        return entry._replace(name=name.decode())

    def _steps(self, position, end):
        while position < end:
            step = Step(*abi.Step.LAYOUT.unpack_from(self.data, 8 * position), position, b"", [])
            start = 8 * position + abi.Step.SIZE
            size = Event.unpack(self.data, start).size
            links = self._array(abi.Link, abi.Section(start + size, step.link_count))
            yield step._replace(event=self.data[start : start + size], links=links)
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
        for flag, chain in (
            (abi.StepFlags.INPUT, self.inputs),
            (abi.StepFlags.OUTPUT, self.outputs),
        ):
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
