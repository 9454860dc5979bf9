"""A Dask cluster on loopback, whose workers cannot see one of the client's folders."""

import contextlib
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import PATIENCE, free_port, listening, wait_until

DASK = Path(sys.executable).with_name("dask")
# Each worker gets a mount namespace, in which an empty file system covers the hidden folder.
HIDE = ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs - "$0" && exec "$@"']


@dataclass(frozen=True)
class Farm:
    address: str
    hidden: Path
    hire: object
    """Starts another worker."""


@pytest.fixture(scope="session")
def farm(tmp_path_factory):
    from distributed import Client

    folder, hidden = tmp_path_factory.mktemp("farm"), tmp_path_factory.mktemp("hidden")
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "TMPDIR": str(folder)}
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def launch(*command):
            process = subprocess.Popen([*command, *loopback], env=env, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        def hire():
            launch(*HIDE, hidden, DASK, "worker", address, "--nthreads", "1", "--no-nanny")

        launch(DASK, "scheduler", "--port", str(port))
        hire()
        hire()
        wait_until(listening(port))
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, PATIENCE)
        yield Farm(address, hidden, hire)
