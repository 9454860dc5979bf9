"""Adds a recording to tests/stored: `python tests/support/store_sample.py version-3`.

Do this once for each new version of the format, and never replace an earlier one.
"""

import subprocess
import sys
from pathlib import Path

import frames
from harness import PROGRAMS

from overdub.abi.format import Facts
from overdub.logfmt import Recording, pack
from overdub.tools.recording.recorder import Request, drain_command

STORED = Path(__file__).absolute().parents[1] / "stored"

# In namespaces of its own, the run sees none of this machine's names, files or ports.
SCRIPT = """
set -e
mount -t tmpfs sample /mnt && cd /mnt && hostname sample
ip link set lo up
gcc -O1 -static -nostdlib -fno-stack-protector -D_GNU_SOURCE -s "$0" -o sample
echo 'from a file' > data && ln -s data link
truncate -s 256K holes && echo 'among holes.' >> holes
mount -t tmpfs sample /etc
echo 'from stdin' | env -i GREETING=hello "$@"
"""


def main(name):
    path = STORED / name
    recorder = drain_command(Request(["./sample", "two words"], recorder="user"), path)
    unshare = ["unshare", "--map-root-user", "--mount", "--uts", "--net", "--pid", "--fork"]
    words = ["--mount-proc", "sh", "-c", SCRIPT, PROGRAMS / "sample.c", *recorder]
    run = subprocess.run([*unshare, *words], stdout=subprocess.PIPE)
    assert run.returncode == 7
    path.with_suffix(".stdout").write_bytes(run.stdout)
    forget_processor(path / "log")
    pack(Recording(path), path.with_suffix(".overdub"))


def forget_processor(log):
    """The program never asks cpuid, so a table without features lets it replay anywhere."""
    first, *rest = frames.split(log.read_bytes())
    facts = Facts.unpack(first.body).replace(xcr0=0, cpuid_count=0, cpuid=())
    log.write_bytes(frames.join([first._replace(body=facts.pack()), *rest]))


if __name__ == "__main__":
    main(sys.argv[1])
