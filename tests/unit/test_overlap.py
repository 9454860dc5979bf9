"""Requests that pass each other trade a counter's values, and a race loses or doubles one."""

import pytest

from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.overlap import traded


@pytest.mark.parametrize(
    ("replayed", "expected"), [("21", {"body.view": [3, 5]}), ("23", {}), ("33", {})]
)
def test_traded_values(replayed, expected):
    pairs = zip((5, 3), "12", replayed, strict=True)
    assert traded({at: [FieldChange("body.view", *values)] for at, *values in pairs}) == expected
