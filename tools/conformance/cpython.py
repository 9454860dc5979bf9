"""CPython's regression tests of the operating system's interfaces, compared case by case.

A module's cases run in one process. If that hangs, dies or diverges, the case that was running
takes the blame, and the rest run again in a new one.
"""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from overdub.logfmt.errors import BadInput
from overdub.tools.conformance import run_cases, runs
from overdub.tools.conformance.results import CaseResult, Outcomes, Stage, Store

_NAMES = """
    os posix mmap time select selectors poll epoll fcntl pty openpty termios tty resource pwd grp
    stat file fileio largefile tempfile shutil glob pathlib thread threading threadsignals queue
    fork1 wait3 wait4 popen signal faulthandler subprocess io socket ssl httpservers ftplib ctypes
    dbm_dumb sqlite3 asyncio multiprocessing eintr file_eintr readline
"""
MODULES = tuple(f"test_{name}" for name in _NAMES.split())

# These talk to the hypervisor, which a network namespace does not hide.
_EXCLUDED = re.compile("VSOCK")
_LINE = re.compile(rf"^{run_cases.MARK} (\w+) (.*)\n", re.MULTILINE)


@dataclass
class _Progress:
    """How far a run got, by what it printed."""

    problems: dict[str, str | None] = field(default_factory=dict)
    """For each finished case; None if it passed."""
    running: str | None = None
    ended: bool = False

    @classmethod
    def of(cls, stdout: str) -> "_Progress":
        progress, start = cls(), 0
        for line in _LINE.finditer(stdout):
            state, name = line.groups()
            progress.running = name if state == "started" else None
            progress.ended = state == "ended"
            if state in ("passed", "failed", "skipped"):
                printed = stdout[start : line.start()].strip()[-2000:]
                progress.problems[name] = None if state == "passed" else printed or state
            start = line.end()
        return progress

    def culprit(self, cases: list[str]) -> str:
        """The case to blame if the run stopped here."""
        unfinished = (name for name in cases if name not in self.problems)
        return self.running or next(unfinished, cases[-1])


@dataclass(frozen=True)
class Module:
    name: str
    python: str

    def run_unrecorded(self) -> Outcomes:
        with runs.folder() as place:
            listing = runs.run(self._command(), place)
        if listing.status != 0:
            cause = listing.stderr.strip().rpartition("\n")[2]
            raise BadInput(f"cannot list the cases of {self.name}: {cause}")
        names = [name for state, name in _LINE.findall(listing.stdout) if state == "listed"]
        cases = [name for name in names if not _EXCLUDED.search(name)]
        outcomes: Outcomes = {}
        while pending := [name for name in cases if name not in outcomes]:
            with runs.folder() as place:
                for name, problem in self._run(pending, place).items():
                    outcomes[name] = (
                        CaseResult(Stage.NONE, problem) if problem else CaseResult(Stage.UNRECORDED)
                    )
        return outcomes

    def record_and_replay(self, cases: list[str], store: Store) -> Outcomes:
        outcomes: Outcomes = {}
        while pending := [name for name in cases if name not in outcomes]:
            with runs.folder() as place:
                problems = self._run(pending, place, place / "take")
                replay = runs.replay(place / "take")
                replayed = _Progress.of(replay.stdout)
                for name, problem in problems.items():
                    if problem:
                        outcomes[name] = CaseResult(Stage.UNRECORDED, problem)
                    elif name in replayed.problems:
                        outcomes[name] = CaseResult(Stage.REPLAYED)
                culprit = replayed.culprit(list(problems))
                if replay.problem or culprit not in outcomes:
                    store.keep(place / "take", culprit)
                    if not problems.get(culprit):
                        detail = replay.problem or "the replay ended early"
                        outcomes[culprit] = CaseResult(Stage.RECORDED, detail)
        return outcomes

    def _command(self, *arguments: str) -> list[str]:
        return [self.python, "-P", run_cases.__file__, self.name, *arguments]

    def _run(
        self, cases: list[str], place: Path, take: Path | None = None
    ) -> dict[str, str | None]:
        """Return the problem, or None, of at least one case."""
        (place / "cases").write_text("\n".join(cases))
        run = runs.run(self._command(str(place / "cases")), place, take)
        progress = _Progress.of(run.stdout)
        if progress.ended and run.status == 0:
            return {name: progress.problems.get(name, "its fixture failed") for name in cases}
        ending = "it hung" if run.status is None else f"it ended with status {run.status}"
        return progress.problems | {progress.culprit(cases): f"{ending}\n{run.stderr[-2000:]}"}


def version(python: str) -> str:
    """Return the version of an interpreter that has the regression tests."""
    script = "import platform, test.test_os; print(platform.python_version())"
    try:
        return subprocess.run(
            [python, "-c", script], capture_output=True, text=True, check=True
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError) as error:
        raise BadInput(
            f"{python} does not have CPython's regression tests: "
            "install libpython3-testsuite, or name another with --python"
        ) from error
