import itertools
from typing import Annotated

import typer

from overdub.tools.cli.commands.common import (
    DescriptorSet,
    Forward,
    Ignore,
    IgnoreField,
    Jobs,
    Json,
    MaxDisk,
    MaxMemory,
    MaxProcesses,
    Only,
    Scheduler,
    ShowSecrets,
    Swaps,
    Texts,
    Variables,
    changed_command,
    complete_recording,
    positive_timeout,
)
from overdub.tools.recording import store
from overdub.tools.render import terminal
from overdub.tools.render.status import DIFFERENT, INCONCLUSIVE


def validate(
    context: typer.Context,
    names: Annotated[
        Texts,
        typer.Argument(
            metavar="REC...",
            help="Recordings' paths or stored names. By default, the latest.",
            autocompletion=complete_recording,
        ),
    ] = None,
    each: Annotated[
        Texts,
        typer.Option(
            metavar="OLD=GLOB",
            help="Try each match at the path OLD, in version order. Quote it. Repeatable.",
        ),
    ] = None,
    swap: Swaps = None,
    env: Variables = None,
    only: Only = None,
    ignore: Ignore = None,
    ignore_field: IgnoreField = None,
    descriptor_set: DescriptorSet = None,
    forward: Forward = None,
    json: Json = None,
    junit: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write JUnit XML here, or to stdout for -.")
    ] = None,
    markdown: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write a summary in Markdown here, or to stdout for -."),
    ] = None,
    show_secrets: ShowSecrets = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", callback=positive_timeout, help="Give each replay this long."
        ),
    ] = None,
    max_memory: MaxMemory = None,
    max_disk: MaxDisk = None,
    max_processes: MaxProcesses = None,
) -> None:
    """Replay recordings against candidates, and tell which change the outputs.

    --swap, --env and words after -- apply to every candidate; without --each, they are the one
    candidate. Exits with 0 if all outputs are the same, with 1 if any differ, and otherwise with
    125 if a replay is inconclusive.
    """
    from overdub.explorer.host.limits import Limits
    from overdub.explorer.model.options import Changes, Comparison
    from overdub.explorer.model.report import Verdict
    from overdub.explorer.validate.candidates import candidates as candidates_of
    from overdub.explorer.validate.validation import validate as replay_all
    from overdub.tools.render import validation_view

    changes = Changes.parse(swap or (), env or (), changed_command(context), forward or ())
    candidates = candidates_of(each or (), changes)
    comparison = Comparison.parse(
        only or (), ignore or (), show_secrets, ignore_field or (), descriptor_set or ()
    )
    limits = Limits.parse(max_memory, max_disk, max_processes)
    swaps = [one for candidate in candidates for one in candidate.changes.swaps]
    reports = {"--json": json, "--junit": junit, "--markdown": markdown}
    terminal.check_outputs(reports, swaps=swaps)
    recordings = [store.find(name) for name in names] if names else [store.find(None)]

    done, total = itertools.count(1), len(recordings) * len(candidates)
    with terminal.progress_bar() as progress:
        validation = replay_all(
            recordings,
            candidates,
            comparison,
            jobs=jobs,
            scheduler=scheduler,
            timeout=timeout,
            limits=limits,
            on_result=progress and (lambda _: progress("validating", next(done), total)),
        )
    if json is not None:
        terminal.save_json(validation.to_json(), json)
    if junit is not None:
        from overdub.tools.render.junit import document

        terminal.save(document(validation), junit)
    if markdown is not None:
        from overdub.tools.render.markdown import summary

        terminal.save(summary(validation), markdown)
    terminal.show(validation_view.lines(validation), stderr="-" in reports.values())
    if not validation.passed:
        different = validation.verdict is Verdict.DIFFERENT_OUTPUT
        raise typer.Exit(DIFFERENT if different else INCONCLUSIVE)
