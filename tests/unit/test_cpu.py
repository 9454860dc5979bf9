"""Which CPUs can replay which."""

import pytest

from overdub.explorer.host.cpu import level, require_fit
from overdub.logfmt.errors import BadInput

V2, V3, V4 = 0x00982201, 0x3CD83201, 0xD0030128
"""Leaf 1's ecx at two levels, and leaf 7's ebx at the last."""
AMD, INTEL = (576, 832, 896, 1408), (576, 1088, 1152, 1664)


def processor(offsets, *, room=0, basic=V3, extended=V4, xsavec=True, sse4a=False):
    parts = list(zip((2, 5, 6, 7), (256, 64, 512, 1024), offsets, strict=False))
    enabled = sum(1 << number for number, _, _ in parts) | 3
    return [
        (1, 0, 0, 0, basic, 0),
        (7, 0, 0, extended if len(parts) > 1 else 0x128, 0, 0),
        (0xD, 0, enabled, room or sum(parts[-1][1:]), 0, 0),
        (0xD, 1, 2 * xsavec, 0, 0, 0),
        *((0xD, number, size, offset, 0, 0) for number, size, offset in parts),
        (0x80000001, 0, 0, 0, 0x21 | sse4a << 6, 0),
    ]


@pytest.mark.parametrize(
    ("recorded", "present", "refusal"),
    [
        ([], processor(INTEL), None),
        (processor(AMD), processor(INTEL), None),
        (processor(INTEL), processor(AMD, sse4a=True), None),
        (processor(AMD[:1]), processor(INTEL), None),
        (processor(AMD[:1], xsavec=False, room=2688), processor(INTEL), None),
        (processor(AMD[:1], xsavec=False, basic=V2), processor(INTEL), None),
        (processor(INTEL, xsavec=False), processor(AMD), None),
        (processor(AMD, xsavec=False), processor(INTEL), "needs more room"),
        (processor(AMD[:1], xsavec=False), processor(AMD), "needs more room"),
        (processor(AMD, sse4a=True), processor(INTEL), "lacks sse4a"),
        (processor(INTEL), processor(AMD[:1]), "avx512f.*--cpu x86-64-v3"),
    ],
)
def test_a_cpu_is_refused_with_the_reason(recorded, present, refusal):
    if refusal:
        with pytest.raises(BadInput, match=refusal):
            require_fit(recorded, present)
    else:
        require_fit(recorded, present)


def test_level_is_the_highest_that_is_whole():
    tables = [
        [],
        processor(INTEL, basic=V2),
        processor(INTEL, extended=V4 ^ 1 << 30),
        processor(AMD),
    ]
    assert [level(table) for table in tables] == ["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]
