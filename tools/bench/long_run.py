"""Records a server under load for a long time, then replays it. `make long-run` runs this.

It fails if the memory of the recorder and the server grows, or if the replay is not identical.
"""

import argparse
import json
import sys
import time
from pathlib import Path

from overdub.explorer.model.report import Verdict
from overdub.logfmt import OverdubError
from overdub.tools.bench import loads, memory, processes, recordings, servers
from overdub.tools.bench.processes import Failure, Job
from overdub.tools.render import wording
from overdub.tools.render.status import INCONCLUSIVE

_ALLOWED_GROWTH = 2_000_000
"""Bytes, from the first fifth of the run to the last. Rings are still filling in the first."""
_REPLAY_PATIENCE = 10
"""Times the length of the recording."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=2000, help="requests a second")
    options = parser.parse_args()
    if options.seconds < 5 or options.rate < 1:
        parser.error("it needs at least 5 seconds, and 1 request in each")
    try:
        processes.require(["nginx"])
        with processes.scratch() as folder:
            _record(folder, options.seconds, options.rate)
            _replay(folder, options.seconds)
    except OverdubError as error:
        print(f"long run: {error}", file=sys.stderr)
        return 1
    return 0


def _record(folder: Path, seconds: int, rate: int) -> None:
    """Each second has new connections, and each request a user agent of its own."""
    port = servers.free_port()
    samples: list[int] = []
    nginx = servers.nginx(folder, port, workers=2, log_format=servers.VERBOSE)
    with servers.serving(recordings.recorded(nginx), folder, port) as job:
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            loads.browse(port, [f"agent-{len(samples)}-{number}" for number in range(rate)])
            samples.append(memory.held(job))
            time.sleep(max(0, began + int(elapsed) + 1 - time.monotonic()))
    recording = recordings.check(folder, len(samples) * rate)
    fifth = max(1, len(samples) // 5)
    early, late = max(samples[:fifth]), max(samples[-fifth:])
    print(
        f"recorded {len(samples) * rate:,} requests in {seconds} s:",
        f"{recording.event_count:,} events, {wording.size(recording.log_size)} of log",
    )
    print(f"recorder and server: {wording.size(early)} at first, {wording.size(late)} at last")
    if late - early > _ALLOWED_GROWTH:
        raise Failure("their memory grew")


def _replay(folder: Path, seconds: int) -> None:
    limit = str(processes.TIME_LIMIT + _REPLAY_PATIENCE * seconds)
    options = ["--json", "report.json", "--export", "export", "--timeout", limit]
    with processes.start(["overdub", "replay", recordings.NAME, *options], folder) as job:
        peak = _watch(job)
    report = json.loads((folder / "report.json").read_text())
    print(f"replay: {report['verdict']} in {report['seconds']:.0f} s, {wording.size(peak)} at most")
    if report["verdict"] != Verdict.IDENTICAL:
        raise Failure(f"the replay is not identical: {report.get('reason')}")
    log = folder / "access.log"
    if (folder / "export" / log.relative_to("/")).read_bytes() != log.read_bytes():
        raise Failure("the replay wrote another access log")


def _watch(job: Job) -> int:
    peak = 0
    while job.process.poll() is None:
        peak = max(peak, memory.held(job))
        time.sleep(0.2)
    if job.process.returncode not in (0, INCONCLUSIVE):
        raise job.failure(f"exited with status {job.process.returncode}")
    return peak


if __name__ == "__main__":
    sys.exit(main())
