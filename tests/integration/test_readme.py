"""The README's example works as it is pasted."""

import os
import re
import socket
import subprocess
from pathlib import Path

from harness import installed

ROOT = Path(__file__).parents[2]


def test_example_logs_after_the_fact(tmp_path):
    for program in ("nginx", "curl"):
        installed(program)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    example = re.search(r"```sh\n(make &&.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    result = subprocess.run(
        ["bash", "-c", example.replace("8642", str(port))],
        cwd=ROOT,
        env={**os.environ, "TMPDIR": str(tmp_path), "NO_INSTALL": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert "hello\n200\n200 the culprit\n" in result.stdout, result.stderr
    assert "same-output" in result.stderr
    assert result.returncode == 1, "diff finds the recordings different"
