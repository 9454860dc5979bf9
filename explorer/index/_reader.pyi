from overdub.explorer.index.columns import Columns
from overdub.explorer.plan.describe import Describer

class Reader:
    columns: Columns
    names: dict[tuple[str, str], int]
    """The place of each kind and name."""
    targets: dict[str, int]
    commands: dict[int, tuple[str, ...]]
    """By task."""
    def __init__(self, describer: Describer, start: int) -> None: ...
    def take(self, count: int) -> list[str]:
        """Add up to `count` more events to the columns, and return their lines."""
