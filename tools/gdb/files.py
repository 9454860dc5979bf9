"""The recorded program's files, as gdb is to see them: the host's may have changed since."""

import errno
import os
import posixpath
import shutil
import stat
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from overdub.abi.format import VDSO_ADDRESS
from overdub.abi.mapping import Mapping, MappingKind
from overdub.explorer.host import calls
from overdub.explorer.host.elf import soname_of
from overdub.explorer.sandbox.tree import recorded_tree, resolve
from overdub.explorer.travel.wire import Image
from overdub.logfmt import Recording
from overdub.tools.gdb.packets import MAX_PACKET, escape

LIBRARIES = ".libraries"
"""In the sysroot, where gdb looks for those that it does not find by their paths."""
_STATUS = struct.Struct(">7I3Q3I")


class Files:
    """With a `sysroot`, it also keeps the ELF files there, where gdb reads them much faster."""

    def __init__(self, recording: Recording, sysroot: Path | None = None) -> None:
        self._recording = recording
        self._sysroot = sysroot
        self._nodes = recorded_tree(recording).nodes
        self._sources = {path: node.source for path, node in self._nodes.items() if node.source}
        self._libraries = self._by_name() if recording.facts.snapshot else {}
        if sysroot:
            self._fill(sysroot)

    def source(self, path: str) -> str | None:
        """The stored file that was at `path`."""
        path = self._resolve(path)
        if path not in self._sources:
            path = self._libraries.get(posixpath.basename(path), path)
        return self._sources.get(path)

    def program(self, image: Image) -> str:
        """A path at which gdb finds the program, though a script named it or the run built it."""
        source = os.fspath(self._recording.files[image.file].path)
        named = self._resolve(image.name)
        if self._sources.get(named) == source:
            return named
        path = next((path for path, other in self._sources.items() if other == source), None)
        if path is None:
            path = f"/event-{image.event}/{posixpath.basename(named) or 'program'}"
            self._sources[path] = source
            self._copy(path)
        return path

    def _by_name(self) -> dict[str, str]:
        """A snapshot has its libraries, but not the links by which they were opened."""
        return {
            name: path
            for path, source in self._sources.items()
            if ".so" in path
            for name in (posixpath.basename(path), posixpath.basename(soname_of(source) or path))
            if name.strip(".")
        }

    def _resolve(self, path: str) -> str:
        try:
            return resolve(posixpath.join(self._recording.facts.cwd, path), self._nodes.get)
        except OSError:
            return path

    def _fill(self, sysroot: Path) -> None:
        for path in self._sources:
            self._copy(path)
        (sysroot / LIBRARIES).mkdir(parents=True, exist_ok=True)
        for name, path in self._libraries.items():
            with suppress(OSError):
                (sysroot / LIBRARIES / name).symlink_to(sysroot / path[1:])
        # No link may lead out, so each goes straight to where it ends.
        for path in (path for path, node in self._nodes.items() if node.is_link):
            link = sysroot / path[1:]
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(sysroot / self._resolve(path).lstrip("/"))

    def _copy(self, path: str) -> None:
        with open(self._sources[path], "rb") as file:
            if not self._sysroot or file.read(4) != b"\x7fELF":
                return
        copy = self._sysroot / path[1:]
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._sources[path], copy)


class HostIO:
    """Answers vFile packets. Only the recording's files can be opened, and only to read."""

    def __init__(self, files: Files, mappings: Callable[[], Iterable[Mapping]]) -> None:
        self._files = files
        self._mappings = mappings
        self._opened: dict[int, BinaryIO] = {}

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    def answer(self, request: str) -> bytes:
        operation, _, rest = request.partition(":")
        words = rest.split(",")
        with suppress(KeyError):
            match operation:
                case "setfs":
                    return b"F0"
                case "open":
                    return self._open(os.fsdecode(bytes.fromhex(words[0])), int(words[1], 16))
                case "pread":
                    fd, size, offset = (int(word, 16) for word in words)
                    size = min(size, MAX_PACKET // 2)
                    return _attached(os.pread(self._opened[fd].fileno(), size, offset))
                case "fstat":
                    size = os.fstat(self._opened[int(words[0], 16)].fileno()).st_size
                    mode = stat.S_IFREG | 0o555
                    return _attached(_STATUS.pack(0, 0, mode, 1, 0, 0, 0, size, 0, 0, 0, 0, 0))
                case "close":
                    self._opened.pop(int(words[0], 16)).close()
                    return b"F0"
                case _:
                    return b""
        return b"F-1,%x" % errno.EBADF

    def _open(self, path: str, flags: int) -> bytes:
        if flags:
            return b"F-1,%x" % errno.EROFS
        if path.startswith("/proc/") and path.endswith("/maps"):
            fd = calls.memfd_create("maps")
            os.write(fd, _describe(self._mappings()))
        elif source := self._files.source(path):
            fd = os.open(source, os.O_RDONLY)
        else:
            return b"F-1,%x" % errno.ENOENT
        self._opened[fd] = os.fdopen(fd, "rb")
        return b"F%x" % fd


def _attached(data: bytes) -> bytes:
    return b"F%x;%s" % (len(data), escape(data))


def _describe(mappings: Iterable[Mapping]) -> bytes:
    """As /proc/PID/maps does, but for the names of files."""
    lines = []
    vdso = Mapping(VDSO_ADDRESS, VDSO_ADDRESS + 4096, protection=5)
    for mapping in sorted([*mappings, vdso], key=lambda mapping: mapping.start):
        rights = "".join(c if mapping.protection >> bit & 1 else "-" for bit, c in enumerate("rwx"))
        rights += "s" if mapping.object else "p"
        name = "[vdso]" if mapping is vdso else "[stack]" * (mapping.kind == MappingKind.STACK)
        lines.append(f"{mapping.start:x}-{mapping.end:x} {rights} 00000000 00:00 0 {name}\n")
    return "".join(lines).encode()
