"""Runs `overdub serve` for a test, with a small shell script to explore."""

import contextlib
import io
import os
import re
import subprocess
import tarfile

import httpx
from harness import OVERDUB, PATIENCE, Studio, wait_until

from overdub.explorer.host.usage import process_tree

TOKEN = "token-for-tests"
GREETER = 'while read -r name; do echo "hello, $name"; done\n'
USUAL = ("--jobs", "1", "--max-upload", "20M", "--max-disk", "200M")
SPIN = "while :; do :; done\n"


class Service:
    def __init__(self, folder, *options, token=TOKEN):
        self.folder, self.options, self.token = folder, options, token
        self.data = folder / "data"

    def start(self):
        log = self.folder / "service.log"
        environment = os.environ | {"OVERDUB_TOKEN": self.token, "XDG_DATA_HOME": str(self.folder)}
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [OVERDUB, "serve", "--port", "0", "--data", self.data, *self.options],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stderr=output,
            )
        wait_until(lambda: "data:" in log.read_text() or self.process.poll() is not None)
        self.url = re.search(r"http://\S+", log.read_text())[0]
        headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx.Client(
            base_url=f"{self.url}api", headers=headers, timeout=2 * PATIENCE, trust_env=False
        )

    def stop(self):
        self.api.close()
        self.process.terminate()
        self.process.wait(PATIENCE)

    def get(self, route, **parameters):
        answer = self.api.get(route, params=parameters)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def submit(self, kind, **request):
        """Start a job, and return its route."""
        answer = self.api.post(kind, json=request)
        assert answer.status_code == 202, answer.text
        return f"{kind}/{answer.json()['id']}"

    def explore(self, script, **request):
        """Start the greeter's replay with another script in its place."""
        changed = self.folder / f"changed-{abs(hash(script))}.sh"
        changed.write_text(script)
        usual = {"recording": "greeter", "swap": [f"job.sh={changed}"], "index": False}
        return self.submit("explorations", **usual | request)

    def ended(self, route):
        return self.get(route, wait=PATIENCE)

    def await_stage(self, route, stage):
        wait_until(lambda: (self.get(route)["progress"] or {}).get("stage") == stage)

    def descendants(self):
        """Parents come first, so a runner is before what it has started."""
        return list(process_tree(self.process.pid))[1:]


@contextlib.contextmanager
def serving(folder, *options):
    """The store has "greeter", a recording of job.sh."""
    studio = Studio(folder)
    studio.write("job.sh", GREETER)
    (folder / "overdub").mkdir()
    studio.record("sh", "job.sh", stdin="a\nb\nc\n").path.rename(folder / "overdub/greeter")
    service = Service(folder, *USUAL, *options)
    service.start()
    try:
        yield service
    finally:
        service.stop()
        print((folder / "service.log").read_text())


def archive(*members, level=9):
    """Each member is a name, a type, and its contents or its target."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=level) as tar:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4755
            data = text.encode() if kind == tarfile.REGTYPE else b""
            member.size, member.linkname = len(data), "" if data else text
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
