"""What an index holds of each event, besides its line."""

from array import array
from dataclasses import dataclass, field
from enum import IntFlag
from functools import partial


class Trait(IntFlag):
    FAILED = 1
    INPUT = 2
    """It read bytes from a socket, a pipe or another stream."""
    STORED_INPUT = 4
    """It read bytes from a regular file."""
    OUTPUT = 8


@dataclass
class Columns:
    task: "array[int]" = field(default_factory=partial(array, "i"))
    time: "array[float]" = field(default_factory=lambda: array("d"))
    """Nanoseconds since the start."""
    name: "array[int]" = field(default_factory=partial(array, "i"))
    """A place in the summary's `names`."""
    target: "array[int]" = field(default_factory=partial(array, "i"))
    """A place in its `targets`: what the call's descriptor refers to. 0 is none."""
    traits: "array[int]" = field(default_factory=partial(array, "i"))
