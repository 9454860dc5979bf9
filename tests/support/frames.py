"""Takes a log apart into frames, and puts frames together with good checksums."""

from typing import NamedTuple

import xxhash
import zstandard

from overdub.abi import format as abi


class Frame(NamedTuple):
    type: int
    task: int
    body: bytes


def checksummed(fields):
    return fields + xxhash.xxh3_64_intdigest(fields).to_bytes(8, "little")


def packed(header):
    """Its bytes, with a good checksum."""
    return checksummed(header.pack()[: header.offset_of("checksum")])


def split(data, at=abi.LogHeader.SIZE):
    """A last frame that is not whole is left out."""
    frames = []
    while at + abi.Frame.SIZE <= len(data):
        header = abi.Frame.unpack(data, at)
        at += header.SIZE + header.stored_size
        if at > len(data):
            break
        body = zstandard.decompress(data[at - header.stored_size : at], header.raw_size)
        frames.append(Frame(header.type, header.task, body))
    return frames


def encode(kind, task, stored, raw_size, sequence):
    digest = xxhash.xxh3_64_intdigest(stored)
    return packed(abi.Frame(kind, task, len(stored), raw_size, sequence, digest)) + stored


def join(frames):
    """Return a log of `frames`. A seal is corrected to give the log's length."""
    log = packed(abi.LogHeader(abi.MAGIC.encode(), 1))
    for sequence, (kind, task, body) in enumerate(frames):
        if kind == abi.FrameType.SEAL and len(body) == abi.Seal.SIZE:
            body = abi.Seal.unpack(body).replace(log_size=len(log)).pack()
        log += encode(kind, task, zstandard.compress(body, 1), len(body), sequence)
    return log


def join_pack(log, chunks):
    data = log
    for sequence, chunk in enumerate(chunks):
        data += encode(
            abi.FrameType.CONTENTS, 0, zstandard.compress(chunk, 1), len(chunk), sequence
        )
    return with_trailer(data, len(log))


def with_trailer(data, log_size):
    size = len(data) + abi.PackTrailer.SIZE
    return data + packed(abi.PackTrailer(abi.PACK_MAGIC.encode(), log_size, size))
