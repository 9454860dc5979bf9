"""The `overdub` command's entry point, and the one place where errors become exit statuses."""

import gc
import os
import sys

from overdub.logfmt.errors import OverdubError
from overdub.tools.recording import drain
from overdub.tools.render.status import (
    BAD_INPUT,
    INTERRUPTED,
    PIPE_CLOSED,
    RUN_FAILED,
    ClosedPipe,
    CommandEnded,
)

_YOUNG_OBJECTS = 50_000
"""Between two collections. Python's 700 would walk the modules again and again as they load."""


def main() -> int:
    arguments = sys.argv[1:]
    gc.set_threshold(_YOUNG_OBJECTS)
    name = arguments[0] if arguments else ""
    failure = RUN_FAILED if name in ("record", "vm") else BAD_INPUT
    try:
        if name in drain.COMMANDS:
            drain.become(name, arguments[1:])
        from overdub.tools.cli.interrupts import unwinding_on_signals

        with unwinding_on_signals():
            return _run(arguments, usage_error=failure)
    except CommandEnded as ended:
        return ended.status
    except KeyboardInterrupt:
        return INTERRUPTED
    except (ClosedPipe, BrokenPipeError):
        _discard_output()
        return PIPE_CLOSED
    except OverdubError as error:
        _complain(str(error))
    except OSError as error:
        subject = "" if error.filename is None else f"{error.filename}: "
        _complain(f"{subject}{error.strerror or error}")
        _discard_output()
    except Exception as error:
        # Python's own status, 1, would read as "the recordings differ".
        if os.environ.get("OVERDUB_DEBUG"):
            raise
        _complain(f"internal error: {error!r}\nOVERDUB_DEBUG=1 shows where it arose.")
    finally:
        gc.freeze()  # The collection at exit would only delay it.
    return failure


def _run(arguments: list[str], usage_error: int) -> int:
    if arguments[:1] == ["replay"] and len(arguments) <= 2 and not arguments[-1].startswith("-"):
        from overdub.tools.cli import plain_replay

        return plain_replay.run(*arguments[1:])
    from overdub.tools.cli.commands import run

    status = run(arguments)
    return usage_error if status == BAD_INPUT else status


def _complain(message: str) -> None:
    from overdub.explorer.model.text import printable

    lines = "\n".join(map(printable, message.split("\n")))
    print(f"overdub: {lines}", file=sys.stderr)


def _discard_output() -> None:
    """Keep the interpreter from failing again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
