"""Reads protobuf descriptor sets. The library is slow to load, so it is loaded only for those."""

import os
from collections.abc import Iterable
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from overdub.logfmt.errors import BadInput

if TYPE_CHECKING:
    from google.protobuf.descriptor_pb2 import FileDescriptorProto
    from google.protobuf.descriptor_pool import DescriptorPool

MAX_DESCRIPTOR_SET = 64 << 20

DescriptorSets = tuple[bytes, ...]
"""Each is a serialized FileDescriptorSet."""

_HOW = "make one with protoc --include_imports --descriptor_set_out"


def read_descriptor_sets(paths: Iterable[str | os.PathLike[str]]) -> DescriptorSets:
    sets = tuple(map(_read, [paths] if isinstance(paths, str | os.PathLike) else paths))
    if sets:
        pool_of(sets)
    return sets


@lru_cache(maxsize=4)
def pool_of(sets: DescriptorSets) -> "DescriptorPool":
    from google.protobuf.descriptor_pool import DescriptorPool

    files = {file.name: file for data in sets for file in _files(data)}
    pool = DescriptorPool()
    try:
        imports = {name: file.dependency for name, file in files.items()}
        for name in TopologicalSorter(imports).static_order():
            if name not in files:
                raise BadInput(f"the descriptor set lacks the import {name!r}: {_HOW}")
            pool.AddSerializedFile(files[name].SerializeToString())
    except (CycleError, TypeError) as error:
        raise BadInput(f"the descriptor set is not valid: {error.args[0]!r}") from None
    return pool


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_DESCRIPTOR_SET + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {str(error.strerror).lower()}") from None
    if len(data) > MAX_DESCRIPTOR_SET:
        raise BadInput(
            f"{path} is over {MAX_DESCRIPTOR_SET >> 20} MiB, the most for a descriptor set"
        )
    if not _files(data):
        raise BadInput(f"{path} is not a descriptor set: {_HOW}")
    return data


def _files(data: bytes) -> "list[FileDescriptorProto]":
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from google.protobuf.message import DecodeError

    try:
        return list(FileDescriptorSet.FromString(data).file)
    except DecodeError:
        return []
