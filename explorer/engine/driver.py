"""Runs the replayer on one recording, as often as it is asked to."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from overdub.abi.control import Ending, ReplayFlags
from overdub.abi.plan import STDERR, STDOUT, ObjectKind
from overdub.explorer.engine.control import ControlBlock, Hints, Orders, Results
from overdub.explorer.engine.conversation import (
    Conversation,
    End,
    Guide,
    Helpers,
    Inspector,
    Outside,
)
from overdub.explorer.engine.drain import draining
from overdub.explorer.engine.ensemble import serve_together
from overdub.explorer.engine.spool import Spool
from overdub.explorer.engine.watch import Watch
from overdub.explorer.host import cpu, native
from overdub.explorer.host.scratch import private_directory
from overdub.explorer.plan.plan import Plan, Shift, build_plan, require_order
from overdub.explorer.sandbox.layers import Layers, opened, readable_store
from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.sandbox import Descriptors, Layout, sandboxed
from overdub.explorer.sandbox.supervisor import Supervisor
from overdub.explorer.sandbox.tree import Tree
from overdub.explorer.sandbox.upper import Upper, Written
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
class Stage:
    """A replayer in its sandbox, and what the explorer holds of one run there."""

    conversation: Conversation
    tree: Tree
    upper: Upper
    supervisor: Supervisor
    spool: Path
    close: Callable[[], None]
    """Ends the sandbox."""

    def branch(self, guide: Guide, spool: Path) -> Self:
        """Return the stage of another run in this sandbox, which goes on from this point."""
        upper, old = self.upper.branch(), self.conversation
        supervisor = self.supervisor.branch(upper)
        conversation = replace(
            old,
            helpers=Helpers(guide, supervisor),
            guesses=dict(old.guesses),
            new_outputs=dict(old.new_outputs),
        )
        return replace(
            self, conversation=conversation, upper=upper, supervisor=supervisor, spool=spool
        )

    def outcome(self, end: End) -> Run:
        """Call this once none of the run's processes goes on."""
        return Run(
            end,
            self.conversation.control_block.results(),
            self.tree,
            self.upper,
            Spool(self.spool),
            self.conversation.new_outputs,
            tuple(self.conversation.guesses),
            tuple(self.supervisor.files),
            tuple(self.supervisor.warnings),
        )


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
    live: Path | None
    """Where the runs that may go live have their scratch layers."""
    _paused: dict[int, ExitStack]
    """What keeps each paused replayer alive, by the id of its conversation."""
    _plan_file: Path
    hints: Hints = field(default_factory=Hints)

    def exact(
        self,
        stage: str,
        spool_from: Mapping[int, int],
        echo: bool = False,
        inspector: Inspector | None = None,
    ) -> Run:
        """Replay with no changes, spooling the given objects from the given offsets."""
        require_order(self.recording)
        flags = ReplayFlags.ECHO if echo else ReplayFlags(0)
        inspected = inspector.objects if inspector else ()
        orders = Orders(flags, len(self.plan.objects), spool_from, inspected=inspected)
        return self._run(stage, self.new_folder(), self.recorded, orders, inspector=inspector)

    def surveyed(self) -> Self:
        """Return a driver whose changed programs are stopped at the recorded stops' places."""
        facts = self.recording.facts
        if facts.recorder != "user" or facts.parallel or not self.plan.stops_threads:
            return self
        orders = Orders(ReplayFlags.SURVEY, len(self.plan.objects), {})
        run = self._run("preparing", self.new_folder(), self.recorded, orders)
        return self.hinted(Hints(run.results.places))

    @contextmanager
    def shifted(self, shifts: Sequence[Shift]) -> Iterator[Self]:
        """Yield a driver in whose plan a parallel recording's code runs in another order."""
        path = self.new_folder() / "plan"
        with (
            opened(path, os.O_RDWR | os.O_CREAT) as file,
            build_plan(self.recording, file, shifts=shifts) as plan,
        ):
            yield replace(self, plan=plan, _plan_file=path)
        path.unlink()

    def hinted(self, hints: Hints) -> Self:
        return replace(self, hints=hints)

    def mutated(self, mutation: Mutation, guide: Guide, save_in: Path | None) -> Run:
        """Replay with changes. It leaves a recording under `save_in`, as far as it has come."""
        folder = self.new_folder()
        saved = save_in / folder.name if save_in else None
        orders = self._orders(mutation, saves=bool(saved))
        with draining(self.recording, folder, saved) as drain:
            run = self._run("replaying", folder, mutation.tree, orders, guide, drain.fd, save_in)
            if not saved:
                return run
            if not run.end.finished:
                return replace(run, saved=saved) if drain.finish(truncated=True) else run
            if not drain.finish():
                return replace(run, end=End(Ending.FAILED, "the mutated recording was not saved"))
        return replace(run, saved=saved)

    def steady(self, *programs: tuple[Mutation, Outside]) -> list[Run]:
        """Run programs at the same time, in no recorded order, each with its own peers.

        If the first does not finish, neither do those that are still running.
        """
        ends = {}
        with ExitStack() as stack:
            stages = [self._steady_stage(stack, *program) for program in programs]
            self.begin("comparing")
            for at, end in serve_together([stage.conversation for stage in stages]):
                ends[at] = end
                stages[at].close()
                if at == 0:
                    if not end.finished:
                        break
                    self.begin("comparing")  # The others have not come as far.
            for stage in stages:
                stage.close()
            return [stage.outcome(ends.get(at, ends[0])) for at, stage in enumerate(stages)]

    @contextmanager
    def staged(self, mutation: Mutation, guide: Guide) -> Iterator[Stage]:
        """Start a replay with changes, which saves no recording, and leave it to the caller."""
        folder, orders = self.new_folder(), self._orders(mutation, saves=False)
        with draining(self.recording, folder, None) as drain, ExitStack() as stack:
            stage = self._stage(stack, folder, mutation.tree, orders, guide, drain.fd)
            self.begin("replaying")
            yield stage

    def begin(self, name: str, echo: bool = False) -> None:
        """Tell the watch that a run begins."""
        self.watch.begin(name, self.plan.step_count, self.recording.duration / 1e9, echo)

    def end_paused(self, but: Run | None = None) -> None:
        """End the replayers that wait to go live, or have gone live."""
        for key in self._paused.keys() - {id(but and but.paused)}:
            self._paused.pop(key).close()

    def new_folder(self) -> Path:
        folder = self._scratch / f"run-{next(self._serials)}"
        folder.mkdir()
        return folder

    def _orders(self, mutation: Mutation, saves: bool) -> Orders:
        return Orders(
            ReplayFlags.MUTATED
            | (ReplayFlags.SAVE if saves else 0)
            | (ReplayFlags.LIVE if self.live else 0),
            len(self.plan.objects),
            spool_from={STDOUT: 0, STDERR: 0},
            hints=self.hints,
            command=(mutation.executable, *mutation.arguments),
            environment=mutation.environment,
            swaps=[path for swap in mutation.swaps for path in (swap.given, swap.resolved)],
            edited=mutation.edited,
        )

    def _run(
        self,
        name: str,
        folder: Path,
        tree: Tree,
        orders: Orders,
        guide: Guide | None = None,
        drain: int = -1,
        save_in: Path | None = None,
        inspector: Inspector | None = None,
    ) -> Run:
        with ExitStack() as stack:
            stage = self._stage(stack, folder, tree, orders, guide, drain, save_in)
            stage.conversation.inspector = inspector
            self.begin(name, ReplayFlags.ECHO in orders.flags)
            end = stage.conversation.serve()
            if end.ending is Ending.PAUSED and ReplayFlags.LIVE in orders.flags:
                self._paused[id(stage.conversation)] = stack.pop_all()
                return replace(stage.outcome(end), paused=stage.conversation)
            stage.close()
            return stage.outcome(end)

    def _steady_stage(self, stack: ExitStack, mutation: Mutation, outside: Outside) -> Stage:
        folder, orders = self.new_folder(), self._orders(mutation, saves=False)
        streams = {item.number: 0 for item in self.plan.objects.of_kinds(ObjectKind.STREAM)}
        orders = replace(orders, flags=orders.flags | ReplayFlags.STEADY, spool_from=streams)
        drain = stack.enter_context(draining(self.recording, folder, None))
        stage = self._stage(stack, folder, mutation.tree, orders, None, drain.fd)
        stage.conversation.helpers = Helpers(None, stage.supervisor, outside)
        return stage

    def _stage(
        self,
        stack: ExitStack,
        folder: Path,
        tree: Tree,
        orders: Orders,
        guide: Guide | None,
        drain: int,
        save_in: Path | None = None,
    ) -> Stage:
        lasting = (
            self.live / folder.name if self.live and ReplayFlags.LIVE in orders.flags else None
        )
        if lasting:
            lasting.mkdir(0o700)
        layout = Layout(self._scratch, folder.name, self._layers.lower(tree), self._store, lasting)
        upper = Upper((lasting or folder) / "upper", tree)
        control_block = stack.enter_context(closing(ControlBlock(orders)))
        plan = stack.enter_context(opened(self._plan_file, os.O_RDONLY))
        spool = stack.enter_context(opened(folder / "spool", os.O_RDWR | os.O_CREAT))
        running = stack.enter_context(ExitStack())
        passed = Descriptors(plan, control_block.fd, spool, drain)
        replayer = native.program("overdub-replayer")
        sandbox = running.enter_context(
            sandboxed(replayer, layout, passed, names_senders=bool(orders.inspected))
        )
        running.enter_context(self.watch.meter.following(sandbox.launcher.pid))
        private = filter(None, (self._scratch, save_in, self.live and self.live.parent))
        supervisor = Supervisor(sandbox.root, tree, upper, private)
        helpers = Helpers(guide, supervisor) if guide else None
        conversation = Conversation(sandbox, control_block, self.watch, helpers)
        return Stage(conversation, tree, upper, supervisor, folder / "spool", running.close)


