"""Answers several replayers in one thread, so that each computes while another is answered."""

import select
from collections.abc import Iterator, Sequence

from overdub.abi.control import Ending
from overdub.explorer.engine.conversation import Conversation, End
from overdub.explorer.engine.watch import INTERVAL
from overdub.explorer.model.errors import Inconclusive


def serve_together(conversations: Sequence[Conversation]) -> Iterator[tuple[int, End]]:
    """Yield the index and the end of each run as it ends, for the caller to close its sandbox.

    The earlier ones matter more. The watch follows the first that is left, and if it objects,
    the last has to go.
    """
    running = {one.sandbox.control.fileno(): at for at, one in enumerate(conversations)}
    sockets = select.poll()
    for fd, at in running.items():
        conversations[at].sandbox.control.settimeout(INTERVAL)
        sockets.register(fd, select.POLLIN)
    while running:
        first = conversations[next(iter(running.values()))]
        fd, end = next(reversed(running)), None
        try:
            first.watch.check(first.control_block)
            for fd, _ in sockets.poll(INTERVAL * 1000):
                conversation = conversations[running[fd]]
                if (message := conversation.receive()) and (end := conversation.answer(message)):
                    break
        except Inconclusive as error:
            end = End(Ending.FAILED, str(error), conversations[running[fd]].control_block.reached)
        if end:
            sockets.unregister(fd)
            yield running.pop(fd), end
