import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from itertools import chain, groupby, islice, takewhile
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated

import typer

from overdub.explorer.model.report import Role
from overdub.explorer.plan._lines import place
from overdub.explorer.plan.describe import PREVIEW, Describer
from overdub.logfmt import Event, Own, Recording
from overdub.logfmt.errors import BadInput
from overdub.tools.cli.commands.common import DescriptorSet, Name, ShowSecrets, open_recording
from overdub.tools.render import exchange_list, terminal, wording

if TYPE_CHECKING:
    from overdub.explorer.compare.listing import RecordedExchange

_ROLES = {None: None, "clients": Role.CLIENT, "upstreams": Role.UPSTREAM}
_STYLES = {"signal": "yellow", "own": "dim", "insn": "dim"}


def show(
    recording_name: Name = None,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Write a JSON object for each.")] = False,
    task: Annotated[
        list[int] | None,
        typer.Option("--task", "-t", metavar="N", help="Only this task (see ps). Repeatable."),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option("--name", "-e", metavar="NAMES", help="Only these, such as 'open*,SIGCHLD'."),
    ] = None,
    first: Annotated[
        int, typer.Option("--from", metavar="N", min=0, help="Start at this event.")
    ] = 0,
    last: Annotated[
        int | None, typer.Option("--to", metavar="N", min=0, help="End with this event.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only calls that failed.")] = False,
    preview: Annotated[
        int, typer.Option("--bytes", "-s", metavar="N", min=0, help="How much of a buffer to show.")
    ] = PREVIEW,
    exchanges: Annotated[
        bool, typer.Option("--exchanges", help="List requests and answers, and not events.")
    ] = False,
    search: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX", help="Only exchanges with this in a request or a field=value."
        ),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="clients|upstreams", help="Only the traffic with these."),
    ] = None,
    fields: Annotated[bool, typer.Option("--fields", help="Show each exchange's fields.")] = False,
    descriptor_set: DescriptorSet = None,
    pcap: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the connections and their TLS keys, as pcapng."),
    ] = None,
    show_secrets: ShowSecrets = False,
) -> None:
    """List a recording's events, or its exchanges.

    Each line has the event's number, the seconds since the start, the task and the call.
    """
    recording = open_recording(recording_name)
    recording.verify_files()  # What the program read is shown from them.
    tasks = set(task or ())
    if unknown := tasks - {known.number for known in recording.tasks}:
        raise BadInput(f"{recording.path} has no task {min(unknown)}: `overdub ps` lists them")
    if last is not None and last < first:
        raise BadInput(f"--to {last} comes before --from {first}")
    if pcap is not None:
        listing = exchanges, jsonl, task, name, first, failed, fields, descriptor_set
        if any(listing) or last is not None or search is not None:
            raise BadInput("--pcap writes whole connections: choose among them with --only")
        _capture(recording, pcap, only)
        return
    if exchanges:
        if name or failed:
            raise BadInput("--name and --failed choose events: choose exchanges with --search")
        found = _exchanges(recording, search, only, descriptor_set or (), show_secrets)
        found = (one for one in found if one.event >= first and (not tasks or one.task in tasks))
        found = takewhile(lambda one: last is None or one.event <= last, found)
        terminal.show(exchange_list.lines(found, preview, fields, jsonl))
        return
    if search is not None or only is not None or fields or descriptor_set:
        raise BadInput("--search, --only, --fields and --descriptor-set go with --exchanges")
    patterns = [pattern for names in name or ["*"] for pattern in names.split(",")]

    @cache
    def is_named(event_name: str) -> bool:
        return any(fnmatchcase(event_name, pattern) for pattern in patterns)

    def is_wanted(event: Event) -> bool:
        if event.number < first or (tasks and event.task not in tasks):
            return False
        return is_named(event.name) and (not failed or (bool(event.row) and event.result < 0))

    is_filtered = any((first, tasks, name, failed))
    describer = Describer(recording, preview)
    events: Iterable[Event] = islice(
        describer.steps, None if last is None else min(last + 1, sys.maxsize)
    )
    events = filter(is_wanted, events) if is_filtered else events
    if jsonl:
        terminal.show(_as_json(one, recording.start, describer.describe(one)) for one in events)
    elif recording.facts.snapshot and not is_filtered and last is None:
        terminal.show(_after_snapshot(events, describer, recording))
    else:
        terminal.show(_lines(events, describer, recording.start))


