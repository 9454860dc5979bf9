"""Looks for what is left of the secrets in a recording, and in all that its replay gives."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from io import BufferedIOBase
from itertools import chain, islice
from pathlib import Path
from typing import IO

from overdub.abi.plan import ObjectKind
from overdub.explorer.compare.baseline import Baseline
from overdub.explorer.compare.connections import connections, pieces, placed
from overdub.explorer.plan.plan import Plan
from overdub.explorer.protocols.decoder import Side
from overdub.explorer.protocols.fields import bytes_of
from overdub.explorer.scrub import streams
from overdub.explorer.scrub.finder import Finder
from overdub.explorer.scrub.rewriting import parts_of
from overdub.logfmt import Recording
from overdub.logfmt.recording import CHUNK_SIZE

_MOST_CHUNKS = 1024
"""Of one compressed file."""
_Place = tuple[str, Iterable[bytes]]


def find_leak(recording: Recording, plan: Plan, baseline: Baseline, finder: Finder) -> str | None:
    """Say which secret is where. `baseline` has every output whole."""
    for edits in (streams.in_inputs(plan, finder), streams.in_memory(recording, finder)):
        for event, hits in edits.items():
            return f"the secret on line {hits[0].line} is in event {event}"
    places = _log(recording), _files(recording, baseline), _outputs(plan, baseline)
    for name, contents in chain(*places, _messages(plan, baseline)):
        for hit in finder.hits_in(contents):
            return f"the secret on line {hit.line} is in {name}"
    return None


def _log(recording: Recording) -> Iterator[_Place]:
    texts = chain(recording.warnings, *((one.path, one.target) for one in recording.paths.values()))
    yield "the names of its paths", (os.fsencode(text) + b"\0" for text in texts)
    yield "the description of its machine", [recording.facts.raw]
    yield "its events", (event.raw for event in recording)


def _files(recording: Recording, baseline: Baseline) -> Iterator[_Place]:
    names = {entry.file: entry.path for entry in recording.paths.values()}
    sources = {one.path: names.get(one.id, "a stored file") for one in recording.files.values()}
    for name, node in baseline.effects.written.items():
        if node and node.source:
            sources[Path(node.source)] = f"what the program writes to {name}"
    for path, name in sources.items():
        with path.open("rb") as file:
            for _, chunks in parts_of(file.fileno(), path.stat().st_size):
                yield name, chunks
            file.seek(0)
            yield f"{name}, which is compressed", islice(_unpacked(file), _MOST_CHUNKS)


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    def chunks(member: IO[bytes] | BufferedIOBase) -> Iterator[bytes]:
        with member:
            yield from iter(partial(member.read, CHUNK_SIZE), b"")

    with suppress(OSError, EOFError, zlib.error):
        yield from chunks(gzip.GzipFile(fileobj=file, mode="rb"))
    failures = OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error
    with suppress(*failures), zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            yield from chunks(archive.open(member))


def _outputs(plan: Plan, baseline: Baseline) -> Iterator[_Place]:
    for one in plan.objects.of_kinds(ObjectKind.SOCKET, ObjectKind.STREAM):
        if baseline.spool.has(one.number):
            written = baseline.spool.pieces(one.number, 0, one.output_size)
            yield f"what the program writes to {one.name}", written


def _messages(plan: Plan, baseline: Baseline) -> Iterator[_Place]:
    """What only TLS or a protocol's own compression hides."""
    for one in connections(plan):
        if session := baseline.tls.get(one.number):
            for side in () if session.opaque else Side:
                sent = (piece.data for piece in pieces(plan, one, baseline) if piece.side is side)
                yield f"the TLS traffic with {one.name}, whose keys the recording holds", sent
        exchanges = (each.exchange for each in placed(pieces(plan, one, baseline), one.datagram))
        fields = ((each.request_fields(), each.answer_fields()) for each in exchanges)
        values = (value for both in fields for side in both for value in side.values())
        yield (
            f"a compressed or encoded message of {one.name}",
            (bytes_of(value) + b"\0" for value in values),
        )
