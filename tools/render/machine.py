"""Names the machine that a measurement comes from."""

import os
import re
from pathlib import Path

from overdub.tools.render import wording


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores = wording.count(len(os.sched_getaffinity(0)), "core")
    release = os.uname().release.partition("-")[0]
    return f"{cores} of {model[1] if model else 'an unknown CPU'} with Linux {release}"
