"""Makes a program trust the twins just where it trusted their originals.

Only the sandbox's copies of its files change, and the twins' keys never leave this process.
"""

import mmap
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from overdub.explorer.sandbox.mutation import Mutation
from overdub.explorer.sandbox.tree import Node, add
from overdub.explorer.sandbox.upper import Written
from overdub.explorer.steady.tls.handshakes import Chain
from overdub.explorer.steady.tls.stores import Store, passwords_in
from overdub.explorer.steady.tls.twins import Twins


class Trust:
    """For `programs` that meet `chains`. They may ask for `taken`, which are today's files."""

    def __init__(
        self, chains: Iterable[Chain], programs: Sequence[Mutation], taken: Mapping[str, Node]
    ) -> None:
        settings = [text for one in programs for text in (*one.arguments, *one.environment)]
        passwords = self._passwords = passwords_in(settings)
        self._taken = taken
        self._texts = {text: Store(os.fsencode(text), passwords) for text in settings}
        self._files: dict[str, Store] = {}
        for nodes in (taken, *(one.tree.nodes for one in programs)):
            for source in {node.source for node in nodes.values() if node.source and node.size}:
                if source not in self._files:
                    self._read(source)
        stores = [*self._texts.values(), *self._files.values()]
        known = (der for store in stores for der in store.certificates)
        self.twins = Twins(chains, known, (key for store in stores for key in store.keys))

    def extended(self, program: Mutation, chains: Iterable[Chain], folder: Path) -> Mutation:
        """With the twins of `chains`. The files that this changes are written to `folder`."""
        twins = self.twins.substitutes(chains)
        nodes = dict(program.tree.nodes)
        for number, (path, node) in enumerate({**self._taken, **nodes}.items()):
            if other := self._substituted(node, twins, folder / str(number)):
                add(nodes, path, other)

        def edited(texts: Iterable[str]) -> tuple[str, ...]:
            found = (self._texts[text].substituted(os.fsencode(text), twins) for text in texts)
            return tuple(map(os.fsdecode, found))

        return replace(
            program,
            tree=replace(program.tree, nodes=nodes),
            arguments=edited(program.arguments),
            environment=edited(program.environment),
        )

    def restored(self, written: Written, folder: Path) -> Written:
        """With the originals in place of twins. The files that this changes go to `folder`."""
        files = dict(written)
        for number, (path, node) in enumerate(written.items()):
            if node and node.source:
                self._read(node.source)
                copy = folder / str(number)
                files[path] = self._substituted(node, self.twins.originals, copy) or node
        return files

    def _substituted(self, node: Node, others: Mapping[bytes, bytes], copy: Path) -> Node | None:
        """None if the file has none of those certificates."""
        store = self._files.get(node.source or "")
        if not node.source or not store or store.certificates.isdisjoint(others):
            return None
        size = copy.write_bytes(store.substituted(Path(node.source).read_bytes(), others))
        return replace(node, source=str(copy), size=size)

    def _read(self, source: str) -> None:
        """A file of today's may have gone or been emptied since. Then it holds nothing."""
        with (
            suppress(OSError, ValueError),
            open(source, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            self._files[source] = Store(data, self._passwords)
