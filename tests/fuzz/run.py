"""Fuzzes the code that reads bytes from outside. `make fuzz` builds it and runs this.

An input that takes a new edge is changed further. The same seed gives the same inputs. After a
failure, the one that caused it is in build/fuzz/input.
"""

import argparse
import ctypes
import faulthandler
import random
import shutil
import sys
from importlib.util import spec_from_file_location
from pathlib import Path

LIBRARY = Path("build/fuzz/sanitized.so").absolute()
FOLDER = Path("build/fuzz/input")
PATIENCE = 60
"""Seconds after which a hundred inputs count as a hang."""


class SanitizedExtensions:
    """Has Python import them from the library."""

    @staticmethod
    def find_spec(name, path, target=None):
        wanted = name in ("overdub.logfmt._native", "overdub.explorer.plan._planner")
        return spec_from_file_location(name, LIBRARY) if wanted else None


def fuzz(name, target, edges, chance, count):
    corpus, accepted, before = list(target.seeds), 0, edges.value
    with target.input.open("wb", buffering=0) as file:
        for number in range(count):
            if not number % 100:
                faulthandler.dump_traceback_later(PATIENCE, exit=True)
            case = chance.choice(corpus)
            for _ in range(chance.choice([1, 1, 2, 4, 8])):
                case = target.change(chance, case)
            file.seek(0)
            file.truncate(file.write(target.encode(chance, case)))
            known = edges.value
            is_accepted = target.run()
            accepted += is_accepted
            if is_accepted and edges.value > known:
                corpus.append(case)
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {count:,} inputs, {accepted:,} accepted, {edges.value - before:,} new edges")
    assert 0 < accepted < count and edges.value > before, "the inputs do not reach the code"


def main():
    sys.meta_path.insert(0, SanitizedExtensions)
    library = ctypes.CDLL(LIBRARY)
    from targets import TARGETS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", help="small ones, to start from as well")
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inputs", type=int, default=2000, help="logs; the rest in proportion")
    options = parser.parse_args()

    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    edges = ctypes.c_uint.in_dll(library, "fuzz_edges")
    for name in [options.only] if options.only else TARGETS:
        target = TARGETS[name](library, FOLDER, options.recordings)
        fuzz(name, target, edges, random.Random(options.seed), int(options.inputs * target.share))


if __name__ == "__main__":
    main()
