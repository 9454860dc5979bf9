"""The moments at which the program reached chosen addresses."""

from array import array
from bisect import bisect_left, bisect_right

from overdub.explorer.travel.wire import Moment


class Notes:
    """In the order of time, at sixteen bytes each."""

    def __init__(self) -> None:
        self.addresses: set[int] = set()
        self._words = array("Q")

    def __len__(self) -> int:
        return len(self._words) // 2

    def __getitem__(self, index: int) -> Moment:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return Moment(self._words[2 * index], self._words[2 * index + 1])

    def index(self, moment: Moment) -> int | None:
        at = bisect_left(self, moment)
        return at if at < len(self) and self[at] == moment else None

    def add(self, moments: bytes) -> None:
        """Take od_moments from one run. They replace what earlier runs noted between them."""
        words = array("Q", moments[: len(moments) // 16 * 16])
        if words:
            first, last = Moment(*words[:2]), Moment(*words[-2:])
            self._words[2 * bisect_left(self, first) : 2 * bisect_right(self, last)] = words

    def forget(self, start: Moment | None = None) -> None:
        del self._words[2 * bisect_left(self, start) if start else 0 :]