def _role(only: str | None) -> Role | None:
    if only not in _ROLES:
        raise BadInput(f"--only takes clients or upstreams, not {only!r}")
    return _ROLES[only]


def _capture(recording: Recording, path: str, only: str | None) -> None:
    from overdub.explorer.compare.capture import write_capture

    captured = write_capture(recording, path, _role(only))
    lines = [f"wrote {wording.count(captured.connections, 'connection')} to {path}"]
    for reason, count in Counter(captured.opaque).items():
        lines.append(f"no plaintext for {wording.count(count, 'TLS connection')}: {reason}")
    terminal.show(([line] for line in lines), stderr=True)


def _exchanges(
    recording: Recording,
    search: str | None,
    only: str | None,
    descriptor_sets: Sequence[str],
    show_secrets: bool,
) -> Iterator["RecordedExchange"]:
    from overdub.explorer.compare.listing import exchanges

    return exchanges(
        recording,
        search,
        role=_role(only),
        descriptor_sets=descriptor_sets,
        show_secrets=show_secrets,
    )


def _lines(events: Iterable[Event], describer: Describer, start: int) -> Iterator[terminal.Line]:
    """A forced stop's memory can take thousands of events, which are folded into one line."""

    def line(event: Event, text: str) -> terminal.Line:
        style = _STYLES.get(event.kind)
        return [(place(event, start), "dim"), (text, style) if style else text]

    is_plain = not (sys.stdout and sys.stdout.isatty())
    for kind, run in groupby(events, attrgetter("kind")):
        for saver, group in groupby(run, _saver) if kind == "own" else [(0, run)]:
            if saver:
                first = next(group)
                sizes = [len(event.raw) for event in chain([first], group)]
                count = wording.count(len(sizes), "event")
                yield line(first, f"[pages: {count}, {wording.size(sum(sizes))}]")
            elif is_plain:
                while text := describer.listing(group, start):
                    yield [text]
            else:
                yield from (line(event, describer.describe(event)) for event in group)


def _after_snapshot(
    events: Iterable[Event], describer: Describer, recording: Recording
) -> Iterator[terminal.Line]:
    """The program never made the events of its snapshot, so they are folded into one line."""
    for is_early, run in groupby(
        events, lambda event: event.restores or event.time < recording.facts.monotonic
    ):
        if not is_early:
            yield from _lines(run, describer, recording.start)
            continue
        first = next(run)
        sizes = [len(event.raw) for event in chain([first], run)]
        count, last = wording.count(len(sizes), "event"), first.number + len(sizes) - 1
        text = f"[snapshot: {count}, {wording.size(sum(sizes))}; --to {last} lists them]"
        yield [(place(first, recording.start) + text, "dim")]


def _saver(event: Event) -> int:
    return event.task if event.code in (Own.PAGES, Own.FILL) else 0


def _as_json(event: Event, start: int, text: str) -> terminal.Line:
    data: dict[str, object] = {
        "number": event.number,
        "time": (event.time - start) / 1e9,
        "task": event.task,
        "kind": event.kind,
        "name": event.name,
        "args": event.args,
        "result": event.result,
        "text": text,
    }
    if event.restores:
        data["restores"] = True
    if event.kind == "own":
        names_page = event.code in (Own.SHARED, Own.ACCESS) and event.args
        data["page"] = event.args[0] if names_page else None
    return [json.dumps(data)]
