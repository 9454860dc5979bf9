"""A recording laid out for the replayer, as kernel/abi/plan.h describes."""

import errno
import mmap
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import NamedTuple, Self, overload

from overdub.abi.plan import ObjectFlags, ObjectKind
from overdub.abi.plan import Plan as Header
from overdub.explorer.plan._planner import PlanView, write_plan
from overdub.logfmt import BadInput, OverdubError, Recording

Progress = Callable[[int, int], None]
"""Is told how many events are done, and how many there are."""


@dataclass(frozen=True, slots=True)
class PlanObject:
    """An open file description, or one end of a pipe."""

    number: int
    kind: ObjectKind
    flags: ObjectFlags
    name: str
    peer: int
    """The number of the other end, if both are inside the recording; otherwise 0."""
    output_size: int
    asking_size: int = 0
    """The bytes at the end of its output that are netlink queries, which a change may drop."""


class Opening(NamedTuple):
    """The connect or accept of a socket."""

    position: int
    time: int
    local: bytes
    """A sockaddr; for an accepted socket, its listener's."""
    peer: bytes
    listener: int
    """The object that accepted it, or 0."""


class Shift(NamedTuple):
    """Moves the code of a parallel recording that ran at some time: see logfmt/merge.h."""

    start: int
    end: int
    task: int
    seed: int


class Write(NamedTuple):
    """An output of a socket or a stream."""

    object: int
    position: int
    input: int
    """The position of the last input that its task had read, or 0."""
    data: bytes | None
    """None if the recording does not hold it whole."""


class Objects(Sequence[PlanObject]):
    """A plan's objects by number, decoded on demand. Number 0 is no object."""

    def __init__(self, view: PlanView) -> None:
        self._view = view
        self._numbers = range(view.object_count)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> PlanObject: ...
    @overload
    def __getitem__(self, index: slice) -> list[PlanObject]: ...
    def __getitem__(self, index: int | slice) -> PlanObject | list[PlanObject]:
        if isinstance(index, slice):
            return [self[number] for number in self._numbers[index]]
        number = self._numbers[index]
        kind, flags, name, *numbers = self._view.object_fields(number)
        return PlanObject(number, ObjectKind(kind), ObjectFlags(flags), os.fsdecode(name), *numbers)

    def of_kinds(self, *kinds: ObjectKind) -> Iterator[PlanObject]:
        """Those of the given kinds, by number. The others are not decoded."""
        mask = sum(1 << kind for kind in set(kinds))
        return (self[number] for number in self._view.objects_of(mask))


class Plan:
    """The finished plan in `fd`. It maps the file, and so does not need `fd` to stay open."""

    def __init__(self, recording: Recording, fd: int) -> None:
        self._recording = recording
        self._mapping = mmap.mmap(fd, 0, access=mmap.ACCESS_READ)
        self._view = PlanView(self._mapping)
        self.step_count = self._view.step_count
        self.truncated = self._view.truncated
        self.objects = Objects(self._view)
        self.request_counts: dict[int, int] = {}
        """By the number of a client's socket, for those that were counted ahead."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._mapping.close()

    @property
    def stops_threads(self) -> bool:
        """Whether there are forced stops, and several tasks for them to order."""
        header = Header.unpack(self._mapping[: Header.SIZE])
        return header.stop_count > 0 and header.tasks.count > 2

    def pid_of(self, task: int) -> int:
        return self._view.pid_of(task)

    def event_number(self, position: int) -> int:
        """The number that the step's event has in `Recording.events`."""
        return self._view.event_number(position)

    def position_of(self, event: int) -> int:
        """0 if there is no such event. This reads every step before it."""
        return self._view.position_of(event)

    def task_at(self, position: int) -> int:
        return self._view.task_at(position) if position else 0

    def restores(self, position: int) -> bool:
        """Whether the step is part of a snapshot."""
        return self._view.restores(position)

    def time_at(self, position: int) -> int:
        return self._view.time_at(position)

    def created(self, number: int) -> int:
        """The position of the step that made an object."""
        return self._view.created(number)

    def traffic(self, number: int) -> Iterator[tuple[int, int, int, int, bytes | None]]:
        """A socket's inputs and outputs in order, as position, time, task, size and bytes.

        An output has None for its bytes. A size of 0 is the end of that direction, or an error.
        """
        return self._view.traffic(number)

    def object_at(self, position: int) -> PlanObject:
        """The one that the step uses, or writes to."""
        return self.objects[self._view.object_at(position)]

    def writes(self) -> Iterator[Write]:
        """In order. Only a parallel recording holds the bytes of the longer ones."""
        for number, position, before, size, held in self._view.writes():
            data = self.input_at(position) if held is None else held
            yield Write(number, position, before, data if len(data) == size else None)

    def openings(self) -> dict[int, Opening]:
        """By the socket's number. This reads every step."""
        return {number: Opening(*found) for number, found in self._view.openings().items()}

    def input_at(self, position: int) -> bytes:
        """The bytes that the step read. Position 0, which means no step, has none."""
        found = self._view.input_at(position) if position else b""
        if isinstance(found, bytes):
            return found
        file, offset, length = found
        with self._recording.files[file].path.open("rb") as stream:
            stream.seek(offset)
            return stream.read(length)


def build_plan(
    recording: Recording, fd: int, progress: Progress | None = None, shifts: Sequence[Shift] = ()
) -> Plan:
    """Write the plan of `recording` into `fd`, an empty file open for reading and writing.

    Other threads run meanwhile. An exception from `progress` or a signal handler stops the work.
    """
    try:
        with TemporaryFile() as objects, TemporaryFile() as names, TemporaryFile() as keys:
            sections = objects.fileno(), names.fileno(), keys.fileno()
            write_plan(recording.log, fd, *sections, shifts, progress)
        return Plan(recording, fd)
    except OSError as error:
        if error.errno == errno.EOVERFLOW:
            raise BadInput(
                f"{recording.path} is too long to replay: uncompressed, its events pass 32 GB"
            ) from None
        raise OverdubError(
            f"cannot write the scratch files for replaying {recording.path}: {error.strerror}"
        ) from None


def require_order(recording: Recording) -> None:
    """Raise BadInput unless the recording can be replayed exactly."""
    if recording.facts.parallel:
        raise BadInput(
            f"{recording.path} was recorded with --parallel, so the order of its threads has yet "
            "to be found: save it with `overdub replay REC -o NEW`, and use NEW"
        )
