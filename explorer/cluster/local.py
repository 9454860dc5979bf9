"""A Dask cluster on this machine, for the length of a block.

Whoever can talk to Dask can run code as its user, so it listens on loopback alone, and demands a
certificate that is made for the occasion. The workers are plain subprocesses: Dask's own launcher
would import the caller's main module again in each, and change the caller's environment.
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from overdub.explorer.cluster.tasks import Cluster, ClusterError
from overdub.explorer.host.scratch import private_directory

_HOST = "127.0.0.1"
_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    # A worker's death shows at once here, and a slow one should not be taken for dead.
    "distributed.scheduler.worker-ttl": None,
}
_SECURITY = ["tls_ca_file"] + [
    f"tls_{role}_{part}" for role in ("worker", "client") for part in ("key", "cert")
]
_POLL = 0.05
_FAILED_STARTS = 3


@contextmanager
def started(count: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        folder = stack.enter_context(private_directory())
        # They load Dask while this process does.
        crew = [stack.enter_context(closing(_Worker(folder))) for _ in range(count)]

        import dask.config
        from distributed import Client, LocalCluster, Security

        from overdub.explorer.cluster.client import Dask

        security = Security.temporary()  # type: ignore[no-untyped-call]
        with dask.config.set(_SETTINGS | {"temporary-directory": str(folder)}):
            cluster = LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=0,
                host=_HOST,
                dashboard_address=f"{_HOST}:0",
                scheduler_kwargs={"dashboard": False},
                security=security,
                silence_logs=logging.CRITICAL,
            )
        stack.enter_context(cluster)
        client: Any = stack.enter_context(Client(cluster, set_as_default=False))  # type: ignore[no-untyped-call]
        keys = {name: getattr(security, name) for name in _SECURITY}
        for member in crew:
            member.join(json.dumps([cluster.scheduler_address, keys]))
            stack.callback(member.close)

        def health() -> None:
            for member in crew:
                member.check()

        while len(client.nthreads()) < count:
            health()
            time.sleep(_POLL)
        yield Dask(client, count, health)


class _Worker:
    """A worker process, which is replaced when it dies, and which ends when this process does."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._invitation = ""
        self._failures = 0
        self._closed = False
        self._process = self._start()

    def join(self, invitation: str) -> None:
        self._invitation = invitation
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(f"{invitation}\n".encode())

    def check(self) -> None:
        """Replace the process if it has died. Raise ClusterError if none will start."""
        with self._lock:
            if self._closed or self._process.poll() is None:
                return
            if self._failures < _FAILED_STARTS:
                output, _ = self._process.communicate()
                self._failures = 0 if output else self._failures + 1
            if self._failures == _FAILED_STARTS:
                log = (self._folder / "workers.log").read_text(errors="replace").splitlines()
                cause = log[-1] if log else f"exit status {self._process.returncode}"
                raise ClusterError(f"a local worker does not start: {cause}")
            self._process = self._start()
            self.join(self._invitation)

    def close(self) -> None:
        """Its sandboxes die with it, and all its scratch files are in the folder."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self._process.kill()
                self._process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with (self._folder / "workers.log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"TMPDIR": str(self._folder), "PYTHONPATH": path},
                start_new_session=True,
            )


async def _work() -> None:
    import dask.config
    from distributed import Security, Worker

    dask.config.set(_SETTINGS)
    started = os.dup(1)
    os.dup2(2, 1)
    scheduler, keys = json.loads(sys.stdin.readline())
    asyncio.get_running_loop().add_reader(0, os._exit, 0)
    async with Worker(
        scheduler,
        host=_HOST,
        dashboard_address=f"{_HOST}:0",
        nthreads=1,
        memory_limit=0,
        local_directory=os.environ["TMPDIR"],
        security=Security(require_encryption=True, **keys),  # type: ignore[no-untyped-call]
        silence_logs=logging.WARNING,
    ) as worker:
        os.write(started, b"started\n")
        await worker.finished()
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_work())
