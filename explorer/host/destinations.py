"""Where a command may put its results, and how a report gets there.

Reports quote the recording, so they are as private as it is.
"""

import errno
import itertools
import os
import re
import stat
import tempfile
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from overdub.explorer.model.options import Swap
from overdub.explorer.model.spans import Bytes
from overdub.logfmt.errors import BadInput
from overdub.logfmt.recording import FILES_NAME, LOG_NAME

_Path = str | os.PathLike[str]

_MAGIC = b"overdub\0"
"""A log begins so, and a pack with its log."""
_REPORT = re.compile(
    rb'\{\n  "verdict": "[a-z-]+",\n  "(events|first_different)": '
    rb'|<\?xml[^>]*>\n<testsuites [^>]*name="overdub validate"'
    rb"|### overdub: [a-z-]+\n"
    rb"|# callgrind format\n"
)
"""How those begin that the commands which take swaps write."""
_REPORT_HEAD = 256
_MAX_LINKS = 40


def check_destinations(
    outputs: Mapping[str, _Path | None], swaps: Iterable[Swap] = (), reports: Container[str] = ()
) -> None:
    """Refuse an output that would replace or enter a recording, a candidate or another output.

    The keys name the outputs in messages. Those in `reports` are single files that are written
    last, so they may join a candidate's directory or an export.
    """
    given = {name: path for name, path in outputs.items() if path is not None}
    candidates = {Path(os.path.realpath(swap.new)) for swap in swaps}
    for name, path in given.items():
        is_harmless = name in reports and _may_give_way(path)
        if harm := _harm(path, candidates, may_enter=is_harmless):
            raise BadInput(f"cannot write {path}: {harm}")
    for (name, path), (other_name, other) in itertools.permutations(given.items(), 2):
        if _collides(path, other, may_enter=name in reports and os.path.isdir(other)):
            raise BadInput(f"{name} and {other_name} cannot write to the same place, {other}")


def check_writable(path: str) -> None:
    """Refuse a path that `write_privately` would fail on."""
    if not os.path.basename(path) or os.path.isdir(path):
        raise BadInput(f"cannot write {path!r}: it is not a file's name")
    try:
        status = _status(path)
        if (fd := _descriptor(path)) is not None:
            os.fstat(fd)
            return
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    folder = os.path.dirname(os.path.realpath(path))
    if not status and not os.path.isdir(folder):
        raise BadInput(f"cannot write {path}: {folder} is not a directory")
    if not os.access(path if status else folder, os.W_OK):
        raise BadInput(f"cannot write {path}: permission denied")
    if status and stat.S_ISREG(status.st_mode) and not _may_restrict(status, folder):
        raise BadInput(f"cannot write {path}: it is another user's, who could read it")


def write_privately(path: str, data: Bytes) -> None:
    """Write a file that only its owner may read, whole or not at all; or write to a stream."""
    try:
        status = _status(path)
        if (fd := _descriptor(path)) is not None:
            # Opened anew, a file behind it would lose what it holds.
            with open(fd, "wb", closefd=False) as stream:
                stream.write(data)
        elif status and not stat.S_ISREG(status.st_mode):
            with open(path, "wb") as stream:
                stream.write(data)
        elif not _replace(os.path.realpath(path), data):
            os.chmod(path, 0o600)
            Path(path).write_bytes(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _replace(path: str, data: Bytes) -> bool:
    """Return False if the file can only be written in place, as one that is a mount point."""
    try:
        fd, staged = tempfile.mkstemp(prefix=".overdub-", dir=os.path.dirname(path))
        try:
            with open(fd, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(fd)
            os.replace(staged, path)
        except BaseException:
            with suppress(OSError):
                os.unlink(staged)
            raise
    except OSError as error:
        if error.errno in (errno.EBUSY, errno.EACCES, errno.EROFS) and os.path.exists(path):
            return False
        raise
    return True


def _may_restrict(status: os.stat_result, folder: str) -> bool:
    if os.geteuid() in (0, status.st_uid):
        return True
    return os.access(folder, os.W_OK) and not os.stat(folder).st_mode & stat.S_ISVTX


def _status(path: _Path) -> os.stat_result | None:
    """Unlike `realpath`, the kernel refuses a link that another user has planted in /tmp."""
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _descriptor(path: _Path) -> int | None:
    """The descriptor of this process that a path such as /dev/stdout stands for."""
    own = re.escape(os.path.realpath("/proc/self/fd"))
    for _ in range(_MAX_LINKS):
        folder, name = os.path.split(path)
        path = os.path.join(os.path.realpath(folder), name)
        if re.fullmatch(rf"{own}/\d{{1,9}}", path):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(os.path.dirname(path), os.readlink(path))
    return None


def _may_give_way(path: _Path) -> bool:
    """Say whether there is nothing at `path`, or only an earlier report."""
    if not os.path.exists(path):
        return True
    return bool(_REPORT.match(_head(path, _REPORT_HEAD)))


def _harm(path: _Path, candidates: Iterable[Path], may_enter: bool) -> str | None:
    real = Path(os.path.realpath(path))
    if _is_log(real):
        return "it already exists, and holds a recording"
    if _descriptor(path) is not None:
        return None
    for folder in real.parents:
        if _is_log(folder / LOG_NAME) and os.path.isdir(folder / FILES_NAME):
            return f"it is inside the recording {folder}"
    for candidate in candidates:
        if real == candidate or _is_same_file(real, candidate):
            return f"it is the candidate {candidate}"
        if candidate in real.parents and not may_enter:
            return f"it is inside the candidate {candidate}"
    return None


def _is_log(path: Path) -> bool:
    return _head(path, len(_MAGIC)) == _MAGIC


def _head(path: _Path, size: int) -> bytes:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(size)
    return b""


def _is_same_file(one: _Path, other: _Path) -> bool:
    return os.path.isfile(one) and os.path.isfile(other) and os.path.samefile(one, other)


def _collides(path: _Path, other: _Path, may_enter: bool) -> bool:
    """Say whether `path` is `other`, or lies in it and may not."""
    descriptors = _descriptor(path), _descriptor(other)
    if None not in descriptors:
        return descriptors[0] == descriptors[1]
    real, top = (Path(os.path.realpath(one)) for one in (path, other))
    return str(real) != os.devnull and (real == top or (top in real.parents and not may_enter))
