"""Records a session, replays it with changes, and holds each verdict against a native run."""

import os
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import overdub
from overdub import Changes, Comparison, Recording, Report, Swap, Verdict
from overdub.tools.bench.processes import Command, Failure
from overdub.tools.bench.servers import free_port
from scenarios.framework.results import Row
from scenarios.framework.stage import Session, Stage, native_launcher, write

REPLAY_LIMIT = 300
"""Seconds that one replay may take."""


def check(condition: object, complaint: str) -> None:
    """Fail the scenario unless `condition` holds."""
    if not condition:
        raise Failure(complaint)


@dataclass(frozen=True)
class Seen:
    """One run of a session, from the outside."""

    output: bytes
    status: int | None

    def without(self, comparison: Comparison) -> "Seen":
        output = self.output
        for pattern in comparison.ignore:
            output = pattern.sub(b"", output)
        return Seen(output, self.status)


@dataclass(frozen=True)
class Replayed:
    report: Report
    native: Seen
    exported: Path

    def written(self, path: Path) -> bytes:
        """Return what the replay left in the file at `path`."""
        copy = self.exported / path.relative_to("/")
        check(copy.is_file(), f"the replay did not write {path}")
        return copy.read_bytes()

    def blames_only(self, route: str) -> None:
        """Some exchanges of this route must differ, and no others."""
        groups = self.report.exchanges.groups if self.report.exchanges else ()
        routes = sorted({group.route for group in groups})
        check(routes == [route], f"the report blames {routes}, and not just {route}")

    def sole_difference(self) -> str:
        """Return the replayed text around the difference. Exactly one output must have one."""
        found = [out.difference for out in self.report.outputs if out.decides and out.difference]
        check(len(found) == 1, f"{len(found)} outputs differ, where one should")
        return found[0].before + found[0].replayed


@dataclass
class Lab:
    """One scenario's scratch folder and results."""

    folder: Path
    announce: Callable[[Row], None]
    port: int = field(default_factory=free_port)
    rows: list[Row] = field(default_factory=list)
    _made: int = 0

    @property
    def site(self) -> Path:
        """The folder of every stage."""
        return self.folder / "site"

    def write(self, name: str, contents: str | bytes) -> Path:
        """Write a file that outlasts the stages, such as one to swap in."""
        return write(self.folder / name, contents)

    def record(self, session: Session, snapshots: Sequence[Path] = ()) -> "Take":
        """Record `session`, and check that the recording replays exactly."""
        path = self.new_path("take")
        options = [f"--snapshot={snapshot}" for snapshot in snapshots]
        seen = self.perform(session, ["overdub", "record", "-o", path, *options, "--"], Changes())
        recording = Recording(path)
        exact = overdub.replay(recording, timeout=REPLAY_LIMIT)
        check(exact.verdict is Verdict.IDENTICAL, f"the exact replay failed: {exact.reason}")
        return Take(self, session, recording, seen, exact)

    def perform(self, session: Session, launcher: Command, changes: Changes) -> Seen:
        shutil.rmtree(self.site, ignore_errors=True)
        self.site.mkdir()
        stage = Stage(self.site, self.port, launcher, changes)
        return Seen(session(stage), stage.status)

    def new_path(self, kind: str) -> Path:
        self._made += 1
        return self.folder / f"{kind}-{self._made}"


@dataclass(frozen=True)
class Take:
    lab: Lab
    session: Session
    recording: Recording
    seen: Seen
    exact: Report

    def replay(
        self,
        change: str,
        swaps: Mapping[Path, Path] = {},
        *,
        env: Mapping[str, str] = {},
        command: Command = (),
        only: Sequence[str] = ("sockets",),
        ignore: Sequence[str] = (),
        ignore_fields: Sequence[str] = (),
        descriptor_sets: Sequence[Path] = (),
        differs: bool | None = None,
    ) -> Replayed:
        """Replay with a change, run the session natively with it too, and add a row to the table.

        The row fails if the two disagree, or if `differs` states the answer and they give the
        other. The scenario goes on either way.
        """
        changes = Changes(
            tuple(Swap(old, new) for old, new in swaps.items()),
            tuple(env.items()),
            tuple(map(str, command)),
        )
        comparison = Comparison.parse(
            only, ignore, ignore_fields=ignore_fields, descriptor_sets=descriptor_sets
        )
        exported = self.lab.new_path("export")
        # Or the replay could take what an earlier run left there for today's files.
        shutil.rmtree(self.lab.site, ignore_errors=True)
        report = overdub.replay(
            self.recording, changes, comparison, export=exported, timeout=REPLAY_LIMIT
        )
        native = self.lab.perform(self.session, native_launcher(changes), changes)
        native_differs = native.without(comparison) != self.seen.without(comparison)
        fault = _fault(report, native_differs, differs)
        if fault:
            write(exported / "recorded.seen", self.seen.output)
            write(exported / "native.seen", native.output)
            fault += f"\nwhat the sessions saw: {exported}/*.seen"
            fault += f"\nto repeat: {self._command(changes, only, ignore, descriptor_sets)}"
        row = Row.of(change, self.exact, report, native_differs, fault)
        self.lab.rows.append(row)
        self.lab.announce(row)
        return Replayed(report, native, exported)

    def _command(
        self, changes: Changes, only: Sequence[str], ignore: Sequence[str], sets: Sequence[Path]
    ) -> str:
        words = ["overdub", "replay", os.fspath(self.recording.path)]
        words += [f"--swap={swap.old}={swap.new}" for swap in changes.swaps]
        words += [f"--env={name}={value}" for name, value in changes.env]
        words += [f"--only={kind}" for kind in only]
        words += [f"--ignore={pattern}" for pattern in ignore]
        words += [f"--descriptor-set={path}" for path in sets]
        return shlex.join([*words, "--", *changes.command] if changes.command else words)


def _fault(report: Report, native_differs: bool, known_to_differ: bool | None) -> str:
    if report.verdict is Verdict.INCONCLUSIVE:
        return f"inconclusive: {report.reason}"
    native = f"the native run {'differs' if native_differs else 'is the same'}"
    if (report.verdict is Verdict.DIFFERENT_OUTPUT) != native_differs:
        return f"the verdict is {report.verdict}, but {native}"
    if known_to_differ not in (None, native_differs):
        return f"{native}, which the scenario does not expect"
    return ""
