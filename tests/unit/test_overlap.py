"""Requests that pass each other trade a counter's values, and a race loses or doubles one."""

import pytest

from overdub.explorer.protocols.fields import FieldChange
from overdub.explorer.steady.noise import Noise
from overdub.explorer.steady.overlap import traded


@pytest.mark.parametrize(
    ("replayed", "expected"), [("21", {"body.view": [3, 5]}), ("23", {}), ("33", {})]
)
def test_traded_values(replayed, expected):
    pairs = zip((5, 3), "12", replayed, strict=True)
    assert traded({at: [FieldChange("body.view", *values)] for at, *values in pairs}) == expected


def test_noise_on_one_route_excuses_nothing_on_another_but_is_known_there():
    noise, count = Noise(), FieldChange("body.count", "15", "13")
    noise.learn("GET /items/*", [count])
    assert noise.touches_anywhere(count) and not noise.covers("GET /orders/*", count)
    assert not noise.touches_anywhere(FieldChange("body.price", "15", "13"))
