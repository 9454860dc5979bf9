"""`make demo`: records nginx, then replays it to get log lines that it never wrote."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from overdub.explorer.model.text import printable
from overdub.logfmt.errors import OverdubError
from overdub.tools.bench import processes, servers
from overdub.tools.bench.processes import Command, Failure
from overdub.tools.render import status, terminal

_VISITS = (
    ("Firefox/128.0", "/index.html", 200),
    ("Safari/17.5", "/index.html", 200),
    ("NosyBot/0.1", "/secrets.txt", 404),
)
"""The user agent, the path and the status of each request."""

_TERSE = "$status $uri"
_VERBOSE = "$status $uri $http_user_agent"
_TERSE_LOG = [f"{code} {path}" for _, path, code in _VISITS]
_VERBOSE_LOG = [f"{code} {path} {agent}" for agent, path, code in _VISITS]


def _record(folder: Path, port: int) -> None:
    _say("1. Record nginx while it serves a few requests.")
    nginx = servers.nginx(folder, port, log_format=_TERSE)
    command = ["overdub", "record", "-o", "monday", "--", *nginx]
    _show_command(command, " &")
    with servers.serving(command, folder, port) as job:
        for agent, path, _ in _VISITS:
            url = f"http://{servers.HOST}:{port}{path}"
            _run(["curl", "-qso", "/dev/null", "-A", agent, url], folder)
        _show_command(["kill", str(job.process.pid)])

    _say("2. Who asked for secrets.txt? The log does not say.")
    _expect_log(folder, "access.log", _TERSE_LOG)


def _replay(folder: Path, port: int) -> None:
    _say("3. Add the user agent to the log format, and replay. No request is sent again.")
    servers.nginx(folder, port, log_format=_VERBOSE, name="verbose.conf")
    _run(["grep", "log_format", "nginx.conf", "verbose.conf"], folder)
    options = "--swap nginx.conf=verbose.conf --only sockets -o verbose --export out"
    summary = _run(["overdub", "replay", "monday", *options.split()], folder)
    if "same-output" not in summary:
        raise Failure("the replay did not give the clients the recorded replies")

    _say("4. The replay wrote the lines that the real run never did.")
    _expect_log(folder, f"out{folder}/access.log", _VERBOSE_LOG)
    if (folder / "access.log").read_text().splitlines() != _TERSE_LOG:
        raise Failure("the replay changed the real access.log")


def _compare(folder: Path) -> None:
    _say("5. See what the change did, event by event.")
    diff = _run(["overdub", "diff", "-U", "0", "monday", "verbose"], folder, status.DIFFERENT)
    if "access.log" not in diff:
        raise Failure("the diff does not mention access.log")


def _expect_log(folder: Path, name: str, lines: Sequence[str]) -> None:
    if _run(["cat", name], folder).splitlines() != lines:
        raise Failure(f"{name} should hold {lines}")


def _run(command: Command, folder: Path, exit_status: int = 0) -> str:
    _show_command(command)
    output = processes.run(command, folder, exit_status).output
    terminal.show([printable(line)] for line in output.splitlines())
    return output


def _show_command(command: Command, ending: str = "") -> None:
    terminal.show([[(f"$ {shlex.join(map(str, command))}{ending}", "cyan")]])


def _say(text: str) -> None:
    terminal.show([[], [(text, "bold")]])


def main() -> None:
    try:
        processes.require(["nginx", "curl"])
        with processes.scratch() as folder:
            port = servers.free_port()
            _record(folder, port)
            _replay(folder, port)
            _compare(folder)
    except OverdubError as error:
        sys.exit(f"\nThe demo FAILED: {printable(str(error))}")


if __name__ == "__main__":
    main()
