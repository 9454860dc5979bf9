"""python -m scenarios: runs the scenarios, and prints their table."""

import argparse
import shutil
import sys
import tempfile
from http.client import HTTPException
from pathlib import Path

from overdub import OverdubError
from scenarios.framework.catalog import Scenario, select
from scenarios.framework.lab import Lab
from scenarios.framework.results import Result, Row, page, table

_CHECKOUT = Path(__file__).parent.parent


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m scenarios", description=__doc__)
    parser.add_argument("names", nargs="*", help="applications, scenarios or globs; default: all")
    parser.add_argument("--quick", action="store_true", help="only the subset that CI runs")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument("--saved", action="store_true", help="print saved results; run nothing")
    parser.add_argument("--keep", action="store_true", help="keep the recordings of passes too")
    parser.add_argument("--publish", action="store_true", help="write docs/results/scenarios.md")
    parser.add_argument(
        "--results",
        type=Path,
        default=_CHECKOUT / "build/scenarios",
        help="where results are saved; default: build/scenarios",
    )
    options = parser.parse_args()
    try:
        chosen = select(options.names, options.quick)
    except OverdubError as error:
        parser.error(str(error))
    if options.publish and (options.names or options.quick):
        parser.error("--publish needs all the scenarios")
    if options.list:
        print(*(found.name for found in chosen), sep="\n")
        return 0
    if not options.saved:
        for found in chosen:
            run(found, options.keep).save(options.results)
    results = [Result.load(options.results, found.name) for found in chosen]
    print(table(results))
    if options.publish:
        (_CHECKOUT / "docs/results/scenarios.md").write_text(page(results))
    failed = [result.name for result in results if not result.passed]
    if failed:
        _say(f"failed: {' '.join(failed)}")
    return 1 if failed else 0


def run(found: Scenario, keep: bool) -> Result:
    """A failure keeps its folder, and does not stop the other scenarios."""
    _say(found.name)
    folder = Path(tempfile.mkdtemp(prefix=f"overdub-{found.name}-")).resolve()
    folder.chmod(0o755)  # Started by root, a server's workers become another user.
    lab, fault = Lab(folder, _announce), ""
    try:
        found.body(lab)
    except (OverdubError, OSError, EOFError, HTTPException) as error:
        fault = str(error) or repr(error)
    if not fault and not lab.rows:
        fault = "it replayed no change"
    if fault:
        _say(f"  FAILED: {fault}")
    result = Result(found.name, tuple(lab.rows), fault)
    if result.passed and not keep:
        shutil.rmtree(folder)
    else:
        _say(f"  kept {folder}")
    return result


def _announce(row: Row) -> None:
    _say(f"  {row.change}: {row.verdict}, in {row.seconds:.1f} s")
    if row.fault:
        _say(f"  FAILED: {row.fault}")


def _say(text: str) -> None:
    print(text, file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
