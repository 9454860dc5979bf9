"""Copies a recording with stand-ins in all that its program was given.

The copy's checksums of what the program wrote are still the old ones, so it serves only as the
input of a changed replay.
"""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from overdub.abi.format import ItemType, Pages, Range, Slot
from overdub.explorer.plan.plan import Plan
from overdub.explorer.scrub import streams
from overdub.explorer.scrub.finder import Finder, patched
from overdub.logfmt import Event, Item, Recording, StoredFile, Writer, sparse
from overdub.logfmt._native import crc, hash_chunks
from overdub.logfmt.recording import CHUNK_SIZE, FILES_NAME

MEMORY = frozenset({ItemType.PAGES, ItemType.REGISTERS, ItemType.FRAME})
GIVEN = frozenset({ItemType.INPUT, ItemType.OUTPUT, ItemType.STACK, ItemType.PEER, ItemType.LOCAL})


def rewrite(
    recording: Recording, plan: Plan, finder: Finder, in_memory: Finder, folder: Path
) -> Recording:
    def text(value: str) -> str:
        return os.fsdecode(finder.replaced(os.fsencode(value)))

    old = recording.facts
    facts = replace(old, cwd=text(old.cwd), uname=tuple(map(text, old.uname)), checked=False)
    inputs, pages = streams.in_inputs(plan, finder), streams.in_memory(recording, in_memory)
    with Writer(folder, facts) as writer:
        changed = _rewrite_files(recording, finder, writer)
        for entry in recording.paths.values():
            writer.path(replace(entry, path=text(entry.path), target=text(entry.target)))
        for warning in recording.warnings:
            writer.warning(text(warning))

        def rewritten(event: Event, item: Item) -> Item:
            data = item.data
            if item.type is ItemType.RANGE:
                data = _with_new_checksum(data, event.result, changed)
            elif item.type is ItemType.PAGES and item.slot and event.number in pages:
                data = data[: Pages.SIZE] + patched(data[Pages.SIZE :], pages[event.number])
            elif (item.type, item.slot) == (ItemType.OUTPUT, Slot.DATA) and event.number in inputs:
                data = patched(data, inputs[event.number])
            if item.type in GIVEN or item.type in MEMORY:
                data = (in_memory if item.type in MEMORY else finder).replaced(data)
            return replace(item, data=data)

        for event in recording:
            is_touched = (
                event.number in inputs or event.number in pages or in_memory.hits(event.raw)
            )
            if is_touched or (changed and event.item(ItemType.RANGE)):
                writer.copy(event, [rewritten(event, item) for item in event.items])
            else:
                writer.copy(event)
        writer.mark(recording.start + recording.duration)
        writer.seal(recording.status, recording.truncated)
    return Recording(folder)


def _rewrite_files(recording: Recording, finder: Finder, writer: Writer) -> dict[int, Path]:
    """Returns those that held a secret, by their ids."""
    folder, changed = writer.directory / FILES_NAME, {}
    recording.copy_files(folder)
    versions: dict[str, StoredFile] = {}
    for file in recording.files.values():
        if file.hash not in versions:
            versions[file.hash] = _rewrite_file(replace(file, path=folder / file.hash), finder)
        writer.adopt(version := versions[file.hash], file.id)
        if version.hash != file.hash:
            changed[file.id] = version.path
    return changed


def _rewrite_file(file: StoredFile, finder: Finder) -> StoredFile:
    file.path.chmod(0o600)
    with file.path.open("r+b") as stream:
        fd = stream.fileno()
        hits = [
            (start + hit.offset, hit.replacement)
            for start, chunks in parts_of(fd, file.size)
            for hit in finder.hits_in(chunks)
        ]
        if not hits:
            return file
        for offset, replacement in hits:
            os.pwrite(fd, replacement, offset)
        stream.seek(0)
        name = hash_chunks(iter(partial(stream.read, CHUNK_SIZE), b""))
    return replace(file, path=file.path.rename(file.path.with_name(name)), hash=name, blocks=None)


def parts_of(fd: int, size: int) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The start and the bytes of each part of a file between its holes."""

    def chunks(start: int, end: int) -> Iterator[bytes]:
        for at in range(start, end, CHUNK_SIZE):
            yield os.pread(fd, min(CHUNK_SIZE, end - at), at)

    return ((start, chunks(start, end)) for start, end in sparse.extents(fd, size))


def _with_new_checksum(data: bytes, size: int, changed: Mapping[int, Path]) -> bytes:
    part = Range.unpack(data)
    if part.file not in changed or not part.checksum:
        return data
    with changed[part.file].open("rb") as file:
        return part.replace(checksum=crc(os.pread(file.fileno(), max(size, 0), part.offset))).pack()
