from array import array
from collections.abc import Generator
from pathlib import Path

class Records:
    """A place is where a record starts in the file."""

    def __init__(self, path: Path) -> None: ...
    def places(self) -> dict[int, array[int]]:
        """By object, in order. A torn last record is left out."""
    def header(self, place: int) -> tuple[int, int, int]:
        """The record's offset in its output, its size, and the position of the input before it."""
    def data(self, place: int) -> bytes: ...
    def writes(
        self, places: array[int], first: int, start: int, end: int
    ) -> Generator[tuple[int, bytes], None, int]:
        """Yield the input and the bytes of each of `places[first:]` that goes on from `start`.

        Returns how far they reached, which is `end` unless some are missing.
        """