@contextmanager
def driving(
    recording: Recording,
    recorded: Tree,
    watch: Watch,
    mutation: Mutation | None = None,
    *,
    live: Path | None = None,
) -> Iterator[Driver]:
    """Check the recording, then lay out what all its runs share.

    With `live`, a mutated run whose program outlasts the log is left paused there. The
    scratch layers of such runs lie in that directory, and its parent is hidden from them.
    """
    if not recording.event_count:
        raise BadInput(f"{recording.path} holds no events: it ended before its program started")
    recording.verify_files()
    cpu.require_features(recording.facts.cpuid)
    with ExitStack() as stack:
        scratch = stack.enter_context(private_directory())
        stack.enter_context(watch.meter.counting(scratch))
        if live:
            stack.enter_context(watch.meter.counting(live))
        file = stack.enter_context(opened(scratch / "plan", os.O_RDWR | os.O_CREAT))
        plan = stack.enter_context(build_plan(recording, file, partial(watch.show, "preparing")))
        layers = Layers(scratch, [recorded, mutation.tree] if mutation else [recorded])
        store = readable_store(recording, scratch)
        serials = itertools.count(1)
        shared = scratch, store, layers, serials, live
        driver = Driver(recording, recorded, plan, watch, *shared, {}, scratch / "plan")
        stack.callback(driver.end_paused)
        yield driver
