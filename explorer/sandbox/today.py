"""What today's file can say about one whose contents the recording does not hold."""

import errno
import os

from overdub.abi.questions import Likeness
from overdub.explorer.sandbox.layers import opened
from overdub.explorer.sandbox.tree import Node, Tree, host_node


def likeness(tree: Tree, path: str, recorded: Node, today: os.stat_result) -> Likeness:
    if (today.st_size, today.st_mtime_ns) == (recorded.size, recorded.mtime):
        return Likeness.AS_FOUND
    is_same_inode = recorded.identity and recorded.identity[1] == today.st_ino
    was_changed_then = recorded.mtime < today.st_mtime_ns <= tree.period[1]
    if is_same_inode and path in tree.changed and was_changed_then:
        return Likeness.AS_LEFT
    return Likeness.OTHER


def read_today(
    tree: Tree, path: str, recorded: Node, offset: int, size: int
) -> tuple[Likeness, int, bytes]:
    """Return what the file is, how long a hole it has at `offset`, and else its bytes there."""
    node = host_node(path)
    if not node or not node.source:
        return Likeness.GONE, 0, b""
    try:
        with opened(node.source, os.O_RDONLY | os.O_NONBLOCK) as file:
            hole = _next_data(file, offset, recorded.size) - offset
            data = b"" if hole else os.pread(file, size, offset)
            # Afterwards, since it may be changing now.
            return likeness(tree, path, recorded, os.fstat(file)), hole, data
    except OSError:
        return Likeness.GONE, 0, b""


def _next_data(file: int, offset: int, end: int) -> int:
    try:
        return os.lseek(file, offset, os.SEEK_DATA)
    except OSError as error:
        if error.errno != errno.ENXIO:
            raise
        return max(offset, end)
