"""Private temporary directories, which are removed even if this process is killed."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from overdub.logfmt.errors import BadInput

# It starts work on a line, or on the end of its input. Unlike shutil.rmtree, these commands cope
# with any depth. After a kill, the sandbox may still be writing for a moment, hence the retries.
_JANITOR = """
trap '' HUP INT TERM
read -r _
for pause in 0 0.1 1 5; do
    rm -rf -- "$0" && exit
    sleep "$pause"
    chmod -R u+rwX -- "$0"
done
"""


@contextmanager
def private_directory(parent: Path | None = None, prefix: str = "overdub-") -> Iterator[Path]:
    """Yield a new directory, which may be filled with anything."""
    try:
        path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
    except OSError as error:
        where = parent or "the temporary directory"
        raise BadInput(f"cannot write in {where}: {error.strerror}") from None
    try:
        janitor = _start_janitor(path)
    except BaseException:
        with suppress(OSError):
            path.rmdir()
        raise
    owner = os.getpid()
    try:
        yield path
    finally:
        if os.getpid() == owner:  # A forked child unwinds too.
            janitor.communicate(b"\n")


def _start_janitor(path: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )
