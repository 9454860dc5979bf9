"""A file from which any page of a long list can be read at once.

It is an SQLite table of named parts, each compressed with zlib so that a browser can take it as it
is. A part is JSON, a block of lines, or a column: one little-endian number for each item, stored as
its difference from the one before.
"""

import json
import sqlite3
import zlib
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from overdub.explorer.index._deltas import deltas
from overdub.logfmt.errors import BadInput, OverdubError

BLOCK = 1024
"""Lines in each block."""
_LEVEL = 1


class IndexWriter:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def json(self, name: str, data: object) -> None:
        self._put(name, json.dumps(data, separators=(",", ":")).encode())

    def column(self, name: str, values: "array[Any]") -> None:
        deltas(stored := values[:])
        self._put(name, stored)

    def block(self, name: str, number: int, lines: Sequence[str]) -> None:
        self._put(f"{name}.{number}", "\n".join(lines).encode())

    def _put(self, name: str, data: "bytes | array[Any]") -> None:
        self._database.execute(
            "INSERT INTO parts VALUES (?, ?)", (name, zlib.compress(data, _LEVEL))
        )


@contextmanager
def writing(path: Path) -> Iterator[IndexWriter]:
    """The file appears at `path` whole, or not at all."""
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with closing(sqlite3.connect(partial)) as database, database:
            database.execute("PRAGMA journal_mode = OFF")
            database.execute("CREATE TABLE parts (name TEXT PRIMARY KEY, data BLOB NOT NULL)")
            yield IndexWriter(database)
        partial.replace(path)
    except sqlite3.Error as error:
        raise OverdubError(f"cannot write {path}: {error}") from error
    finally:
        partial.unlink(missing_ok=True)


class Index:
    """Keeps what it has decoded, but for blocks. Threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._decoded: dict[str, Any] = {}

    def part(self, name: str) -> bytes:
        """Return a part, still compressed."""
        for (data,) in self._query("SELECT data FROM parts WHERE name = ?", name):
            return bytes(data)
        raise BadInput(f"the index has no part named {name!r}")

    def names(self) -> list[str]:
        """Those of its parts, in the order in which they were written."""
        return [name for (name,) in self._query("SELECT name FROM parts ORDER BY rowid")]

    def json(self, name: str) -> Any:
        if name not in self._decoded:
            self._decoded[name] = json.loads(zlib.decompress(self.part(name)))
        return self._decoded[name]

    def column(self, name: str, typecode: str = "i") -> "array[Any]":
        if name not in self._decoded:
            steps = array(typecode, zlib.decompress(self.part(name)))
            self._decoded[name] = array(typecode, accumulate(steps))
        column: array[Any] = self._decoded[name]
        return column

    def lines(self, name: str, numbers: Sequence[int]) -> list[str | None]:
        """Return the line for each number, and None for -1."""
        blocks = {
            block: zlib.decompress(self.part(f"{name}.{block}")).decode().split("\n")
            for block in {number // BLOCK for number in numbers if number >= 0}
        }
        return [blocks[n // BLOCK][n % BLOCK] if n >= 0 else None for n in numbers]

    def _query(self, statement: str, *values: str) -> list[Any]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=ro&immutable=1"
            with closing(sqlite3.connect(address, uri=True)) as database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise OverdubError(f"cannot read {self.path}: {error}") from error
