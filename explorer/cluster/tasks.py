"""What a task and its caller see of each other, wherever the task runs."""

import os
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from overdub.explorer.cluster.blobs import Blob
from overdub.explorer.host.scratch import private_directory
from overdub.logfmt.errors import OverdubError

T = TypeVar("T")
Item = TypeVar("Item")
Listener = Callable[[Any], None]

IN_PROCESS = "local"
"""The worker of a task that ran in its caller's process."""


class ClusterError(OverdubError):
    """The cluster cannot run tasks."""


class WorkerLost(ClusterError):
    """Every worker that took a task died with it."""


class Cancelled(OverdubError):
    """Nobody wants the task's result any more."""

    def __str__(self) -> str:
        return "cancelled"


class Done(NamedTuple, Generic[T]):
    value: T
    worker: str


@dataclass(frozen=True)
class Scratch:
    """A directory that the tasks on one machine share. `Task.folder` finds it."""

    name: str
    """Its path, or on a cluster its name beside the workers' own directories."""


class Task(ABC):
    """The first argument of every task's function."""

    worker: str
    outbox: Path
    """An empty directory, whose contents go to the caller's `into`."""

    @abstractmethod
    def check(self) -> None:
        """Raise Cancelled if the caller has stopped or gone. It is cheap: call it often."""

    @abstractmethod
    def tell(self, message: object) -> None:
        """Send the caller's `listen` something small that can be pickled."""

    def fetch(self, blob: Blob) -> Path:
        """Return where the blob is on this machine. Read it, and do not change it."""
        return blob.path

    def folder(self, scratch: Scratch) -> Path:
        return Path(scratch.name)


class Cluster(ABC):
    """Any thread may call its methods."""

    def ship(self, path: str | os.PathLike[str]) -> Blob:
        """Make a file or a directory available to tasks. It must not change until they end."""
        return Blob(Path(path).absolute())

    @contextmanager
    def scratch(self) -> Iterator[Scratch]:
        with private_directory() as path:
            yield Scratch(str(path))

    @abstractmethod
    def run(
        self,
        function: Callable[..., T],
        *arguments: object,
        listen: Listener | None = None,
        into: Path | None = None,
        stop: threading.Event | None = None,
    ) -> Done[T]:
        """Call `function(task, *arguments)`, which a worker must be able to import, and wait.

        It is called again if its worker dies, so `listen` may hear things twice. Its exception
        is raised here, and so is Cancelled once `stop` is set.
        """

    def map(
        self,
        function: Callable[[Task, Item], T],
        items: Iterable[Item],
        stop: threading.Event | None = None,
    ) -> Generator[tuple[int, Done[T]]]:
        """Run a task for each item, and yield its index and result as each finishes."""
        return self.gather(lambda item, stop: self.run(function, item, stop=stop), items, stop)

    @abstractmethod
    def gather(
        self,
        call: Callable[[Item, threading.Event], T],
        items: Iterable[Item],
        stop: threading.Event | None = None,
    ) -> Generator[tuple[int, T]]:
        """Like `map`, for a `call` that uses `run` itself, as to handle a task's errors.

        The event that it gets is set by `stop`, by an error, and when the generator is closed.
        """


class InProcess(Cluster):
    def run(
        self,
        function: Callable[..., T],
        *arguments: object,
        listen: Listener | None = None,
        into: Path | None = None,
        stop: threading.Event | None = None,
    ) -> Done[T]:
        with private_directory() as outbox:
            task = _OwnTask(outbox, listen, stop)
            task.check()
            value = function(task, *arguments)
            if into:
                move_contents(outbox, into)
        return Done(value, task.worker)

    def gather(
        self,
        call: Callable[[Item, threading.Event], T],
        items: Iterable[Item],
        stop: threading.Event | None = None,
    ) -> Generator[tuple[int, T]]:
        for index, item in enumerate(items):
            yield index, call(item, stop or threading.Event())


def move_contents(source: Path, destination: Path) -> None:
    destination.mkdir(0o700, exist_ok=True)
    for path in source.iterdir():
        shutil.move(path, destination / path.name)


class _OwnTask(Task):
    worker = IN_PROCESS

    def __init__(self, outbox: Path, listen: Listener | None, stop: threading.Event | None) -> None:
        self.outbox, self._listen, self._stop = outbox, listen, stop

    def check(self) -> None:
        if self._stop and self._stop.is_set():
            raise Cancelled

    def tell(self, message: object) -> None:
        if self._listen:
            self._listen(message)
