"""Takes a log apart into frames, and puts frames together with good checksums."""

import struct
from typing import NamedTuple

import xxhash
import zstandard

HEADER_SIZE, FRAME_SIZE = 24, 40
FACTS, EVENTS, FILES, PATHS, MARK, WARNING, SEAL, CONTENTS = range(1, 9)


class Frame(NamedTuple):
    type: int
    task: int
    body: bytes


def checksummed(fields):
    return fields + struct.pack("<Q", xxhash.xxh3_64_intdigest(fields))


def split(data, at=HEADER_SIZE):
    frames = []
    while at < len(data):
        kind, task, stored, raw = struct.unpack_from("<4I", data, at)
        at += FRAME_SIZE + stored
        frames.append(Frame(kind, task, zstandard.decompress(data[at - stored : at], raw)))
    return frames


def encode(kind, task, stored, raw_size, sequence):
    digest = xxhash.xxh3_64_intdigest(stored)
    fields = struct.pack("<4I2Q", kind, task, len(stored), raw_size, sequence, digest)
    return checksummed(fields) + stored


def join(frames):
    """Return a log of `frames`. A seal is corrected to give the log's length."""
    log = checksummed(struct.pack("<8sI4x", b"overdub", 1))
    for sequence, (kind, task, body) in enumerate(frames):
        if kind == SEAL and len(body) == 24:
            body = body[:8] + struct.pack("<Q", len(log)) + body[16:]
        log += encode(kind, task, zstandard.compress(body, 1), len(body), sequence)
    return log


def join_pack(log, chunks):
    data = log
    for sequence, chunk in enumerate(chunks):
        data += encode(CONTENTS, 0, zstandard.compress(chunk, 1), len(chunk), sequence)
    return with_trailer(data, len(log))


def with_trailer(data, log_size):
    return data + checksummed(struct.pack("<8s2Q", b"od-pack", log_size, len(data) + 32))
