"""Which of a client's answers a replay may have spoilt, once an upstream was asked otherwise."""

import pytest
from talks import C, S, pieces

from overdub.explorer.compare.clients import Doubts, compare_client
from overdub.explorer.compare.tally import Tally
from overdub.explorer.model.options import Comparison

HEAD = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n"


@pytest.mark.parametrize(
    ("written", "state"), [(HEAD + b"no", "different"), (HEAD, "undecided"), (b"", "undecided")]
)
def test_answer_that_was_due_before_the_crossing(written, state):
    """One that is missing might have come later."""
    recorded, comparison = [(C, b"GET / HTTP/1.1\r\n\r\n"), (S, HEAD + b"ok")], Comparison()
    output, doubts = iter([(2, written)] if written else []), Doubts(crossing=(9, "crossed"))
    tally = Tally(comparison)
    found = compare_client("client", lambda: pieces(recorded), output, doubts, comparison, tally)
    assert found == {state}
