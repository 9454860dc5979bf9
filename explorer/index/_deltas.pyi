from array import array
from typing import Any

def deltas(values: array[Any]) -> None:
    """Replace each of its ints or doubles by its difference from the one before."""
