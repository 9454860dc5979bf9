"""What is fuzzed. Each target's `run` says whether the input was accepted, and raises for a bug."""

import ctypes
import os
import struct
import subprocess
from pathlib import Path

import frames
from mutations import change_log, log_of, parts_of, scramble

from overdub.explorer.plan.describe import Describer
from overdub.explorer.plan.plan import build_plan
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.logfmt import BadInput, Recording
from overdub.tools.render import facts

TESTS = Path(__file__).parent.parent
SAMPLE = TESTS / "stored/version-1"


class Logs:
    """The C reader, its Cython classes, the planner, and what shows a recording."""

    share = 1

    def __init__(self, library, folder, recordings):
        self.folder = folder / "recording"
        (self.folder / "files").mkdir(parents=True)
        self.input = self.folder / "log"
        self.seeds = []
        for recording in map(Recording, [SAMPLE, *recordings]):
            self.seeds.append(parts_of(os.pread(recording.log.fd, recording.log.whole_size, 0)))
            for file in recording.files.values():
                (self.folder / "files" / file.hash).write_bytes(file.path.read_bytes())

    change = staticmethod(change_log)

    def encode(self, chance, parts):
        log = log_of(parts)
        return scramble(chance, log) if chance.random() < 0.03 else log

    def run(self):
        try:
            recording = Recording(self.folder)
            _show(recording)
            recorded_tree(recording)
            _plan(recording)
        except BadInput:
            return False
        return True


def _show(recording):
    describer, count = Describer(recording), 0
    for count, event in enumerate(describer.steps, 1):
        assert event.number == count - 1 and len(event.items) < len(event.raw)
        assert describer.describe(event).isprintable()
    assert count == recording.event_count
    assert dict(facts.rows(recording))


def _plan(recording):
    with open(os.memfd_create("plan"), "r+b") as file, build_plan(recording, file.fileno()) as plan:
        assert len(list(plan.objects)) == len(plan.objects)


class Packs:
    share = 0.25

    def __init__(self, library, folder, recordings):
        self.input = folder / "pack"
        self.log = (SAMPLE / "log").read_bytes()
        self.contents = [b"".join(chunks) for _, chunks in Recording(SAMPLE).read_files()]
        self.seeds = [self.contents]

    def change(self, chance, chunks):
        chunks, at = list(chunks), chance.randrange(len(chunks))
        chunk, cut = chunks[at], chance.randint(0, len(chunks[at]))
        choices = [[chunk[:cut], chunk[cut:]], [chunk], [scramble(chance, chunk)], [chunk, chunk]]
        chunks[at : at + 1] = chance.choice(choices)
        return chunks

    def encode(self, chance, chunks):
        data = frames.join_pack(self.log, chunks)
        body, trailer = data[:-32], data[-32:-8]
        match chance.randrange(6):
            case 0:
                return scramble(chance, data)
            case 1:
                return body + frames.checksummed(scramble(chance, trailer))
            case 2:
                return frames.with_trailer(body[: chance.randrange(len(body))], len(self.log))
            case 3:
                at = len(self.log)
                header = frames.checksummed(scramble(chance, data[at : at + 32]))
                return self.log + header + data[at + 40 :]
        return data

    def run(self):
        try:
            contents = [b"".join(chunks) for _, chunks in Recording(self.input).read_files()]
        except BadInput:
            return False
        assert contents == self.contents
        return True


class Programs:
    """The drain's search for instructions, and the engine's loader."""

    share = 3

    def __init__(self, library, folder, recordings):
        self.library = library
        self.input = folder / "program"
        self.seeds = [b"#! /bin/sh -e \necho"]
        for flags in (["-static"], ["-pie"], ["-shared", "-fno-asynchronous-unwind-tables"]):
            source = TESTS / "programs/fuzz_seed.c"
            usual = ["-O1", "-fPIC", "-fexceptions", "-nostdlib", "-Wl,-z,noseparate-code"]
            subprocess.run(["gcc", *usual, *flags, source, "-o", self.input], check=True, env=_PATH)
            self.seeds.append(self.input.read_bytes())

    def change(self, chance, data):
        return scramble(chance, data, _tables(data)) or data

    def encode(self, chance, data):
        return data

    def run(self):
        data, sites = self.input.read_bytes(), (ctypes.c_size_t * 2)()
        # A bytes object has a NUL at its end, which would hide a read of one byte too many.
        copy = ctypes.create_string_buffer(data, len(data))
        if not self.library.sites_scan(copy, ctypes.c_size_t(len(data)), sites):
            offsets = (ctypes.c_uint64 * sites[1]).from_address(sites[0])
            assert all(data[offset] == 0x0F for offset in offsets)
        with self.input.open("rb") as file:
            return not self.library.fuzz_load(file.fileno())


_PATH = {"PATH": os.environ["PATH"]}


def _tables(elf):
    """The header, the tables of segments and sections, and the start of each section."""
    places = [(0, len(elf))]
    if len(elf) >= 64:
        segments, sections, segment_count, section_count = struct.unpack_from("<32x2Q8xH2xH", elf)
        places += [(0, 64), (segments, 56 * segment_count), (sections, 64 * section_count)] * 4
        for at in range(sections, min(sections + 64 * section_count, len(elf) - 63), 64):
            offset, size = struct.unpack_from("<24x2Q", elf, at)
            places.append((offset, min(size, 256)))
    return [(start, size) for start, size in places if 0 < size <= len(elf) - start]


TARGETS = {"logs": Logs, "packs": Packs, "programs": Programs}
