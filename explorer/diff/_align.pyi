from array import array
from collections.abc import Sequence

def align(
    exact: tuple[Sequence[int], Sequence[int]], alike: tuple[Sequence[int], Sequence[int]]
) -> tuple[array[int], array[int]]:
    """Pair the places that are equal in `exact`, and between them those equal in `alike`.

    Returns rows, as a place on each side or -1. Between two pairs, the first side's come first.
    """
