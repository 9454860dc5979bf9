"""Draws what recording costs, beside the other tools that were measured."""

from collections.abc import Sequence
from pathlib import Path

from overdub.tools.bench.results import Result, Row, Unit


def save(results: Sequence[Result], path: Path) -> None:
    """Each bar is a speed, as a share of the unrecorded program's."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    shown = {r.name: r.rows for r in results if any("control" in row.title for row in r.rows)}
    tools = [
        "overdub",
        *sorted({tool for rows in shown.values() for tool in _by_tool(rows)} - {"overdub"}),
    ]
    figure = Figure(figsize=(7, 1 + 0.22 * len(shown) * len(tools)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(tools)
    for number, tool in enumerate(tools):
        speeds = [_speeds(_by_tool(rows)[tool]) for rows in shown.values()]
        middles = [speed[len(speed) // 2] for speed in speeds]
        spread = (
            [middle - speed[0] for middle, speed in zip(middles, speeds, strict=True)],
            [speed[-1] - middle for middle, speed in zip(middles, speeds, strict=True)],
        )
        places = [index + (number + 0.5) * height - 0.4 for index in range(len(shown))]
        axes.barh(places, middles, height, xerr=spread, label=tool, ecolor="0.3")
    axes.set_yticks(range(len(shown)), list(shown))
    axes.invert_yaxis()
    axes.axvline(1, color="0.3", linewidth=0.8)
    axes.set_xlabel("speed, as a share of the unrecorded program's (median and range)")
    figure.legend(loc="outside upper center", ncols=len(tools), frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "overdub"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)


def _by_tool(rows: Sequence[Row]) -> dict[str, Row]:
    rivals = {row.title.partition(" under ")[2]: row for row in rows if " under " in row.title}
    return {"overdub": rows[0]} | rivals


def _speeds(row: Row) -> list[float]:
    is_time = row.baseline is not None and row.baseline.unit is Unit.SECONDS
    return sorted(1 / value if is_time else value for value in row.figure.values)
