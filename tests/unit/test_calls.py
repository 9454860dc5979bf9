"""The system calls that overdub makes itself, since some builds of Python lack them."""

import errno
import os
import re
import select
import subprocess
from pathlib import Path

import pytest

from overdub.explorer.host import calls

ROOT = Path(__file__).parents[2]
ABSENT = re.compile(
    r"\bos\.(memfd_create|copy_file_range|pidfd_open|getrandom|MFD_|RWF_)"
    r"|\bfcntl\.F_(ADD_SEALS|GET_SEALS|SEAL_|OFD_)|\bsignal\.pidfd_send_signal"
)


def test_nothing_uses_what_a_python_for_an_old_glibc_lacks():
    sources = [
        path for top in ("explorer", "logfmt", "tools") for path in ROOT.glob(f"{top}/**/*.py")
    ]
    assert sources and [path for path in sources if ABSENT.search(path.read_text())] == []


def test_memfd_is_not_inherited_and_can_be_kept_from_shrinking():
    with open(calls.memfd_create("test", sealable=True), "wb") as file:
        assert not os.get_inheritable(file.fileno())
        file.truncate(10)
        calls.forbid_shrinking(file.fileno())
        file.truncate(20)
        with pytest.raises(PermissionError):
            file.truncate(5)


def test_copy_starts_at_an_offset_beyond_32_bits():
    far = 5 << 30
    with open(calls.memfd_create("a"), "wb") as source, open(calls.memfd_create("b"), "rb") as copy:
        os.pwrite(source.fileno(), b"far away", far)
        assert calls.copy_file_range(source.fileno(), copy.fileno(), 1 << 32, far + 4) == 4
        assert os.pread(copy.fileno(), 10, 0) == b"away"


def test_pidfd_is_readable_once_the_process_has_ended():
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
        open(calls.pidfd_open(process.pid), "rb") as pidfd,
    ):
        assert not select.select([pidfd], [], [], 0)[0]
        process.stdin.close()
        assert select.select([pidfd], [], [], 60)[0]


def test_failure_is_an_os_error():
    with pytest.raises(OSError) as raised:
        calls.copy_file_range(-1, -1, 1, 0)
    assert raised.value.errno == errno.EBADF
