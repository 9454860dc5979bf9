"""Runs the replayer on one recording, as often as it is asked to."""

import itertools
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from overdub.explorer import cpu, native
from overdub.explorer.control import STDERR, STDOUT, Board, Ending, Flags, Orders, Results
from overdub.explorer.conversation import Conversation, End, Guide, Helpers
from overdub.explorer.drain import draining
from overdub.explorer.layers import Layers, opened, readable_store
from overdub.explorer.mutation import Mutation
from overdub.explorer.plan import Plan, build_plan
from overdub.explorer.sandbox import Descriptors, Layout, sandboxed
from overdub.explorer.scratch import private_directory
from overdub.explorer.spool import Spool
from overdub.explorer.supervisor import Supervisor
from overdub.explorer.tree import Tree
from overdub.explorer.upper import Upper, Written
from overdub.explorer.watch import Watch
from overdub.logfmt import Recording
from overdub.logfmt.errors import BadInput


@dataclass(frozen=True)
class Run:
    """One pass of the replayer. Its spool and files last as long as its driver."""

    end: End
    results: Results
    tree: Tree
    upper: Upper
    spool: Spool
    new_outputs: Mapping[int, str]
    guesses: tuple[str, ...]
    host_files: tuple[str, ...]
    warnings: tuple[str, ...]
    saved: Path | None = None
    paused: Conversation | None = None
    """With a replayer that waits at the end of the log to go live."""

    @cached_property
    def written(self) -> Written:
        return self.upper.written()


@dataclass(frozen=True)
class Driver:
    recording: Recording
    recorded: Tree
    plan: Plan
    watch: Watch
    _scratch: Path
    _store: Path
    _layers: Layers
    _serials: Iterator[int]
    _live: bool
    _paused: dict[int, ExitStack]
    """What keeps each paused replayer alive, by the id of its conversation."""

    def exact(self, stage: str, spool_from: Mapping[int, int], echo: bool = False) -> Run:
        """Replay with no changes, spooling the given objects from the given offsets."""
        orders = Orders(Flags.ECHO if echo else Flags(0), len(self.plan.objects), spool_from)
        return self._run(stage, self._new_folder(), self.recorded, orders)

    def mutated(self, mutation: Mutation, guide: Guide, save_in: Path | None) -> Run:
        """Replay with changes. A run that finishes leaves its recording under `save_in`."""
        folder = self._new_folder()
        saved = save_in / folder.name if save_in else None
        orders = Orders(
            Flags.MUTATED | (Flags.SAVE if saved else 0) | (Flags.LIVE if self._live else 0),
            len(self.plan.objects),
            spool_from={STDOUT: 0, STDERR: 0},
            command=(mutation.executable, *mutation.arguments),
            environment=mutation.environment,
            swaps=[path for swap in mutation.swaps for path in (swap.given, swap.resolved)],
        )
        with draining(self.recording, folder, saved) as drain:
            run = self._run("replaying", folder, mutation.tree, orders, guide, drain.fd, save_in)
            if not run.end.finished or not saved:
                return run
            if not drain.finish():
                return replace(run, end=End(Ending.FAILED, "the mutated recording was not saved"))
        return replace(run, saved=saved)

    def end_paused(self, but: Run | None = None) -> None:
        """End the replayers that wait to go live, or have gone live."""
        for key in self._paused.keys() - {id(but and but.paused)}:
            self._paused.pop(key).close()

    def _new_folder(self) -> Path:
        folder = self._scratch / f"run-{next(self._serials)}"
        folder.mkdir()
        return folder

    def _run(
        self,
        stage: str,
        folder: Path,
        tree: Tree,
        orders: Orders,
        guide: Guide | None = None,
        drain: int = -1,
        save_in: Path | None = None,
    ) -> Run:
        layout = Layout(self._scratch, folder.name, self._layers.lower(tree), self._store)
        upper = Upper(folder / "upper", tree)
        seconds = self.recording.duration / 1e9
        self.watch.begin(stage, self.plan.step_count, seconds, Flags.ECHO in orders.flags)
        with ExitStack() as stack:
            board = stack.enter_context(closing(Board(orders)))
            plan = stack.enter_context(opened(self._scratch / "plan", os.O_RDONLY))
            spool = stack.enter_context(opened(folder / "spool", os.O_RDWR | os.O_CREAT))
            running = stack.enter_context(ExitStack())
            passed = Descriptors(plan, board.fd, spool, drain)
            replayer = native.program("overdub-replayer")
            sandbox = running.enter_context(sandboxed(replayer, layout, passed))
            private = filter(None, (self._scratch, save_in))
            supervisor = Supervisor(sandbox.root, tree, upper, private)
            helpers = Helpers(guide, supervisor) if guide else None
            conversation = Conversation(sandbox, board, self.watch, helpers)
            end = conversation.serve()
            paused = end.ending is Ending.PAUSED and Flags.LIVE in orders.flags
            if paused:
                self._paused[id(conversation)] = stack.pop_all()
            else:
                running.close()
            return Run(
                end,
                board.results(),
                tree,
                upper,
                Spool(folder / "spool"),
                conversation.new_outputs,
                tuple(conversation.guesses),
                tuple(supervisor.files),
                tuple(supervisor.warnings),
                paused=conversation if paused else None,
            )


@contextmanager
def driving(
    recording: Recording,
    recorded: Tree,
    watch: Watch,
    mutation: Mutation | None = None,
    *,
    live: bool = False,
) -> Iterator[Driver]:
    """Check the recording, then lay out what all its runs share.

    With `live`, a mutated run whose program outlasts the log is left paused there.
    """
    if not recording.event_count:
        raise BadInput(f"{recording.path} holds no events: it ended before its program started")
    recording.verify_files()
    cpu.require_features(recording.facts.cpuid)
    with ExitStack() as stack:
        scratch = stack.enter_context(private_directory())
        file = stack.enter_context(opened(scratch / "plan", os.O_RDWR | os.O_CREAT))
        plan = stack.enter_context(build_plan(recording, file, partial(watch.show, "preparing")))
        layers = Layers(scratch, [recorded, mutation.tree] if mutation else [recorded])
        store = readable_store(recording, scratch)
        serials = itertools.count(1)
        driver = Driver(recording, recorded, plan, watch, scratch, store, layers, serials, live, {})
        stack.callback(driver.end_paused)
        yield driver
