"""Shows how a kernel's build is going."""

from collections.abc import Iterator
from contextlib import contextmanager

from overdub.tools.render import terminal
from overdub.tools.vm.build import Progress


@contextmanager
def build_progress() -> Iterator[Progress]:
    """Name each stage on stderr, since it may take minutes, and draw a bar on a terminal."""
    stages: set[str] = set()
    with terminal.progress_bar() as bar:

        def update(stage: str, done: int, total: int) -> None:
            if bar and done:
                bar(stage, done, total)
            elif stage not in stages:
                stages.add(stage)
                terminal.show([[f"overdub: {stage}..."]], stderr=True)

        yield update
