"""The index of what a log does not show by itself: exchanges, and whole reads and writes.

It takes an exact replay of each recording, so it is apart from the index of their events. The JSON
`contents` sums it up.
"""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from overdub.explorer.compare.baseline import new_baseline
from overdub.explorer.engine.driver import driving
from overdub.explorer.engine.watch import Progress, Watch
from overdub.explorer.index.buffers import Buffers
from overdub.explorer.index.exchange_rows import Row, Rows
from overdub.explorer.index.exchanges import add_exchanges
from overdub.explorer.index.index import writing
from overdub.explorer.index.rulings import Rulings
from overdub.explorer.index.testimony import reading_testimony
from overdub.explorer.index.traffic import Traffic
from overdub.explorer.index.writes import Writes
from overdub.explorer.model.masking import mask
from overdub.explorer.model.options import Comparison
from overdub.explorer.sandbox.tree import recorded_tree
from overdub.logfmt import OverdubError, Recording


def index_contents(
    recordings: Mapping[str, Recording],
    path: Path,
    comparison: Comparison = Comparison(),
    *,
    report: dict[str, Any] | None = None,
    testimony: Path | None = None,
    replays: bool = True,
    masks_events: bool = True,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> None:
    """Write it for one or two recordings, each under the prefix that its events have.

    `report` is that of the replay which made the second, and `testimony` what its witness kept.
    Without `replays`, or if one fails, the index has what the logs alone hold.
    """
    plain = comparison.show_secrets
    problems: list[str] = []
    with (
        writing(path) as index,
        TemporaryFile() as one,
        TemporaryFile() as other,
        reading_testimony(testimony) as told,
    ):
        sides = Traffic(one), Traffic(other)
        buffers = Buffers(index, plain or not masks_events, progress)
        for (prefix, recording), traffic in zip(recordings.items(), sides, strict=False):
            with ExitStack() as stack:
                writes = None
                try:
                    if replays and not problems:
                        tree, watch = recorded_tree(recording), Watch(timeout, progress)
                        driver = stack.enter_context(driving(recording, tree, watch))
                        baseline = new_baseline(driver)
                        traffic.read(driver.plan, baseline, recording.start, plain, progress)
                        writes = Writes(driver.plan, baseline, recording.facts.cwd)
                except OverdubError as error:
                    problems.append(str(error) if plain else mask(str(error)))
                buffers.add(prefix, recording, writes)
        buffers.close()

        rulings = Rulings(report, told.occurrences)
        is_paired = len(recordings) == 2 and not problems
        rows = Rows(*sides, is_paired, rulings, told, comparison)

        def counted() -> Iterator[Row]:
            for done, row in enumerate(rows):
                if progress:
                    progress("comparing", done, rows.count)
                yield row

        groups = add_exchanges(index, counted())
        summary = {
            "groups": groups,
            "compared": is_paired or bool(report and report.get("exchanges")),
            "unplaced": rulings.unplaced,
            "problem": next(iter(problems), None),
            "replayed": replays,
        }
        index.json("contents", summary)
