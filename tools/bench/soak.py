"""Records a loaded Go service under --last, crashes it, and replays the window: `make soak`.

It fails if disk or memory grow, if the window does not replay to the crash, or if a fixed build
gives anything but the recorded answers and no crash.
"""

import argparse
import http.client
import json
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

from overdub.explorer.model.report import Verdict
from overdub.logfmt import OverdubError, Recording
from overdub.tools.bench import memory, prebuilt, processes, recordings, servers
from overdub.tools.bench.processes import Failure
from overdub.tools.render import wording

_CONNECTIONS = 8
_PANIC = 2
_ALLOWED_GROWTH = 1.1
_PATIENCE = 1200


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800)
    parser.add_argument("--last", type=int, default=60, help="seconds")
    parser.add_argument("--rate", type=int, default=400, help="requests a second")
    options = parser.parse_args()
    if not 0 < 10 * options.last <= options.seconds or options.rate < 1:
        parser.error("it needs 10 periods of --last, and 1 request in each second")
    try:
        processes.require(["go"])
        with processes.scratch() as folder:
            _record(folder, options.seconds, options.last, options.rate)
            _replay(folder)
    except (OverdubError, OSError) as error:
        print(f"soak: {error}", file=sys.stderr)
        return 1
    return 0


def _record(folder: Path, seconds: int, last: int, rate: int) -> None:
    port = servers.free_port()
    command = recordings.last(f"{last}s", servers.go_service(folder, port))
    held, stored = list[int](), list[int]()
    with processes.start(command, folder) as job:
        servers.await_port(job, port)
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            _fetch(port, [f"/{len(held):05}/{number}/" for number in range(rate)])
            held.append(memory.held(job))
            stored.append(_size(folder / recordings.NAME))
            time.sleep(max(0, began + int(elapsed) + 1 - time.monotonic()))
        with suppress(ConnectionError):
            _fetch(port, ["/report"])
        job.wait(_PANIC)
    window = recordings.check(folder, 1)
    print(f"recorded {len(held) * rate:,} requests in {seconds} s, and kept {_extent(window)}")
    for name, samples in (("memory", held), ("disk", stored)):
        # A snapshot's helper is seldom caught, and shares its pages.
        fifth = len(samples) // 5
        early, late = (
            sorted(part)[-fifth // 10] for part in (samples[fifth:][:fifth], samples[-fifth:])
        )
        print(
            f"{name}: {wording.size(early)} in the second fifth, {wording.size(late)} in the last"
        )
        if late > _ALLOWED_GROWTH * early:
            raise Failure(f"its use of {name} grew")


def _extent(window: Recording) -> str:
    return f"{window.duration / 1e9:.0f} s, {window.event_count:,} events"


def _fetch(port: int, targets: list[str]) -> None:
    with ExitStack() as stack:
        opened = (http.client.HTTPConnection(servers.HOST, port, 10) for _ in range(_CONNECTIONS))
        connections = [stack.enter_context(closing(one)) for one in opened]
        for first in range(0, len(targets), _CONNECTIONS):
            batch = list(zip(connections, targets[first:], strict=False))
            for connection, target in batch:
                connection.request("GET", target)
            for connection, target in batch:
                if target.encode() not in connection.getresponse().read():
                    raise Failure(f"a wrong answer to {target}")


def _size(recording: Path) -> int:
    size = 0
    for path in recording.rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def _replay(folder: Path) -> None:
    exact = _report(folder)
    print(f"exact replay: {exact['verdict']} in {exact['seconds']:.0f} s")
    if (exact["verdict"], exact["exit"]["replayed"]) != (Verdict.IDENTICAL, _PANIC):
        raise Failure(f"the window does not replay to the crash: {exact['reason']}")
    swap = f"{prebuilt.go_service()}={prebuilt.fixed_go_service()}"
    fixed = _report(folder, "--swap", swap, "--only", "clients")
    if not (exchanges := fixed["exchanges"]):
        raise Failure(f"the fixed build was not judged: {fixed['reason']}")
    changed = [one["request"] for one in exchanges["changed"]]
    print(
        f"fixed build: {exchanges['same']:,} the same, {changed} not, in {fixed['seconds']:.0f} s"
    )
    if changed != ["GET /report"] or fixed["exit"] != {"recorded": _PANIC, "replayed": None}:
        raise Failure(
            f"the fixed build differs in more than the crash, or not in that: {fixed['exit']}"
        )


def _report(folder: Path, *options: str) -> dict[str, Any]:
    command = ["overdub", "replay", recordings.NAME, "--json", "report.json", *options]
    with processes.start([*command, "--timeout", str(_PATIENCE)], folder) as job:
        job.process.wait()
    return dict(json.loads((folder / "report.json").read_text()))


if __name__ == "__main__":
    sys.exit(main())
